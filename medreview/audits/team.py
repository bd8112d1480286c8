"""Changes to who rates an audit, and how much.

A name never leaves `Audit.raters`, since that list says whose ratings count and how many raters an output is
for. So none of these changes can lose a rating, or take one out of the figures.
"""

from medreview.audits.holds import Holds
from medreview.audits.rating import RaterSession
from medreview.errors import MedreviewError
from medreview.records import Audit
from medreview.store import audit_queries
from medreview.store.changes import update
from medreview.store.database import Database


def do_more(session: RaterSession) -> None:
    """Let a rater go a few units beyond their share. Asking twice before rating any adds nothing."""
    db = session.db
    with db.lock:
        audit = audit_queries.get_audit(db, session.audit.id)
        if not (state := session.state()).more:
            return
        pledges = audit.pledges | {session.rater: state.units_with_more}
        db.write(update(Audit, {"id": audit.id}, pledges=pledges))


def excuse(db: Database, holds: Holds, audit_id: str, rater: str, *, remove: bool = False) -> None:
    """Hand on what is left of a rater's share. Unless they are removed too, they may still choose to rate."""
    with db.lock:
        audit = audit_queries.get_audit(db, audit_id)
        if rater not in audit.raters:
            raise MedreviewError(f"{rater} is not a rater of this audit. Reload the page.")
        db.write(
            update(
                Audit,
                {"id": audit.id},
                excused=sorted({*audit.excused, rater}),
                removed=sorted({*audit.removed, rater}) if remove else audit.removed,
                pledges={name: units for name, units in audit.pledges.items() if name != rater},
            )
        )
    holds.release(audit.id, rater)


def take_off_all(db: Database, holds: Holds, spellings: set[str]) -> None:
    """Free the holds and shares of someone whose account is gone. A closed audit stays as it ended."""
    for audit in db.find(Audit, closed=False):
        for rater in spellings:
            if rater in audit.raters:
                excuse(db, holds, audit.id, rater, remove=True)
            else:
                # An audit that names no raters has holds too.
                holds.release(audit.id, rater)


def enlarge(db: Database, audit_id: str, size: int | None, raters: list[str]) -> None:
    """Go further along the order, or give more raters a share: new ones, or ones who had been excused."""
    with db.lock:
        audit = audit_queries.get_audit(db, audit_id)
        available = audit_queries.unit_count(db, audit.id)
        if size is not None and not audit.size <= size <= max(available, audit.size):
            raise MedreviewError(f"An audit can only grow. Give a size from {audit.size:,} to {available:,}.")
        if raters and not audit.raters:
            raise MedreviewError("This audit is open to every admin. To name raters, set up a new audit.")
        db.write(
            update(
                Audit,
                {"id": audit.id},
                size=size or audit.size,
                raters=list(dict.fromkeys([*audit.raters, *raters])),
                excused=[name for name in audit.excused if name not in raters],
                removed=[name for name in audit.removed if name not in raters],
            )
        )
