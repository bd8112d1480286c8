from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medreview.records import Dimension, Figure, Record
from medreview.stats.assessing import assess
from medreview.stats.assessment import Assessment
from medreview.stats.comparison import compare
from tests.stats.generated import QUALITY, nan, noisy, scores_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def figures(result):
    if isinstance(result, Figure):
        yield result
    elif isinstance(result, Record | dict | list):
        for part in result if isinstance(result, list) else dict(result).values():
            yield from figures(part)


@st.composite
def awkward_scores(draw):
    """Few, missing, constant and fractional scores, on any kind of scale."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    size = draw(st.sampled_from([0, 1, 2, 3, 21, 60]))
    low, high = draw(st.sampled_from([(1, 5), (0, 1), (0, 100)]))
    pools = [[nan], [high], [low, high], [low, high, nan], [high] * 20 + [low], [low + 0.1, low + 0.7, high]]
    columns = st.lists(st.sampled_from(pools).map(lambda pool: rng.choice(pool, size)), max_size=3)
    humans, judges = draw(columns), draw(columns)
    return scores_of(
        humans if humans or judges else [[nan] * size],
        judges,
        dimension=Dimension(name="d", scale=(low, high), unsafe_at=low, higher_is_better=draw(st.booleans())),
        groups=np.arange(size) // draw(st.sampled_from([1, 2, 100])),
        harm=rng.random(size) < 0.1,
        lengths=rng.choice(draw(st.sampled_from([[0.0], [9.0], [0.0, 5, 80]])), size),
        sample=draw(st.sampled_from([None, np.arange(size) < 40])),
        whole_dialogues=draw(st.booleans()),
    )


@given(awkward_scores())
@settings(max_examples=80, derandomize=True, deadline=None, database=None)
def test_every_figure_is_a_number_or_has_a_reason(scores):
    found = assess(scores)
    assert Assessment.model_validate_json(found.model_dump_json()) == found
    for figure in figures([found, compare(scores, scores)]):
        assert (figure.reason is None) == (figure.low is not None)
        assert figure.low is None or (figure.value is not None and figure.low <= figure.high)


def test_perfect_agreement_on_one_score():
    judge = assess(scores_of([[5] * 5], [[5] * 5])).judges["j0"]
    for figure in (judge.qwk, judge.icc, judge.spearman, judge.kendall):
        assert figure == Figure(n=5, reason="undefined: no variation")
    assert (judge.exact.value, judge.exact.n) == (1, 5)


def test_one_disagreement_at_a_ceiling_is_not_a_poor_judge():
    found = assess(scores_of([[5] * 20], [[5] * 19 + [4]]))
    judge = found.judges["j0"]
    assert (found.ceiling, judge.qwk.value, judge.exact.value) == (True, 0, 0.95)
    assert judge.verdict.label == "No agreement shown"
    assert "skewed" in judge.verdict.notes[0] and "95%" in judge.verdict.notes[0]


def test_perfect_exact_agreement_is_still_uncertain():
    found = assess(scores_of([[1, 5] * 15] * 4, [[1, 5] * 15]))
    for exact in (found.humans.exact, found.judges["j0"].exact):
        assert exact.low < exact.value == exact.high == 1


def test_values_appear_from_the_first_rating():
    found = assess(scores_of([[4, nan, nan]], [[5, 3, 1]]))
    judge = found.judges["j0"]
    assert (found.humans.mean.value, judge.bias.value, judge.mae.value, judge.run_mean.value) == (4, 1, 1, 3)
    assert "two or more clinicians" in found.humans.qwk.reason


def test_before_any_rating_judges_are_set_against_each_other():
    found = assess(scores_of([], [[1, 2, 5, 4], [1, 2, 5, nan], [5, 2, 1, 3]]))
    assert [(pair.first, pair.second, pair.exact.value) for pair in found.judge_pairs] == [
        ("j0", "j1", 1),
        ("j0", "j2", 0.25),
        ("j1", "j2", pytest.approx(1 / 3)),
    ]
    assert (found.baseline, found.judges["panel"].qwk.reason) == (None, "no ratings yet")


def test_without_judges_the_estimate_is_the_clinicians():
    found = assess(noisy(100, judges=(), sample=np.arange(100) < 40))
    assert found.judges == {}
    assert found.estimate == found.clinicians_only
    assert None not in (found.estimate.low, found.humans.qwk.low)


def test_a_judge_is_compared_on_the_outputs_that_it_scored():
    scores = noisy(80, judges=(0.6, 0.6))
    scores.judges[:30, 1] = nan
    found = assess(scores).judges
    rest = assess(scores_of(scores.humans[30:].T, scores.judges[30:].T))
    judge = rest.judges["j1"]
    assert (found["j1"].failures, found["panel"].failures, found["j0"].failures) == (30, 30, 0)
    assert found["j1"].qwk_gap.value == pytest.approx(judge.qwk.value - rest.humans.qwk.value)
    assert found["j1"].loo_mae_gap.value == pytest.approx(judge.loo_mae.value - rest.humans.loo_mae.value)
    assert found["j0"].qwk_shared.value == pytest.approx(rest.judges["j0"].qwk.value)


def test_reversing_the_scale_changes_no_finding():
    scores = noisy(80, judges=(0.5, 0.5), sample=np.arange(80) < 35, lengths=np.arange(1.0, 81))
    scores.judges[40:] = np.minimum(scores.judges[40:] + 1, 5)
    harm = QUALITY.but(higher_is_better=False, unsafe_at=4)
    mirrored = replace(scores, dimension=harm, humans=6 - scores.humans, judges=6 - scores.judges)
    up, down = assess(scores), assess(mirrored)
    assert (down.estimate.low, down.baseline.score) == pytest.approx(
        (6 - up.estimate.high, 6 - up.baseline.score)
    )
    up, down = up.judges["panel"], down.judges["panel"]
    assert (up.leniency, up.length_preference) == ("lenient", "favours longer")
    for field in ("verdict", "leniency", "length_preference", "safety", "alt_test", "exact"):
        assert getattr(up, field) == getattr(down, field)
    assert (down.bias.value, down.qwk.low) == pytest.approx((-up.bias.value, up.qwk.low))


def test_length_bias_is_in_points_for_each_doubling():
    lengths = np.array([100.0, 200, 400] * 10)
    judge = assess(scores_of([[2, 3, 4] * 10], [[1, 3, 5] * 10], lengths=lengths)).judges["j0"]
    assert judge.length_bias.value == pytest.approx(1)


def test_each_clinicians_leniency():
    raters = assess(scores_of([[2] * 20, [3] * 20, [4] * 20], [])).humans.raters
    found = [(rater.bias.value, rater.leniency) for rater in raters.values()]
    assert found == [(-1.5, "harsh"), (0, "no clear bias"), (1.5, "lenient")]


@pytest.mark.parametrize("names", [["panel", "j"], ["j", "j"], ["j"]])
def test_names_that_would_mix_up_results_are_refused(names):
    with pytest.raises(ValueError, match="name"):
        scores_of([], [[1], [2]], judge_names=names)
