"""What is kept of a query's result follows every write that could change it."""

import pytest

from medreview.analysis.summary import summarise
from medreview.records import Job, Judgment, Output, RunJudge, RunRow
from medreview.store.changes import delete, update
from medreview.store.run_queries import get_run, get_runs
from medreview.store.score_queries import checksums, tallies
from tests.rated import stored_run


def test_a_run_follows_its_row_its_job_and_its_judges(workspace):
    db = workspace.db
    run = stored_run(db, 2)

    def read():
        (found,) = get_runs(db, [run])
        assert found == get_run(db, run)
        return found.name, found.status, len(found.panel)

    assert read() == ("", "finished", 1)
    db.write(update(RunRow, {"id": run}, name="Renamed"))
    assert read() == ("Renamed", "finished", 1)
    db.write(update(Job, {"run": run}, status="stopped"))
    assert read() == ("Renamed", "stopped", 1)
    db.write(update(RunJudge, {"run": run}, on_panel=False))
    assert read() == ("Renamed", "stopped", 0)


def test_tallies_follow_outputs_judgments_and_judges(workspace):
    db = workspace.db
    run = stored_run(db, 2)

    def calls():
        return {tally.judge: tally.calls for tally in tallies(db, run)}

    assert calls() == {None: 2, "judge-a": 2}
    db.write(delete(Judgment, output=db.get(Output, item=0).id))
    assert calls() == {None: 2, "judge-a": 1}
    db.write(delete(Output, item=0))
    assert calls() == {None: 1, "judge-a": 1}
    db.write(update(RunJudge, {"run": run}, name="judge-b"))
    assert calls() == {None: 1, "judge-b": 1}


def test_checksums_follow_outputs_and_judgments(workspace):
    db = workspace.db
    run = stored_run(db, 2)
    for change in (update(Output, {"run": run}, text="Other."), update(Judgment, {"run": run}, scores={})):
        before = checksums(db, run)
        db.write(change)
        assert checksums(db, run) != before


def test_a_reward_follows_the_run_that_was_read_though_a_write_comes_between(workspace):
    """Else the reward of one panel would be kept as that of the other."""
    db = workspace.db
    run = stored_run(db, 2, {"harsh": [1, 1], "mild": [5, 5]})
    with_both = get_run(db, run)
    db.write(update(RunJudge, {"name": "harsh"}, on_panel=False))
    assert summarise(db, with_both).metrics["reward"].value == pytest.approx(0.6)
    assert summarise(db, get_run(db, run)).metrics["reward"].value == 1
    db.write(update(RunJudge, {"name": "harsh"}, on_panel=True))
    assert summarise(db, get_run(db, run)).metrics["reward"].value == pytest.approx(0.6)
