"""How often a short audit says that a judge's agreement holds, on simulated scores."""

from collections import Counter

import numpy as np

from medreview.records import Dimension
from medreview.stats.agreement import qwk
from medreview.stats.pairs import Ratings
from medreview.stats.recheck import recheck
from medreview.stats.scores import Scores

TRIALS = 500


def test_a_short_audit_seldom_misleads():
    rng = np.random.default_rng(0)

    def kappa(outputs, noise):
        quality = rng.normal(3.2, 1.1, outputs)
        rated, judged = ((quality + rng.normal(0, sd, outputs)).round().clip(1, 5) for sd in (0.5, noise))
        groups = np.arange(outputs)
        scores = Scores(
            Dimension(name="d"), groups, ["a"], rated[:, None], ["j"], judged[:, None], groups < 0
        )
        return qwk(Ratings(scores).against_each(judged)).figure()

    for noise, wrong in ((0.5, "has fallen"), (1.35, "holds")):
        true_kappa = kappa(5000, noise).value
        said = Counter(
            recheck(kappa(30, noise), kappa(100, 0.5), at_ceiling=False).result for _ in range(TRIALS)
        )
        print(f"kappa {true_kappa:.2f}: {dict(said)}")
        assert said[wrong] <= 0.05 * TRIALS
