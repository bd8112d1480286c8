"""What a rater is shown while they rate. It names no model, and holds no judge's score."""

from medreview.records import Labels, RatingForm, Record, Rubric


class Assignment(Record):
    """An output to rate."""

    # Unlike an output's id, its position in the audit's order does not tell the runs apart.
    position: int
    labels: Labels
    rubric: Rubric
    input: str
    output: str
    reference: str | None
    form: RatingForm
    # It is this one of so many outputs for one dialogue, which come one after another.
    sibling: int
    siblings: int
    revising: bool
    # Of the rater's last rating, and whether `form` is a change to that.
    saved_scores: dict[str, float]
    is_changed: bool
    blind: bool
    # The rater has a blind rating of it and is blind no more, so a save will not count.
    is_too_late: bool


class RatingPage(Record):
    audit: str
    name: str
    instructions: str
    closed: bool
    # The page is of the flagged queue, which it calls "Hunt for errors".
    hunting: bool
    done: int
    left: int
    held: int
    unwritten: int
    # As in `QueueState`.
    share: int | None
    more: int
    assignment: Assignment | None
    # The save that led here changed an earlier rating.
    revised: bool = False
