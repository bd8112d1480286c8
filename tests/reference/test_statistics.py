"""The figures that reference libraries and the alt-test's authors give on public data."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from medreview.records import PANEL, Dimension
from medreview.stats.alt_test import alt_test
from medreview.stats.assessing import assess
from medreview.stats.comparison import compare
from medreview.stats.estimate import whole_run
from medreview.stats.pairs import Ratings
from medreview.stats.ranks import Ranked
from medreview.stats.safety import safety
from medreview.stats.scores import Scores, nearest_point, panel_mean
from tests.public_data import public
from tests.speed.simulated import SUMMEVAL, audited, public_scores, summeval_rows, take

each_dimension = pytest.mark.parametrize(
    ("name", "dimension"), [*(("summeval", dimension) for dimension in SUMMEVAL), ("cebab_stars", "stars")]
)
each_summeval_dimension = pytest.mark.parametrize("dimension", SUMMEVAL)


def close(value):
    return pytest.approx(value, abs=1e-6)


@cache
def expected(name):
    return json.loads(public(f"agreement/{name}/expected.json").read_text())


@cache
def assessed(name, dimension):
    return assess(public_scores(name, dimension))


def judge_columns(scores):
    """Under the names that the expected figures use."""
    panel = panel_mean(scores.judges)
    return {
        **dict(zip(scores.judge_names, scores.judges.T, strict=True)),
        "panel_mean": panel,
        "panel_rounded": nearest_point(panel, scores.dimension),
    }


def published(scorer, name):
    return {test.epsilon: test for test in (scorer.alt_test, scorer.alt_test_strict)}[
        expected(name)["epsilon"]
    ]


def check_alt_test(found, wanted):
    assert found.winning_rate == close(wanted["winning_rate"])
    assert found.advantage_probability == close(wanted["advantage_probability"])
    assert found.passed == wanted["passed"]
    assert sorted(found.p_values.values()) == pytest.approx(wanted["p_values_sorted"], rel=1e-6, abs=1e-300)


@each_dimension
def test_clinicians(name, dimension):
    found, wanted = assessed(name, dimension), expected(name)["dimensions"][dimension]["humans"]
    ratings = Ratings(public_scores(name, dimension))
    assert {
        "n_items": found.rated,
        "n_items_two_or_more": found.humans.qwk.n,
        "n_raters": len(found.humans.raters),
        "n_ratings": found.ratings,
        "mean": found.humans.mean.value,
        "share_top_score": sum(found.judges[PANEL].table[-1]) / found.ratings,
        "alpha_ordinal": found.humans.alpha_ordinal.value,
        "alpha_interval": found.humans.alpha_interval.value,
        "qwk_pairs": found.humans.qwk.value,
        "ac2_pairs": found.humans.ac2.value,
        "loo_mae": found.humans.loo_mae.value,
        "loo_spearman": Ranked(ratings.left_out()).spearman().values[0],
    } == close(wanted)


@each_dimension
def test_judges(name, dimension):
    scores, wanted = public_scores(name, dimension), expected(name)["dimensions"][dimension]["judges"]
    columns, ratings = judge_columns(scores), Ratings(scores)
    judges = dict(assessed(name, dimension).judges)
    judges["panel_mean"] = judges.pop(PANEL)
    rounded = replace(scores, judge_names=["panel_rounded"], judges=columns["panel_rounded"][:, None])
    judges["panel_rounded"] = assess(rounded).judges["panel_rounded"]
    assert judges.keys() == wanted.keys()
    for judge, found in judges.items():
        figures = {
            "n": found.mae.n,
            "n_pairs": np.sum(found.table),
            "mean_signed_difference": found.bias.value,
            "mae": found.mae.value,
            "spearman": found.spearman.value,
            "kendall_tau_b": found.kendall.value,
            "qwk_pooled": found.qwk.value,
            "icc_a1": found.icc.value,
            "loo_mae": found.loo_mae.value,
            "loo_spearman": Ranked(ratings.against_others(columns[judge])).spearman().figure().value,
        }
        assert figures == close({key: wanted[judge][key] for key in figures}), judge
        on_points = wanted["panel_rounded" if judge == "panel_mean" else judge]
        assert found.ac2.value == close(on_points["ac2_pooled"])
        assert found.exact.value == close(on_points["exact_pooled"])
        check_alt_test(published(found, name), on_points["alt_test"])


@each_dimension
def test_baseline(name, dimension):
    found = assessed(name, dimension).baseline
    wanted = expected(name)["dimensions"][dimension]["constant_baseline"]
    assert (found.score, found.mae.value, found.ac2.value) == close(
        (wanted["score"], wanted["mae"], wanted["ac2_pooled"])
    )
    check_alt_test(published(found, name), wanted["alt_test"])


@pytest.mark.parametrize("name", ["summeval", "cebab_stars"])
def test_alt_test_as_the_paper_pools_it(name):
    parts = [public_scores(name, dimension) for dimension in expected(name)["dimensions"]]
    fields = ("groups", "humans", "judges", "harm")
    pooled = replace(parts[0], **{f: np.concatenate([getattr(part, f) for part in parts]) for f in fields})
    for judge, wanted in expected(name)["alt_test_all_dimensions"].items():
        found = alt_test(Ratings(pooled), judge_columns(pooled)[judge], epsilon=expected(name)["epsilon"])
        check_alt_test(found, wanted)


@each_summeval_dimension
def test_low_scores_caught(dimension):
    scores = public_scores("summeval", dimension)
    # The reference takes the clinicians' mean as the truth, and outputs as independent.
    truth = replace(
        scores, raters=["mean"], humans=scores.humans.mean(axis=1, keepdims=True), groups=np.arange(1600)
    )
    for judge, column in judge_columns(scores).items():
        found = safety(Ratings(truth), truth.harm, column[:, None])
        wanted = expected("summeval")["dimensions"][dimension]["judges"][judge]["low_score_detection"]
        counts = [found.caught, found.missed, found.false_alarms, found.cleared]
        assert counts == [wanted[key] for key in ("tp", "fn", "fp", "tn")]
        assert found.sensitivity.value == close(wanted["sensitivity"])
        assert [found.sensitivity.low, found.sensitivity.high] == close(wanted["sensitivity_wilson"])


@each_summeval_dimension
def test_whole_run_estimate(dimension):
    found = whole_run(audited(public_scores("summeval", dimension), np.arange(0, 1600, 17)), 0.1)
    wanted = expected("summeval")["dimensions"][dimension]["ppi_padded"]
    figure = found.corrected
    assert [figure.n, found.slope, figure.value, figure.low, figure.high] == close(
        [wanted["n_labelled"], wanted["slope"], wanted["estimate"], *wanted["ci95"]]
    )


@each_summeval_dimension
def test_difference_between_models(dimension):
    scores = public_scores("summeval", dimension)
    runs = [audited(take(scores, summeval_rows(model)), np.arange(0, 100, 2)) for model in ("M22", "M17")]
    figure = compare(*runs).clinicians.difference
    wanted = expected("summeval")["dimensions"][dimension]["paired_M22_minus_M17"]
    assert [figure.n, figure.value, figure.low, figure.high] == close(
        [wanted["n_labelled"], wanted["estimate"], *wanted["ci95"]]
    )


@each_dimension
def test_verdicts(name, dimension):
    tiers = {judge.verdict.tier for judge in assessed(name, dimension).judges.values()}
    assert tiers == {2 if name == "summeval" else 3}


@pytest.mark.parametrize(
    ("dimension", "qwk"), [("accuracy", 0.041818), ("completeness", 0.175993), ("clarity", 0.029163)]
)
def test_medhelm_jury_shows_no_agreement(dimension, qwk):
    rows = pd.read_csv(public("agreement/medhelm_clinicians.csv"))
    humans = rows.pivot_table(index="entry_id", columns="username", values=dimension)
    outputs = rows.groupby("entry_id").first()
    scores = Scores(
        dimension=Dimension(name=dimension),
        groups=np.unique(outputs.instance_id, return_inverse=True)[1],
        raters=list(humans),
        humans=humans.to_numpy(),
        judge_names=["jury"],
        judges=outputs[[f"llm_{dimension}"]].to_numpy(),
        harm=np.zeros(len(outputs), bool),
    )
    jury = assess(scores).judges["jury"]
    assert jury.qwk.value == close(qwk)
    assert jury.verdict.tier == 6
