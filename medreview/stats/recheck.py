"""Whether a judge agrees with clinicians on new outputs as well as it did on others.

The two kappas come from different ratings, so their difference is not paired. Its interval joins the two
intervals: each end lies as far from the difference as the root of the summed squares of the arms that reach
that way. Finding no fall does not show that there is none, so "holds" needs a large fall to be ruled out.
"""

from math import hypot
from typing import Literal

from medreview.records import Figure, Record
from medreview.stats.bootstrap import side
from medreview.stats.thresholds import KAPPA_MARGIN

RecheckResult = Literal["holds", "has fallen", "too little to tell"]


class Recheck(Record):
    result: RecheckResult
    here: Figure
    there: Figure
    # Here minus there. Its `reason` says why it settles nothing, where that is not simply its width.
    change: Figure


def recheck(here: Figure, there: Figure, *, at_ceiling: bool) -> Recheck:
    """`at_ceiling` says that most of the new ratings are one score."""
    change = _change(here, there)
    has_fallen = side(change) < 0
    # If the earlier kappa has no interval, count a fall when the new interval is below it by more than the
    # margin. Otherwise even a collapse would go unreported after a small first audit.
    if there.value is not None and there.low is None and side(here, of=there.value - KAPPA_MARGIN) < 0:
        has_fallen = True
    result: RecheckResult = "too little to tell"
    if side(change, of=-KAPPA_MARGIN) > 0:
        result = "holds"
    elif has_fallen and at_ceiling:
        change = change.but(reason="most ratings here are one score, which lowers even a good judge's kappa")
    elif has_fallen:
        result = "has fallen"
    return Recheck(result=result, here=here, there=there, change=change)


def _change(here: Figure, there: Figure) -> Figure:
    if here.value is None or here.low is None or here.high is None:
        return Figure(n=here.n, reason=f"kappa here: {here.reason}")
    if there.value is None or there.low is None or there.high is None:
        return Figure(n=here.n, reason=f"kappa there: {there.reason}")
    change = here.value - there.value
    return Figure(
        value=change,
        low=change - hypot(here.value - here.low, there.high - there.value),
        high=change + hypot(here.high - here.value, there.value - there.low),
        n=here.n,
    )
