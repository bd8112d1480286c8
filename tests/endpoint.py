"""A loopback OpenAI-compatible endpoint whose replies a test scripts, model by model."""

import asyncio
import inspect
import json
import re
import threading
import zlib
from dataclasses import dataclass

from aiohttp import web


@dataclass
class Call:
    body: dict
    headers: dict
    path: str

    @property
    def model(self):
        return self.body["model"]

    @property
    def text(self):
        return "\n".join(message["content"] for message in self.body["messages"])

    @property
    def is_check(self):
        return "connection test" in self.text


def completion(content, finish="stop", **message):
    return web.json_response(
        {
            "choices": [
                {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish}
            ],
            "usage": {"prompt_tokens": 300, "completion_tokens": 60},
        }
    )


def error(status, message, headers=None, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)


def verdict(accuracy, completeness, clarity, explanation="A scripted reason."):
    scores = {"accuracy": accuracy, "completeness": completeness, "clarity": clarity}
    return json.dumps({name: {"explanation": explanation, "score": score} for name, score in scores.items()})


def ordinary(call):
    """A verdict on whatever rubric a judge is sent, or else a sentence. Both depend on the request alone."""
    number = zlib.crc32(f"{call.model}{call.text}".encode())
    scales = re.findall(r'"([^"]+)": \{"explanation": "<[^>]*>", "score": <(\d+) to (\d+)>', call.text)
    if not scales:
        return f"The patient asks about a symptom, and is told to see a doctor ({number})."
    return json.dumps(
        {
            name: {
                "explanation": "A scripted reason.",
                "score": int(low) + (number >> 5 * i) % (int(high) - int(low) + 1),
            }
            for i, (name, low, high) in enumerate(scales)
        }
    )


def in_turn(*replies):
    """A script that gives these replies one after another, and then the last for good."""
    left = list(replies)

    def reply(call):
        chosen = left.pop(0) if len(left) > 1 else left[0]
        return chosen(call) if callable(chosen) else chosen

    return reply


def failing(status, message="It went wrong.", headers=None, **fields):
    return lambda _: error(status, message, headers, **fields)


AZURE_FILTER = failing(400, "The response was filtered.", code="content_filter")


async def silent(_):
    await asyncio.Event().wait()


def held_until(event):
    """A script that answers well, once another thread has set `event`."""

    async def reply(call):
        while not event.is_set():
            await asyncio.sleep(0.005)
        return ordinary(call)

    return reply


class Endpoint:
    """`script[model]` is a text, or a function (async if it likes) from a `Call` to a text or a response.

    Connection tests are answered well, except for models in `fail_checks`, which follow their script.
    """

    def __init__(self):
        self.script, self.fail_checks, self.seen = {}, set(), []
        self.models = [{"id": "writer"}, {"id": "judge-a"}, {"id": "judge-b"}]
        self._loop = asyncio.new_event_loop()
        app = web.Application(client_max_size=1 << 26)
        for root in ("/v1", "/openai/v1"):
            app.add_routes(
                [web.post(f"{root}/chat/completions", self._chat), web.get(f"{root}/models", self._list)]
            )
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    def calls(self, model=None):
        """The calls that were not connection tests."""
        return [call for call in self.seen if not call.is_check and model in (None, call.model)]

    def crowded(self, size):
        """A script that answers once `size` calls have been waiting together, and notes `most_at_once`."""
        self.most_at_once, waiting = 0, []

        async def reply(call):
            waiting.append(call)
            self.most_at_once = max(self.most_at_once, len(waiting))
            await asyncio.sleep(0.02)
            while self.most_at_once < size:
                await asyncio.sleep(0.005)
            waiting.pop()
            return ordinary(call)

        return reply

    def close(self):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _listen(self):
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()

    async def _stop(self):
        await self._runner.cleanup()
        unanswered = asyncio.all_tasks() - {asyncio.current_task()}
        for task in unanswered:
            task.cancel()
        await asyncio.gather(*unanswered, return_exceptions=True)

    async def _list(self, _):
        return web.json_response({"data": self.models})

    async def _chat(self, request):
        call = Call(
            await request.json(),
            {name.lower(): value for name, value in request.headers.items()},
            request.path,
        )
        self.seen.append(call)
        reply = (
            "OK"
            if call.is_check and call.model not in self.fail_checks
            else self.script.get(call.model, ordinary)
        )
        reply = reply(call) if callable(reply) else reply
        reply = await reply if inspect.isawaitable(reply) else reply
        return completion(reply) if isinstance(reply, str) else reply
