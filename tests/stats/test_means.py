import subprocess
import sys

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from medreview.stats.bootstrap import SEED, Bootstrap
from medreview.stats.means import balanced_mean, clustered_means


def mean(values, groups=None, **options):
    groups = np.arange(len(values)) if groups is None else groups
    return clustered_means({"x": np.asarray(values, float)}, groups, **options)["x"]


@pytest.mark.parametrize("dialogues", [1, 2, 7, 251])
def test_the_resamples_are_the_seeds_draws_in_turn(dialogues):
    """Published intervals rest on these very draws."""
    random = np.random.default_rng(SEED)
    draws = [np.arange(dialogues), *(random.integers(dialogues, size=dialogues) for _ in range(2000))]
    wanted = [np.bincount(drawn, minlength=dialogues) for drawn in draws]
    assert np.array_equal(Bootstrap(np.arange(dialogues)).times_drawn, wanted)


def test_interval_agrees_with_scipys_bootstrap():
    values = np.random.default_rng(0).exponential(size=200)
    wanted = stats.bootstrap([values], np.mean, method="percentile", random_state=0).confidence_interval
    figure = mean(values)
    assert (figure.low, figure.high) == pytest.approx(wanted, abs=0.015)


def test_copies_within_a_dialogue_add_no_certainty():
    values = np.random.default_rng(0).random(40)
    once, copied = mean(values), mean(np.repeat(values, 5), np.repeat(np.arange(40) * 7, 5))
    assert (copied.low, copied.high, copied.n) == pytest.approx((once.low, once.high, 200))


def test_only_dialogues_with_a_value_count():
    figure = mean([*range(19), np.nan, np.nan])
    assert (figure.value, figure.low, figure.n) == (9, None, 19)
    assert "needs 20 dialogues, has 19" in figure.reason
    assert mean(range(20)).low is not None


@pytest.mark.parametrize("values", [[], [np.nan] * 30])
def test_no_values(values):
    assert mean(values).model_dump(exclude_none=True) == {"n": 0, "reason": "no values"}


@pytest.mark.parametrize("value", [0, 1])
@pytest.mark.parametrize("dialogues", [25, 3000])
def test_unanimous_proportion_gets_wilsons_interval(value, dialogues):
    figure = mean([value] * 2 * dialogues, np.arange(2 * dialogues) // 2)
    wanted = proportion_confint(value * dialogues, dialogues, method="wilson")
    assert (figure.low, figure.high) == pytest.approx(wanted)


def test_unanimous_score_gets_no_interval():
    for figure in (mean([5] * 30), mean([1] * 30, on_scale=["x"])):
        assert (figure.low, figure.reason) == (None, "no interval: every value is the same")


def test_many_dialogues_get_the_cluster_robust_interval():
    rng = np.random.default_rng(0)
    groups = rng.integers(5000, size=12_000)
    values = rng.normal(size=5000)[groups] + rng.normal(size=12_000)
    wanted = (
        sm.OLS(values, np.ones(12_000)).fit(cov_type="cluster", cov_kwds={"groups": groups}).conf_int()[0]
    )
    for figure, tolerance in ((mean(values, groups), 1e-9), (Bootstrap(groups).mean(values).figure(), 0.005)):
        assert [figure.low, figure.high] == pytest.approx(wanted, abs=tolerance)


def test_balanced_mean_weighs_the_strata_equally():
    strata = np.arange(100) < 80
    figure = balanced_mean(np.array([1, 1, 1, 0] * 20 + [1, 0, 0, 0] * 5, float), strata, np.arange(100))
    assert figure.low < figure.value == 0.5 < figure.high


def test_balanced_mean_of_a_model_with_one_answer_is_still_uncertain():
    strata = np.arange(40) < 20
    figure = balanced_mean(1.0 * strata, strata, np.arange(40))
    reach = proportion_confint(0, 20, method="wilson")[1] / 2
    assert (figure.low, figure.high) == pytest.approx((0.5 - reach, 0.5 + reach))


def test_balanced_mean_needs_both_strata_in_most_resamples():
    values, groups = np.arange(30) % 2.0, np.arange(30)
    assert balanced_mean(values, groups < 0, groups).reason == "needs items of both kinds"
    assert balanced_mean(values, groups < 1, groups).reason == "no interval: undefined in too many resamples"


def test_means_do_not_import_scipy():
    code = "import sys, medreview.stats.means; sys.exit('scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
