"""Attempts to improve a judge, and their tests on held-out dialogues."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from medreview.records.base import Figure, Record, new_id, now
from medreview.records.judges import JudgeExample
from medreview.records.models import ModelSpec

Outcome = Literal["better", "worse", "no gain shown"]


class DialogueSide(Record):
    """The half that a dialogue was drawn into. It is drawn once, for every run and every judge."""

    # As in a `Lesson`.
    dialogue: str
    held_out: bool


class DimensionGain(Record):
    result: Outcome
    # Mean errors against the clinicians, in points of the scale, and the fall from one to the other.
    before: Figure
    after: Figure
    gain: Figure
    # Held-out outputs that only the old judge scored. Each counts as the new judge's largest possible error.
    failures: int = 0


class HeldOutTest(Record):
    result: Outcome
    # The mean of the dimensions' gains, each as a share of its scale.
    gain: Figure
    dimensions: dict[str, DimensionGain]
    # 1 for the first test against these held-out dialogues, 2 for the second, and so on.
    number: int = 1


class Improvement(Record):
    """One attempt. Its fields fill in the order in which they stand."""

    id: str = Field(default_factory=lambda: new_id("i"))
    created: datetime = Field(default_factory=now)
    # The run or audit whose ratings it uses, and the runs of that.
    scope: str
    runs: list[str]
    # The rated dialogues of each half when it began, by their ids in those runs.
    development: list[str]
    held_out: list[str]
    # The second of those again, as in a `Lesson`, by which tests in different runs are counted together.
    held_out_texts: list[str] = []
    # The judge to improve on: its id, and what the runs call it.
    old_judge: str
    old_name: str
    # How this attempt reaches its model, which may not be how the runs do.
    old_spec: ModelSpec | None = None
    # The name under which the new version is to be saved.
    name: str
    # None where the new version was made by hand.
    teacher: ModelSpec | None = None
    examples: list[JudgeExample] = []

    # What the teacher replied, what was kept of it, and in words what was not.
    reply: str | None = None
    guidelines: list[str] = []
    dropped: list[str] = []
    teacher_cost: float | None = None

    new_judge: str | None = None
    new_name: str | None = None
    test: HeldOutTest | None = None
