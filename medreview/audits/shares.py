"""How an audit's work is divided among its named raters.

A share is a number of units, and never a list of them. Raters draw on the one random order until they reach
their number, so no entry is set aside for someone who may never come.

Shares are worked out afresh each time. The ratings that the audit still lacks are dealt out one by one, each
to the rater who has the fewest, and on a tie to the one who was named first. Nobody is dealt more than they
could rate. A skip does not count towards a share, and a rating from an earlier audit does. So shares stay as
they are while raters keep to them, and even out again when the audit grows, a rater is added, someone does
more, or the lead excuses someone. An excused rater is dealt nothing.

Overlap needs one more rule, since nobody can be their own second rater. A unit is *spared* if colleagues
could not reach their shares without its vacancy. The queue passes over it while it has anything else.

Example. Ann and Bo share units 0 to 3, and 3 is for two raters. That is five ratings: three for Ann and two
for Bo. Ann comes first, and rates 0 and 1. If she took 2 as well, Bo would have only 3 to rate, and nobody's
share would cover its second rating. So 2 is spared, and she gets 3. If Bo never comes, she can do more, or
the lead can hand his share on. Either way she then gets 2.
"""

from bisect import bisect_right
from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from medreview.audits.holds import Hold
from medreview.audits.standing import Standing, count_raters
from medreview.records import Audit
from medreview.stats.arrays import BoolArray, IntArray
from medreview.store import queue_queries
from medreview.store.database import Database


class Workload(NamedTuple):
    """What is done and what is lacking. A unit that a rater has open counts as done by them."""

    # For each named rater, the number of units that they have rated.
    taken: IntArray
    # For each unit, the number of raters that it lacks of its minimum.
    vacancies: IntArray
    # For each rater and unit, whether it has a vacancy that they could fill.
    can_fill: BoolArray


class Share(NamedTuple):
    """One rater's. The numbers are of units, and the arrays have a value for each unit."""

    taken: int
    # How many more they are to begin.
    left: int
    # They have reached their share, and `left` is what they have chosen to do beyond it.
    is_extra: bool
    can_fill: BoolArray
    is_spared: BoolArray


def share_of(audit: Audit, workload: Workload, rater: str) -> Share:
    row, dealt = audit.raters.index(rater), deal(audit, workload)
    taken = int(workload.taken[row])
    left = max(int(dealt[row]), audit.pledges.get(rater, 0) - taken)
    colleagues = [other for other in np.flatnonzero(dealt).tolist() if other != row]
    is_spared = _spared(audit, workload, dealt, colleagues)
    return Share(taken, left, not dealt[row], workload.can_fill[row], is_spared)


def deal(audit: Audit, workload: Workload) -> IntArray:
    """For each named rater, the units that are left of their share."""
    has_share = np.array([name not in audit.excused for name in audit.raters], bool)
    room = np.where(has_share, _count_units(workload.can_fill), 0)
    to_deal = int(np.minimum(workload.vacancies, count_raters(workload.can_fill[has_share])).sum())

    def to_reach(level: int) -> IntArray:
        return np.asarray(np.clip(level - workload.taken, 0, room))

    # Dealing one by one would be slow. Bring everyone to the highest level that there is enough for, and
    # then deal one last round as far as it goes.
    levels = range(len(workload.vacancies) + 1)
    level = bisect_right(levels, to_deal, key=lambda level: to_reach(level).sum()) - 1
    dealt = to_reach(level)
    last_round = np.flatnonzero(to_reach(level + 1) > dealt)
    dealt[last_round[: to_deal - dealt.sum()]] += 1
    return dealt


def _spared(audit: Audit, workload: Workload, dealt: IntArray, colleagues: list[int]) -> BoolArray:
    """The units whose vacancy some group of colleagues cannot do without.

    Only groups smaller than `overlap_raters` can run short. A larger one could fill every vacancy there is.
    """
    is_spared = np.zeros(len(workload.vacancies), bool)
    room = _count_units(workload.can_fill)
    for size in range(1, audit.overlap_raters):
        # Someone who alone has room for more than the whole group's shares keeps it from running short.
        pressed = [row for row in colleagues if room[row] <= dealt[row] + (size - 1) * dealt.max()]
        for group in map(list, combinations(pressed, size)):
            able = workload.can_fill[group].sum(axis=0)
            if np.minimum(workload.vacancies, able).sum() <= dealt[group].sum():
                is_spared |= (able > 0) & (able >= workload.vacancies)
    return is_spared


def _count_units(is_so: BoolArray) -> IntArray:
    """For each rater. Row by row, since numpy counts along an axis several times more slowly."""
    return np.array([np.count_nonzero(row) for row in is_so], int)


def workload_of(
    db: Database,
    audit: Audit,
    standing: Standing,
    holds: Mapping[str, Hold],
    begun: Mapping[str, BoolArray] = {},
) -> Workload:
    """`begun` has, for a rater, the units that they will finish even though they do not hold them."""
    size, any_in_unit = standing.unit_count, standing.any_in_unit
    trails = [standing.trail_of(name) for name in audit.raters]
    visited, rated = np.array([t.visited for t in trails]), np.array([t.rated for t in trails])
    is_ratable = np.isin(standing.positions, np.concatenate(queue_queries.written_and_pending(db, audit.id)))
    lacking = np.where(is_ratable, standing.minimum_raters - count_raters(rated), 0)
    vacancies = np.zeros(size, int)
    np.maximum.at(vacancies, standing.units, lacking)

    is_through = ~any_in_unit(~visited & is_ratable)
    is_open = np.zeros((len(audit.raters), size), bool)
    for row, name in enumerate(audit.raters):
        if name in begun:
            is_open[row] = begun[name]
        elif name in holds and (held := holds[name].unit) is not None and held < size:
            is_open[row, held] = True
    is_open &= ~is_through
    could_help = any_in_unit(~visited & (lacking > 0))
    vacancies = np.maximum(vacancies - count_raters(is_open & could_help), 0)
    return Workload(
        taken=_count_units(is_open | (is_through & any_in_unit(rated))),
        vacancies=vacancies,
        can_fill=could_help & ~is_open & (vacancies > 0),
    )
