"""The facts from which `medreview.audits.queue` chooses a rater's next output."""

from typing import NamedTuple

import numpy as np

from medreview.records import Audit, Job, Output, RunRow, SampleEntry
from medreview.stats.arrays import IntArray
from medreview.store.caching import kept_until_changed
from medreview.store.database import Database
from medreview.store.output_queries import ITEM_OF_OUTPUT


class EntryToRate(NamedTuple):
    position: int
    unit: int
    output: str
    dialogue: str
    target_raters: int
    minimum_raters: int


class Visit(NamedTuple):
    """What one rater has done at one output. If they have not rated it, they have skipped it."""

    output: str
    rater: str
    rated: bool
    rated_blind: bool
    # The audit whose random order led them there, if one did.
    led_by: str | None


def entries_to_rate(db: Database, audit_id: str) -> list[EntryToRate]:
    sql = f"SELECT {', '.join(EntryToRate._fields)} FROM entries_to_rate WHERE audit = ? ORDER BY position"
    return [EntryToRate(*row) for row in db.rows(sql, audit_id)]


def visits(db: Database, audit_id: str) -> list[Visit]:
    """Everyone's, to the entries that are to be rated."""
    sql = f"SELECT {', '.join(Visit._fields)} FROM visits JOIN entries_to_rate USING (output) WHERE audit = ?"
    return [Visit(*row) for row in db.rows(sql, audit_id)]


def texts_of_unit(db: Database, audit_id: str, unit: int) -> list[set[tuple[str, str]]]:
    """For each run, the inputs and references of its outputs in one unit of an audit."""
    sql = f"""SELECT list((i.input, trim(i.reference))) FROM {ITEM_OF_OUTPUT}
              WHERE o.id IN (SELECT output FROM sample_entries WHERE audit = ? AND unit = ?) GROUP BY o.run"""
    return [set(texts) for (texts,) in db.rows(sql, audit_id, unit)]


def written_and_pending(db: Database, audit_id: str) -> tuple[IntArray, IntArray]:
    """The positions of the outputs that can be rated, and of those that are still to be written."""
    # Once none is pending, only a job or a rereading changes an output. So another run's calls need not
    # have this read again.
    settled = _written_and_pending(db, audit_id, None)
    return _written_and_pending(db, audit_id, db.version_of(Output)) if settled[1].size else settled


@kept_until_changed(Audit, SampleEntry, Job, RunRow, most=16)
def _written_and_pending(
    db: Database, audit_id: str, _outputs_version: int | None
) -> tuple[IntArray, IntArray]:
    sql = """SELECT position, status = 'ok' AS is_written FROM entries_to_rate
             WHERE audit = ? AND status IN ('ok', 'pending')"""
    with db.cursor() as cursor:
        columns = cursor.execute(sql, [audit_id]).fetchnumpy()
    positions, is_written = np.asarray(columns["position"], int), np.asarray(columns["is_written"], bool)
    return positions[is_written], positions[~is_written]
