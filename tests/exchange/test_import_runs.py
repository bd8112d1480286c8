import json
import shutil

import pytest

from medreview.api import files
from medreview.exchange.imports.read_results import read_results
from medreview.exchange.imports.request import ImportRequest
from medreview.exchange.imports.saved_runs import saved_runs
from medreview.records import Item, Judgment, Output
from medreview.tasks.catalogue import judging_of
from tests.endpoint import verdict
from tests.store.helpers import content, form, judge_id, rate

KEY = "sk-CANARY"


def result(number, feedback, text="A summary.", reward=0.5, **fields):
    return {
        "example_id": number,
        "prompt": [{"role": "user", "content": f"Talk {number}"}],
        "completion": [{"role": "assistant", "content": text}],
        "reward": reward,
        "info": {"id": 100 + number, "conversation": f"Talk {number}", "judge_feedback": feedback},
    } | fields


def panel(*raws, error=None, score=0.5):
    judges = [{"model": name, "raw": raw, "error": error} for name, raw in zip("ab", raws, strict=False)]
    return [{"score": score, "judges": judges}]


@pytest.fixture
def saved(tmp_path):
    def save(rows, name="saved", **metadata):
        (folder := tmp_path / name).mkdir(parents=True)
        (folder / "results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        (folder / "metadata.json").write_text(json.dumps({"env_id": "med_dialog", "model": "m"} | metadata))
        return folder

    return save


def test_raw_replies_are_read_again(cli, saved, admin):
    rows = [
        result(0, panel(verdict(5, 5, 5), "I cannot assess this.")),
        result(0, panel(verdict(3, 3, 3), "None"), "<think>Hm</think>Another."),
        result(1, panel(None, None, error="HTTP 400")),
        result(2, panel(verdict(1, 1, 1)), "Cut", is_truncated=True),
        result(3, [], None, error="Timed out"),
    ]
    summary = cli("import", saved(rows), "--json").json
    assert (summary["task"], summary["model"], summary["outputs"], summary["scored"]) == (
        "med_dialog",
        "m",
        5,
        2,
    )
    assert [summary["metrics"][name]["value"] for name in ("reward", "source_reward")] == [
        pytest.approx(0.8),
        0.5,
    ]
    assert [(o.item, o.rollout, o.status, o.text) for o in admin.db.find(Output, "id")] == [
        (0, 0, "ok", "A summary."),
        (0, 1, "ok", "Another."),
        (1, 0, "ok", "A summary."),
        (2, 0, "truncated", "Cut"),
        (3, 0, "failed", ""),
    ]
    assert [j.status for j in admin.db.find(Judgment, "output", judge=judge_id(admin.db, "b"))] == [
        "unreadable",
        "empty",
        "failed",
    ]
    assert [item.source_id for item in admin.db.find(Item, "position")] == ["100", "101", "102", "103"]


def test_the_older_form_with_one_judge(cli, saved, admin):
    feedback = [{"scores": {"accuracy": {"score": 0}}, "raw_judge": verdict(4, 3, 2)}]
    cli("import", saved([result(0, feedback)], env_args={"judge_model": "gpt"}))
    assert [(j.judge, list(j.scores.values())) for j in admin.db.find(Judgment)] == [
        (judge_id(admin.db, "gpt"), [4, 3, 2])
    ]


def test_rollouts_that_share_feedback_each_get_their_own(cli, saved, admin):
    both = panel(verdict(5, 5, 5), score=1.0) + panel(verdict(1, 1, 1), score=0.0)
    cli("import", saved([result(0, both, "Good.", 1.0), result(0, both, "Bad.", 0.0)]))
    assert [j.scores["accuracy"] for j in admin.db.find(Judgment, "output")] == [5, 1]


def test_another_task_keeps_its_own_grade(cli, saved):
    rows = [{"id": i, "prompt": f"Q{i}", "completion": "A", "answer": "A", "reward": i % 2} for i in range(4)]
    summary = cli("import", saved(rows, env_id=None, env="med-qa"), "--json").json
    assert (summary["task"], summary["metrics"]["reward"]["value"]) == ("med_qa", 0.5)


def read(folder, task=None):
    return read_results(saved_runs(folder)[0], ImportRequest(path=folder), task)


def scored(**scores):
    """One judge's feedback, as the benchmarks that score dimensions save it."""
    cells = {name: {"score": score} for name, score in scores.items()}
    return [{"score": 0.5, "judges": [{"model": "a", "raw": json.dumps(cells), "scores": cells}]}]


@pytest.mark.parametrize("name", ["medarc/med_dialog", "medarc/med-dialog@0.1.2"])
def test_an_owner_or_a_version_makes_no_other_task(saved, name):
    rows = [result(0, panel(verdict(5, 4, 3)))]
    owned = read(saved(rows, "owned", env_id=name))
    assert (owned.run.task.name, owned.fingerprint()) == ("med_dialog", read(saved(rows)).fingerprint())


@pytest.mark.parametrize(
    ("feedback", "scores"),
    [
        (scored(safety=2, tone=5), {"safety": 2, "tone": 5}),
        ([{"scores": {"safety": {"score": 4}}, "raw_judge": '{"safety": 4}'}], {"safety": 4}),
        ([{"scores": {"safety": 3}}], {"safety": 3}),
        ([{"score": 0.5, "judges": [{"model": "a", "raw": "No.", "score": 0.0}]}], {"verdict": 0}),
        ([{"raw_judge": "Yes.", "is_correct": True}], {"verdict": 1}),
    ],
)
def test_another_benchmarks_judges_are_read_beside_its_own_reward(cli, saved, admin, feedback, scores):
    folder = saved([result(0, feedback)], env_id="medarc/aci_bench")
    assert cli("import", folder, "--json").json["metrics"]["reward"]["value"] == 0.5
    assert [(j.status, j.scores) for j in admin.db.find(Judgment)] == [("ok", scores)]
    assert "are taken to be from" in read(folder).notices[0]


@pytest.mark.parametrize(("score", "is_continuous"), [(0.25, True), (1.0, False)])
def test_fractional_verdicts_are_on_a_continuous_scale(saved, score, is_continuous):
    feedback = [{"score": 0.5, "judges": [{"model": "a", "raw": "Partly.", "score": score}]}]
    imported = read(saved([result(0, feedback)], env_id="medarc/aci_bench"))
    assert [d.continuous for d in imported.run.task.rubric.dimensions] == [is_continuous]
    assert [judgment.scores for judgment in imported.judgments] == [{"verdict": score}]


@pytest.mark.parametrize(
    ("row", "said"),
    [
        (result(0, scored(safety=9)), "It scores safety. To read it, choose a task"),
        (result(0, scored(safety=1)), "It scores safety"),
        (result(0, [{"score": 1, "raw_judge": "#score: 1"}]), "Its form is not known"),
        (result(0, [{"raw_judge": "Yes", "is_correct": True}, {"raw_judge": "No"}]), "several verdicts"),
        (result(0, "Good"), "names no judge"),
        (result(0, scored(safety=4), is_truncated=True), "1 empty or cut-off output"),
        (result(0, [], metrics={"judge_reward": 1}), "left out: judge_reward"),
        (result(0, []), "names the judge gpt"),
    ],
)
def test_judges_that_are_not_read_are_pointed_out(saved, row, said):
    imported = read(saved([row], env_id="other", env_args={"judge_model": "gpt"}))
    assert not imported.judgments
    about_rubric, about_judges = imported.notices
    assert "no rubric" in about_rubric and said in about_judges


def test_a_chosen_task_takes_the_judges_that_fit_it(saved, admin):
    task = judging_of(admin.db, "clinical_note")
    fits = read(saved([result(0, scored(accuracy=2, completeness=3, clarity=4))], env_id="aci"), task)
    assert ([list(j.scores.values()) for j in fits.judgments], fits.notices) == ([[2, 3, 4]], [])
    other = read(saved([result(0, scored(tone=2))], "other", env_id="aci"), task)
    assert not other.judgments and "It scores tone" in other.notices[0]


def test_folder_file_and_zip_are_one_run(cli, saved, tmp_path):
    folder = saved([result(0, panel(verdict(5, 5, 5)))], "all/one")
    archive = shutil.make_archive(tmp_path / "one", "zip", tmp_path / "all")
    assert (
        len(
            {
                cli("import", path, "--json").json["run"]
                for path in (folder, folder / "results.jsonl", archive)
            }
        )
        == 1
    )
    saved([result(0, [])], "all/two", model="other")
    shutil.copytree(tmp_path / "all/two", tmp_path / "all/copy")
    archive = shutil.make_archive(tmp_path / "all", "zip", tmp_path / "all")
    assert sorted(run["model"] for run in cli("import", archive, "--json").json) == ["m", "other"]


@pytest.mark.parametrize(
    "fault",
    [
        {"prompt": [{}]},
        {"info": "text"},
        {"reward": "high"},
        {"completion": [{"role": "assistant", "content": 5}]},
    ],
)
def test_one_bad_row_in_one_run_refuses_all(cli, saved, admin, tmp_path, fault):
    saved([result(0, [])], "all/a")
    saved([result(0, []), result(1, []) | fault], "all/b")
    assert "row 2" in cli("import", tmp_path / "all").refusal
    assert admin.db.is_empty()


def test_what_is_no_saved_run_is_refused(cli, saved, tmp_path):
    assert "holds no results.jsonl" in cli("import", tmp_path).refusal
    assert "no rows with a prompt" in cli("import", saved([{"a": 1}], "odd")).refusal
    assert "no effect" in cli("import", saved([result(0, [])]), "--into", "any").refusal


def test_a_key_in_the_metadata_is_kept_nowhere(cli, saved, admin, home):
    folder = saved([result(0, panel(None, error=f"Incorrect key {KEY}"))], env_args={"judge_api_key": [KEY]})
    imported = cli("import", folder, "--json")
    shown = [imported, files.first_look(admin, ImportRequest(path=folder)), content(admin.db)]
    shown += [
        cli("export", imported.json["run"], "--what", what) for what in ("results", "scores", "agreement")
    ]
    assert "Incorrect key [key]" in str(shown)
    assert "CANARY" not in str(shown)
    assert not any(b"CANARY" in file.read_bytes() for file in home.iterdir())


OUTPUTS = [
    ["ID", "Dialogue", "Reference Summary", "Automatic Summary", "Model"],
    ["007", "Doctor: Pain?\nPatient: None", "NA", "None", "one"],
    ["008", "Doctor: Cough?", "", "", "one"],
    ["007", "Doctor: Pain?\nPatient: None", "NA", "No pain", "two"],
]


def test_a_table_of_outputs_is_a_run_for_each_model(cli, table, admin):
    one, two = cli("import", table(OUTPUTS), "--name", "Pilot", "--json").json
    assert (one["name"], one["statuses"], two["model"]) == ("Pilot (one)", {"ok": 1, "empty": 1}, "two")
    first, second = admin.db.find(Item, position=0)
    assert (first.source_id, first.input, first.reference, first.key) == (*OUTPUTS[1][:3], second.key)
    assert admin.db.get(Output, run=one["run"], item=0).text == "None"
    assert (
        "row 5, column Dialogue is empty"
        in cli("import", table([*OUTPUTS, ["9", "", "", "x", "two"]])).refusal
    )


@pytest.mark.parametrize("layout", ["outputs", "results"])
def test_an_import_can_be_judged_and_rated(cli, table, saved, endpoint, workspace, layout):
    path = table(OUTPUTS[:3]) if layout == "outputs" else saved([result(0, [])])
    run = cli("import", path, "--json").json["run"]
    endpoint.script["new"] = verdict(4, 4, 4)
    judged = cli("judge", run, "--judge-model", "new", "--judge-base-url", endpoint.url, "--json").json
    assert (judged["status"], judged["metrics"]["reward"]["value"]) == ("finished", pytest.approx(0.8))
    rate(workspace, run, [form(1)])
    assert (
        cli("agreement", run, "--json").json["dimensions"]["accuracy"]["judges"]["new"]["bias"]["value"] == 3
    )
