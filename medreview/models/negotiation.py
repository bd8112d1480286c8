"""Finding the form of a request that an endpoint accepts.

Endpoints refuse different things: a parameter, structured output, a system message. A refused request is sent
again without the offending part. A change that helped is kept for later calls as an adjustment, which the
run shows, since the model was then not asked quite as the user wrote. Any other change is forgotten.
"""

import re
from collections.abc import Mapping
from typing import Any

from medreview.models.base import Reply, Request, combined_usage
from medreview.models.completions import read_completion
from medreview.models.faults import Fault
from medreview.models.wire import Wire
from medreview.records import SYSTEM_MESSAGE, Message, ModelSpec

_UNSUPPORTED = re.compile(
    r"unsupported|not supported|n[o']t support|unrecogni[sz]ed|unknown|unexpected|not permitted|not allowed"
    r"|deprecated|instead|only the default|cannot both|only 1 is allowed|use .?max_",
    re.I,
)
_STRUCTURED = re.compile(r"response.format|json.schema|structured.output|json.mode|grammar", re.I)
_OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
# OpenRouter's `provider` says who may see the text, so a request never goes without it.
_NEVER_DROPPED = ("provider",)


class Negotiation:
    def __init__(self, spec: ModelSpec, wire: Wire) -> None:
        self.adjustments = dict(spec.adjustments)
        self._model, self._wire = spec.model, wire
        self._fields = {name: value for name, value in spec.sampling.items() if value is not None}
        if spec.deny_data_collection:
            self._fields["provider"] = {"data_collection": "deny"} | self._fields.get("provider", {})
        self._user_sets_format = "response_format" in spec.sampling
        self._schema_works = False

    async def ask(self, request: Request) -> Reply:
        """With structured output, unless the endpoint turns out to do better without."""
        if request.schema is None or self._user_sets_format or "response_format" in self.adjustments:
            return await self._send(request, self._fields)
        shape = {"name": "verdict", "strict": True, "schema": request.schema}
        structured = self._fields | {"response_format": {"type": "json_schema", "json_schema": shape}}
        try:
            reply = await self._send(request, structured)
        except Fault as fault:
            if fault.kind == "bad_json":  # This one reply missed the schema. The next may not.
                return await self._send(request, self._fields)
            # Many a server refuses structured output without saying that this is what it refuses.
            if fault.kind != "request" or self._schema_works:
                raise
            return await self._send_without_schema(request)
        if reply.status == "reasoning_only":
            # Under a schema, vLLM's reasoning parsers may take the whole verdict for thinking.
            plain = await self._send_without_schema(request)
            return plain._replace(**combined_usage(reply, plain))
        self._schema_works |= reply.status == "ok"
        return reply

    async def _send_without_schema(self, request: Request) -> Reply:
        reply = await self._send(request, self._fields)
        if reply.status == "ok" and not self._schema_works:
            self.adjustments["response_format"] = None
        return reply

    async def _send(self, request: Request, wanted: dict[str, Any]) -> Reply:
        """Send the request, dropping or renaming each part that the endpoint refuses by name."""
        adjustments = dict(self.adjustments)
        while True:
            fields = {sent: value for name, value in wanted.items() if (sent := adjustments.get(name, name))}
            messages = (
                _without_system(request.messages) if SYSTEM_MESSAGE in adjustments else request.messages
            )
            try:
                body = {**fields, "model": self._model, "messages": messages}
                reply = read_completion(await self._wire.chat(body))
            except Fault as fault:
                if fault.kind == "no_system" and SYSTEM_MESSAGE not in adjustments:
                    adjustments[SYSTEM_MESSAGE] = "a part of the user's turn"
                    continue
                refused = _refused_parameter(fault, fields)
                # A token limit that is refused under both names is an error: it is never dropped.
                if refused not in wanted or adjustments.get(_OTHER_NAME.get(refused, "")):
                    raise
                adjustments[refused] = _OTHER_NAME.get(refused)
            else:
                # Keep a change only once it has helped: an error may quote a patient's "temperature".
                self.adjustments |= adjustments
                return reply


def _refused_parameter(fault: Fault, sent: Mapping[str, Any]) -> str:
    """The parameter that a fault objects to, or "" if it names none."""
    if fault.kind not in ("request", "missing", "transient"):
        return ""
    if "response_format" in sent and _STRUCTURED.search(fault.message):
        return "response_format"
    droppable = [re.escape(name) for name in sent if name not in _NEVER_DROPPED]
    named = re.search(rf"\b({'|'.join(droppable)})\b", fault.message)
    return named[1] if named and _UNSUPPORTED.search(fault.message) else ""


def _without_system(messages: list[Message]) -> list[Message]:
    """The messages, with the system's moved to the start of the user's first turn."""
    instructions = [message.content for message in messages if message.role == "system"]
    turns = [message for message in messages if message.role != "system"]
    for index, turn in enumerate(turns):
        if turn.role == "user":
            turns[index] = turn.but(content="\n\n".join([*instructions, turn.content]))
            return turns
    return [Message(role="user", content="\n\n".join(instructions)), *turns]
