"""A rater's own ratings in an audit, and their asking to see the judges beside them.

Listing the ratings unblinds nobody, so a slip can be found and corrected at any time. The judges and the key
appear only beside ratings to which the rater is unblinded already, which they become by asking.

They may ask at any time if the audit shows the judges, and else only when their share is done. In that case
they are unblinded to all that they have rated: a few outputs are enough to learn the judges' ways, and to
change other ratings to suit them.
"""

import math

from medreview.audits import blinding
from medreview.audits.blinding import Revealed
from medreview.audits.rating import RaterSession
from medreview.errors import NotAllowed
from medreview.records import Record, SampleEntry
from medreview.store import rating_queries
from medreview.store.rating_queries import RatingRole

PAGE_SIZE = 10


class OwnRating(Record):
    # With no judges and no key, unless `is_revealed`.
    rating: Revealed
    is_revealed: bool
    # The rater has a change to it that they have not saved.
    is_changed: bool
    # What the audit's figures make of it; None if they do not draw on it.
    role: RatingRole | None


class OwnRatings(Record):
    # The newest first.
    shown: list[OwnRating]
    pages: int
    closed: bool
    # Whether there are judges left that the rater may ask to see, and whether for one output at a time.
    may_ask: bool
    may_ask_singly: bool
    # They have more to rate before they may ask.
    must_finish: bool


def page_of(session: RaterSession, page: int) -> OwnRatings:
    entries, audit = _rated(session), session.audit
    allowed = _may_see(session, entries)
    roles = rating_queries.roles_of(session.db, audit.id, session.rater)
    changed = session.unsaved_changes()
    shown = []
    for entry in entries[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]:
        is_revealed = entry.position in allowed & session.unblinded
        rating = blinding.reveal(session, entry, judges=is_revealed, key=is_revealed)
        shown.append(
            OwnRating(
                rating=rating,
                is_revealed=is_revealed,
                is_changed=entry.position in changed,
                role=roles.get(entry.output),
            )
        )
    return OwnRatings(
        shown=shown,
        pages=max(1, math.ceil(len(entries) / PAGE_SIZE)),
        closed=audit.closed,
        may_ask=bool(allowed - session.unblinded),
        may_ask_singly=audit.show_judges,
        must_finish=len(allowed) < len(entries),
    )


def ask_for_judges(session: RaterSession, position: int | None) -> None:
    """For one of the rater's outputs, where the audit allows that, or else for all."""
    entries = _rated(session)
    allowed = _may_see(session, entries)
    if position is not None and session.audit.show_judges:
        allowed &= {position}
    if not allowed:
        raise NotAllowed("You can see the judges' scores when your share is done. Finish rating first.")
    outputs = [entry.output for entry in entries if entry.position in allowed]
    blinding.note_seen(session.db, session.rater, outputs)


def _rated(session: RaterSession) -> list[SampleEntry]:
    positions = rating_queries.history(session.db, session.audit.id, session.rater, skips=False)
    entries = session.db.find(SampleEntry, audit=session.audit.id, position=positions)
    by_position = {entry.position: entry for entry in entries}
    return [by_position[position] for position in reversed(positions)]


def _may_see(session: RaterSession, rated: list[SampleEntry]) -> set[int]:
    """The positions of those whose judges and key the rater may ask for."""
    state = session.state()
    if session.audit.closed or not (state.left or state.held or state.unwritten):
        return {entry.position for entry in rated}
    if not session.audit.show_judges:
        return set()
    withheld = blinding.withheld(session, rated)
    return {entry.position for entry in rated if entry.dialogue not in withheld}
