"""The held-out test finds learning, and nothing else."""

import numpy as np
import pytest

from medreview.records import Dimension
from medreview.stats.gain import RatedDimension, held_out_test

ACCURACY = Dimension(name="accuracy")


def compare(clinicians, old, new, per_dialogue=1):
    dialogues = np.arange(len(clinicians)) // per_dialogue
    held_out = dialogues % 2 == 1
    return held_out_test([RatedDimension(ACCURACY, clinicians, old, new)], dialogues, held_out, ~held_out)


def noisy(rng, quality, noise):
    return (quality + rng.normal(0, noise, len(quality))).round().clip(1, 5)


@pytest.mark.parametrize(("outputs", "per_dialogue"), [(40, 1), (160, 8)])
def test_a_noisy_judge_that_learns_nothing_is_seldom_better(outputs, per_dialogue):
    results = []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        quality = rng.normal(3.4, 1, outputs)
        # Each judge has its own luck with each dialogue as a whole.
        old, new = (quality + rng.normal(0, 0.5, outputs // per_dialogue).repeat(per_dialogue) for _ in "ab")
        results.append(
            compare(noisy(rng, quality, 0.5), noisy(rng, old, 1), noisy(rng, new, 1), per_dialogue).result
        )
    assert results.count("better") <= 10 and results.count("worse") <= 10


def test_the_errors_are_those_of_a_line_fitted_on_the_other_half():
    rng = np.random.default_rng(1)
    clinicians = noisy(rng, np.full(80, 3.0), 1.2)
    old, new = noisy(rng, clinicians, 2), noisy(rng, clinicians, 0.3)
    test = compare(clinicians, old, new)
    errors = [
        np.abs(
            np.polyval(np.polyfit(judge[::2], clinicians[::2], 1), judge[1::2]).clip(1, 5) - clinicians[1::2]
        ).mean()
        for judge in (old, new)
    ]
    gain = test.dimensions["accuracy"]
    assert [gain.before.value, gain.after.value] == pytest.approx(errors)
    assert test.gain.value == pytest.approx((errors[0] - errors[1]) / 4)
    assert (test.result, compare(clinicians, new, old).result) == ("better", "worse")


def test_a_change_of_leniency_gains_nothing():
    rng = np.random.default_rng(2)
    clinicians = noisy(rng, np.full(80, 2.5), 0.8)
    old = noisy(rng, clinicians + 1, 0.5)
    test = compare(clinicians, old, old / 2 + 0.25)
    assert (test.result, test.gain.value, test.gain.low, test.gain.high) == ("no gain shown", 0, 0, 0)


@pytest.mark.parametrize("seed", range(10))
def test_a_failed_call_never_helps_the_new_judge(seed):
    rng = np.random.default_rng(seed)
    clinicians = noisy(rng, np.full(60, 3.0), 1.2)
    old, new = noisy(rng, clinicians, 1.5), noisy(rng, clinicians, 1.5)
    at_its_worst = (np.arange(60) % 2 == 1) & (np.abs(new - clinicians) >= 2)
    failing = compare(clinicians, old, np.where(at_its_worst, np.nan, new))
    assert failing.gain.value <= compare(clinicians, old, new).gain.value
    assert failing.dimensions["accuracy"].failures == at_its_worst.sum() > 0


def test_a_dimension_that_the_new_judge_never_scores_counts_against_it():
    clinicians, nothing = np.arange(40) % 5 + 1.0, np.full(40, np.nan)
    halves = np.arange(40) >= 20
    learnt = RatedDimension(ACCURACY, clinicians, np.full(40, 3.0), clinicians)
    dropped = RatedDimension(Dimension(name="clarity"), clinicians, clinicians, nothing)
    assert held_out_test([learnt, dropped], np.arange(40), halves, ~halves).result == "worse"
    test = compare(clinicians, nothing, clinicians)
    assert (test.result, test.gain.value) == ("no gain shown", None)
