"""The small things that view models are made of. templates/parts.html draws each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from medreview.analysis.summary import Summary
from medreview.records import Rubric, Run, RunStatus
from medreview.render.html import label

Tone = Literal["", "good", "info", "warn", "bad"]
Emphasis = Literal["", "primary", "danger"]

_STATUS_TONES: dict[RunStatus, Tone] = {"finished": "good", "running": "info", "failed": "bad"}
_ENDINGS = {
    "truncated": "Cut off",
    "reasoning_only": "Answer only in reasoning",
    "partial": "Partly unscored",
}


class Tag(NamedTuple):
    text: str
    tone: Tone = ""


@dataclass(frozen=True)
class Link:
    """A link that looks like a button."""

    text: str
    address: str
    emphasis: Emphasis = ""


@dataclass(frozen=True)
class Button:
    """A button that posts `fields` to an action."""

    text: str
    action: str
    fields: Mapping[str, str] = field(default_factory=dict)
    emphasis: Emphasis = ""
    # A question that the user must agree to first.
    confirm: str = ""


Control = Link | Button


def primary_if(condition: bool) -> Emphasis:
    return "primary" if condition else ""


def status_tag(status: RunStatus) -> Tag:
    return Tag(label(status), _STATUS_TONES.get(status, "warn"))


def ending(status: str) -> str:
    """How a call ended, for an output or a judgment that is not complete."""
    return _ENDINGS.get(status, label(status))


def dimension_titles(rubric: Rubric) -> list[str]:
    return [label(dimension.name) for dimension in rubric.dimensions]


def can_be_rated(run: Run, summary: Summary) -> bool:
    """Even a failed run can be rated and judged, if its model wrote something."""
    return run.has_ended and bool(summary.statuses.get("ok"))


def lacks_judges(run: Run) -> bool:
    """Nothing gives it a reward yet, as after an import of outputs."""
    return not run.judges and not run.task.grader


def rate_button(run: str, *, is_rated: bool, is_primary: bool) -> Button:
    return Button(
        "Rate more" if is_rated else "Rate blind first", "rate_run", {"id": run}, primary_if(is_primary)
    )


def launched_at(run: Run) -> str:
    return f"{run.created:%d %b %Y, %H:%M} UTC"
