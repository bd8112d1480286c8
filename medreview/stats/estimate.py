"""What clinicians would have scored the whole run, and what a narrower interval would take."""

from math import ceil

import numpy as np

from medreview.records import PANEL, Figure, Record
from medreview.stats import ppi
from medreview.stats.arrays import FloatArray, IntArray, distinct, group_means, present, recode, row_means
from medreview.stats.scores import Scores


class Needed(Record):
    """Roughly how much more it takes to narrow the estimate to plus or minus `half_width`."""

    half_width: float
    # Outputs, or dialogues where whole dialogues are sampled.
    units: int
    ratings: int


class WholeRun(Record):
    corrected: Figure
    clinicians_only: Figure
    slope: float | None = None
    # How many ratings without the judges one rating with them is worth.
    gain: float | None = None
    needed: Needed | None = None


def whole_run(scores: Scores, half_width: float) -> WholeRun:
    if scores.sample is None:
        unknown = Figure(reason=ppi.UNKNOWN_SELECTION)
        return WholeRun(corrected=unknown, clinicians_only=unknown)
    unit = recode(scores.groups) if scores.whole_dialogues else np.arange(len(scores.groups))
    units = distinct(unit)
    is_all_rated = bool(present(scores.sampled_ratings).any(axis=1).all())
    noun = "dialogue" if scores.whole_dialogues else "output"
    if plain := ppi.without_fit(_unit_means(scores, unit), noun, everything_rated=is_all_rated):
        return WholeRun(corrected=plain, clinicians_only=plain)

    def fit(of: Scores, predicted: FloatArray) -> ppi.Fit:
        return ppi.fit(_unit_means(of, unit), predicted, of.dimension.scale, complete=_is_complete(of, unit))

    clinicians_only = fit(scores, np.zeros(units)).figure()
    # The panel is part of the corrected estimate, so the ratings that taught it are not.
    counted, taught = scores.counting_for(PANEL), scores.taught_scorer(PANEL)
    if too_few := ppi.without_fit(_unit_means(counted, unit), noun, everything_rated=False):
        corrected = too_few.but(reason=f"{too_few.reason} {ppi.BESIDES_TAUGHT}")
        return WholeRun(corrected=corrected, clinicians_only=clinicians_only)

    helped = fit(counted, group_means(ppi.prediction(scores.panel, taught), unit, units))
    alone = fit(counted, np.zeros(units))
    more = helped.size_for(half_width) - helped.n
    ratings = present(counted.sampled_ratings).sum()
    return WholeRun(
        corrected=helped.figure(),
        clinicians_only=clinicians_only,
        slope=helped.slope,
        gain=alone.variance(alone.n) / helped.variance(helped.n),
        needed=Needed(half_width=half_width, units=more, ratings=ceil(more * ratings / helped.n)),
    )


def _unit_means(scores: Scores, unit: IntArray) -> FloatArray:
    return group_means(row_means(scores.sampled_ratings), unit, distinct(unit))


def _is_complete(scores: Scores, unit: IntArray) -> bool:
    """Whether every clinician rated all of every sampled unit."""
    in_sampled_unit, clinicians = present(_unit_means(scores, unit))[unit], present(scores.humans).any(axis=0)
    return bool(present(scores.sampled_ratings)[in_sampled_unit][:, clinicians].all())
