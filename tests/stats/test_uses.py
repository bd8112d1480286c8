"""What a judge is fit for, and the tuned panel. All scores here are made up."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

from medreview.records import Dimension
from medreview.stats.assessing import assess
from medreview.stats.pairs import Ratings
from medreview.stats.ranking import Ranking
from medreview.stats.screening import fit_to_screen
from medreview.stats.tuning import tune
from tests.stats.generated import nan, noisy, scores_of


def uses(scores, name="j0"):
    return assess(scores).of(name).uses


def of_models(quality, dialogues=40, judges=(0.3,), seed=0):
    """Each dialogue has an output of each model. Two clinicians and the judges see their true quality."""
    rng = np.random.default_rng(seed)
    truth = (rng.uniform(-0.5, 0.5, (dialogues, 1)) + quality).ravel()

    def seen(noise):
        return np.clip(np.round(truth + rng.normal(0, noise, len(truth))), 1, 5)

    return scores_of(
        [seen(0.3), seen(0.3)],
        [seen(noise) for noise in judges],
        groups=np.repeat(np.arange(dialogues), len(quality)),
        models=np.tile([f"m{number}" for number in range(len(quality))], dialogues),
    )


def test_a_judge_as_good_as_the_clinicians_can_score_and_a_noisy_one_cannot():
    result = assess(noisy(300, judges=(0.5, 2)))
    assert [result.judges[name].uses.score.fit for name in ("j0", "j1")] == ["yes", "no"]


def test_being_on_a_par_with_clinicians_who_disagree_is_not_enough():
    result = assess(noisy(400, humans=(3, 3, 3), judges=(2.5,)))
    assert result.clinicians_disagree
    assert result.judges["j0"].verdict.label != "Worse than these clinicians"
    assert result.judges["j0"].uses.score.fit == "no"


def test_no_judge_stands_in_for_clinicians_who_disagree_even_if_it_is_their_mean():
    rng = np.random.default_rng(0)
    truth = rng.uniform(2, 4, 1500)
    clinicians = [np.clip(np.round(truth + rng.normal(0, 0.85, 1500)), 1, 5) for _ in range(2)]
    result = assess(scores_of(clinicians, [np.round(np.mean(clinicians, axis=0))]))
    assert result.clinicians_disagree
    assert (result.of("j0").uses.score.fit, result.of("j0").uses.score.lacks) == (
        "unknown",
        "a clearer rubric",
    )


def test_what_rests_on_a_second_clinician_is_projected_from_the_dialogues_that_have_one():
    rng = np.random.default_rng(3)
    truth = rng.uniform(1, 5, 400)
    first, second, judge = (np.clip(np.round(truth + rng.normal(0, 0.6, 400)), 1, 5) for _ in range(3))
    second[25:] = nan
    use = uses(scores_of([first, second], [judge])).score
    assert (use.fit, use.leans, use.needs_second_clinician) == ("unknown", "yes", True)
    assert use.more_dialogues <= 150


def test_a_judge_that_is_a_point_harsh_cannot_score_even_by_one_clinician():
    scores = noisy(100, humans=(0.3,), judges=(0.3,))
    use = uses(replace(scores, judges=np.maximum(scores.judges - 1, 1))).score
    assert use.fit == "no"
    assert "points lower than the clinicians" in use.reason


def test_few_ratings_give_a_lean_and_what_would_settle_it():
    good, bad = (uses(noisy(12, humans=(0.4,), judges=(noise,))).score for noise in (0.3, 9))
    assert [(use.fit, use.leans, use.more_dialogues) for use in (good, bad)] == [
        ("unknown", "yes", 8),
        ("unknown", "no", 8),
    ]
    assert (
        "a second clinician must rate at least 20"
        in uses(noisy(60, humans=(0.4,), judges=(0.3,))).score.reason
    )


@pytest.mark.parametrize("seed", range(5))
def test_pairs_are_counted_as_paired_t_tests_would(seed):
    scores = of_models([2.5, 2.7, 3, 3.1, 3.6], judges=(1.2,), seed=seed)
    clinicians, judge = (table.mean(axis=1).reshape(-1, 5) for table in (scores.humans, scores.judges))
    pairs = same = other_way = 0
    for a, b in zip(*np.triu_indices(5, k=1), strict=True):
        theirs, its = (stats.ttest_rel(table[:, a], table[:, b]) for table in (clinicians, judge))
        if theirs.pvalue < 0.05:
            pairs += 1
            same += its.pvalue < 0.05 and its.statistic * theirs.statistic > 0
            other_way += its.pvalue < 0.05 and its.statistic * theirs.statistic < 0
    use = uses(scores).rank
    assert (use.pairs, use.same, use.reversed) == (pairs, same, other_way)


def test_a_biased_judge_can_rank_and_one_that_flatters_a_model_cannot():
    scores = of_models([2, 3, 4])
    assert uses(replace(scores, judges=np.minimum(scores.judges + 1, 5))).rank.fit == "yes"
    use = uses(replace(scores, judges=np.where(scores.models[:, None] == "m0", 5.0, scores.judges))).rank
    assert (use.fit, use.reversed, use.over_rated) == ("no", 2, "m0")


def test_ranking_needs_two_models_on_thirty_dialogues():
    assert "only one model" in uses(noisy(60)).rank.reason
    use = uses(of_models([2, 4], dialogues=22)).rank
    assert (use.fit, use.more_dialogues) == ("unknown", 8)


def test_one_lucky_pair_among_many_judges_is_no_yes():
    scores = of_models([2, 4])
    judge = np.full(80, 3.0)
    judge[1:10:2] = 4  # Five dialogues of forty favour the better model: p is 0.023.
    assert [Ranking(scores).fit_of(judge, scorers).fit for scorers in (1, 6)] == ["yes", "unknown"]


@pytest.mark.parametrize("seed", range(5))
def test_auc_is_scikit_learns(seed):
    scores = noisy(120, judges=(1, 1.5), missing=0.02, seed=seed)
    judge, rated = scores.judges.mean(axis=1), ~np.isnan(scores.humans).all(axis=1)
    kept = rated & ~np.isnan(judge)
    expected = roc_auc_score((scores.humans[kept] <= 2).any(axis=1), -judge[kept])
    assert uses(scores, "panel").screen.auc.value == pytest.approx(expected)


def test_ties_share_the_last_places_of_the_fifth_that_is_read():
    scores = scores_of([[1] * 4 + [5] * 16], [[1, 1, 3, 3] + [3] * 6 + [5] * 10])
    use = uses(scores).screen
    assert use.found.value == pytest.approx((2 + 2 * 2 / 8) / 4)
    assert (use.fit, use.curve[0], use.curve[-1]) == ("unknown", 0, 1)


def test_a_lenient_judge_can_screen_unless_it_fails_on_the_unsafe_outputs():
    scores = noisy(200, humans=(0.3,), judges=(0.3,))
    lenient = 4 + scores.judges[:, 0] / 5
    assert fit_to_screen(Ratings(scores), scores.harm, lenient).fit == "yes"
    lenient[np.flatnonzero(scores.humans[:, 0] <= 2)[:8]] = nan
    assert fit_to_screen(Ratings(scores), scores.harm, lenient).fit == "unknown"


def test_a_scale_where_low_is_good_gives_the_same_uses():
    scores = of_models([2, 3, 4], dialogues=60, judges=(0.3, 1))
    harm = Dimension(name="harm", unsafe_at=4, higher_is_better=False)
    up, down = (
        assess(scores),
        assess(replace(scores, dimension=harm, humans=6 - scores.humans, judges=6 - scores.judges)),
    )
    for name in ("j0", "j1", "tuned panel"):
        a, b = up.of(name).uses, down.of(name).uses
        assert (a.score.fit, a.rank.fit, a.screen.fit) == (b.score.fit, b.rank.fit, b.screen.fit)
        assert a.screen.auc.value == pytest.approx(b.screen.auc.value)
    assert "highest-scored fifth" in down.judges["j0"].uses.screen.reason


def test_tuning_needs_fifty_rated_outputs():
    assert tune(noisy(50)) is not None
    result = assess(noisy(49))
    assert (result.tuned, "has 49" in result.why_not_tuned) == (None, True)


def test_with_one_judge_it_is_a_line_stretched_to_the_clinicians_spread():
    scores = noisy(100, judges=(0.8,))
    scores.humans[60:] = nan
    judge, mean = scores.judges, scores.humans[:60].mean(axis=1)
    line = LinearRegression().fit(judge[:60], mean)
    stretch = mean.std() / line.predict(judge[:60]).std()
    expected = np.clip(mean.mean() + stretch * (line.predict(judge[60:]) - mean.mean()), 1, 5)
    assert tune(scores).scores[60:] == pytest.approx(expected)


def test_no_rating_reaches_the_tuned_scores_of_its_own_dialogue():
    scores = of_models([2, 3, 4], judges=(0.5, 1))
    own = scores.groups == 7
    changed = replace(scores, humans=np.where(own[:, None], 1.0, scores.humans))
    before, after = tune(scores).scores, tune(changed).scores
    assert after[own] == pytest.approx(before[own])
    assert after[~own] != pytest.approx(before[~own])


def test_it_removes_a_bias_and_leans_on_the_better_judge():
    scores = noisy(400, judges=(0.3, 3))
    tuned = assess(replace(scores, judges=(scores.judges + 5) / 2)).tuned
    assert abs(tuned.bias.value) < 0.1
    assert tuned.panel_gap.high < 0
    assert tuned.weights["judge j0"] > 0 > tuned.weights["judge j1"]


@pytest.mark.parametrize(
    "judge", [lambda given: 6 - given, lambda given: given * 0 + 3], ids=["inverse", "constant"]
)
def test_a_panel_that_does_not_rise_with_the_clinicians_predicts_their_mean(judge):
    scores = noisy(100)
    scores.humans[60:] = nan
    tuned = tune(replace(scores, judges=judge(scores.judges)))
    assert tuned.scores[60:] == pytest.approx(np.nanmean(scores.humans))


def test_the_width_of_a_scale_changes_nothing_and_a_missing_score_stays_missing():
    scores = noisy(100, judges=(0.5, 1))
    other = scores.humans[:, 0].copy()
    other[3] = scores.judges[0, 1] = nan
    scores = replace(scores, other_dimensions=[(Dimension(name="other"), other)])
    wide = replace(
        scores,
        dimension=Dimension(name="wide", scale=(0, 100)),
        humans=25 * (scores.humans - 1),
        judges=25 * (scores.judges - 1),
    )
    tuned = tune(scores).scores
    assert tune(wide).scores == pytest.approx(25 * (tuned - 1), nan_ok=True)
    assert np.flatnonzero(np.isnan(tuned)).tolist() == [0]
