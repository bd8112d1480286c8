"""What the lead of an audit sees: its progress, each rater's, and why it has come no further.

A lead who is also a rater is not told of a contested output that they may yet be asked to rate blind, unless
they choose to be unblinded to it.
"""

import statistics
from collections import Counter
from datetime import datetime

import numpy as np

from medreview.audits.adjudication import Contested, contested_among
from medreview.audits.blinding import note_seen
from medreview.audits.counting import completed_sample
from medreview.audits.design import unit_name
from medreview.audits.holds import Holds
from medreview.audits.shares import deal, workload_of
from medreview.audits.standing import Standing
from medreview.records import FLAGGED_QUEUE, Audit, Rating, Record
from medreview.store import audit_queries, rating_queries, run_queries
from medreview.store.audit_queries import EntryStatus
from medreview.store.database import Database
from medreview.text import listing


class RaterProgress(Record):
    name: str
    rated: int
    # Those from the flagged queue, and those of the audit's outputs that they rated outside it. `rated`
    # leaves out both.
    hunted: int
    rated_elsewhere: int
    skipped: int
    # The units that are left of their share. None if the audit names no raters.
    left: int | None
    median_seconds: float | None
    last: datetime | None


class AuditProgress(Record):
    audit: Audit
    runs: dict[str, str]
    unit: str
    available: int
    ratings_done: int
    ratings_wanted: int
    # Of those done, the ones that were given in another audit or imported.
    ratings_from_elsewhere: int
    # Of those lacking, the ones that nobody with a share can give, having rated or skipped the output.
    ratings_out_of_reach: int
    # Outputs that have their ratings, but not all of them blind.
    short_of_blind: int
    # Raters who have a share left, and neither an account nor an invitation that still works.
    locked_out: list[str] = []
    # The units in the random sample, and what keeps it from growing.
    sample: int
    blocker: str | None
    # Outputs that it passes over after a skip, and who skipped them.
    skipped_by_all: int
    skippers: list[str]
    # Outputs that closing the audit passed over.
    gaps: int
    raters: list[RaterProgress]
    contested: list[Contested]
    # Contested outputs that are kept from the lead, who may yet be asked to rate them blind.
    withheld: int


def progress_of(db: Database, holds: Holds, standing: Standing, audit: Audit, lead: str) -> AuditProgress:
    runs = [run_queries.get_run(db, run_id) for run_id in audit.runs]
    entries = audit_queries.entry_statuses(db, audit.id)
    completed = completed_sample(audit, entries)
    ratable = [entry for entry in entries if entry.status in ("ok", "pending")]
    ratings = db.find(Rating, audit=audit.id)
    contested = contested_among(db, audit, {rating.output for rating in ratings})
    rated_here = {(rating.output, rating.rater) for rating in ratings if rating.skip_reason is None}
    raters_here = Counter(output for output, _ in rated_here)
    done = sum(min(entry.raters, entry.minimum_raters) for entry in ratable)
    done_here = sum(min(raters_here[entry.output], entry.minimum_raters) for entry in ratable)
    skipped = [entry for entry in entries if entry.reached and entry.state == "skipped_by_all"]
    left = _shares_left(db, audit, standing)
    still_to_rate = _still_to_rate(db, audit, entries, lead)
    shown = [case for case in contested if case.output not in still_to_rate]
    return AuditProgress(
        audit=audit,
        runs={run.id: run.title for run in runs},
        unit=unit_name(len(runs)),
        available=audit_queries.unit_count(db, audit.id),
        ratings_done=done,
        ratings_wanted=sum(entry.minimum_raters for entry in ratable),
        ratings_from_elsewhere=done - done_here,
        ratings_out_of_reach=_out_of_reach(audit, standing, ratable),
        short_of_blind=sum(entry.blind_raters < entry.minimum_raters <= entry.raters for entry in ratable),
        sample=completed.units,
        blocker=_blocker(completed.blocked_by, holds, audit) if completed.blocked_by else None,
        skipped_by_all=completed.skipped_by_all,
        skippers=sorted({name for entry in skipped for name in entry.skipped_by}),
        gaps=completed.passed_over,
        raters=[
            _progress(name, [rating for rating in ratings if rating.rater == name], standing, left.get(name))
            for name in dict.fromkeys([*audit.raters, *sorted(rating.rater for rating in ratings)])
        ],
        contested=shown,
        withheld=len(contested) - len(shown),
    )


