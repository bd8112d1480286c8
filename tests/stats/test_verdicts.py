from dataclasses import replace

import numpy as np
import pytest

from medreview.stats.assessing import assess
from tests.stats.generated import nan, noisy, scores_of


def verdict(scores):
    return assess(scores).judges["j0"].verdict


@pytest.mark.parametrize(
    ("scores", "label", "needs"),
    [
        (noisy(19), "Too few ratings", "1 more dialogue."),
        (noisy(100, groups=np.arange(100) % 15), "Too few ratings", "5 more dialogues."),
        (noisy(100, judges=(2,)), "Worse than these clinicians", "another judge"),
        (noisy(100, judges=(0.3,)), "On a par with these clinicians", "highest"),
        (noisy(29, judges=(0.1,)), "Close to these clinicians", "30 judged dialogues"),
        (noisy(100, humans=(0.6,)), "Follows clinicians", "a second clinician on at least 20 more"),
        (
            noisy(20, humans=(1.2,) * 2, judges=(1.2,), seed=4),
            "Follows clinicians",
            "two clinicians on roughly",
        ),
        (noisy(20, humans=(1,), judges=(4,), seed=5), "No agreement shown", "ratings of roughly"),
        (scores_of([[1, 3, 5] * 20], [[3.3] * 60]), "No agreement shown", "better agreement"),
    ],
)
def test_each_tier_and_what_the_next_needs(scores, label, needs):
    found = verdict(scores)
    assert found.label == label
    assert needs in found.next


@pytest.mark.parametrize(("failures", "tier"), [(4, 3), (5, 5)])
def test_a_judge_that_often_fails_cannot_be_close(failures, tier):
    scores = noisy(100, judges=(0.1,))
    scores.judges[:failures] = nan
    assert verdict(scores).tier == tier


def test_a_few_failures_narrow_the_margin():
    scores = noisy(200, judges=(0.7,))
    assert verdict(scores).tier in (3, 4)
    scores.judges[:9] = nan
    assert verdict(scores).tier == 5


def test_two_clinicians_are_provisional():
    assert "Provisional" in verdict(noisy(100, humans=(0.6, 0.6), judges=(0.1,))).notes[0]


def test_says_when_clinicians_do_not_agree():
    scores = noisy(60)
    guesses = np.random.default_rng(0).integers(1, 6, (60, 3)).astype(float)
    assert "clinicians have not been shown to agree" in verdict(replace(scores, humans=guesses)).notes[0]
