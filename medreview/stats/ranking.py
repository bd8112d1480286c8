"""Whether a judge puts models in the clinicians' order.

A scorer *separates* two models if a paired t-test over the dialogues that were rated for both gives p < 0.05.
The judge is tested on the very dialogues that the clinicians were, so both have the same power. It is fit if
it separates most of the clinicians' pairs the same way, and hardly any the other way.

With only two models, a useless judge passes by luck one time in forty, and the best of many far more often.
So a "yes" also needs one pair whose p stands when it is multiplied by the number of scorers compared.
"""

import numpy as np
from scipy.special import stdtr

from medreview.records import Record
from medreview.stats.arrays import FloatArray, denoise, group_means, present, ratio, recode, row_means
from medreview.stats.scores import Scores, direction
from medreview.stats.thresholds import (
    ALPHA,
    MAX_FAILURE_RATE,
    MAX_REVERSED,
    MIN_SAME_WAY,
    MIN_SAMPLE,
    TOLERANCE,
    WORDED_BIAS,
)
from medreview.stats.uses import MISSING_SCORES, Use
from medreview.text import count


class ModelPoint(Record):
    """One model's mean over its rated outputs that the judge scored."""

    model: str
    clinicians: float
    judge: float
    dialogues: int


class RankUse(Use):
    # Pairs of models that the clinicians separate, and those that the judge separates either way.
    pairs: int = 0
    same: int = 0
    reversed: int = 0
    models: list[ModelPoint] = []
    # The model that it flatters most, and by how many points more than it does the others.
    over_rated: str | None = None
    over_rated_by: float | None = None


class Ranking:
    """The clinicians' order of the models, against which each judge is then set."""

    def __init__(self, scores: Scores) -> None:
        self._dimension = scores.dimension
        labels = np.zeros(len(scores.groups), str) if scores.models is None else scores.models
        self.model_count = len(set(labels.tolist()))
        means = row_means(scores.humans)
        self._rows = np.flatnonzero(present(means))
        self._means = means[self._rows]
        self._names, self._model = np.unique(labels[self._rows].astype(str), return_inverse=True)
        self._dialogue = recode(scores.groups[self._rows])
        self._table = self._by_model_and_dialogue(self._means)

        rated = present(self._table).astype(float)
        shared = np.triu(rated @ rated.T, k=1)
        self._most_shared = int(shared.max(initial=0))
        first, second = np.nonzero(shared >= MIN_SAMPLE)
        order, p = _paired_tests(self._table[first] - self._table[second])
        separated = p < ALPHA
        self._first, self._second, self._order = first[separated], second[separated], order[separated]

    def fit_of(self, judge: FloatArray, scorers: int) -> RankUse:
        """`judge` has a score for each output. `scorers` is how many judges and panels are being compared."""
        given = judge[self._rows]
        table = self._by_model_and_dialogue(given)
        order, p = _paired_tests(table[self._first] - table[self._second])
        pairs, agrees = len(self._order), order == self._order
        same, reversed_ = int(np.sum((p < ALPHA) & agrees)), int(np.sum((p < ALPHA) & ~agrees))
        use = RankUse(fit="unknown", reason="", pairs=pairs, same=same, reversed=reversed_)
        use = self._with_models(use, given)
        if not pairs:
            return self._without_pairs(use)

        if not present(given).any():
            return use.but(reason="It has scored none of the rated outputs.", lacks=MISSING_SCORES)
        tally = (
            f"Of {count(pairs, 'pair')} of models that clinicians tell apart, it orders {same:,} as they do"
        )
        tally += f" and {reversed_:,} the other way." if reversed_ else ", and none the other way."
        if reversed_ > MAX_REVERSED * pairs:
            return use.but(fit="no", reason=tally)
        if (unscored := float(np.mean(~present(given)))) >= MAX_FAILURE_RATE:
            return use.but(
                reason=f"{tally} But it gave no score for {unscored:.0%} of the rated outputs.",
                lacks=MISSING_SCORES,
            )
        if same >= MIN_SAME_WAY * pairs:
            if p[agrees].min() * scorers < ALPHA:
                return use.but(fit="yes", reason=tally)
            tally += f" With {scorers} judges and panels compared, that could be luck."
        leans = "yes" if agrees.mean() >= MIN_SAME_WAY else "no"
        reason = f"{tally} Rating more dialogues for every model may settle it."
        return use.but(leans=leans, reason=reason, lacks="more dialogues rated for every model")

    def _without_pairs(self, use: RankUse) -> RankUse:
        if self.model_count < 2:
            return use.but(
                reason="There is only one model here. Audit two or more together.", lacks="a second model"
            )
        if (more := MIN_SAMPLE - self._most_shared) > 0:
            lacks = f"{count(more, 'more dialogue')} rated for two models"
            return use.but(reason=f"A verdict needs {lacks}.", more_dialogues=more, lacks=lacks)
        reason = "The clinicians do not tell these models apart, so there is no order to follow."
        return use.but(reason=reason, lacks="models that clinicians tell apart")

    def _with_models(self, use: RankUse, given: FloatArray) -> RankUse:
        judged = self._by_model_and_dialogue(given)
        rated = self._by_model_and_dialogue(np.where(present(given), self._means, np.nan))
        columns = zip(
            self._names, row_means(rated), row_means(judged), present(judged).sum(axis=1), strict=True
        )
        points = [
            ModelPoint(model=name, clinicians=clinicians, judge=judge, dialogues=dialogues)
            for name, clinicians, judge, dialogues in columns
            if dialogues
        ]
        if len(points) < 2:
            return use
        # A judge that is lenient to all flatters none, so each model's gap is set against the others' mean.
        well_rated = [point for point in points if point.dialogues >= MIN_SAMPLE]
        gaps = direction(self._dimension) * np.array([point.judge - point.clinicians for point in well_rated])
        if len(gaps) > 1:
            excess = gaps.max() - np.delete(gaps, gaps.argmax()).mean()
            if excess > WORDED_BIAS * self._dimension.span:
                use = use.but(over_rated=well_rated[int(gaps.argmax())].model, over_rated_by=float(excess))
        return use.but(models=points)

    def _by_model_and_dialogue(self, values: FloatArray) -> FloatArray:
        """From a value for each rated output to their means, a row a model and a column a dialogue."""
        models, dialogues = len(self._names), int(self._dialogue.max(initial=-1)) + 1
        cells = self._model * dialogues + self._dialogue
        return group_means(values, cells, models * dialogues).reshape(models, dialogues)


def _paired_tests(gaps: FloatArray) -> tuple[FloatArray, FloatArray]:
    """For each row of differences, the sign of its mean and a two-sided p. With too few, p is 1."""
    sizes = present(gaps).sum(axis=1)
    means = denoise(np.nan_to_num(row_means(gaps)))
    errors = np.sqrt(ratio(np.nansum((gaps - means[:, None]) ** 2, axis=1), sizes * (sizes - 1)))
    p = 2 * stdtr(np.maximum(sizes - 1, 1), -np.abs(means) / np.fmax(errors, TOLERANCE))
    return np.sign(means), np.where(sizes >= MIN_SAMPLE, p, 1.0)
