"""Reading stored replies again. Each run here is first stored as a faulty reader would have left it."""

import pytest

from medreview.api import results, runs
from medreview.errors import MedreviewError
from medreview.records import Judgment, Mark, Output, RunRow
from medreview.store.changes import update
from tests.endpoint import completion, in_turn, verdict
from tests.rated import Rater, new_audit
from tests.store.helpers import content, form, rate

MEDGEMMA = "<unused94>thought\nMaybe an infarct.<unused95>Reflux after meals."


def store(admin, kind, where, **values):
    admin.db.write(update(kind, where, **values))


def reread(admin, run):
    before = content(admin.db)
    shown = runs.preview_rereading(admin, run)
    assert content(admin.db) == before
    assert runs.reread(admin, run, shown.token) == shown
    assert results.summaries(admin, [run])[0].metrics["reward"].value == pytest.approx(shown.reward_after)
    assert not runs.preview_rereading(admin, run).changes_anything
    return shown


def test_a_run_that_was_read_well_does_not_change(admin, endpoint, make_run):
    odd = [
        "",
        MEDGEMMA,
        "<think>Hm",
        lambda _: completion("Half", "length"),
        lambda _: completion("A", "new"),
    ]
    odd += [lambda _: completion("No", refusal="No."), lambda _: completion("Fine.", reasoning="Hm")]
    endpoint.script |= {"writer": in_turn(*odd, "Fine."), "judge-a": in_turn(*odd, verdict(1, 2, 3))}
    assert reread(admin, make_run(20)).sentences == ["Reading again changes nothing."]


def test_thinking_that_was_judged_is_taken_out_and_judged_anew(admin, endpoint, make_run, ended):
    endpoint.script["judge"] = verdict(1, 1, 1)
    run = make_run(3, judges=["judge"])
    store(admin, Output, {"item": 0}, text=MEDGEMMA, raw=MEDGEMMA)
    endpoint.seen.clear()
    shown = reread(admin, run)
    assert (shown.outputs_changed, shown.calls_needed, shown.scored_after, endpoint.seen) == (1, 1, 2, [])
    assert (shown.examples[0].before, shown.examples[0].after) == (MEDGEMMA, "Reflux after meals.")
    assert admin.db.get(Output, item=0).thinking == "Maybe an infarct."
    assert admin.db.get(Judgment, status="outdated").raw == verdict(1, 1, 1)
    assert ended(run).status == "stopped"
    runs.resume(admin, run)
    assert (ended(run).status, ended(run).scored) == ("finished", 3)
    assert ["infarct" in call.text for call in endpoint.seen] == [False]


def test_a_rated_output_keeps_the_text_that_was_rated(admin, workspace, make_run):
    run = make_run(2)
    store(admin, Output, {"run": run}, text=MEDGEMMA, raw=MEDGEMMA)
    shown = runs.preview_rereading(admin, run)
    rate(workspace, run, [form(2)])
    with pytest.raises(MedreviewError, match="changed since you looked"):
        runs.reread(admin, run, shown.token)
    shown = reread(admin, run)
    assert (shown.outputs_changed, shown.kept_as_rated) == (1, 1)
    assert admin.db.count(Output, text=MEDGEMMA) == 1


def test_marks_that_came_with_a_skip_keep_their_text_too(admin, make_run):
    run = make_run(2)
    store(admin, Output, {"run": run}, text=MEDGEMMA, raw=MEDGEMMA)
    rater = Rater.named(admin.workspace, new_audit(admin, run))
    rater.skip(0, marks=[Mark(text="output", start=20, end=24, kind="wrong")])
    rater.skip(1)
    shown = reread(admin, run)
    assert (shown.outputs_changed, shown.kept_as_rated) == (1, 1)


def test_verdicts_are_won_and_lost(admin, endpoint, make_run):
    endpoint.script["judge"] = verdict(5, 5, 5)
    run = make_run(2, judges=["judge"])
    first, second = (output.id for output in admin.db.find(Output, "item"))
    store(admin, Judgment, {"output": first}, raw=f"<unused94>thought\nFirst try: {verdict(5, 5, 5)} But")
    store(
        admin,
        Judgment,
        {"output": second},
        status="unreadable",
        scores={},
        raw=verdict(2, 2, 5, "No <think>."),
    )
    shown = reread(admin, run)
    assert (shown.judgments_changed, shown.reward_before, shown.reward_after) == (2, 1, pytest.approx(0.6))
    assert admin.db.get(Judgment, output=first).status == "truncated"


def test_letters_are_read_again_and_azures_refusals_are_counted(admin, endpoint, make_run):
    endpoint.script["writer"] = "<answer>B</answer>\nA common answer is A."
    run = make_run(2, judges=[], task="med_halt")
    store(admin, Output, {"item": 0}, answer="A")
    filtered = "HTTP 400: The prompt triggered Azure OpenAI's content management policy."
    store(
        admin, Output, {"item": 1}, status="failed", text="", raw=None, finish=None, grade={}, error=filtered
    )
    shown = reread(admin, run)
    assert (shown.scored_before, shown.scored_after) == (1, 2)
    assert [(o.status, o.answer) for o in admin.db.find(Output, "item")] == [("ok", "B"), ("refused", None)]


def test_the_command_shows_first_and_stores_only_when_told_to(admin, make_run, cli):
    run = make_run(2)
    store(admin, Output, {"item": 0}, text=MEDGEMMA, raw=MEDGEMMA)
    assert f"medreview reread {run} --apply" in cli("reread", run).out
    assert cli("reread", run, "--apply", "--json").json["outputs_changed"] == 1
    assert len(list(admin.db.path.parent.glob("backups/*-reread.duckdb"))) == 1


def test_a_run_that_an_earlier_release_read_has_a_caution_until_it_is_checked(admin, make_run, cli):
    run = make_run(2)
    admin.db.write(update(RunRow, {"id": run}, readers=1))
    assert f"medreview reread {run}" in cli("runs", "--json").json[0]["cautions"][0]
    assert "To take the caution off" in cli("reread", run).out
    cli("reread", run, "--apply")
    assert "earlier release" not in cli("runs", "--json").out
    assert cli("reread", run).out == "Reading again changes nothing.\n"


def test_imported_scores_are_never_taken_away(admin, cli, tmp_path):
    (tmp_path / "scores.csv").write_text('item_id,output,gpt\n1,"Cough.\n",2\n2,<think>Hm</think>Rash.,4\n')
    run = cli("import", tmp_path / "scores.csv", "--judge-score", "gpt", "--json").json["run"]
    shown = reread(admin, run)
    assert (shown.changes_anything, shown.kept_as_rated, shown.scored_after) == (False, 1, 2)
