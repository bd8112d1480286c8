"""What the rating pages show: the scales, the end of a queue, and a rating beside the judges' scores."""

import json
from dataclasses import dataclass

from medreview.analysis.marks import QuotedMark, quoted
from medreview.audits.blinding import Opinion, Revealed
from medreview.audits.rating_page import Assignment, RatingPage
from medreview.records import Dimension
from medreview.render.html import label
from medreview.render.words import score
from medreview.scoring.matrix import LARGE
from medreview.text import count
from medreview.ui.views.base import url
from medreview.ui.views.pieces import Button, Link, Tag, dimension_titles, primary_if

SKIP_REASONS = (
    "Outside my field",
    "The text is unreadable or incomplete",
    "I know this case",
    "Another reason",
)
# A longer scale has its points side by side, even if they have descriptions.
_MOST_POINTS_LISTED = 7
_YES_OR_NO = {0: "No", 1: "Yes"}
# Texts that take more lines than these, in half of a laptop's screen, get the layout for long documents.
_LINE_LENGTH, _MOST_LINES, _MOST_OUTPUT_LINES = 80, 36, 7


@dataclass(frozen=True)
class RatingLayout:
    is_long: bool
    # Such as "Note 2 of 3".
    output_title: str
    # As JSON, for the page's script.
    marks: str
    # The form differs from the rating that is saved.
    is_changed: bool
    saved_in_words: str


@dataclass(frozen=True)
class ScalePoint:
    value: float
    meaning: str
    is_chosen: bool


@dataclass(frozen=True)
class RatingScale:
    dimension: Dimension
    # Which end is best, where the points do not say.
    hint: str
    is_compact: bool
    points: list[ScalePoint]


@dataclass(frozen=True)
class QueueEnd:
    heading: str
    # Why more may still come. While there is such a reason, the page checks again by itself.
    waiting_for: list[str]
    next_steps: list[Link | Button]
    can_go_back: bool


@dataclass(frozen=True)
class JudgeCell:
    score: float | None
    # How far the judge is from the rater, if at all.
    gap: Tag | None
    reason: str


@dataclass(frozen=True)
class JudgeBeside:
    name: str
    cells: list[JudgeCell]
    # A judge that gave the same reason for every dimension has it shown once, under its scores.
    shared_reason: str


@dataclass(frozen=True)
class RatingBeside:
    revealed: Revealed
    headers: list[str]
    own_scores: list[float | None]
    uncounted_scores: list[float | None]
    judges: list[JudgeBeside]
    marks: list[QuotedMark]


def rating_layout(assignment: Assignment) -> RatingLayout:
    output_lines = _lines(assignment.output)
    all_lines = output_lines + _lines(assignment.input) + _lines(assignment.reference or "")
    title = assignment.labels.output
    if assignment.siblings > 1:
        title += f" {assignment.sibling} of {assignment.siblings}"
    return RatingLayout(
        is_long=all_lines > _MOST_LINES or output_lines > _MOST_OUTPUT_LINES,
        output_title=title,
        marks=json.dumps([mark.model_dump() for mark in assignment.form.marks]),
        is_changed=assignment.is_changed,
        saved_in_words=_saved_in_words(assignment.saved_scores),
    )


