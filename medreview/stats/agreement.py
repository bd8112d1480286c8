"""Measures of agreement that are functions of sums, on the data and on every resample at once."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from medreview.records import Dimension, Figure
from medreview.stats.arrays import FloatArray, IntArray, denoise, ratio
from medreview.stats.bootstrap import Draws
from medreview.stats.pairs import Pairs


class Moments(NamedTuple):
    size: FloatArray
    gap: FloatArray
    variance_a: FloatArray
    variance_b: FloatArray
    covariance: FloatArray

    @property
    def kappa(self) -> FloatArray:
        return ratio(2 * self.covariance, self.variance_a + self.variance_b + self.gap**2)

    @property
    def alpha(self) -> FloatArray:
        """Krippendorff's alpha is kappa with chance pairs drawn without replacement."""
        return 1 - (1 - self.kappa) * ratio(self.size - 1, self.size)

    @property
    def correlation(self) -> FloatArray:
        return np.clip(ratio(self.covariance, np.sqrt(self.variance_a * self.variance_b)), -1, 1)

    @staticmethod
    def of(size: FloatArray, *means: FloatArray) -> "Moments":
        """From the means of a, b, a², b² and ab."""
        a, b, aa, bb, ab = means
        return Moments(size, a - b, denoise(aa - a * a), denoise(bb - b * b), denoise(ab - a * b))


def _moments(pairs: Pairs) -> Moments:
    a, b = pairs.a, pairs.b
    return Moments.of(*pairs.means(a, b, a * a, b * b, a * b))


def _mean(pairs: Pairs, values: FloatArray) -> Draws:
    return pairs.draws(denoise(pairs.means(values)[1]))


def mean_difference(pairs: Pairs) -> Draws:
    return _mean(pairs, pairs.a - pairs.b)


def mae(pairs: Pairs) -> Draws:
    return _mean(pairs, np.abs(pairs.a - pairs.b))


def qwk(pairs: Pairs) -> Draws:
    """Quadratic-weighted kappa, in the form that needs no rounding."""
    return pairs.draws(_moments(pairs).kappa)


def alpha_interval(pairs: Pairs) -> Draws:
    return pairs.draws(_moments(pairs).alpha)


def slope(pairs: Pairs) -> Draws:
    """The least-squares slope of b on a."""
    moments = _moments(pairs)
    return pairs.draws(ratio(moments.covariance, moments.variance_a))


def icc(pairs: Pairs) -> Draws:
    """ICC(A,1): two-way, absolute agreement, single measure."""
    n, gap, variance_a, variance_b, covariance = _moments(pairs)
    rows = ratio(n, n - 1) * ((variance_a + variance_b) / 2 + covariance)
    error = ratio(n, n - 1) * ((variance_a + variance_b) / 2 - covariance)
    columns = n * gap**2 / 2
    return pairs.draws(ratio(rows - error, rows + error + 2 * ratio(columns - error, n)))


def exact_agreement(pairs: Pairs, dimension: Dimension) -> Figure:
    pairs = pairs.rounded(dimension)
    # Counting the misses keeps perfect agreement at exactly 1 under fractional weights.
    misses = _mean(pairs, (pairs.a != pairs.b).astype(float))
    return replace(misses, values=denoise(1 - misses.values)).share()


def _places(points: FloatArray, dimension: Dimension) -> IntArray:
    """Where each is among the scale's points."""
    return np.asarray(np.rint((points - dimension.scale[0]) / dimension.step), dtype=np.int64)


def ac2(pairs: Pairs, dimension: Dimension) -> Draws:
    """Gwet's AC2 with quadratic weights over the whole scale."""
    pairs = pairs.rounded(dimension)
    low, high = dimension.scale
    points = np.array(dimension.points)
    q = len(points)

    def closeness(difference: FloatArray) -> FloatArray:
        return 1 - (difference / (high - low)) ** 2

    size, observed = pairs.means(closeness(pairs.a - pairs.b))
    cells = _places(np.concatenate([pairs.a, pairs.b]), dimension)
    tally = pairs.bootstrap.tally(np.tile(pairs.item, 2), cells, np.tile(pairs.weight, 2), q)
    shares = ratio(tally, 2 * size)
    chance = closeness(points[:, None] - points).sum() / (q * (q - 1)) * (shares * (1 - shares)).sum(axis=0)
    return pairs.draws(ratio(observed - chance, 1 - chance))


def crosstab(pairs: Pairs, dimension: Dimension) -> list[list[int]]:
    """How many pairs have each point as b (rows) and as a (columns), from the scale's low end."""
    pairs = pairs.rounded(dimension)
    q = len(dimension.points)
    cells = _places(pairs.b, dimension) * q + _places(pairs.a, dimension)
    return [row.tolist() for row in np.bincount(cells, minlength=q * q).reshape(q, q)]
