"""Whether a new judge errs less than an old one, on dialogues that taught neither.

Each judge's scores are first put on the clinicians' scale by a straight line, fitted on the development half.
So a judge that has only become stricter or kinder gains nothing. The gain is the old judge's mean error on
the held-out half less the new one's.

The bootstrap resamples the dialogues of both halves, and fits the lines again each time. With the lines held
fixed, their own luck would pass for learning. Intervals are then widened by Student's t, since a half may
have as few as ten dialogues.

A call that failed never helps the new judge. An output that the old judge did not score is left out for both.
One that only the new judge did not score counts as the largest error that it could have made there, and so
does every output of a dimension on which it has no line.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.special import stdtrit

from medreview.records import Dimension, DimensionGain, Figure, HeldOutTest, Outcome
from medreview.stats.arrays import BoolArray, FloatArray, IntArray, denoise, distinct, present, ratio, recode
from medreview.stats.bootstrap import SEED, Z, side
from medreview.stats.thresholds import ALPHA, MAX_UNDEFINED_RESAMPLES, MIN_GROUPS_A_SIDE, RESAMPLES

_OUTCOMES: dict[int, Outcome] = {1: "better", 0: "no gain shown", -1: "worse"}


@dataclass(frozen=True)
class RatedDimension:
    """A value for each rated output. NaN is missing."""

    dimension: Dimension
    clinicians: FloatArray
    old: FloatArray
    new: FloatArray


def held_out_test(
    rated: Sequence[RatedDimension], dialogues: IntArray, held_out: BoolArray, for_fitting: BoolArray
) -> HeldOutTest:
    """`for_fitting` is the development half, less any outputs that a judge holds as examples."""
    random = np.random.default_rng(SEED)
    fit_weights = _resamples(dialogues[for_fitting], random)
    test_weights = _resamples(dialogues[held_out], random)

    results, shares, tested_anywhere = {}, [], np.zeros(held_out.sum(), bool)
    for scores in rated:
        target = scores.clinicians[held_out]
        tested = present(target) & present(scores.old[held_out])
        errors = []
        for judge in (scores.old, scores.new):
            fitted = (present(scores.clinicians) & present(judge))[for_fitting]
            given, rating = judge[for_fitting][fitted], scores.clinicians[for_fitting][fitted]
            line = _line(given, rating, fit_weights[:, fitted])
            error = np.abs(_rescaled(line, judge[held_out][tested], scores.dimension) - target[tested])
            if judge is scores.new:
                error = np.where(present(error), error, _largest_error(target[tested], scores.dimension))
            weights = test_weights[:, tested]
            errors.append(ratio((error * weights).sum(axis=1), weights.sum(axis=1)))
        before, after = errors
        gain = _figure(before - after, dialogues[held_out][tested])
        results[scores.dimension.name] = DimensionGain(
            result=_OUTCOMES[side(gain)],
            before=_not_below_zero(_figure(before, dialogues[held_out][tested])),
            after=_not_below_zero(_figure(after, dialogues[held_out][tested])),
            gain=gain,
            failures=np.sum(tested & ~present(scores.new[held_out])),
        )
        if gain.value is not None:
            shares.append((before - after) / scores.dimension.span)
            tested_anywhere |= tested
    mean_share = np.mean(shares, axis=0) if shares else np.array([np.nan])
    overall = _figure(mean_share, dialogues[held_out][tested_anywhere])
    return HeldOutTest(result=_OUTCOMES[side(overall)], gain=overall, dimensions=results)


def _resamples(dialogues: IntArray, random: np.random.Generator) -> FloatArray:
    """How often each output (columns) is in the data (row 0) and in each resample."""
    codes = recode(dialogues)
    if not (size := distinct(codes)):
        return np.zeros((1 + RESAMPLES, 0))
    drawn = random.multinomial(size, np.full(size, 1 / size), RESAMPLES)
    return np.vstack([np.ones(size), drawn])[:, codes]


def _line(judge: FloatArray, clinicians: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The intercept and the slope in each resample. A judge is never read upside down."""
    size = weights.sum(axis=1)
    x, y, xx, xy = (ratio(weights @ v, size) for v in (judge, clinicians, judge**2, judge * clinicians))
    slope = np.nan_to_num(ratio(xy - x * y, xx - x * x)).clip(min=0)
    return y - slope * x, slope


def _rescaled(line: tuple[FloatArray, FloatArray], judge: FloatArray, dimension: Dimension) -> FloatArray:
    """By resample and output. NaN where the judge has no score, or no line."""
    intercept, slope = line
    return np.asarray((intercept[:, None] + slope[:, None] * judge).clip(*dimension.scale))


def _largest_error(clinicians: FloatArray, dimension: Dimension) -> FloatArray:
    low, high = dimension.scale
    return np.maximum(clinicians - low, high - clinicians)


def _figure(values: FloatArray, dialogues: IntArray) -> Figure:
    """`values` is a statistic on the data, and then on each resample. `dialogues` has one for each output."""
    values, n, size = denoise(values), len(dialogues), distinct(dialogues)
    value, resampled = values[0], values[1:]
    if np.isnan(value):
        return Figure(n=n, reason="the old judge did not score rated outputs in each half")
    if size < MIN_GROUPS_A_SIDE or np.isnan(resampled).mean() > MAX_UNDEFINED_RESAMPLES:
        return Figure(value=value, n=n, reason="no interval: too few dialogues were scored")
    widening = stdtrit(size - 1, 1 - ALPHA / 2) / Z * sqrt(size / (size - 1))
    ends = np.nanquantile(resampled, [ALPHA / 2, 1 - ALPHA / 2])
    low, high = denoise(value + widening * (ends - value))
    return Figure(value=value, low=min(low, value), high=max(high, value), n=n)


def _not_below_zero(error: Figure) -> Figure:
    return error if error.low is None else error.but(low=max(error.low, 0.0))
