"""Who gets which output next.

A rater is given a whole unit, one output after another, so that models are compared within one clinician.
They are never given an output that they have visited, nor a unit that has an output still being written.
Of the other units they get, earliest in the audit's order first:

1. One that they have begun: they have it open, have a draft in it, or have rated part of it in this order.
   It is theirs to finish, even if others have rated it in the meantime.
2. One with a vacancy, which means that an output has fewer blind ratings than its target. Each other rater
   who has the dialogue open takes up one vacancy for now; if none remains, the unit is "held".
3. One that they are unblinded to, and only while an output has fewer ratings than its minimum. It comes last
   so that a colleague may rate it blind first. If the audit names no colleague, it keeps its turn instead.

A named rater begins new units only until they reach their share, which `shares` works out. Within it they get
only units that are short of their minimum, and those that are spared for a colleague come last of all. At its
end they may choose to do more, a few units at a time. Nothing is spared then, so they fill the earliest holes
that an absent colleague has left in the random sample.

A skip fills no vacancy, so the output goes to someone else. A rating that is not blind counts towards a
share, and leaves the vacancy open to blind raters who do more.

Example. Ann and Bo share units 0 to 4. Unit 1 has a target of two raters, and the others of one, so each has
a share of three. Ann has read the judges' scores for unit 2.

    Ann asks        gets 0
    Bo asks         gets 1, since Ann holds the only vacancy of 0
    Ann saves 0     gets 1, since Bo holds only one of its two vacancies
    Ann saves 1     gets 3, since she is unblinded to 2
    Bo saves 1      gets 2
    Ann saves 3     gets nothing: her share is done
    Ann does more   gets 4, which cuts Bo's share to two
    Bo saves 2      gets nothing: his share is done

`units_for` works out how each unit looks to one rater, from the audit's `standing`, and `choose_next`
decides.
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from medreview.audits.holds import Hold
from medreview.audits.shares import Share
from medreview.audits.standing import Standing, count_raters
from medreview.records import Audit
from medreview.stats.arrays import BoolArray, IntArray
from medreview.store import audit_queries, queue_queries
from medreview.store.database import Database

# About how many outputs a rater takes on each time that they choose to do more.
_BATCH = 5


class Units(NamedTuple):
    """An audit as one rater sees it, with a value for each unit in each array."""

    # The rater has the unit open, has a draft in it, or has rated part of it in this audit's order.
    is_begun: BoolArray
    # These three are about the outputs that the rater has yet to visit: whether they are unblinded to any,
    # the most blind ratings that one lacks of its target, and the most ratings that one lacks of its minimum.
    is_unblinded: BoolArray
    short_of_target: IntArray
    short_of_minimum: IntArray
    # Other raters who have the dialogue open, and have yet to visit an output of the unit.
    holders: IntArray
    # Outputs that the rater has yet to visit, that they have rated, and that are not written yet.
    to_visit: IntArray
    rated: IntArray
    pending: IntArray
    # The position of the first output to visit, where there is one.
    first: IntArray


class QueueState(NamedTuple):
    """Where one rater stands. The counts are of outputs."""

    # The entry to rate next, if there is one.
    position: int | None
    done: int
    # Of those that remain for them: the ones that they could be given now, if nobody else took any; the ones
    # that others have open; and the ones that are not written yet.
    left: int
    held: int
    unwritten: int
    # What `done` will come to. None if the audit names no raters.
    share: int | None = None
    # Those that they would be given if they chose to do more, and the units that they would then come to.
    more: int = 0
    units_with_more: int = 0


def choose_next(audit: Audit, units: Units, share: Share | None) -> QueueState:
    is_ready = (units.to_visit > 0) & (units.pending == 0)
    vacancies = np.where(units.is_unblinded, units.short_of_minimum, units.short_of_target)
    is_begun = is_ready & units.is_begun
    is_free = is_ready & ~is_begun & (vacancies > units.holders)
    is_held = is_ready & ~is_begun & ~is_free & (vacancies > 0)
    is_unwritten = units.pending > 0

    is_wanted = is_free | is_held | is_unwritten
    is_spared = np.zeros_like(is_wanted)
    if share and not share.is_extra:
        is_wanted, is_spared = is_wanted & share.can_fill, share.is_spared
    has_colleagues = len(audit.raters) > 1
    # The last key decides first, and ties keep the audit's order.
    ranked = np.lexsort((units.is_unblinded & has_colleagues, is_spared, ~is_free))
    to_begin = ranked[is_wanted[ranked]][: share.left if share else None]
    upcoming = np.concatenate([np.flatnonzero(is_begun), to_begin])
    offered = upcoming[(is_begun | is_free)[upcoming]]

    done = int(units.rated.sum())
    state = QueueState(
        position=int(units.first[offered[0]]) if len(offered) else None,
        done=done,
        left=int(units.to_visit[offered].sum()),
        held=int((units.to_visit * is_held)[upcoming].sum()),
        unwritten=int(units.pending[upcoming].sum()),
    )
    if share is None:
        return state
    batch = [] if len(offered) else ranked[is_free[ranked]][: math.ceil(_BATCH / len(audit.runs))]
    return state._replace(
        share=done + int((units.to_visit + units.pending)[upcoming].sum()),
        more=int(units.to_visit[batch].sum()),
        units_with_more=share.taken + len(batch),
    )


def units_for(
    db: Database,
    audit: Audit,
    standing: Standing,
    rater: str,
    *,
    holds: Mapping[str, Hold],
    drafts: Collection[int],
    unblinded: Collection[int],
) -> Units:
    """`holds` are everyone's, by rater. `drafts` and `unblinded` are positions."""
    positions, unit, size = standing.positions, standing.units, standing.unit_count

    def count(is_so: BoolArray) -> IntArray:
        return np.bincount(unit[is_so], minlength=size)

    def most(values: IntArray) -> IntArray:
        """Among each unit's outputs to visit."""
        greatest = np.full(size, np.iinfo(values.dtype).min)
        np.maximum.at(greatest, unit[awaits], values[awaits])
        return greatest

    written, pending = queue_queries.written_and_pending(db, audit.id)
    is_written, trail = np.isin(positions, written), standing.trail_of(rater)
    awaits = is_written & ~trail.visited
    team = [standing.trail_of(name) for name in {rater, *audit_queries.team(db, audit)}]
    is_begun = (trail.rated & trail.in_order) | np.isin(positions, list(drafts))
    if rater in holds and holds[rater].unit is not None:
        is_begun |= unit == holds[rater].unit

    holders = np.zeros(size, int)
    for holder, hold in holds.items():
        if holder != rater:
            visited, rows = (
                standing.trail_of(holder).visited,
                standing.rows_of_dialogue.get(hold.dialogue, []),
            )
            for held in {unit[row] for row in rows if is_written[row] and not visited[row]}:
                holders[held] += 1

    return Units(
        is_begun=standing.any_in_unit(is_begun),
        is_unblinded=standing.any_in_unit(awaits & np.isin(positions, list(unblinded))),
        short_of_target=most(standing.target_raters - count_raters([member.rated_blind for member in team])),
        short_of_minimum=most(standing.minimum_raters - count_raters([member.rated for member in team])),
        holders=holders,
        to_visit=count(awaits),
        rated=count(trail.rated),
        pending=count(np.isin(positions, pending)),
        first=-most(-positions),
    )
