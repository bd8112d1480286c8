"""Each measure against a reference library, on the data and on a resample."""

from dataclasses import replace
from itertools import permutations

import krippendorff
import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from medreview.stats import agreement
from medreview.stats.pairs import Ratings
from medreview.stats.ranks import Ranked
from tests.stats.generated import QUALITY, noisy, scores_of

POINTS = [1, 2, 3, 4, 5]


def kappa(a, b, weights=None):
    return cohen_kappa_score(a, b, labels=POINTS, weights="quadratic", sample_weight=weights)


def icc_by_anova(a, b):
    table, n = np.column_stack([a, b]), len(a)
    rows, columns = 2 * table.mean(axis=1).var(ddof=1), n * table.mean(axis=0).var(ddof=1)
    error = (table.var() * table.size - rows * (n - 1) - columns) / (n - 1)
    return (rows - error) / (rows + error + 2 * (columns - error) / n)


def gwet(a, b):
    table = confusion_matrix(a, b, labels=POINTS) / len(a)
    weights = 1 - np.subtract.outer(POINTS, POINTS) ** 2 / 16
    shares = (table.sum(axis=0) + table.sum(axis=1)) / 2
    chance = weights.sum() / 20 * shares @ (1 - shares)
    return (np.sum(weights * table) - chance) / (1 - chance)


def by_reference(humans, judge):
    given = [row[~np.isnan(row)] for row in humans]
    judged = [(x, row) for x, row in zip(judge, given, strict=True) if len(row) and not np.isnan(x)]
    x, m = np.transpose([(x, row.mean()) for x, row in judged])
    each = np.transpose([(x, h) for x, row in judged for h in row])
    between = [(a, b, 1 / (len(row) - 1)) for row in given for a, b in permutations(row, 2)]
    left_out = [
        abs(x - np.delete(row, i).mean()) for x, row in judged if len(row) > 1 for i in range(len(row))
    ]
    return {
        "qwk": kappa(*each),
        "ac2": gwet(*each),
        "mae": np.abs(x - m).mean(),
        "loo_mae": np.mean(left_out),
        "spearman": stats.spearmanr(x, m).statistic,
        "kendall": stats.kendalltau(x, m).statistic,
        "icc": icc_by_anova(x, m),
        "slope": stats.linregress(x, m).slope,
        "humans_qwk": kappa(*np.transpose(between)),
        "ordinal": krippendorff.alpha(humans.T, level_of_measurement="ordinal"),
        "interval": krippendorff.alpha(humans.T, level_of_measurement="interval"),
    }


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("resample", [0, 7])
def test_measures_match_references(seed, resample):
    scores = noisy(90, humans=(0.5, 0.8, 1, 1), missing=0.3, seed=seed, groups=np.arange(90) // 3)
    ratings = Ratings(scores)
    judge, items = scores.judges[ratings.rows, 0], np.arange(len(ratings.rows))
    each, mean, between = (
        ratings.against_each(judge),
        ratings.against_mean(judge),
        ratings.between_clinicians(),
    )
    found = {
        "qwk": agreement.qwk(each),
        "ac2": agreement.ac2(each, QUALITY),
        "mae": agreement.mae(mean),
        "loo_mae": agreement.mae(ratings.against_others(judge)),
        "spearman": Ranked(mean).spearman(),
        "kendall": Ranked(mean).kendall(),
        "icc": agreement.icc(mean),
        "slope": agreement.slope(mean),
        "humans_qwk": agreement.qwk(between),
        "ordinal": Ranked(between).alpha_ordinal(),
        "interval": agreement.alpha_interval(between),
    }
    times = ratings.bootstrap.tally(items, items, np.ones(len(items)), len(items))[:, resample]
    drawn = np.repeat(items, times.astype(int))
    wanted = by_reference(ratings.table[drawn], judge[drawn])
    assert {name: draws.values[resample] for name, draws in found.items()} == pytest.approx(wanted)


def test_continuous_scores_keep_their_rank_correlations_without_intervals():
    a, b = np.random.default_rng(0).uniform(1, 5, (2, 700))
    pairs = Ratings(scores_of([b], [])).against_mean(a)
    for measure, reference in ((Ranked.spearman, stats.spearmanr), (Ranked.kendall, stats.kendalltau)):
        figure = measure(Ranked(pairs)).figure()
        assert figure.value == pytest.approx(reference(a, b).statistic)
        assert (figure.low, figure.reason) == (None, "no interval: too many different scores to resample")


def test_rounding_error_does_not_break_a_tie():
    pairs = Ratings(scores_of([[1, 2, 3]], [])).against_mean(np.array([3.3, 1.1 + 2.2, 4]))
    assert Ranked(pairs).kendall().values[0] == pytest.approx(
        stats.kendalltau([0, 0, 1], [1, 2, 3]).statistic
    )


@pytest.mark.parametrize(("higher_is_better", "point"), [(True, 3), (False, 2)])
def test_a_half_rounds_towards_the_better_end(higher_is_better, point):
    dimension = QUALITY.but(higher_is_better=higher_is_better)
    pairs = Ratings(replace(scores_of([[5]], []), dimension=dimension)).against_each(np.array([2.5]))
    assert agreement.crosstab(pairs, dimension)[4][point - 1] == 1
