"""Who has been to which entry of an audit, kept in memory for the queue.

Every save asks for the next output and for how many are left, which depends on the whole audit. Reading that
from the database would make a save slower as the audit grows. So it is read once, and each save adds its own
rating. Any other write to the ratings or the audits, such as an import or a restore, has it read afresh.

It steers raters, and spares a first save the search for an earlier rating. Whether a rating is blind or
counts never depends on it, and no fault here could overwrite one, since the database refuses a revision
twice.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from medreview.records import SAMPLE_QUEUE, Audit, Rating, SampleEntry
from medreview.stats.arrays import BoolArray, IntArray
from medreview.store import queue_queries
from medreview.store.database import Database
from medreview.store.queue_queries import Visit


@dataclass(frozen=True)
class Trail:
    """Where one rater has been. Each array has a value for each entry."""

    visited: BoolArray
    rated: BoolArray
    rated_blind: BoolArray
    # This audit's random order led them there.
    in_order: BoolArray


@dataclass(frozen=True)
class Standing:
    """One audit at one moment. Each array has a row for each entry to rate, in the audit's order."""

    audit: str
    positions: IntArray
    units: IntArray
    # A column for each unit: the rows of its entries, then -1 if it has fewer than the largest unit.
    rows_of_units: IntArray
    target_raters: IntArray
    minimum_raters: IntArray
    row_of_output: dict[str, int]
    rows_of_dialogue: dict[str, list[int]]
    trails: dict[str, Trail]

    @property
    def unit_count(self) -> int:
        return int(self.rows_of_units.shape[1])

    def any_in_unit(self, is_so: BoolArray) -> BoolArray:
        """From a value for each entry, along the last axis, to whether it is so of any entry of each unit."""
        if self.rows_of_units.shape == (1, len(self.units)):  # Each entry is a unit.
            return is_so
        by_unit = is_so.take(self.rows_of_units, axis=-1) & (self.rows_of_units >= 0)
        return np.asarray(by_unit.any(axis=-2))

    def trail_of(self, rater: str) -> Trail:
        return self.trails.get(rater) or Trail(*np.zeros((4, len(self.positions)), bool))

    def is_new_to(self, rater: str, output: str) -> bool:
        """False also for an output beyond the audit's size, of which nothing is known here."""
        row = self.row_of_output.get(output)
        return row is not None and not self.trail_of(rater).visited[row]

    def after(self, visits: Iterable[Visit]) -> "Standing":
        """A copy with these visits added, since other raters' requests may be reading this one."""
        changed: dict[str, Trail] = {}
        for visit in visits:
            if (row := self.row_of_output.get(visit.output)) is None:
                continue
            if visit.rater not in changed:
                changed[visit.rater] = deepcopy(self.trail_of(visit.rater))
            trail = changed[visit.rater]
            trail.visited[row] = True
            trail.rated[row] |= visit.rated
            trail.rated_blind[row] |= visit.rated_blind
            trail.in_order[row] |= visit.led_by == self.audit
        return replace(self, trails=self.trails | changed)


def count_raters(is_so: BoolArray | list[BoolArray]) -> IntArray:
    """Add up rows, one for each rater. In 16 bits, that takes a quarter of the time."""
    return np.asarray(np.sum(is_so, axis=0, dtype=np.int16), int)


class Standings:
    """The standing of each audit that is being rated."""

    def __init__(self, db: Database) -> None:
        self._db = db
        # The version of the tables that they were read from, and the standings by audit.
        self._kept: tuple[int, dict[str, Standing]] = (-1, {})

    def of(self, audit_id: str) -> Standing:
        if standing := self._current().get(audit_id):
            return standing
        with self._db.lock:
            # Ask again: a save that was under way has added its rating by now.
            standings = self._current()
            if audit_id not in standings:
                standings = standings | {audit_id: _read(self._db, audit_id)}
                self._kept = (self._version(), standings)
            return standings[audit_id]

    @contextmanager
    def adding(self, rating: Rating) -> Iterator[None]:
        """Write this one rating inside the block."""
        with self._db.lock:
            # Work them out first. Whoever asks between the write and the last line must queue for the lock.
            standings = {audit: kept.after([_visit(rating)]) for audit, kept in self._current().items()}
            yield
            self._kept = (self._version(), standings)

    def _version(self) -> int:
        return self._db.version_of(Audit, SampleEntry, Rating)

    def _current(self) -> dict[str, Standing]:
        version, standings = self._kept
        return standings if version == self._version() else {}


def _read(db: Database, audit_id: str) -> Standing:
    entries = queue_queries.entries_to_rate(db, audit_id)
    rows_of_dialogue = defaultdict(list)
    for row, entry in enumerate(entries):
        rows_of_dialogue[entry.dialogue].append(row)
    units = np.array([entry.unit for entry in entries], int)
    unvisited = Standing(
        audit=audit_id,
        positions=np.array([entry.position for entry in entries], int),
        units=units,
        rows_of_units=_rows_of_units(units),
        target_raters=np.array([entry.target_raters for entry in entries], int),
        minimum_raters=np.array([entry.minimum_raters for entry in entries], int),
        row_of_output={entry.output: row for row, entry in enumerate(entries)},
        rows_of_dialogue=dict(rows_of_dialogue),
        trails={},
    )
    return unvisited.after(queue_queries.visits(db, audit_id))


def _rows_of_units(units: IntArray) -> IntArray:
    """The entries of a unit are next to each other, and the units are in order."""
    rows = np.arange(len(units))
    place_in_unit = rows - np.searchsorted(units, units)
    table = np.full((place_in_unit.max(initial=0) + 1, units.max(initial=-1) + 1), -1)
    table[place_in_unit, units] = rows
    return table


def _visit(rating: Rating) -> Visit:
    """What the view `visits` makes of one rating."""
    is_rated = rating.skip_reason is None
    led_by = rating.audit if rating.queue == SAMPLE_QUEUE else None
    return Visit(rating.output, rating.rater, is_rated, is_rated and rating.blind, led_by)
