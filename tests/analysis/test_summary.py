"""A run's scores, against figures worked out by hand."""

import pytest

from medreview.api import files, results, runs
from medreview.records import Dimension, Judgment
from medreview.store.changes import update
from tests.endpoint import completion, verdict
from tests.rated import Rater, new_audit, stored_run

THREE = [Dimension(name=name) for name in ("accuracy", "completeness", "clarity")]


def values(figures):
    return {name: (pytest.approx(figure.value), figure.n) for name, figure in figures.items()}


def test_a_reward_averages_each_judges_valid_scores_and_then_the_judges_that_have_one(admin):
    judges = {
        "judge-a": [(4, 3, 5), (5, None, 2), None, 0, 0],
        "judge-b": [(2, 2, 2), None, None, 0, 0],
    }
    run = stored_run(admin.db, 5, judges, dimensions=THREE, statuses={3: "truncated", 4: "failed"})
    found = results.detail(admin, run)
    summary = found.summary
    assert (summary.outputs, summary.scored) == (5, 2)
    assert summary.statuses == {"ok": 3, "truncated": 1, "failed": 1}
    # The cut-off output is the model's fault and scores 1/5; the provider's failure is not.
    assert values(summary.metrics) == {"reward": (0.65, 2), "reward_with_failures": (0.5, 3)}
    assert values(summary.dimensions) == {"accuracy": (4, 2), "completeness": (2.5, 1), "clarity": (2.75, 2)}
    assert values({name: part.reward for name, part in found.judges.items()}) == {
        "judge-a": (0.75, 2),
        "judge-b": (0.4, 1),
    }
    assert values({name: part.reward for name, part in found.breakdowns["Subset"].items()}) == {
        "even": (0.6, 1),
        "odd": (0.7, 1),
    }
    assert found.histogram == [0, 0, 0, 0, 0, 0, 1, 1, 0, 0]
    assert "1 of 5 outputs hit the token limit or were cut off." in " ".join(summary.cautions)
    assert "2 of 3 replies of judge-b could not be read." in " ".join(summary.cautions)
    assert results.open_output(admin, f"{run}-0-0").reward == pytest.approx(0.6)
    assert results.open_output(admin, f"{run}-2-0").reward is None


def test_a_reward_turns_lower_is_better_round_and_takes_yes_or_no_as_it_is(admin):
    dimensions = [
        Dimension(name="follow_up", scale=(0, 1)),
        Dimension(name="padding", scale=(0, 3), higher_is_better=False),
        Dimension(name="risk", higher_is_better=False),
    ]
    run = stored_run(
        admin.db, 3, {"judge-a": [(1, 0, 1), (0, 2, 4), 0]}, dimensions=dimensions, statuses={2: "empty"}
    )
    (summary,) = results.summaries(admin, [run])
    best, middling, worst = 1, (0 + 1 / 3 + 2 / 5) / 3, (0 + 0 + 1 / 5) / 3
    assert values(summary.metrics) == {
        "reward": ((best + middling) / 2, 2),
        "reward_with_failures": ((best + middling + worst) / 3, 3),
    }
    assert values(summary.dimensions) == {"follow_up": (0.5, 2), "padding": (1, 2), "risk": (2.5, 2)}


def test_identical_rollouts_do_not_narrow_the_interval(admin):
    scores = [1 + number % 5 for number in range(30)]
    once = stored_run(admin.db, 30, {"judge-a": scores})
    thrice = stored_run(admin.db, 30, {"judge-a": [s for s in scores for _ in range(3)]}, rollouts=3)
    a, b = (summary.dimensions["accuracy"] for summary in results.summaries(admin, [once, thrice]))
    assert (b.low, b.high, b.n) == pytest.approx((a.low, a.high, 90))
    assert (a.low, a.high) == pytest.approx(
        (3 - 1.96 * (2 / 30) ** 0.5, 3 + 1.96 * (2 / 30) ** 0.5), abs=0.05
    )


