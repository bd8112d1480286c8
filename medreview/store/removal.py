"""What goes with a run that is deleted."""

from typing import Any

from medreview.records import (
    Adjudication,
    Audit,
    Deletion,
    Draft,
    Improvement,
    Item,
    Job,
    Judge,
    Judgment,
    Output,
    ProbeCopy,
    ProbeJudge,
    Rating,
    Record,
    RunJudge,
    RunRow,
    SampleEntry,
    Unblinding,
)
from medreview.store import output_queries, run_queries
from medreview.store.caching import kept_until_changed
from medreview.store.changes import Change, delete, put, update
from medreview.store.database import Database

_OF_A_RUN = (Job, RunJudge, ProbeJudge, ProbeCopy, Item, Output, Judgment, Rating, Unblinding, Adjudication)


@kept_until_changed(Deletion)
def deleted_runs(db: Database) -> frozenset[str]:
    return frozenset(deletion.run for deletion in db.find(Deletion))


def without_orphans(db: Database) -> list[Change]:
    """One app may have added to a run while another deleted it. The deletion wins."""
    runs = sorted(deleted_runs(db))
    if not runs:
        return []
    places: list[tuple[type[Record], dict[str, Any]]] = [(kind, {"run": runs}) for kind in _OF_A_RUN]
    places.append((RunRow, {"id": runs}))
    changes = _out_of_audits(db, runs)
    for kind, where in places:
        if db.count(kind, **where):
            changes += delete(kind, **where)
    if not changes:
        return []
    # It counts as a deletion of its own, so that its text is erased too.
    return changes + put([Deletion(run=f"late at {db.position.sequence}")])


def without_run(db: Database, run_id: str) -> list[Change]:
    changes = delete(RunRow, id=run_id) + put([Deletion(run=run_id)])
    copies = output_queries.copies_of(db, run_id)
    changes += delete(Output, id=copies) + delete(Judgment, output=copies)
    # A recipe may hold patients' text among its examples, so it goes with the last run that used it.
    changes += delete(Judge, id=run_queries.judges_of_this_run_alone(db, run_id))
    for kind in _OF_A_RUN:
        changes += delete(kind, run=run_id)
    # An improvement's test stays on record, but nothing that may quote the run's texts does.
    learnt_here = [attempt.id for attempt in db.find(Improvement) if run_id in attempt.runs]
    changes += update(Improvement, {"id": learnt_here}, reply=None, examples=[])
    return changes + _out_of_audits(db, [run_id])


def _out_of_audits(db: Database, runs: list[str]) -> list[Change]:
    changes = []
    for audit in db.find(Audit):
        if any(run in runs for run in audit.runs):
            changes += _out_of_audit(db, audit, runs)
    return changes


def _out_of_audit(db: Database, audit: Audit, runs: list[str]) -> list[Change]:
    """The other runs keep their order, and with it their random sample."""
    others = [other for other in audit.runs if other not in runs]
    if not others:
        return (
            delete(Audit, id=audit.id) + delete(SampleEntry, audit=audit.id) + delete(Draft, audit=audit.id)
        )
    positions = [entry.position for entry in db.find(SampleEntry, audit=audit.id, run=runs)]
    return [
        *delete(SampleEntry, audit=audit.id, run=runs),
        *delete(Draft, audit=audit.id, position=positions),
        *update(Audit, {"id": audit.id}, runs=others),
    ]
