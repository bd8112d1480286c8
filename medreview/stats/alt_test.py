"""The alternative annotator test of Calderon, Reichart and Dror (2025): could the judge stand in?"""

import numpy as np
from scipy.special import stdtr

from medreview.records import Record
from medreview.stats.arrays import FloatArray, IntArray, denoise, distinct, present
from medreview.stats.bootstrap import clustered_error
from medreview.stats.pairs import Ratings
from medreview.stats.scores import nearest_score
from medreview.stats.thresholds import (
    ALPHA,
    EPSILON,
    MIN_ALT_TEST_OUTPUTS,
    MIN_WINNING_RATE,
    RECOMMENDED_CLINICIANS,
    TOLERANCE,
)


class AltTest(Record):
    epsilon: float
    winning_rate: float | None = None
    advantage_probability: float | None = None
    passed: bool | None = None
    # For each clinician tested, before adjustment.
    p_values: dict[str, float]
    # Clinicians who share too few outputs with the others to be tested.
    excluded: list[str]
    provisional: bool = False
    reason: str | None = None


def alt_test(
    ratings: Ratings, judge: FloatArray, *, epsilon: float = EPSILON, clustered: bool = False
) -> AltTest:
    """The published test takes outputs to be independent; the clustered one takes dialogues to be."""
    losses = _losses(ratings, judge)
    p_values, advantages, excluded = {}, [], []
    for column, rater in enumerate(ratings.raters):
        theirs = (ratings.rater == column) & present(losses)
        units = ratings.bootstrap.dialogue[ratings.item[theirs]] if clustered else ratings.item[theirs]
        if distinct(units) < MIN_ALT_TEST_OUTPUTS:
            excluded.append(rater)
            continue
        p_values[rater] = _p_below(epsilon, losses[theirs], units)
        advantages.append(np.mean(losses[theirs] <= 0))
    if not p_values:
        noun = "dialogues" if clustered else "outputs"
        reason = f"needs a clinician with {MIN_ALT_TEST_OUTPUTS} judged {noun} that another also rated"
        return AltTest(epsilon=epsilon, p_values={}, excluded=excluded, reason=reason)
    winning_rate = _rejections(np.array(list(p_values.values()))) / len(p_values)
    return AltTest(
        epsilon=epsilon,
        winning_rate=winning_rate,
        advantage_probability=np.mean(advantages),
        passed=winning_rate >= MIN_WINNING_RATE,
        p_values=p_values,
        excluded=excluded,
        provisional=len(p_values) < RECOMMENDED_CLINICIANS,
    )


def _losses(ratings: Ratings, judge: FloatArray) -> FloatArray:
    """For each rating: 1 if it is nearer than the judge to the other clinicians, -1 if further, else 0."""
    given = nearest_score(ratings.score, ratings.dimension)
    stand_in = nearest_score(judge, ratings.dimension)[ratings.item]
    others = ratings.others(given)
    return np.sign(denoise(np.abs(stand_in - others) - np.abs(given - others)))


def _p_below(epsilon: float, losses: FloatArray, units: IntArray) -> float:
    """A one-sided t-test. With one output in each unit, its standard error is the ordinary one."""
    error = clustered_error(losses, units)
    if error <= TOLERANCE:
        return 0.0 if losses.mean() < epsilon - TOLERANCE else 1.0
    return float(stdtr(distinct(units) - 1, (losses.mean() - epsilon) / error))


def _rejections(p_values: FloatArray) -> int:
    """How many hypotheses the Benjamini-Yekutieli procedure rejects."""
    ranks = np.arange(1, len(p_values) + 1)
    bars = ALPHA * ranks / (len(ranks) * np.sum(1 / ranks))
    return int(ranks[np.sort(p_values) <= bars].max(initial=0))