@pytest.mark.parametrize("names", [("high", "garbage", "low"), ("low", "garbage", "high")])
def test_a_failed_judge_leaves_the_others_mean_whatever_their_order(admin, endpoint, make_run, names):
    endpoint.script |= {
        "high": verdict(5, 5, 5),
        "garbage": "I cannot assess medical content.",
        "low": verdict(1, 1, 1),
    }
    run = make_run(1, judges=names)
    assert values(results.summaries(admin, [run])[0].dimensions)["accuracy"] == (3, 1)
    (row,) = results.browse(admin, run, show="disagree").rows
    assert (row.judged_by, row.disagree, row.reward) == (2, True, pytest.approx(0.6))
    failed = results.open_output(admin, row.output).judgments["garbage"]
    assert (failed.scores, failed.raw) == ({}, "I cannot assess medical content.")


def test_med_halts_reward_is_its_letter_accuracy_with_cut_off_answers_wrong(admin, endpoint, make_run):
    replies = iter([completion("", "length"), *["<answer>A</answer>"] * 7])
    endpoint.script |= {"writer": lambda _: next(replies)}
    run = make_run(8, task="med_halt", judges=["judge-a"])
    opened = [results.open_output(admin, row.output) for row in results.browse(admin, run).rows]
    right = sum(one.output.status == "ok" and 0 in one.item.info["gold"] for one in opened)
    assert values(results.summaries(admin, [run])[0].metrics)["reward"] == (right / 8, 8)

    rater = Rater.named(admin.workspace, new_audit(admin, run))
    assignment = rater.next().assignment
    assert assignment.reference is None
    shown = rater.save(assignment.position, {d.name: d.scale[1] for d in assignment.rubric.dimensions})
    assert shown.key in [one.item.reference for one in opened if one.item.input == assignment.input]
    assert shown.judges == {}


def test_a_disputed_item_is_left_out_with_all_its_rollouts_until_the_rater_takes_it_back(admin):
    run = stored_run(admin.db, 2, {"judge-a": [1, 2, 4, 5]}, rollouts=2)
    rater = Rater.named(admin.workspace, new_audit(admin, run))
    first = rater.next().assignment
    rater.save(0, disputed=True)
    (summary,) = results.summaries(admin, [run])
    others = 0.9 if first.input == "Dialogue 0" else 0.3
    assert values(summary.metrics) == {"reward": (0.6, 4), "reward_undisputed": (others, 2)}
    rater.save(0)
    (summary,) = results.summaries(admin, [run])
    assert (list(summary.metrics), summary.ratings) == (["reward"], 1)


def test_figures_follow_new_scores_and_a_new_name(admin, tmp_path):
    run, path = stored_run(admin.db, 1, {}, dimensions=THREE), tmp_path / "scores.csv"
    assert results.summaries(admin, [run])[0].metrics["reward"].reason
    for dimension, score, reward in (("accuracy", 5, 1), ("clarity", 1, 0.6)):
        path.write_text(f"item_id,dimension,rater,kind,score\n{run}-0-0,{dimension},judge-z,judge,{score}\n")
        files.import_file(admin, {"path": path, "into": run})
        assert results.summaries(admin, [run])[0].metrics["reward"].value == pytest.approx(reward)
    runs.rename(admin, run, "Renamed")
    assert results.summaries(admin, ["Renamed"])[0].name == "Renamed"


def test_the_table_of_outputs_is_searched_sorted_filtered_and_paged(admin):
    judges = {"judge-a": [None, 1, 5, *[4] * 22], "judge-b": [None, 2, 2, None, *[4] * 21]}
    run = stored_run(admin.db, 25, judges)

    def items(**query):
        return [row.number - 1 for row in results.browse(admin, run, **query).rows]

    assert items(page=99) == [20, 21, 22, 23, 24]
    assert items(sort="lowest")[:3] == [1, 2, 3]
    assert items(sort="highest", page=2)[-3:] == [2, 1, 0]
    assert items(sort="disagreement")[:2] == [2, 1]
    assert (items(show="disagree"), items(show="unscored"), items(show="rated")) == ([2], [0, 3], [])
    assert items(search=' "summary 2"', sort="lowest") == [2, 20, 21, 22, 23, 24]
    assert items(search="%") == []


def test_the_same_change_to_two_judgments_is_noticed(admin):
    run = stored_run(admin.db, 2, {"judge-a": [2, 2]})
    assert results.summaries(admin, [run])[0].dimensions["accuracy"].value == 2
    admin.db.write(update(Judgment, {"run": run}, scores={"accuracy": 5}))
    assert results.summaries(admin, [run])[0].dimensions["accuracy"].value == 5
