"""The uses and the tuned panel on SummEval, with 2 or less as unsafe."""

from functools import cache

import numpy as np
import pytest

from medreview.stats.assessing import assess
from tests.speed.simulated import SUMMEVAL, public_scores

# For each dimension: pairs of models that the experts separate, the same way, the other way; and the AUC.
EXPECTED = {
    "panel": [(93, 80, 5, 0.773), (70, 66, 0, 0.948), (66, 51, 9, 0.877), (93, 80, 0, 0.790)],
    "gpt-4o": [(93, 80, 6, 0.748), (70, 66, 0, 0.945), (66, 54, 2, 0.861), (93, 79, 0, 0.723)],
    "mistral-v03": [(93, 39, 15, 0.584), (70, 10, 10, 0.518), (66, 37, 0, 0.619), (93, 29, 5, 0.543)],
}


@cache
def results():
    return [assess(public_scores("summeval", dimension)) for dimension in SUMMEVAL]


@pytest.mark.parametrize("name", EXPECTED)
def test_pairs_and_auc(name):
    uses = [result.judges[name].uses for result in results()]
    assert [
        (u.rank.pairs, u.rank.same, u.rank.reversed, round(u.screen.auc.value, 3)) for u in uses
    ] == EXPECTED[name]


@pytest.mark.parametrize(("name", "kappa", "can_rank"), [("panel", 0.34, 2), ("tuned panel", 0.55, 4)])
def test_tuning_lifts_the_panel(name, kappa, can_rank):
    scorers = [result.of(name) for result in results()]
    assert np.mean([scorer.qwk.value for scorer in scorers]) == pytest.approx(kappa, abs=0.01)
    assert sum(scorer.uses.rank.fit == "yes" for scorer in scorers) == can_rank
