"""Scores set side by side, which is what every measure of agreement works on."""

from dataclasses import dataclass, replace

import numpy as np

from medreview.records import Dimension
from medreview.stats.arrays import BoolArray, FloatArray, IntArray, present, ratio, row_means
from medreview.stats.bootstrap import NO_VARIATION, Bootstrap, Draws
from medreview.stats.scores import Scores, nearest_point
from medreview.stats.thresholds import (
    CEILING_SHARE,
    MIN_CEILING_RATINGS,
    MIN_KAPPA_OUTPUTS,
    MIN_KAPPA_OUTPUTS_AT_CEILING,
)

NO_RATINGS = "no ratings yet"
NO_OVERLAP = "needs outputs rated by two or more clinicians"
NO_JUDGMENTS = "the judge scored none of the outputs that this needs"


@dataclass(frozen=True)
class Pairs:
    """Weighted pairs of scores `a` and `b`. An output, `item`, may have any number of them."""

    bootstrap: Bootstrap
    item: IntArray
    a: FloatArray
    b: FloatArray
    weight: FloatArray
    # What to tell the reader if there are no pairs.
    absent: str

    @staticmethod
    def of(bootstrap: Bootstrap, item: IntArray, a: FloatArray, b: FloatArray, absent: str) -> "Pairs":
        """The pairs in which neither score is missing, weighing 1 each."""
        return Pairs(bootstrap, item, a, b, np.ones(len(item)), absent)._keep(present(a) & present(b))

    def within(self, outputs: BoolArray, absent: str) -> "Pairs":
        kept = self._keep(outputs[self.item])
        return replace(kept, absent=absent) if len(self.item) else kept

    def rounded(self, dimension: Dimension) -> "Pairs":
        return replace(self, a=nearest_point(self.a, dimension), b=nearest_point(self.b, dimension))

    def means(self, *columns: FloatArray) -> tuple[FloatArray, ...]:
        """In each resample: the total weight, then the weighted mean of each column."""
        totals = self.bootstrap.totals(self.item, [self.weight, *(self.weight * c for c in columns)])
        return totals[0], *ratio(totals[1:], totals[0])

    def draws(self, values: FloatArray) -> Draws:
        return self.bootstrap.draws(values, self.item, NO_VARIATION if len(self.item) else self.absent)

    def _keep(self, kept: BoolArray) -> "Pairs":
        return replace(self, item=self.item[kept], a=self.a[kept], b=self.b[kept], weight=self.weight[kept])


class Ratings:
    """The outputs that clinicians rated or flagged, and the ways to pair their scores.

    A `judge` argument holds one score for each of these outputs.
    """

    def __init__(self, scores: Scores) -> None:
        self.dimension = scores.dimension
        self.raters = scores.raters
        self.rows = np.flatnonzero(present(scores.humans).any(axis=1) | scores.harm)
        self.bootstrap = Bootstrap(scores.groups[self.rows])
        self.table = scores.humans[self.rows]
        self.mean = row_means(self.table)
        self.counts: IntArray = present(self.table).sum(axis=1)
        self.rated = self.counts >= 1
        self.overlapped = self.counts >= 2
        # These three have an entry for each rating.
        self.item, self.rater = np.nonzero(present(self.table))
        self.score = self.table[self.item, self.rater]
        self.commonest, self.commonest_share = self._commonest()
        self.ceiling = len(self.score) >= MIN_CEILING_RATINGS and (self.commonest_share or 0) >= CEILING_SHARE

    def against_each(self, judge: FloatArray) -> Pairs:
        """The judge beside each rating."""
        return Pairs.of(self.bootstrap, self.item, judge[self.item], self.score, self._absent())

    def against_mean(self, judge: FloatArray) -> Pairs:
        """The judge beside each output's mean rating."""
        return Pairs.of(self.bootstrap, np.arange(len(judge)), judge, self.mean, self._absent())

    def against_others(self, judge: FloatArray) -> Pairs:
        """The judge in each clinician's place, beside the mean of the other clinicians."""
        absent = NO_JUDGMENTS if self.overlapped.any() else NO_OVERLAP
        return Pairs.of(self.bootstrap, self.item, judge[self.item], self.others(self.score), absent)

    def left_out(self, rater: int | None = None) -> Pairs:
        """Each rating, or each of one clinician's, beside the mean of the other clinicians."""
        scores = self.score if rater is None else np.where(self.rater == rater, self.score, np.nan)
        return Pairs.of(self.bootstrap, self.item, scores, self.others(self.score), NO_OVERLAP)

    def between_clinicians(self) -> Pairs:
        """Ordered pairs of clinicians on one output, weighted so that each rating counts once."""
        partners = present(self.table)[self.item]
        partners[np.arange(len(self.item)), self.rater] = False
        rating, partner = np.nonzero(partners)
        item = self.item[rating]
        weight = 1 / (self.counts[item] - 1)
        return Pairs(self.bootstrap, item, self.score[rating], self.table[item, partner], weight, NO_OVERLAP)

    def others(self, score: FloatArray) -> FloatArray:
        """For each rating, the mean `score` of the other ratings of its output; NaN if it has none."""
        return ratio(np.bincount(self.item, score)[self.item] - score, self.counts[self.item] - 1)

    def too_few_for_kappa(self, outputs: int) -> bool:
        return outputs < (MIN_KAPPA_OUTPUTS_AT_CEILING if self.ceiling else MIN_KAPPA_OUTPUTS)

    def _absent(self) -> str:
        return NO_JUDGMENTS if self.rated.any() else NO_RATINGS

    def _commonest(self) -> tuple[float | None, float | None]:
        if not len(self.score):
            return None, None
        if self.dimension.continuous:
            # No score need occur twice, and the median is the constant that errs least.
            median = float(np.median(self.score))
            return median, float(np.mean(self.score == median))
        values, times = np.unique(self.score, return_counts=True)
        # Of equally common scores, the most central is the hardest baseline to beat.
        tied = values[times == times.max()]
        if self.dimension.higher_is_better:
            tied = tied[::-1]  # Of two that are as central, `argmin` takes the first: the better score.
        distance = np.abs(tied - self.score.mean()).round(9)
        return float(tied[distance.argmin()]), float(times.max() / len(self.score))
