"""Runs against each other."""

import numpy as np
import pytest
from scipy import stats

from medreview.api import findings
from medreview.errors import MedreviewError
from tests.analysis.by_hand import corrected, parts
from tests.rated import item_of, new_audit, order, rate_in_store, stored_run


def test_differences_are_paired_on_what_both_runs_answered_and_adjusted_across_pairs(admin):
    scores = np.random.default_rng(0).integers([[3], [1], [1]], 6, (3, 40))
    runs = [
        stored_run(admin.db, 40, {"judge-a": scores[0]}, model="one"),
        stored_run(admin.db, 30, {"judge-a": scores[1]}, model="two", statuses={0: "failed", 1: "empty"}),
        stored_run(admin.db, 40, {"judge-a": scores[2]}, model="three"),
    ]
    found = findings.compare(admin, runs)
    pair, gaps = found.pairs[0], (scores[0] - scores[1])[2:30]
    cell = pair.dimensions["accuracy"]
    assert (pair.shared_items, pair.unshared_items, cell.dialogues, cell.left_out) == (30, 10, 28, 2)
    assert (cell.judges.difference.value, pair.reward.difference.value) == pytest.approx(
        (gaps.mean(), gaps.mean() / 5)
    )
    assert (cell.judges.wins, cell.judges.losses) == (sum(gaps > 0), sum(gaps < 0))
    assert cell.clinicians.difference.value is None

    tests = [gaps, scores[0] - scores[2], (scores[1] - scores[2])[2:30]]
    raw = sorted(stats.ttest_1samp(test, 0).pvalue for test in tests)
    adjusted = sorted(pair.dimensions["accuracy"].judges.p for pair in found.pairs)
    assert adjusted == pytest.approx(np.maximum.accumulate(np.multiply(raw, [3, 2, 1])))

    board = {entry.summary.model: entry for entry in found.leaderboard}
    assert next(iter(board)) == "one"
    assert (board["two"].failure_rate, board["two"].unlike) == (pytest.approx(2 / 30), ["items"])
    assert findings.leaderboard(admin, findings.boards(admin)["notes"][::-1])[0] == found.leaderboard[0]


def test_runs_with_other_judges_or_prompts_are_not_like_for_like(admin):
    first = stored_run(admin.db, 2, {"judge-a": [5, 5], "judge-b": [1, 1]})
    second = stored_run(admin.db, 2, {"judge-a": [4, 4]}, task={"prompt": "Be brief: {input}"})
    (pair,) = findings.compare(admin, [first, second]).pairs
    assert (pair.unlike, pair.judges) == (["judges", "prompt"], ["judge-a"])
    assert pair.reward.difference.value == pytest.approx(0.2)
    with pytest.raises(MedreviewError, match="different runs"):
        findings.compare(admin, [first, first])


def test_a_model_that_judged_itself_is_compared_without_that_judge_too(admin):
    first = stored_run(admin.db, 2, {"vendor/one": [5, 5], "judge-b": [3, 3]}, model="one")
    second = stored_run(admin.db, 2, {"vendor/one": [1, 1], "judge-b": [4, 4]}, model="two")
    (pair,) = findings.compare(admin, [first, second]).pairs
    assert (pair.own_judges, pair.without_own_judges.judges) == (["vendor/one"], ["judge-b"])
    assert pair.dimensions["accuracy"].judges.difference.value == 1.5
    assert pair.without_own_judges.dimensions["accuracy"].judges.difference.value == -1


@pytest.mark.parametrize("blind", [True, False])
def test_clinicians_confirm_a_difference_on_the_random_sample_alone(admin, blind):
    rng = np.random.default_rng(2)
    judged = rng.integers([[3], [1]], [[6], [4]], (2, 80))
    given = (judged + rng.integers(-1, 2, judged.shape)).clip(1, 5)
    runs = [stored_run(admin.db, 80, {"judge-a": judged[n]}, model=f"model-{n}") for n in (0, 1)]
    audit = new_audit(admin, *runs, goal="models")
    outputs = order(admin.db, audit)
    scores = {o: given[runs.index(o[:9]), item_of(o)] for o in outputs[:64] + outputs[70:80]}
    rate_in_store(admin.db, audit, "rater-a", scores, blind=blind)

    (pair,), rated = findings.compare(admin, runs).pairs, list(map(item_of, outputs[:64:2]))
    y, f, cell = given[0] - given[1], judged[0] - judged[1], pair.dimensions["accuracy"].clinicians
    assert parts(cell.difference) == corrected(y[rated], f[rated], f.mean(), -4, 4, 0.6)
    assert (cell.p < 0.001, cell.wins, pair.blind) == (True, sum(y[rated] > 0), blind)


def test_separate_audits_of_each_run_confirm_nothing(admin):
    runs = [stored_run(admin.db, 40, model=name) for name in ("one", "two")]
    for run in runs:
        audit = new_audit(admin, run)
        rate_in_store(admin.db, audit, "rater-a", dict.fromkeys(order(admin.db, audit)[:38], 4))
    (pair,) = findings.compare(admin, runs).pairs
    assert pair.dimensions["accuracy"].clinicians.difference.value is None


def test_side_by_side_starts_at_the_widest_gap(admin):
    runs = [stored_run(admin.db, 3, {"judge-a": scores}) for scores in ([None, 3, 5], [3, 4, 1])]
    shown = [findings.side_by_side(admin, *runs, number) for number in (1, 2, 9)]
    assert [(one.first.output.item, one.second.output.item) for one in shown] == [(2, 2), (1, 1), (0, 0)]


def test_each_kind_of_question_has_a_board_of_its_own(admin, make_run):
    for options in ({}, {"controls": True}):
        make_run(2, "baseline:always-no", (), "med_halt", options=options)
    assert list(findings.boards(admin)) == [
        "med_halt (reasoning_fct, with controls)",
        "med_halt (reasoning_fct)",
    ]


def test_a_run_that_nobody_has_rated_is_not_said_to_be_of_unknown_selection(admin):
    rated, unrated = stored_run(admin.db, 4), stored_run(admin.db, 4, model="next")
    audit = new_audit(admin, rated)
    rate_in_store(admin.db, audit, "rater-a", dict.fromkeys(order(admin.db, audit), 4))
    (pair,) = findings.compare(admin, [rated, unrated]).pairs
    assert pair.dimensions["accuracy"].clinicians.difference.reason == "clinicians have not rated both"
