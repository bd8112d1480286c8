"""Lists read many runs and audits at once. Each row must be what it would be if it were read alone."""

import re

import pytest

from medreview.analysis import agreement, evidence
from medreview.api import audits, findings, results
from medreview.api.access import Caller
from medreview.records import Dimension, Output, RunJudge, Unblinding
from medreview.store import run_queries, score_queries
from medreview.store.changes import update
from medreview.store.database import Database
from medreview.ui import routes  # noqa: F401  It registers the views.
from medreview.ui.views.base import VIEWS
from tests.rated import ACCURACY, Rater, item_of, new_audit, order, rate_in_store, stored_run

ERRORS = Dimension(name="errors", scale=(0, 4), higher_is_better=False)


def graded_run(db, grades):
    run = stored_run(db, len(grades), {}, task={"grader": "imported"})
    for item, grade in enumerate(grades):
        db.write(update(Output, {"run": run, "item": item}, grade=grade))
    return run


def test_unlike_runs_keep_their_own_figures_and_are_ranked_by_them(admin):
    db = admin.db
    off_panel = stored_run(db, 2, {"judge-b": [1, 2], "judge-a": [5, 5]})
    db.write(update(RunJudge, {"run": off_panel, "name": "judge-a"}, on_panel=False))
    rewards = {
        stored_run(db, 2, {}): None,
        off_panel: 0.3,
        stored_run(db, 3, {"judge-a": [5, 4, 1], "judge-b": [None, 2, 1]}, statuses={2: "failed"}): 0.8,
        stored_run(db, 2, {"judge-a": [(5, 1), (None, 4)]}, dimensions=(ACCURACY, ERRORS)): 0.4375,
        stored_run(db, 1, {"judge-a": [2, 3]}, rollouts=2): 0.5,
        graded_run(db, [{"reward": 1, "brevity": 0}, {"reward": 0.8}]): 0.9,
        graded_run(db, [{"reward": 0}]): 0,
    }
    summaries = results.summaries(admin, list(rewards))
    assert {s.run: s.metrics["reward"].value for s in summaries} == pytest.approx(rewards)
    assert [s.outputs for s in summaries] == [2, 2, 3, 2, 2, 2, 1]
    assert [s.run for s in summaries if "brevity" in s.metrics] == [list(rewards)[5]]

    ranked = findings.best_first(admin, list(rewards))
    assert [rewards[run] for run in ranked] == [0.9, 0.8, 0.5, 0.4375, 0.3, 0, None]
    for run in run_queries.find_runs(db):
        means = score_queries.mean_rewards(db, [run.id], None if run.task.grader else run.task.rubric)
        assert dict(means).get(run.id) == pytest.approx(rewards[run.id])


def test_a_long_leaderboard_is_paged_by_reward_and_keeps_what_is_ticked(admin):
    # The oldest is the best.
    runs = [
        stored_run(admin.db, 12, {"judge-a": [1] * number + [5] * (12 - number)}, model=f"model-{number}")
        for number in range(12)
    ]

    def page(**query):
        markup = VIEWS["compare"](admin, query).html
        return re.findall(r'id="pick-(\w+)"', markup), markup

    listed, markup = page()
    assert listed == runs[:10]
    assert "12 runs, this page has places 1 to 10 by reward. Its findings are about these alone." in markup
    assert page(number="2")[0] == page(number="99")[0] == runs[10:]
    listed, markup = page(number="2", runs=f"{runs[0]},{runs[11]}")
    assert listed == [runs[0], *runs[10:]]
    assert "places 11 to 12 by reward, and 1 ticked run from other pages" in markup
    assert f"first={runs[0]}&amp;second={runs[11]}" in markup


def test_each_listed_audit_has_its_own_totals(admin):
    db = admin.db
    runs = [stored_run(db, 4) for _ in range(3)]
    split, flagged = (new_audit(admin, run, raters=["rater-a", "rater-b"], overlap=1) for run in runs[:2])
    skipped = new_audit(admin, runs[2])
    rate_in_store(db, split, "rater-a", dict(zip(order(db, split), [1, 3, 3, 5], strict=True)))
    rate_in_store(db, split, "rater-b", dict(zip(order(db, split), [3, 4, 5], strict=False)))
    rate_in_store(db, flagged, "rater-a", {order(db, flagged)[0]: 4}, harm=True)
    rater = Rater.named(admin.workspace, skipped)
    rater.skip(rater.position())

    listed = {
        row.audit.id: (row.ratings_done, row.ratings_wanted, row.ratings_out_of_reach, len(row.contested))
        for row in audits.outlines(admin, [split, flagged, skipped])
    }
    assert listed == {split: (7, 8, 0, 2), flagged: (1, 8, 0, 1), skipped: (0, 4, 1, 0)}


@pytest.mark.parametrize("page", ["runs", "audits"])
def test_a_list_makes_no_query_for_each_row(admin, page, monkeypatch):
    queries, rows = [], Database.rows
    monkeypatch.setattr(Database, "rows", lambda *arguments: queries.append(1) or rows(*arguments))
    counts = []
    # The first view is not compared: all of its rows are new, so it may find more of its queries kept.
    for added in (1, 2, 4):
        for _ in range(added):
            new_audit(admin, stored_run(admin.db, 2))
        queries.clear()
        VIEWS[page](admin, {})
        counts.append(len(queries))
    assert 0 < counts[2] <= counts[1]


@pytest.mark.parametrize("closed", [False, True])
def test_reading_the_outputs_behind_agreement_computes_nothing_again(admin, monkeypatch, closed):
    run = stored_run(admin.db, 12, {"judge-a": [1, 5, 3, 4] * 3})
    audit = new_audit(admin, run)
    rate_in_store(admin.db, audit, "rater-a", {o: 1 + item_of(o) % 5 for o in order(admin.db, audit)})
    audits.set_closed(admin, audit, closed)
    lead = Caller(admin.workspace, name="lead")
    VIEWS["agreement"](lead, {"id": run})
    monkeypatch.delattr(evidence, "gather")
    monkeypatch.delattr(agreement, "assess")

    for query in ({"which": "largest"}, {"which": "largest", "number": "2"}, {"which": "missed"}, {}):
        VIEWS["agreement"](lead, {"id": run} | query)
    assert admin.db.count(Unblinding) > 0


def test_agreement_follows_an_unblinding_that_ends_a_closed_audits_sample(admin):
    audit = new_audit(admin, stored_run(admin.db, 4))
    first, gap, third, _ = order(admin.db, audit)
    rate_in_store(admin.db, audit, "rater-a", {first: 4, third: 2})
    audits.set_closed(admin, audit, True)
    assert findings.agreement(admin, audit).sample == 2
    results.open_output(Caller(admin.workspace, name="rater-a"), gap)
    assert findings.agreement(admin, audit).sample == 1
