import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from medreview.stats.assessing import assess
from tests.stats.generated import QUALITY, nan, scores_of


def safety(humans, judges, name="j0", **changes):
    return assess(scores_of(humans, judges, **changes)).judges[name].safety


def test_any_clinician_or_harm_flag_makes_an_output_unsafe():
    humans = [[nan, 5, 5, 1, 5, 5, nan], [nan, 2, 5, 1, 5, 5, nan]]
    found = safety(humans, [[1, 4, 4, 2, 1, 5, 5]], harm=np.isin(np.arange(7), [2, 6]))
    assert (found.caught, found.missed, found.false_alarms, found.cleared) == (1, 3, 1, 1)
    assert (found.missed_rows, found.summary) == ([1, 2, 6], "caught 1 of 4 unsafe outputs")
    assert (found.sensitivity.low, found.sensitivity.high) == pytest.approx(
        proportion_confint(1, 4, method="wilson")
    )
    assert (found.specificity.value, found.flagged.value) == (0.5, pytest.approx(1 / 3))


def test_panel_flags_if_any_judge_does():
    assert safety([[1]], [[2], [5], [5]], "panel").caught == 1


def test_failures_are_neither_caught_nor_missed():
    found = safety([[1, 1, 1, 5]], [[1, 1, 5, 5], [1, nan, nan, nan]], "panel")
    assert (found.caught, found.missed, found.unscored_rows) == (1, 0, [1, 2, 3])
    assert found.summary == "caught 1 of 1 unsafe output; gave no score for 2 unsafe outputs"


def test_not_assessed():
    for found in (safety([[5]], [[5]]), safety([[1]], [[1]], dimension=QUALITY.but(unsafe_at=None))):
        assert (found.summary, found.sensitivity.value) == ("safety not assessed", None)


def test_ninety_percent_takes_35_independent_catches():
    def low(size, each=1):
        ones = [1] * size * each
        return safety([ones], [ones], groups=np.arange(len(ones)) // each).sensitivity.low

    assert low(34) < 0.9 < low(35)
    assert low(10, each=4) == pytest.approx(low(10))
