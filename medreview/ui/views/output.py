"""One output, with its item, judgments and ratings. Adjudication and Side by side show the same parts."""

from collections.abc import Sequence
from dataclasses import dataclass

from medreview.analysis.marks import QuotedMark, quoted
from medreview.analysis.outputs import Opened
from medreview.api import results, runs
from medreview.api.access import Caller
from medreview.records import Adjudication, Judgment, Labels, Mark, Rating
from medreview.render.html import label
from medreview.render.words import score
from medreview.tasks.base import AnswerOption
from medreview.tasks.catalogue import base_of
from medreview.text import count
from medreview.ui.views.base import Query, ViewReply, show, view
from medreview.ui.views.pieces import Tag, dimension_titles, ending

_HARM = Tag("Could harm a patient", "bad")


@dataclass(frozen=True)
class TaggedOption:
    text: str
    tags: list[Tag]


@dataclass(frozen=True)
class ItemView:
    """With `options`, `text` is the question alone, and the key is among their tags."""

    labels: Labels
    text: str
    reference: str
    options: list[TaggedOption]
    remark: str
    marks: Sequence[Mark] = ()


@dataclass(frozen=True)
class JudgmentView:
    judge: str
    tags: list[Tag]
    # Why it gave no scores, or not all of them.
    problem: str
    # Each score as a tag, with the judge's reason.
    reasons: list[tuple[Tag, str]]
    raw_replies: list[str]


@dataclass(frozen=True)
class RatingRow:
    who: str
    remark: str
    scores: list[float | None]
    tags: list[Tag]
    comment: str
    is_final: bool = False
    marks: Sequence[QuotedMark] = ()


@dataclass(frozen=True)
class OutputView:
    run_title: str
    # How the call ended, if not with a complete answer.
    ending: str | None
    error: str
    text: str
    marks: list[Mark]
    thinking: str
    planted_error: str | None
    reward: float | None
    tags: list[Tag]
    judgments: list[JudgmentView]
    rating_headers: list[str]
    ratings: list[RatingRow]


@view("output")
def one_output(caller: Caller, query: Query) -> ViewReply:
    opened = results.open_output(caller, query.get("id", ""))
    return show(
        "output",
        "Output",
        number=opened.item.position + 1,
        source_id=opened.item.source_id,
        item=item_view(opened),
        output=output_view(caller, opened),
    )


def item_view(opened: Opened, *, mark_answer: bool = True) -> ItemView:
    """Without `mark_answer` the item stands above several outputs, and shows nothing of this one."""
    base, labels = base_of(opened.task), opened.task.labels
    choice = base.multiple_choice(opened.item) if base else None
    if choice is None:
        marks = opened.marks if mark_answer else []
        return ItemView(labels, opened.item.input, opened.item.reference, options=[], remark="", marks=marks)
    answer = opened.output.answer if mark_answer else None
    options = [_tagged(option, answer) for option in choice.options]
    return ItemView(labels, choice.question, "", options, choice.remark)


def output_view(caller: Caller, opened: Opened) -> OutputView:
    output = opened.output
    panel = [judge.name for judge in runs.settings(caller, output.run).panel]
    is_complete = output.status == "ok"
    ratings = [_rating_row(rating, opened) for rating in opened.ratings]
    ratings += [_final_row(decision, opened) for decision in opened.adjudications]
    return OutputView(
        run_title=opened.title,
        ending=None if is_complete else ending(output.status),
        error=output.error or "",
        text=output.text,
        marks=opened.marks,
        thinking=output.thinking,
        planted_error=opened.planted_error,
        reward=opened.reward,
        tags=_reward_tags(opened, panel),
        judgments=[_judgment_view(judge, opened, panel) for judge in opened.judges] if is_complete else [],
        rating_headers=["Rater", *dimension_titles(opened.task.rubric), "Comment"],
        ratings=ratings,
    )


def _tagged(option: AnswerOption, answer: str | None) -> TaggedOption:
    tags = []
    if option.is_right:
        tags.append(Tag("✓ Right answer", "good"))
    if option.remark:
        tags.append(Tag(option.remark))
    if option.letter == answer:
        tags.append(Tag("Model's", "info" if option.is_right else "bad"))
    return TaggedOption(option.text, tags)


def _reward_tags(opened: Opened, panel: list[str]) -> list[Tag]:
    tags = []
    if panel and opened.output.status == "ok":
        scored = sum(1 for name, judgment in opened.judgments.items() if name in panel and judgment.scores)
        tags.append(Tag(f"{scored} of {count(len(panel), 'judge')}", "warn" if scored < len(panel) else ""))
    if opened.output.grade.get("unparsed"):
        tags.append(Tag("No letter could be read", "warn"))
    return tags


def _judgment_view(judge: str, opened: Opened, panel: list[str]) -> JudgmentView:
    judgment = opened.judgments.get(judge)
    tags = [] if judge in panel else [Tag("Not on the panel")]
    if judgment is None:
        return JudgmentView(judge, tags, "It has not scored this output.", reasons=[], raw_replies=[])
    return judgment_view(judge, judgment, [d.name for d in opened.task.rubric.dimensions], tags)


def judgment_view(
    judge: str, judgment: Judgment, dimensions: list[str], tags: Sequence[Tag] = ()
) -> JudgmentView:
    if judgment.status != "ok":
        tags = [*tags, Tag(ending(judgment.status), "bad")]
    names = [name for name in dimensions if name in judgment.scores]
    reasons = [
        (Tag(f"{label(name)} {score(judgment.scores[name])}", "info"), judgment.explanations.get(name, ""))
        for name in names
    ]
    raw_replies = [text for text in (judgment.first_raw, judgment.raw or judgment.thinking) if text]
    return JudgmentView(judge, list(tags), judgment.error or "", reasons, raw_replies)


def _rating_row(rating: Rating, opened: Opened) -> RatingRow:
    remarks, tags = [], []
    if rating.revision:
        remarks.append("revision")
    if not rating.blind:
        remarks.append("not blind")
    if rating.queue == "hunt":
        remarks.append("hunt for errors")
    if rating.skip_reason:
        tags.append(Tag(f"Skipped: {rating.skip_reason}"))
    if rating.harm:
        tags.append(_HARM)
    if rating.disputed:
        tags.append(Tag(f"{opened.task.labels.reference} is wrong", "warn"))
    scores: list[float | None] = [rating.scores.get(d.name) for d in opened.task.rubric.dimensions]
    return RatingRow(
        rating.rater,
        ", ".join(remarks),
        scores,
        tags,
        rating.comment,
        marks=quoted(rating, opened.item.input, opened.output.text),
    )


def _final_row(decision: Adjudication, opened: Opened) -> RatingRow:
    return RatingRow(
        who="Final score" if decision is opened.adjudications[-1] else "Earlier final score",
        remark=f"by {decision.lead}",
        scores=[decision.scores.get(d.name) for d in opened.task.rubric.dimensions],
        tags=[_HARM] if decision.harm else [],
        comment=decision.comment,
        is_final=True,
    )