def _lines(text: str) -> int:
    return sum(len(line) // _LINE_LENGTH + 1 for line in text.splitlines())


def _saved_in_words(scores: dict[str, float]) -> str:
    if not scores:
        return "Until it is, this stays skipped."
    listed = ", ".join(f"{label(name).lower()} {score(value)}" for name, value in scores.items())
    return f"Until it is, your rating stays {listed}."


def rating_scales(assignment: Assignment) -> list[RatingScale]:
    return [_scale(d, assignment.form.scores.get(d.name)) for d in assignment.rubric.dimensions]


def _scale(dimension: Dimension, chosen: float | None) -> RatingScale:
    meanings = dict[float, str]((_YES_OR_NO if dimension.is_yes_or_no else {}).items())
    meanings.update(dimension.anchors.items())
    best = dimension.scale[1 if dimension.higher_is_better else 0]
    hints = [] if meanings else [f"{best} is best"]
    if dimension.continuous:
        hints.append(f"Choose the nearest {dimension.step}")
    return RatingScale(
        dimension=dimension,
        hint=". ".join(hints),
        is_compact=len(dimension.points) > _MOST_POINTS_LISTED or not dimension.anchors,
        points=[ScalePoint(point, meanings.get(point, ""), point == chosen) for point in dimension.points],
    )


def queue_end(page: RatingPage, *, is_admin: bool) -> QueueEnd:
    waiting_for = [] if page.closed else _waiting_for(page)
    if page.closed:
        heading = "This audit is closed"
    elif page.hunting:
        heading = "Nothing left to hunt"
    elif waiting_for:
        heading = "Nothing is free just now"
    else:
        heading = "Your share is done"

    steps: list[Link | Button] = []
    if page.more and not page.closed:
        steps.append(Button(f"Rate {page.more} more", "do_more", {"id": page.audit}))
    if is_admin:
        steps.append(Link("See agreement", url("agreement", id=page.audit), "primary"))
    if page.done:
        title = "Your ratings" if waiting_for else "See your ratings, and the judges'"
        steps.append(Link(title, url("my-ratings", id=page.audit), primary_if(not is_admin)))
    if page.hunting and not page.closed:
        steps.append(Link("Back to the random sample", url("review", id=page.audit)))
    elif not page.closed:
        steps.append(Link("Hunt for errors among suspect outputs", url("review", id=page.audit, hunt=1)))
    return QueueEnd(heading, waiting_for, steps, can_go_back=page.done > 0 and not page.closed)


def _waiting_for(page: RatingPage) -> list[str]:
    reasons = []
    if page.held:
        held = _there_are(page.held, "item")
        reasons.append(f"{held} held by another rater, and will come to you if the hold runs out.")
    if page.unwritten:
        reasons.append(f"{_there_are(page.unwritten, 'output')} still to be written.")
    return reasons


def _there_are(number: int, noun: str) -> str:
    return f"{count(number, noun)} {'is' if number == 1 else 'are'}"


def rating_beside(revealed: Revealed) -> RatingBeside:
    dimensions, change = revealed.rubric.dimensions, revealed.uncounted_change
    return RatingBeside(
        revealed=revealed,
        headers=["Who", *dimension_titles(revealed.rubric)],
        own_scores=[revealed.form.scores.get(d.name) for d in dimensions],
        uncounted_scores=[change.scores.get(d.name) for d in dimensions] if change else [],
        judges=[_judge_beside(name, opinion, revealed) for name, opinion in revealed.judges.items()],
        marks=quoted(revealed.form, revealed.input, revealed.output),
    )


def _judge_beside(name: str, opinion: Opinion, revealed: Revealed) -> JudgeBeside:
    reasons = list(opinion.explanations.values())
    shared_reason = reasons[0] if len(reasons) > 1 and len(set(reasons)) == 1 else ""
    cells = []
    for dimension in revealed.rubric.dimensions:
        judged, rated = opinion.scores.get(dimension.name), revealed.form.scores.get(dimension.name)
        reason = "" if shared_reason else opinion.explanations.get(dimension.name, "")
        cells.append(JudgeCell(judged, _gap(judged, rated, dimension), reason))
    return JudgeBeside(name, cells, shared_reason)


def _gap(judged: float | None, rated: float | None, dimension: Dimension) -> Tag | None:
    if judged is None or rated is None or judged == rated:
        return None
    (low, high), gap = dimension.scale, abs(judged - rated)
    direction = "higher" if judged > rated else "lower"
    return Tag(f"{score(gap)} {direction}", "warn" if gap >= LARGE * (high - low) else "")
