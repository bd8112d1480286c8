"""Judges as recipes, and the panel that a run's reward rests on."""

import pytest

import medreview
from medreview.api import findings, results, runs
from medreview.errors import MedreviewError
from medreview.judging.prompt import JudgePrompt, full_template
from medreview.models.providers import ModelChoice
from medreview.records import Item, Judge, JudgeExample, Judgment, Output, Recipe
from medreview.store.changes import insert
from tests.endpoint import failing, verdict
from tests.rated import Rater, new_audit, stored_run
from tests.store.helpers import content


def test_a_judges_id_is_its_content_and_never_changes():
    recipe = Recipe(model="openai:m", prompt="{rubric} {material}", sampling={"temperature": 0, "seed": 1})
    assert recipe.as_judge().id == "j3b2a715c2d83a697"
    assert recipe.but(sampling={"seed": 1, "temperature": 0.0}).as_judge().id == recipe.as_judge().id
    changes = {"model": "m", "prompt": "{rubric}{material}", "guidelines": ["Be strict."], "sampling": {}}
    ids = {recipe.but(**{field: value}).as_judge().id for field, value in changes.items()}
    assert len(ids | {recipe.as_judge().id}) == 5


def test_a_judge_is_sent_its_guidelines_and_then_its_examples(admin):
    task = runs.settings(admin, stored_run(admin.db, 1)).task
    example = JudgeExample(input="An old visit", output="An old note", scores={"accuracy": 2})
    judge = Recipe(
        model="m", prompt=full_template(), guidelines=["Doses matter."], examples=[example]
    ).as_judge()
    (message,) = JudgePrompt(task, judge).messages(admin.db.get(Item), "A new note")
    parts = ["Doses matter.", "accuracy 2", "An old visit", "An old note", "Dialogue 0", "A new note"]
    assert sorted(parts, key=message.content.index) == parts


def test_a_judge_can_be_added_and_taken_off_again(admin, endpoint, make_run, ended, cli):
    endpoint.script |= {"kind": verdict(5, 5, 5), "harsh": verdict(1, 1, 1)}
    before = ended(make_run(3, judges=["kind"]))
    exported = cli("export", before.run).rows
    runs.add_judges(admin, before.run, [ModelChoice(name="harsh", base_url=endpoint.url)])
    assert ended(before.run).metrics["reward"].value == pytest.approx(0.6)
    assert medreview.panel(before.run, ["kind"]) == before
    assert cli("export", before.run).rows == exported
    assert results.detail(admin, before.run).judges["harsh"].reward.value == pytest.approx(0.2)
    assert cli("panel", before.run, "harsh", "--json").json["metrics"]["reward"]["value"] == pytest.approx(
        0.2
    )
    assert "Its judges are: kind, harsh" in cli("panel", before.run, "nobody").refusal
    with pytest.raises(MedreviewError, match="needs a judge"):
        runs.set_panel(admin, before.run, [])


def test_a_judge_off_the_panel_is_assessed_and_stays_off_through_an_export(admin, cli, tmp_path):
    run = stored_run(admin.db, 4, {"a": [5] * 4, "b": [3] * 4, "off": [1] * 4})
    Rater.named(admin.workspace, new_audit(admin, run)).rate(score=4)
    runs.set_panel(admin, run, ["a", "b"])
    cli("export", run, "--what", "scores", "-o", tmp_path / "scores.csv")
    again = cli("import", tmp_path / "scores.csv", "--json").json
    assert again["panel"] == ["a", "b"]
    for scope in (run, again["run"]):
        judges = findings.agreement(admin, scope).dimensions["accuracy"].judges
        assert {name: judge.bias.value for name, judge in judges.items()} == {
            "a": 1,
            "b": -1,
            "off": -3,
            "panel": 0,
        }


def test_taking_a_dead_judge_off_the_panel_mends_the_run(admin, endpoint, make_run, ended):
    endpoint.script["judge-b"] = failing(400)
    run = make_run(2)
    assert ended(run).status == "failed"
    runs.set_panel(admin, run, ["judge-a"])
    assert (ended(run).status, results.detail(admin, run).retriable) == ("finished", 0)


def test_namesakes_with_different_prompts_are_different_judges(admin):
    scores = {"judge": [3] * 4}
    one, same, other = (stored_run(admin.db, 4, scores, task={"judge_prompt": p}) for p in ("A", "A", "B"))
    assert admin.db.count(Judge) == 2
    assert findings.agreement(admin, new_audit(admin, one, same)).judges == ["judge"]
    apart = findings.agreement(admin, new_audit(admin, one, other))
    assert apart.judges == []
    assert "Left out: judge, which did not judge every run with the same prompt and settings." in apart.notes


def test_a_copy_reaches_no_figure_and_goes_with_its_run(admin, cli):
    empty = content(admin.db)
    run = stored_run(admin.db, 2)
    before = results.detail(admin, run), cli("export", run, "--what", "scores").rows
    original, judgment = admin.db.get(Output, item=0), admin.db.get(Judgment)
    admin.db.write(
        insert([original.but(id="copy", run="", parent=original.id)]),
        insert([judgment.but(run="", output="copy", scores={"accuracy": 1})]),
    )
    assert (results.detail(admin, run), cli("export", run, "--what", "scores").rows) == before
    assert admin.db.rows("SELECT count(*) FROM v_judge_scores FULL JOIN v_outputs USING (output)") == [(2,)]
    runs.remove(admin, run, 0)
    assert content(admin.db) == empty | {"deletions": [f'{{"run":"{run}"}}']}


def test_each_imported_output_keeps_its_model(admin, cli, tmp_path):
    (tmp_path / "scores.csv").write_text("id,model,subset,gpt\n1,bart,ward,2\n2,pegasus,ward,4\n")
    run = cli("import", tmp_path / "scores.csv", "--judge-score", "gpt", "--json").json["run"]
    assert [row["model"] for row in cli("export", run).rows] == ["bart", "pegasus"]
    assert admin.db.rows("SELECT model FROM v_outputs ORDER BY 1") == [("bart",), ("pegasus",)]
