"""A model behind an OpenAI-compatible address: when to try a call again, and when to give up.

- A refusal or a token limit is the model's result, even when it comes as an HTTP error.
- A rate limit is waited out in the throttle, and costs the call neither attempts nor time.
- A transient fault, or an attempt that hangs, is retried until the attempts or the deadline run out.
- Any other fault of the request fails that call alone.
- A fault that no call can escape halts the model: a bad key, spent quota, or several like failures in a row.
"""

import asyncio
import math
import random
import time
from contextlib import aclosing

from medreview.models.base import Halt, Model, Reply, Request
from medreview.models.clipping import ClippingWatch
from medreview.models.completions import read_catalogue
from medreview.models.faults import Fault, Kind
from medreview.models.negotiation import Negotiation
from medreview.models.patience import Patience
from medreview.models.providers import ModelWithKey
from medreview.models.services import host
from medreview.models.throttle import Throttles
from medreview.models.wire import Wire
from medreview.records import ModelSpec, Price
from medreview.text import storable

ATTEMPTS = 6
FIRST_WAIT = 0.5
CHECK_SECONDS = 15
# This many calls in a row that fail alike mean that the fault is not theirs.
DEAD_AFTER = 5

_RETRIED: tuple[Kind, ...] = ("unreachable", "transient")
_OF_ONE_CALL: tuple[Kind, ...] = ("request", "no_system", "bad_json")
# What the endpoint did, and what the user can do about it.
_HALTS: dict[Kind, tuple[str, str]] = {
    "quota": ("has no quota left", "Add credit, or wait."),
    "rate": ("keeps refusing calls as too many", "Wait for its limit to pass."),
    "missing": ("does not know this model or path", "Check the model's name and the address."),
    "unreachable": ("cannot be reached", "Check the address, and that the server is up."),
    "transient": ("keeps failing", "Try again when it is back."),
}


