"""Probes: edited copies of outputs, which show what a judge notices."""

from medreview.records.base import Record
from medreview.records.judges import RunJudge

# The kind of the copy that is not edited, against which the others are read.
TWIN = "twin"


class Span(Record):
    """Replace `original[start:end]` by `text`.

    Positions count code points; an insertion has `start == end`.
    """

    start: int
    end: int
    text: str


class ProbeCopy(Record):
    """How a copy was made. Its text is that of the output with the same id, which belongs to no run."""

    id: str
    run: str
    # The output that it was made from.
    parent: str
    # `TWIN`, or a kind of `judging.edits`.
    kind: str
    spans: list[Span] = []
    # For a mask, the id of the copy with the same error and no mask.
    unmasked: str | None = None
    # A lead has read the edit, and found that it is no error.
    struck_out: bool = False


class ProbeJudge(RunJudge):
    """A judge's place in a run's probe. It gives the judge no place in the run itself."""
