"""Which writes a database, a snapshot or a journal entry holds.

Each opening of a database is a writer, with a random name, and numbers its writes from 1. So two apps never
give one name to different writes, and it can always be told whether one copy has all that another has.

Example. `{"a": [(1, 9)], "b": [(1, 2), (5, 5)]}` is nine writes of a, and three of b's first five.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from medreview.store.changes import Change

Span = tuple[int, int]

# Release 0.1.0 had one writer, whose journal had no model calls. Those were only in its snapshots, so they
# are named by the millisecond up to which they are held.
FIRST_RELEASE, FIRST_RELEASES_CALLS = "first-release", "first-release-calls"


@dataclass(frozen=True)
class History:
    # By writer, in order, and with no two that touch.
    spans: dict[str, list[Span]] = field(default_factory=dict)

    @classmethod
    def of(cls, writer: str, first: int, last: int) -> "History":
        return cls({writer: [(first, last)]} if first <= last else {})

    @classmethod
    def of_first_release(cls, sequence: int, until: datetime) -> "History":
        moment = round(1000 * until.replace(tzinfo=UTC).timestamp())
        return cls.of(FIRST_RELEASE, 1, sequence).plus([cls.of(FIRST_RELEASES_CALLS, 1, moment)])

    @classmethod
    def parse(cls, text: str) -> "History":
        return cls({name: [(a, b) for a, b in spans] for name, spans in json.loads(text).items()})

    def as_text(self) -> str:
        return json.dumps(self.spans)

    def plus(self, others: Iterable["History"]) -> "History":
        spans = dict(self.spans)
        for other in others:
            for writer, added in other.spans.items():
                spans[writer] = _merged([*spans.get(writer, []), *added])
        return History(spans)

    def has(self, other: "History") -> bool:
        return all(
            any(low <= first and last <= high for low, high in self.spans.get(writer, []))
            for writer, spans in other.spans.items()
            for first, last in spans
        )

    def shares_writer(self, other: "History") -> bool:
        """Release 0.1.0's writers do not count, since they have the same names in every database."""
        return bool((self.spans.keys() & other.spans.keys()) - {FIRST_RELEASE, FIRST_RELEASES_CALLS})

    def lacks(self, other: "History") -> int:
        """How many of its writes are not here."""
        return self.plus([other]).writes - self.writes

    @property
    def extent(self) -> tuple[int, int]:
        """Greater for a history that holds more."""
        return self.writes, max((last for _, last in self.spans.get(FIRST_RELEASES_CALLS, [])), default=0)

    @property
    def writes(self) -> int:
        counted = (spans for writer, spans in self.spans.items() if writer != FIRST_RELEASES_CALLS)
        return sum(last - first + 1 for spans in counted for first, last in spans)


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for first, last in sorted(spans):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        else:
            merged.append((first, last))
    return merged


class JournalPosition(NamedTuple):
    """Which database this is, and how far it has come."""

    identity: str
    # A restore starts a new epoch, to which no earlier write belongs.
    epoch: int
    # Higher after each write than after any that it could have read, which is the order to replay them in.
    sequence: int


class Write(NamedTuple):
    """One transaction."""

    schema: int
    epoch: int
    sequence: int
    writer: str
    number: int
    changes: list[Change]

    @property
    def history(self) -> History:
        return History.of(self.writer, self.number, self.number)
