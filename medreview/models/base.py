"""What every model offers, and what can come back from one."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from medreview.records import Item, Message, ModelSpec, OutputStatus, Rubric
from medreview.records.models import PaidCall


@dataclass(frozen=True, slots=True)
class Request:
    """An endpoint reads `messages` and `schema`; baselines and local judges work from the rest."""

    messages: list[Message]
    item: Item | None = None
    schema: dict[str, Any] | None = None
    rubric: Rubric | None = None
    judged_text: str = ""
    # How the same call failed on an earlier try of its run.
    earlier_error: str | None = None


class Reply(NamedTuple):
    status: OutputStatus
    text: str = ""
    thinking: str = ""
    raw: str | None = None
    error: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # The finish reason in the provider's own words, and the dollars that it says it charged.
    finish: str | None = None
    cost: float | None = None


def combined_usage(first: PaidCall, second: PaidCall) -> dict[str, Any]:
    """The tokens and cost of two calls together, as fields of a reply, an output or a judgment."""
    usage = {}
    for field in ("input_tokens", "output_tokens", "cost"):
        known = [amount for call in (first, second) if (amount := getattr(call, field)) is not None]
        usage[field] = sum(known) if known else None
    return usage


class Halt(Exception):
    """No further call to this model can work until someone acts: a bad key, spent quota, a dead endpoint."""


class Model:
    """A fault of one call is a `Reply` with the status "failed"; a fault of the model raises `Halt`."""

    def __init__(self) -> None:
        # While this is set, an unreachable address halts at once, with no retry. It is probably mistyped.
        self.being_checked = False
        # Once set, replies still come back, but a call that is waiting to be sent raises `Halt`.
        self.winding_down = False
        self.retries = 0
        self.retrying = 0
        # Calls that wait for a rate limit or a retry. Nothing is lost if they are abandoned.
        self.unsent = 0
        self.last_fault = ""
        # How many calls go out at once, where rate limits have made that fewer than were asked for.
        self.throttled_to: int | None = None

    def updated(self, spec: ModelSpec) -> ModelSpec:
        """`spec` with what the calls so far have shown about this model."""
        return spec

    async def complete(self, request: Request) -> Reply:
        raise NotImplementedError

    async def check(self, request: Request) -> None:
        """Raise `Halt` if the model plainly cannot answer requests such as this one."""

    async def aclose(self) -> None:
        """Let go of connections, and of work in progress."""
