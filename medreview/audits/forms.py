"""Checking what a clinician has entered."""

from medreview.errors import MedreviewError
from medreview.records import Mark, RatingForm, Rubric

LONGEST_COMMENT = 10_000
MOST_MARKS = 200


def check_complete(form: RatingForm, rubric: Rubric) -> None:
    """A form that is saved has either a score for every dimension, or a reason to skip."""
    check_size(form)
    if form.skip_reason is None:
        check_scores(form.scores, rubric)
    elif not form.skip_reason.strip() or form.scores:
        raise MedreviewError("A skip takes a reason and no scores. Choose a reason.")


def check_scores(scores: dict[str, float], rubric: Rubric) -> None:
    for dimension in rubric.dimensions:
        if dimension.name not in scores or not dimension.allows(scores[dimension.name]):
            raise MedreviewError(
                f"Choose a score for {dimension.name}, from {dimension.scale[0]} to {dimension.scale[1]}."
            )
    if len(scores) != len(rubric.dimensions):
        raise MedreviewError("The form has a score that this rubric does not ask for. Reload the page.")


def check_size(form: RatingForm) -> None:
    """All that is asked of a draft."""
    texts = [form.comment, form.skip_reason or "", "".join(form.scores), *(mark.note for mark in form.marks)]
    if max(map(len, texts)) > LONGEST_COMMENT:
        raise MedreviewError(f"A comment may have up to {LONGEST_COMMENT:,} characters. Shorten it.")
    if len(form.marks) > MOST_MARKS:
        raise MedreviewError(f"A rating may have up to {MOST_MARKS} marks. Remove some.")


def check_marks(marks: list[Mark], *, source: str, output: str) -> None:
    texts = {"input": source, "output": output}
    for mark in marks:
        if (mark.kind == "missing") != (mark.text == "input"):
            raise MedreviewError(
                "Mark what is missing in the input, and what is wrong or invented in the output."
            )
        if not mark.start < mark.end <= len(texts[mark.text]):
            raise MedreviewError(
                f"A mark from character {mark.start:,} to {mark.end:,} is not a stretch of the {mark.text}. "
                "Remove it, and mark the words again."
            )
