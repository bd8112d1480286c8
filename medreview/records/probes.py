"""Probes: edited copies of outputs, which show what a judge notices."""

from medreview.records.base import Record


class Span(Record):
    """Replace `original[start:end]` by `text`.

    Positions count code points; an insertion has `start == end`.
    """

    start: int
    end: int
    text: str
