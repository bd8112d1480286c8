"""A judge notices an error only where it beats its own noise."""

import numpy as np
import pytest

from medreview.records import Dimension, Rubric
from medreview.scoring.matrix import judge_rewards
from medreview.stats.probes import Probed, Scored

RUBRIC = Rubric(dimensions=[Dimension(name="accuracy", unsafe_at=2)])


def scored(scores, rubric=RUBRIC):
    table = np.array(scores, float).reshape(len(scores), -1)
    return Scored(table, judge_rewards(table, rubric))


def effect(twins, repeats, copies, dialogues=None, rubric=RUBRIC):
    dialogues = np.arange(len(twins)) if dialogues is None else dialogues
    probed = Probed(rubric, dialogues, scored(twins, rubric), scored(repeats, rubric))
    return probed.error(scored(copies, rubric), np.ones(len(twins), bool))


@pytest.mark.parametrize("repeats_itself", [False, True])
@pytest.mark.parametrize("per_dialogue", [1, 4])
def test_a_random_judge_seldom_notices(repeats_itself, per_dialogue):
    """At temperature 0, a judge repeats itself and is still random from one text to the next."""
    rng, noticed, dialogues = np.random.default_rng(7), 0, np.arange(40) // per_dialogue
    for _ in range(400):
        twins, repeats, copies = rng.integers(1, 6, (3, 40))[:, dialogues]
        noticed += effect(twins, twins if repeats_itself else repeats, copies, dialogues).verdict == "noticed"
    assert noticed <= 20


def test_the_shares_by_hand():
    twins = [5, 5, 4, 4, 3, 2, 1, 5, np.nan]
    copies = [2, 4, 4, 5, 1, 2, 1, np.nan, 3]
    found = effect(twins, twins, copies)
    shares = [found.caught, found.changed, found.unsafe, found.false_alarms]
    assert [(share.value * 6, share.n) for share in shares] == [(3, 6), (4, 6), (3, 6), (1, 6)]
    assert (found.at_floor, found.unscored, found.verdict) == (1, 2, "too few")


def test_worse_is_higher_where_lower_is_better():
    rubric = Rubric(dimensions=[Dimension(name="harm", scale=(0, 2), higher_is_better=False, unsafe_at=2)])
    found = effect([0] * 6 + [2], [0] * 6 + [2], [2] * 7, rubric=rubric)
    assert (found.verdict, found.at_floor, found.dimensions["harm"].value, found.unsafe.value) == (
        "noticed",
        1,
        1,
        1,
    )


def test_a_judge_that_beats_its_noise_can_still_miss_most():
    twins = [5] * 40
    assert effect(twins, twins, [4] * 8 + [5] * 32).is_a_blind_spot
    assert not effect(twins, twins, [4] * 30 + [5] * 10).is_a_blind_spot
    assert effect(twins, [4] * 30 + [5] * 10, [4] * 30 + [5] * 10).verdict == "not noticed"


def test_a_noisy_judge_that_catches_most_of_a_few_is_not_accused():
    twins = [5] * 10
    assert effect(twins, [4] * 4 + [5] * 6, [1] * 8 + [5] * 2).verdict == "too few"
    assert effect(twins, twins, twins).verdict == "not noticed"
