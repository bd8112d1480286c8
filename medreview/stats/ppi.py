"""Prediction-powered inference: the mean that clinicians would give, from a sample of their ratings."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.special import stdtr, stdtrit

from medreview.records import Figure
from medreview.stats.arrays import BoolArray, FloatArray, present
from medreview.stats.bootstrap import Z
from medreview.stats.thresholds import ALPHA, MAX_CORRECTED_FRACTION, MIN_SAMPLE, TOLERANCE

UNKNOWN_SELECTION = "selection unknown: the rated outputs may not be a random sample"
BESIDES_TAUGHT = "besides those that taught a judge of the panel"


@dataclass(frozen=True)
class Fit:
    """An estimate from `n` of `population` units, with what its interval needs at any sample size."""

    value: float
    slope: float
    residual_variance: float
    n: int
    population: int
    bounds: tuple[int, int]
    # Whether every clinician rated all of every sampled unit, leaving only the unsampled ones in doubt.
    complete: bool

    def figure(self) -> Figure:
        reach = _t(self.n) * self._error(self.n)
        low, high = np.clip([self._centre - reach, self._centre + reach], *self.bounds)
        return Figure(value=self.value, low=low, high=high, n=self.n)

    def p_value(self) -> float:
        """Two-sided, against a mean of 0. It is below 0.05 just when the interval excludes 0."""
        return float(2 * stdtr(self.n - 2, -abs(self._centre) / self._error(self.n)))

    def variance(self, n: int) -> float:
        # Half an observation at each bound stands for the rare low scores that a small sample misses.
        padding = sum((bound - self.value) ** 2 for bound in self.bounds) / 2
        return (self.residual_variance * (n - 2) + padding) / (n - 1)

    def size_for(self, half_width: float) -> int:
        """The smallest sample, from this one up, with an interval that narrow; at most the whole run."""
        for n in range(self.n, self.population):
            error = self._error(n)
            # The first test is cheap, and the second cannot hold without it.
            if Z * error <= half_width and _t(n) * error <= half_width:
                return n
        return self.population

    @property
    def _centre(self) -> float:
        return (self.n * self.value + sum(self.bounds) / 2) / (self.n + 1)

    def _error(self, n: int) -> float:
        fraction = n / self.population
        unseen = 1 - fraction if self.complete and fraction <= MAX_CORRECTED_FRACTION else 1
        return sqrt(self.variance(n) * unseen / (n + 1))


def fit(rated: FloatArray, predicted: FloatArray, bounds: tuple[int, int], *, complete: bool) -> Fit:
    """Both arrays cover every unit; `rated` is NaN outside the sample."""
    sampled = present(rated)
    y, f = rated[sampled], predicted[sampled]
    slope = _rising_slope(f, y)
    value = float(np.clip(y.mean() + slope * (predicted.mean() - f.mean()), *bounds))
    return Fit(value, slope, float(np.var(y - slope * f, ddof=2)), len(y), len(rated), bounds, complete)


def without_fit(rated: FloatArray, unit: str, *, everything_rated: bool) -> Figure | None:
    """The answer where there is nothing to estimate, or too little to estimate it from."""
    n = int(present(rated).sum())
    if n and everything_rated:
        return Figure(value=np.nanmean(rated), n=n, reason=f"no interval: every {unit} was rated")
    if n < MIN_SAMPLE:
        return Figure(n=n, reason=f"needs {MIN_SAMPLE} rated {unit}s in the random sample, has {n}")
    return None


def prediction(judges: FloatArray, taught: BoolArray | None = None) -> FloatArray:
    """The panel's mean for every output. Gaps take the judge's own mean, which costs precision only.

    An output that `taught` the panel is a gap too. The panel scores it unlike the others, so a correction
    that was measured on the others does not hold for it.
    """
    if taught is not None:
        judges = np.where(taught[:, None], np.nan, judges)
    answered = judges[:, present(judges).any(axis=0)]
    if not answered.size:
        return np.zeros(len(judges))
    return np.asarray(np.where(present(answered), answered, np.nanmean(answered, axis=0)).mean(axis=1))


def _rising_slope(x: FloatArray, y: FloatArray) -> float:
    """The least-squares slope of y on x, or 0 where that is negative or x is constant."""
    if np.ptp(x) <= TOLERANCE:
        return 0.0
    centred = x - x.mean()
    return max(0.0, float(centred @ (y - y.mean()) / (centred @ centred)))


def _t(n: int) -> float:
    return float(stdtrit(n - 2, 1 - ALPHA / 2))
