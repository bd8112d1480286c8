"""Measures of agreement that depend on ranks, which every resample changes.

Scores take few values, so each resample is ranked from its counts of the distinct pairs.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from medreview.stats.agreement import Moments
from medreview.stats.arrays import FloatArray, IntArray, denoise, product, ratio
from medreview.stats.bootstrap import Draws
from medreview.stats.pairs import Pairs

# Beyond this, time and memory go to the point value alone.
MAX_CELLS = 600


class _Side(NamedTuple):
    """One side of the distinct pairs."""

    # Each distinct pair's place among this side's distinct scores, lowest first.
    level: IntArray
    # The weight at each of those levels (rows) in each resample (columns).
    at_level: FloatArray

    @staticmethod
    def of(scores: FloatArray, counts: FloatArray) -> "_Side":
        levels, level = np.unique(scores, return_inverse=True)
        membership = csr_array(
            (np.ones(len(level)), (level, np.arange(len(level)))), shape=(len(levels), len(level))
        )
        return _Side(level, np.asarray(membership @ counts))

    def centred_ranks(self) -> FloatArray:
        """Each level's rank less the mean rank, in each resample. Ties take the middle of their run."""
        below_or_at = self.at_level.cumsum(axis=0)
        return np.asarray(below_or_at - (self.at_level + below_or_at[-1:]) / 2)

    def untied_couples(self) -> FloatArray:
        """In each resample, all ordered couples less those that share a score."""
        return np.asarray(self.at_level.sum(axis=0) ** 2 - _sum_of_products(self.at_level, self.at_level))


class Ranked:
    """Pairs, tallied once for all of the measures."""

    def __init__(self, pairs: Pairs) -> None:
        self._pairs = pairs
        # Complex numbers sort as (real, imaginary), many times faster than the rows of a table.
        values, cell = np.unique(_tied(pairs.a) + 1j * _tied(pairs.b), return_inverse=True)
        # The weight of each distinct pair (rows) in each resample (columns).
        if len(values) > MAX_CELLS:
            self._counts = np.bincount(cell, pairs.weight).astype(float)[:, None]
        else:
            # A dialogue has few of the distinct pairs, so a sparse product is up to ten times as quick.
            by_unit = pairs.bootstrap.tally_by_unit(pairs.item, cell, pairs.weight, len(values))
            self._counts = np.asarray(csr_array(by_unit) @ pairs.bootstrap.times_drawn.T)
        self._a, self._b = _Side.of(values.real, self._counts), _Side.of(values.imag, self._counts)

    def spearman(self) -> Draws:
        return self._pairs.draws(self._moments().correlation)

    def alpha_ordinal(self) -> Draws:
        """Krippendorff's ordinal distance is the interval distance between midranks."""
        return self._pairs.draws(self._moments().alpha)

    def kendall(self) -> Draws:
        """Tau-b, for pairs that weigh 1."""
        pairs, counts, a, b = self._pairs, self._counts, self._a, self._b
        if len(counts) > MAX_CELLS:
            concordance = np.array([self._concordance_as_observed()])
        else:
            same_order = np.sign(a.level[:, None] - a.level) * np.sign(b.level[:, None] - b.level)
            concordance = _sum_of_products(counts, product(same_order.astype(float), counts.T))
        return pairs.draws(ratio(concordance, np.sqrt(a.untied_couples() * b.untied_couples())))

    def _concordance_as_observed(self) -> float:
        """Ordered couples that agree less those that do not, with no table of every couple of cells."""
        a, b, weights = self._a.level, self._b.level, self._counts[:, 0]
        lower_in_b, total = np.zeros(len(self._a.at_level)), 0.0
        for level in range(len(self._b.at_level)):
            here = b == level
            up_to = lower_in_b.cumsum()
            below, above = up_to - lower_in_b, up_to[-1] - up_to
            total += float(weights[here] @ (below - above)[a[here]])
            lower_in_b[a[here]] += weights[here]
        return 2 * total

    def _moments(self) -> Moments:
        """Of ranks from 0 to 1. Both sides have the same mean rank, so there is no gap between them."""
        a, b, size = self._a, self._b, self._counts.sum(axis=0)
        ranks_a, ranks_b = a.centred_ranks(), b.centred_ranks()
        sums = (
            _sum_of_products(a.at_level, ranks_a, ranks_a),
            _sum_of_products(b.at_level, ranks_b, ranks_b),
            _sum_of_products(self._counts, ranks_a[a.level], ranks_b[b.level]),
        )
        return Moments(size, np.zeros_like(size), *(denoise(ratio(total, size**3)) for total in sums))


def _sum_of_products(*tables: FloatArray) -> FloatArray:
    """Down each column, without making the table of products."""
    return np.asarray(np.einsum(",".join(["cr"] * len(tables)) + "->r", *tables))


def _tied(scores: FloatArray) -> FloatArray:
    """Make equal the scores that differ only by rounding error."""
    return scores.round(9)
