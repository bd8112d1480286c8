"""The percentile bootstrap over dialogues.

A resample says how often each dialogue was drawn, so a total over all resamples is one matrix product.
The data as observed ride along as resample 0: a figure and its interval come from the same formula.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import sqrt
from statistics import NormalDist

import numpy as np

from medreview.records import Figure
from medreview.stats.arrays import FloatArray, IntArray, denoise, distinct, present, product, ratio, recode
from medreview.stats.thresholds import (
    ALPHA,
    MAX_RESAMPLED_DIALOGUES,
    MAX_UNDEFINED_RESAMPLES,
    MIN_DIALOGUES,
    RESAMPLES,
)

SEED = 1618
Z = NormalDist().inv_cdf(1 - ALPHA / 2)
NO_VARIATION = "undefined: no variation"
_ENDS = np.array([ALPHA / 2, 1 - ALPHA / 2])
_FEW_UNITS = 250
_BLOCKS = 50


@dataclass(frozen=True)
class Draws:
    """A statistic on the data, then on each resample. It is NaN where undefined, for the reason given."""

    values: FloatArray
    n: int
    dialogues: int
    undefined: str

    def __sub__(self, other: "Draws") -> "Draws":
        """A paired difference. Both sides must cover the same outputs."""
        return replace(self, values=denoise(self.values - other.values))

    def figure(self) -> Figure:
        value, resampled = self.values[0], self.values[1:]
        if np.isnan(value):
            return Figure(n=self.n, reason=self.undefined)
        if reason := self._why_no_interval():
            return Figure(value=value, n=self.n, reason=f"no interval: {reason}")
        ranked = np.sort(resampled[present(resampled)])
        low, high = np.interp(_ENDS * (len(ranked) - 1), np.arange(len(ranked)), ranked)
        return Figure(value=value, low=low, high=high, n=self.n)

    def share(self) -> Figure:
        """As `figure`, for a proportion. At 0 or 1 all resamples agree, which is not certainty."""
        figure = self.figure()
        if figure.low is None or figure.value not in (0, 1):
            return figure
        low, high = wilson(self.values[0], self.dialogues)
        return figure.but(low=low, high=high)

    def _why_no_interval(self) -> str | None:
        if self.dialogues < MIN_DIALOGUES:
            return f"needs {MIN_DIALOGUES} dialogues, has {self.dialogues}"
        if len(self.values) == 1:
            return "too many different scores to resample"
        if np.isnan(self.values[1:]).mean() > MAX_UNDEFINED_RESAMPLES:
            return "undefined in too many resamples"
        return None


class Bootstrap:
    """Resamples for a list of outputs, given each one's dialogue. `items` are positions in that list.

    A *unit* is what a resample draws: a dialogue or, where there are very many, a random bundle of them.
    """

    def __init__(self, groups: IntArray) -> None:
        self.dialogue = recode(groups)
        self.dialogues = distinct(self.dialogue)
        self._units = min(self.dialogues, MAX_RESAMPLED_DIALOGUES)
        self._unit = self.dialogue
        self._totals: dict[tuple[int, bytes], FloatArray] = {}
        if self._units < self.dialogues:
            # Random bundles of dialogues are as independent as dialogues are, and they bound the cost.
            shuffled = np.random.default_rng(SEED).permutation(self.dialogues)
            self._unit = shuffled[self.dialogue] % self._units

    @property
    def times_drawn(self) -> FloatArray:
        return _times_drawn(self._units)

    def totals(self, items: IntArray, columns: Sequence[FloatArray]) -> FloatArray:
        """Each column's sum (rows) in each resample (columns)."""
        units = self._unit[items]
        by_unit = np.array([np.bincount(units, column, self._units) for column in columns], float)
        # Many figures share their sums, such as a judge's error and its gap to the baseline's.
        if (key := (len(columns), by_unit.tobytes())) not in self._totals:
            self._totals[key] = product(by_unit, _times_drawn_by_row(self._units))
        return self._totals[key]

    def tally(self, items: IntArray, cells: IntArray, weights: FloatArray, size: int) -> FloatArray:
        """The weight that falls in each of `size` cells (rows) in each resample (columns)."""
        return product(self.tally_by_unit(items, cells, weights, size), self.times_drawn)

    def tally_by_unit(self, items: IntArray, cells: IntArray, weights: FloatArray, size: int) -> FloatArray:
        """As `tally`, with a column for each unit in place of each resample."""
        by_unit = np.bincount(cells * self._units + self._unit[items], weights, size * self._units)
        return np.asarray(by_unit, float).reshape(size, self._units)

    def draws(self, values: FloatArray, items: IntArray, undefined: str) -> Draws:
        return Draws(values, distinct(items), distinct(self.dialogue[items]), undefined)

    def mean(self, values: FloatArray, absent: str = "no values") -> Draws:
        """The mean of one value for each output, leaving out those that are missing."""
        items = np.flatnonzero(present(values))
        total, size = self.totals(items, [values[items], np.ones(len(items))])
        return self.draws(denoise(ratio(total, size)), items, absent)


@lru_cache(maxsize=2)
def _times_drawn(units: int) -> FloatArray:
    """How often each unit (columns) is in the data and in each resample (rows)."""
    random, counts = np.random.default_rng(SEED), np.ones((1 + RESAMPLES, units), np.int16)
    # A few large blocks are quicker than one resample at a time, and take less memory than all at once.
    for block in np.array_split(counts[1:], _BLOCKS):
        # Each row is offset by `units` from the last, so that one `bincount` counts all rows.
        drawn = random.integers(units, size=block.shape) + units * np.arange(len(block))[:, np.newaxis]
        block[:] = np.bincount(drawn.ravel(), minlength=block.size).reshape(block.shape)
    # Stored column by column, or each sparse product would first copy it.
    times = counts.astype(float, order="F")
    times.flags.writeable = False
    return times


@lru_cache(maxsize=2)
def _times_drawn_by_row(units: int) -> FloatArray:
    """Stored row by row, a large table is multiplied by a few columns in a third of the time."""
    return np.ascontiguousarray(_times_drawn(units)) if units > _FEW_UNITS else _times_drawn(units)


def wilson(share: float, trials: float) -> tuple[float, float]:
    """The score interval of a proportion."""
    pull = Z**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return (0.0 if share == 0 else float(centre - reach), 1.0 if share == 1 else float(centre + reach))


def clustered_error(values: FloatArray, dialogue: IntArray) -> float:
    """The standard error of a mean whose values may move together within two or more dialogues."""
    dialogues = distinct(dialogue)
    residuals = np.bincount(dialogue, values - values.mean())
    return sqrt(dialogues / (dialogues - 1) * np.sum(residuals**2)) / len(values)


def side(figure: Figure, of: float = 0) -> int:
    """1 if the whole interval is above `of`, -1 if it is below, and 0 if it is neither or is missing."""
    if figure.low is None or figure.high is None:
        return 0
    low, high = denoise(np.array([figure.low, figure.high]) - of)
    return int(low > 0) - int(high < 0)
