"""Audits, and what clinicians enter in them."""

from datetime import datetime
from typing import Final, Literal

from pydantic import Field

from medreview.records.base import Record, new_id, now

# An audit's two queues: its random order, and the outputs that the judges' scores flag. Pages call the second
# "Hunt for errors", and it is "hunt" wherever it is stored or exported.
AuditQueue = Literal["sample", "hunt"]
SAMPLE_QUEUE: Final = "sample"
FLAGGED_QUEUE: Final = "hunt"
# How an output came to be rated: in one of those queues, or elsewhere (by an unknown selection, or by one
# that the importer vouches was random).
Queue = Literal["sample", "hunt", "imported", "random"]
Goal = Literal["judges", "models"]


class Audit(Record):
    id: str = Field(default_factory=lambda: new_id("a"))
    name: str
    created: datetime = Field(default_factory=now)
    runs: list[str]
    # Empty: any admin may rate.
    raters: list[str] = []
    goal: Goal = "judges"
    # How many units of the order are to be rated: outputs for one run, dialogues for several.
    size: int
    overlap: float = 0
    overlap_raters: int = 2
    instructions: str = ""
    show_reference: bool = True
    # Before a share is done: after each save or, if the audit names no raters, on request.
    show_judges: bool = False
    seed: int = 1618
    closed: bool = False
    # Raters whose share has been handed on, and those of them who may not rate any more.
    excused: list[str] = []
    removed: list[str] = []
    # For a rater who chose to do more than their share, the number of units that they will have rated then.
    pledges: dict[str, int] = {}

    @property
    def allowed_raters(self) -> list[str]:
        """The named raters who have not been taken off."""
        return [name for name in self.raters if name not in self.removed]


class SampleEntry(Record):
    """One output in an audit's random order."""

    audit: str
    position: int
    # What was drawn: entries of one unit are rated together.
    unit: int
    run: str
    output: str
    dialogue: str
    # Uniform in [0, 1): the unit gets further raters if this is below the audit's overlap.
    overlap_draw: float


class Mark(Record):
    """A stretch of text that a clinician marked as an error: `text[start:end]`, counted in code points."""

    text: Literal["input", "output"]
    start: int = Field(ge=0)
    end: int = Field(ge=1)
    kind: Literal["wrong", "invented", "missing"]
    serious: bool = False
    note: str = ""


class RatingForm(Record):
    """What a clinician enters for one output."""

    scores: dict[str, float] = {}
    comment: str = ""
    harm: bool = False
    disputed: bool = False
    skip_reason: str | None = None
    marks: list[Mark] = []


class Rating(RatingForm):
    id: str
    created: datetime = Field(default_factory=now)
    run: str
    output: str
    rater: str
    # Counts this rater's ratings of this output, so that "latest" does not rest on a clock.
    revision: int = 0
    audit: str | None = None
    queue: Queue = "sample"
    blind: bool = True
    # From an export: it counted in the audit that it was made in, blind or not.
    counted_at_source: bool = False
    # False where it was saved by a release that had no marks, so that its lack of them says nothing.
    could_mark: bool = True
    seconds: float | None = None

    @property
    def was_made_here(self) -> bool:
        """On the rating page, which offers the box for harm. An export loses the audit, but not the time."""
        return self.audit is not None or self.seconds is not None

    @property
    def form(self) -> RatingForm:
        return RatingForm(**{name: getattr(self, name) for name in RatingForm.model_fields})


class Draft(Record):
    """A form that has not been saved yet. It counts for nothing."""

    audit: str
    rater: str
    position: int
    queue: AuditQueue = SAMPLE_QUEUE
    form: RatingForm
    entered: datetime | None = None


class Unblinding(Record):
    """Someone has seen an output's judges, key or other ratings, and is no longer blind to it."""

    run: str
    output: str
    dialogue: str
    # A rater's name or, before one is given in an app without sign-in, the browser's id.
    seen_by: str


class Adjudication(Record):
    id: str
    created: datetime = Field(default_factory=now)
    run: str
    output: str
    lead: str
    scores: dict[str, float]
    harm: bool = False
    comment: str = ""
