"""How often a useless judge is called fit, and a good one recognised. Run with -s.

Each trial is an audit of SummEval: some dialogues, each with the outputs of a few of its models, all rated by
its three experts. With 30 outputs there is one model; with 60, two; with 200, five.
"""

import os
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from medreview.analysis.answer import PURPOSES, answer
from medreview.stats.assessing import assess
from tests.speed.simulated import SUMMEVAL, public_scores, take

TRIALS = int(os.environ.get("MEDREVIEW_TEST_TRIALS", 200))
MODELS = {30: 1, 60: 2, 200: 5}
sizes = pytest.mark.parametrize("outputs", MODELS)


def audits(outputs, rng):
    for trial in range(TRIALS):
        scores = public_scores("summeval", SUMMEVAL[trial % len(SUMMEVAL)])
        models = rng.choice(np.unique(scores.models), MODELS[outputs], replace=False)
        dialogues = rng.choice(np.unique(scores.groups), outputs // len(models), replace=False)
        yield take(scores, np.flatnonzero(np.isin(scores.models, models) & np.isin(scores.groups, dialogues)))


def useless(kind, scores, rng):
    size = len(scores.groups)
    if kind == "constant":
        return np.full(size, np.median(scores.humans))
    if kind == "shuffled":
        return rng.permutation(scores.judges[:, scores.judge_names.index("gpt-4o")])
    return rng.integers(1, 6, size).astype(float)


def with_judges(scores, columns, rng):
    """The panel's scores on the other dimensions are shuffled too, since they would be the same judges'."""
    return replace(
        scores,
        judge_names=[f"j{number}" for number in range(len(columns))],
        judges=np.column_stack(columns),
        other_dimensions=[(other, rng.permutation(means)) for other, means in scores.other_dimensions],
    )


def fit_uses(uses):
    return [use for use in PURPOSES if getattr(uses, use).fit == "yes"]


def report(title, passes):
    print(f"\n  {title:36}" + "".join(f"{use} {passes[use] / TRIALS:6.1%}   " for use in PURPOSES), end="")


@sizes
def test_useless_judges_are_seldom_called_fit(outputs):
    rng, kinds = np.random.default_rng(outputs), ["constant", "shuffled", "random"]
    passes = {name: Counter() for name in (*kinds, "tuned panel of twelve", "best of six")}
    for scores in audits(outputs, rng):
        for kind in kinds:
            alone = assess(with_judges(scores, [useless(kind, scores, rng)], rng))
            passes[kind].update(fit_uses(alone.judges["j0"].uses))

        twelve = with_judges(scores, [useless(kind, scores, rng) for kind in kinds * 4], rng)
        if tuned := assess(twelve).tuned:
            passes["tuned panel of twelve"].update(fit_uses(tuned.uses))

        six = with_judges(scores, [useless(kind, scores, rng) for kind in kinds[1:] * 3], rng)
        best = answer(six.dimension, assess(six), [*six.judge_names, "panel"], {}).best
        passes["best of six"].update(use for use, choice in best.items() if choice.fit == "yes")
    for name, counts in passes.items():
        report(f"{outputs} outputs, {name}", counts)
    assert max(count for counts in passes.values() for count in [0, *counts.values()]) <= 0.05 * TRIALS


@sizes
def test_a_judge_as_good_as_a_clinician_is_recognised(outputs):
    """One of the experts stands in as the judge, and is set against the other two."""
    rng, passes, refusals = np.random.default_rng(outputs), Counter(), Counter()
    for scores in audits(outputs, rng):
        judge, *clinicians = rng.permutation(3)
        stand_in = with_judges(scores, [scores.humans[:, judge]], rng)
        result = assess(replace(stand_in, raters=["a", "b"], humans=scores.humans[:, clinicians]))
        passes.update(fit_uses(result.judges["j0"].uses))
        refusals.update(use for use in PURPOSES if getattr(result.judges["j0"].uses, use).fit == "no")
    report(f"{outputs} outputs, an expert: yes", passes)
    report(f"{outputs} outputs, an expert: no", refusals)
    assert passes["score"] > 0
