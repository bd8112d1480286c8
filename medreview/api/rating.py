"""All that a reviewer may do."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from medreview.api.access import Caller, operation
from medreview.api.audits import known_as
from medreview.audits import blinding, team
from medreview.audits.blinding import Revealed
from medreview.audits.own_ratings import OwnRatings, ask_for_judges, page_of
from medreview.audits.rating import RaterSession
from medreview.audits.rating_page import RatingPage
from medreview.errors import MedreviewError, NotAllowed
from medreview.records import FLAGGED_QUEUE, SAMPLE_QUEUE, Audit, RatingForm, Record
from medreview.store import audit_queries

Seconds = Annotated[float, Field(ge=0, le=1e9)]
Position = Annotated[int, Field(ge=0, lt=2**31)]


class AuditListing(Record):
    audit: str
    name: str
    closed: bool
    done: int
    left: int


@operation("anyone signed in")
def warnings(caller: Caller) -> list[str]:
    """What everyone who rates should know about the safety of their work."""
    return caller.workspace.warnings()


@operation("admin")
def claim_name(caller: Caller, name: str) -> str:
    """The name to rate under, where there is no sign-in."""
    if not 0 < len(name.strip()) <= 64:
        raise MedreviewError("Enter your name, in up to 64 characters.")
    return known_as(caller, name)


@operation("reviewer")
def my_audits(caller: Caller) -> list[AuditListing]:
    """The newest first."""
    listings = []
    for audit in caller.db.find(Audit, "created DESC"):
        if _rates_as(caller, audit):
            session = _session(caller, audit.id)
            state = session.state()
            left = 0 if audit.closed else state.left + state.held + len(session.unsaved_changes())
            listings.append(
                AuditListing(audit=audit.id, name=audit.name, closed=audit.closed, done=state.done, left=left)
            )
    return listings


@operation("reviewer")
def next_output(caller: Caller, audit: str, hunting: bool = False) -> RatingPage:
    """`hunting`, here and below, chooses the flagged queue, which pages call "Hunt for errors"."""
    return _session(caller, audit, hunting).next()


@operation("reviewer")
def do_more(caller: Caller, audit: str) -> None:
    """Take on a few outputs beyond one's share."""
    team.do_more(_session(caller, audit))


@operation("reviewer")
def go_back(caller: Caller, audit: str, position: Position | None, hunting: bool = False) -> RatingPage:
    return _session(caller, audit, hunting).back(position)


@operation("reviewer")
def revisit(caller: Caller, audit: str, position: Position, hunting: bool = False) -> RatingPage:
    return _session(caller, audit, hunting).revisit(position)


@operation("reviewer")
def keep_draft(
    caller: Caller,
    audit: str,
    position: Position,
    form: RatingForm,
    hunting: bool = False,
    seconds_waited: Seconds = 0,
) -> bool:
    return _session(caller, audit, hunting).keep_draft(position, form, timedelta(seconds=seconds_waited))


@operation("reviewer")
def discard_change(caller: Caller, audit: str, position: Position, hunting: bool = False) -> RatingPage:
    session = _session(caller, audit, hunting)
    session.drop_draft(position)
    return session.next()


@operation("reviewer")
def save(
    caller: Caller,
    audit: str,
    position: Position,
    form: RatingForm,
    hunting: bool = False,
    seconds: Seconds | None = None,
) -> Revealed | RatingPage:
    """Commit a rating or a skip. Returns what the audit now lets the rater see, or else their next output."""
    session = _session(caller, audit, hunting)
    revised = session.save(position, form, seconds)
    return blinding.after_save(session, position) or session.next().but(revised=revised)


@operation("reviewer")
def dispute(caller: Caller, audit: str, position: Position) -> None:
    """Call the answer key wrong, which a rater sees only after saving."""
    session = _session(caller, audit)
    latest = session.latest(session.entry(position))
    if latest is None:
        raise NotAllowed("Rate this output first.")
    session.save(position, latest.form.but(disputed=True), seconds=None)


@operation("reviewer")
def own_ratings(caller: Caller, audit: str, page: Annotated[int, Field(ge=1)] = 1) -> OwnRatings:
    """This unblinds nobody."""
    return page_of(_session(caller, audit), page)


@operation("reviewer")
def show_judges(caller: Caller, audit: str, position: Position | None = None) -> None:
    """Have `own_ratings` show the judges, for one output or for all. The rater is then blind no more."""
    ask_for_judges(_session(caller, audit), position)


def _rates_as(caller: Caller, audit: Audit) -> str | None:
    """The name that the caller's ratings bear, if they may rate in this audit."""
    if audit.raters:
        return caller.workspace.accounts.spelling(caller.name, audit.allowed_raters)
    return known_as(caller, caller.name) if caller.role == "admin" else None


def _session(caller: Caller, audit_id: str, hunting: bool = False) -> RaterSession:
    audit = audit_queries.find_audit(caller.db, audit_id)
    if audit is None or not (rater := _rates_as(caller, audit)):
        raise NotAllowed(
            f"{caller.name or 'Someone with no name'} is not a rater of this audit. Ask its lead to add you."
        )
    return RaterSession(
        db=caller.db,
        holds=caller.workspace.holds,
        standings=caller.workspace.standings,
        drafts=caller.workspace.drafts,
        audit=audit,
        rater=rater,
        # An earlier release recorded what an account saw under its name in lower case.
        identities=[rater, caller.name, caller.name.casefold(), caller.browser],
        queue=FLAGGED_QUEUE if hunting else SAMPLE_QUEUE,
    )