class Endpoint(Model):
    def __init__(
        self, model: ModelWithKey, deadline: float = 600, throttles: Throttles | None = None
    ) -> None:
        super().__init__()
        self.spec, self.deadline = model.spec, deadline
        self._credentials = model.credentials
        self._wire = Wire(model)
        self._negotiation = Negotiation(self.spec, self._wire)
        self._throttle = (throttles or Throttles()).of(self.spec.base_url or "", self.spec.model)
        self._throttle.start_afresh()
        self._patience = Patience()
        self._clipping = ClippingWatch()
        self._reports_cost = False
        # The latest calls, where they all failed alike.
        self._like_failures: list[str] = []

    def updated(self, spec: ModelSpec) -> ModelSpec:
        return spec.but(
            adjustments=dict(self._negotiation.adjustments),
            clipped_at=self._clipping.clipped_at or self.spec.clipped_at,
            reports_cost=self._reports_cost or self.spec.reports_cost,
        )

    async def aclose(self) -> None:
        await self._wire.aclose()

    async def complete(self, request: Request) -> Reply:
        try:
            reply = await self._ask_with_retries(request)
        except Fault as fault:
            return self._result_of(fault, request.earlier_error)
        self._like_failures.clear()
        return reply

    async def check(self, request: Request) -> None:
        """An endpoint that is only slow or busy passes, and is left to the run's retries."""
        try:
            async with asyncio.timeout(CHECK_SECONDS):
                await self._ask(request)
        except TimeoutError:
            self.last_fault = f"No reply within {CHECK_SECONDS} seconds."
        except Fault as fault:
            if fault.kind in ("transient", "rate"):
                self.last_fault = self._safe_message(fault)
            elif fault.kind not in ("refused", "truncated"):
                raise self._halt(fault) from fault

    async def catalogue(self) -> dict[str, Price | None]:
        try:
            async with asyncio.timeout(CHECK_SECONDS):
                return read_catalogue(await self._wire.models())
        except TimeoutError as error:
            raise self._halt(Fault("unreachable", "no reply")) from error
        except Fault as fault:
            raise self._halt(fault) from fault

    async def _ask_with_retries(self, request: Request) -> Reply:
        """Retry until the attempts or the deadline run out."""
        seconds_left, failures, timeouts = self.deadline, 0, 0
        while True:
            round_ = await self._wait_for_turn()
            started, reply, fault = time.monotonic(), None, None
            try:
                if self.winding_down:
                    raise Halt("The call was not sent.")
                async with self._patience.attempt(seconds_left, timeouts):
                    reply = await self._ask(request)
                return reply
            except TimeoutError:
                timeouts += 1
                waited = min(time.monotonic() - started, seconds_left)
                fault = Fault("transient", f"No reply within {round(waited, 2):g} seconds.")
            except Fault as raised:
                fault = raised
            finally:
                self._throttle.leave(round_, fault, answered=reply is not None)
                self.throttled_to = None if math.isinf(self._throttle.width) else int(self._throttle.width)

            if fault.kind == "rate" and not self._throttle.is_hopeless:
                await self._wait_to_retry(fault, 0)
                continue
            if self.being_checked and fault.kind == "unreachable":
                raise self._halt(fault)
            failures += 1
            wait = max(fault.wait or 0, FIRST_WAIT * 2.0 ** (failures - 1) * random.uniform(0.75, 1.25))
            seconds_left -= time.monotonic() - started + wait
            if fault.kind not in _RETRIED or failures == ATTEMPTS or seconds_left <= 0:
                raise fault
            await self._wait_to_retry(fault, wait)

    async def _ask(self, request: Request) -> Reply:
        reply = await self._negotiation.ask(request)
        self._reports_cost |= reply.cost is not None
        if reply.input_tokens:
            self._clipping.note(sum(len(message.content) for message in request.messages), reply.input_tokens)
        return reply

    async def _wait_for_turn(self) -> int:
        self.unsent += 1
        try:
            return await self._throttle.enter()
        finally:
            self.unsent -= 1

    async def _wait_to_retry(self, fault: Fault, seconds: float) -> None:
        self.last_fault = self._safe_message(fault)
        self.retries += 1
        self.retrying += 1
        self.unsent += 1
        try:
            await asyncio.sleep(seconds)
        finally:
            self.retrying -= 1
            self.unsent -= 1

    def _result_of(self, fault: Fault, earlier_error: str | None) -> Reply:
        """The reply for a call that will not be tried again. Raises `Halt` if no other can work either."""
        words = self._safe_message(fault)
        if fault.kind in ("refused", "truncated"):
            self._like_failures.clear()
            return Reply(fault.kind, error=words)
        if fault.kind == "too_long":
            return Reply("failed", error=words)
        if fault.kind not in (*_RETRIED, *_OF_ONE_CALL):
            raise self._halt(fault)
        self.last_fault = words
        likeness = "down" if fault.kind in _RETRIED else _gist(words)
        # A call that fails as it did on an earlier try does not count towards a halt. A resume makes all such
        # calls in a row, so a working model would otherwise look dead.
        if earlier_error and likeness == _gist(earlier_error):
            return Reply("failed", error=words)
        if likeness not in self._like_failures:
            self._like_failures.clear()
        self._like_failures.append(likeness)
        if len(self._like_failures) >= DEAD_AFTER:
            raise self._halt(fault)
        return Reply("failed", error=words)

    def _safe_message(self, fault: Fault) -> str:
        """What may be shown and stored of a fault. Keys are blanked, since a provider may quote one."""
        return storable(self._credentials.redact(fault.message)[:600])

    def _halt(self, fault: Fault) -> Halt:
        if fault.kind == "key" and self._credentials.key:
            what, remedy = "refused the key", f"Check {self._credentials.source}."
            if self.spec.provider in ("azure", ""):
                remedy += " If a gateway stands in front of this model, give its header too."
        elif fault.kind == "missing" and self.spec.provider == "azure":
            what, remedy = "has no such deployment", "Give the deployment's name as the model."
        elif fault.kind == "key":
            what, remedy = "wants a key", "Give one."
        elif self.spec.deny_data_collection and "data policy" in fault.message:
            what, remedy = "serves this model only where your text may be kept", "Choose another model."
        elif len(self._like_failures) >= DEAD_AFTER and fault.kind in _OF_ONE_CALL:
            what, remedy = (
                f"refused {DEAD_AFTER} calls in a row alike",
                "Check the account's quota and rights.",
            )
        else:
            what, remedy = _HALTS.get(
                fault.kind, ("refused the request", "Check the model's name and settings.")
            )
        return Halt(f"{host(self.spec.base_url)} {what} ({self._safe_message(fault).rstrip('.')}). {remedy}")


def _gist(message: str) -> str:
    """Messages that differ only in a time, a count or a request's id are the same refusal."""
    return " ".join(word for word in message.split() if not any(map(str.isdigit, word)))


async def list_models(model: ModelWithKey) -> dict[str, Price | None]:
    async with aclosing(Endpoint(model)) as endpoint:
        return await endpoint.catalogue()