def show_withheld(db: Database, audit: Audit, lead: str) -> None:
    """Unblind a lead to the contested outputs that were being kept from them."""
    visited = {rating.output for rating in db.find(Rating, audit=audit.id)}
    still_to_rate = _still_to_rate(db, audit, audit_queries.entry_statuses(db, audit.id), lead)
    note_seen(db, lead, [case.output for case in contested_among(db, audit, visited & still_to_rate)])


def _shares_left(db: Database, audit: Audit, standing: Standing) -> dict[str, int]:
    """Holds are left out, since a unit that is only open has yet to be rated."""
    if not audit.raters:
        return {}
    dealt = deal(audit, workload_of(db, audit, standing, holds={}))
    return dict(zip(audit.raters, dealt.tolist(), strict=True))


def _out_of_reach(audit: Audit, standing: Standing, ratable: list[EntryStatus]) -> int:
    if not audit.raters:
        return 0
    able = np.zeros(len(standing.positions), int)
    for name in set(audit.raters) - set(audit.excused):
        able += ~standing.trail_of(name).visited
    able_at = dict(zip(standing.positions.tolist(), able.tolist(), strict=True))
    return sum(max(0, e.minimum_raters - e.raters - able_at.get(e.position, 0)) for e in ratable)


def _blocker(entry: EntryStatus, holds: Holds, audit: Audit) -> str:
    holders = [rater for rater, hold in holds.of(audit.id).items() if hold.dialogue == entry.dialogue]
    if audit.closed:
        state = "was put off because a rater had seen its judges. Reopen the audit to have it rated"
    elif entry.status == "pending":
        state = "has not been written yet: its run must go on"
    elif holders:
        state = f"is open with {listing(holders)}"
    elif entry.skipped_by:
        state = f"was skipped by {listing(sorted(entry.skipped_by))}, and waits for another rater"
    else:
        state = "waits for a rater"
    return f"Number {entry.unit + 1} in the random order {state}."


def _still_to_rate(db: Database, audit: Audit, entries: list[EntryStatus], lead: str) -> set[str]:
    """The outputs that the queue may yet give to this person for a blind rating."""
    if audit.closed or lead not in audit.allowed_raters:
        return set()
    known = audit_queries.unblinded_positions(db, audit.id, (lead,))
    known |= set(rating_queries.history(db, audit.id, lead))
    return {
        entry.output
        for entry in entries
        if entry.status == "ok" and entry.position not in known and entry.blind_raters < entry.target_raters
    }


def _progress(name: str, ratings: list[Rating], standing: Standing, left: int | None) -> RaterProgress:
    scored = [rating for rating in ratings if rating.skip_reason is None]
    rated = {rating.output for rating in scored}
    from_flagged_queue = {rating.output for rating in scored if rating.queue == FLAGGED_QUEUE}
    times = [rating.seconds for rating in scored if rating.seconds is not None and rating.revision == 0]
    within_size = rated & standing.row_of_output.keys()
    return RaterProgress(
        name=name,
        rated=len(rated - from_flagged_queue),
        hunted=len(from_flagged_queue),
        rated_elsewhere=int(standing.trail_of(name).rated.sum()) - len(within_size),
        left=left,
        skipped=len({rating.output for rating in ratings} - rated),
        median_seconds=statistics.median(times) if times else None,
        last=max((rating.created for rating in ratings), default=None),
    )
