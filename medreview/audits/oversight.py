"""What the lead of an audit sees: its progress, each rater's, and why it has come no further.

A lead who is also a rater is not told of a contested output that they may yet be asked to rate blind, unless
they choose to be unblinded to it.
"""

import statistics
from collections import Counter
from datetime import datetime

from medreview.audits.adjudication import Contested, contested_in
from medreview.audits.blinding import note_seen
from medreview.audits.counting import completed_sample
from medreview.audits.design import unit_name
from medreview.audits.holds import Holds
from medreview.audits.shares import deal, workload_of
from medreview.audits.standing import Standing
from medreview.records import FLAGGED_QUEUE, Audit, Rating, Record
from medreview.store import audit_queries, run_queries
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


class AuditOutline(Record):
    """As much of an audit's progress as a list of audits shows."""

    audit: Audit
    runs: dict[str, str]
    ratings_done: int
    ratings_wanted: int
    # Of those lacking, the ones that nobody with a share can give, having rated or skipped the output.
    ratings_out_of_reach: int
    # Raters who have a share left, and neither an account nor an invitation that still works.
    locked_out: list[str] = []
    contested: list[Contested]
    # Contested outputs that are kept from the lead, who may yet be asked to rate them blind.
    withheld: int


class AuditProgress(AuditOutline):
    unit: str
    available: int
    # Of the ratings done, the ones that were given in another audit or imported.
    ratings_from_elsewhere: int
    # Outputs that have their ratings, but not all of them blind.
    short_of_blind: int
    # The units in the random sample, and what keeps it from growing.
    sample: int
    blocker: str | None
    # Outputs that it passes over after a skip, and who skipped them.
    skipped_by_all: int
    skippers: list[str]
    # Outputs that closing the audit passed over.
    gaps: int
    raters: list[RaterProgress]


def outlines(db: Database, audits: list[Audit], lead: str) -> list[AuditOutline]:
    """Each query is made once, however many audits there are."""
    runs = run_queries.get_runs(db, [run_id for audit in audits for run_id in audit.runs])
    titles = {run.id: run.title for run in runs}
    totals = audit_queries.rating_totals(db, [audit.id for audit in audits])
    contested, still_to_rate = contested_in(db, audits), _still_to_rate(db, audits, lead)
    listed = []
    for audit in audits:
        shown = [case for case in contested[audit.id] if case.output not in still_to_rate[audit.id]]
        listed.append(
            AuditOutline(
                audit=audit,
                runs={run_id: titles[run_id] for run_id in audit.runs},
                ratings_done=totals[audit.id].done,
                ratings_wanted=totals[audit.id].wanted,
                ratings_out_of_reach=totals[audit.id].out_of_reach,
                contested=shown,
                withheld=len(contested[audit.id]) - len(shown),
            )
        )
    return listed


def progress_of(db: Database, holds: Holds, standing: Standing, audit: Audit, lead: str) -> AuditProgress:
    (outline,) = outlines(db, [audit], lead)
    entries = audit_queries.entry_statuses(db, audit.id)
    completed = completed_sample(audit, entries)
    ratable = [entry for entry in entries if entry.status in ("ok", "pending")]
    ratings = db.find(Rating, audit=audit.id)
    rated_here = {(rating.output, rating.rater) for rating in ratings if rating.skip_reason is None}
    raters_here = Counter(output for output, _ in rated_here)
    from_elsewhere = sum(
        max(0, min(entry.raters, entry.minimum_raters) - raters_here[entry.output]) for entry in ratable
    )
    skipped = [entry for entry in entries if entry.reached and entry.state == "skipped_by_all"]
    left = shares_left(db, audit, standing)
    return AuditProgress(
        **dict(outline),
        unit=unit_name(len(audit.runs)),
        available=audit_queries.unit_count(db, audit.id),
        ratings_from_elsewhere=from_elsewhere,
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
    )


def show_withheld(db: Database, audit: Audit, lead: str) -> None:
    """Unblind a lead to the contested outputs that were being kept from them."""
    still_to_rate, contested = (
        _still_to_rate(db, [audit], lead)[audit.id],
        contested_in(db, [audit])[audit.id],
    )
    note_seen(db, lead, [case.output for case in contested if case.output in still_to_rate])


def shares_left(db: Database, audit: Audit, standing: Standing) -> dict[str, int]:
    """Holds are left out, since a unit that is only open has yet to be rated."""
    if not audit.raters:
        return {}
    dealt = deal(audit, workload_of(db, audit, standing, holds={}))
    return dict(zip(audit.raters, dealt.tolist(), strict=True))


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


def _still_to_rate(db: Database, audits: list[Audit], lead: str) -> dict[str, set[str]]:
    """By audit, the outputs that the queue may yet give to this person for a blind rating."""
    rated_by_lead = [audit.id for audit in audits if not audit.closed and lead in audit.allowed_raters]
    return audit_queries.open_to_blind_rating(db, rated_by_lead, lead)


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
