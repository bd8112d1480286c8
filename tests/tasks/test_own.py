import gzip
import json

import pytest

from medreview.api import runs, tasks
from medreview.errors import MedreviewError
from medreview.judging.judge_files import read_judge_file
from medreview.records import Item
from medreview.settings import DATA
from medreview.tasks.own import read_definition
from medreview.text import fill, placeholders
from tests.hub import aim, parquet

HEAD = 'name = "notes"\ndata = "data.csv"\nprompt = "Summarise: {note}"\n'
SAFE = '[[dimensions]]\nname = "safe"\nscale = [0, 1]\n'
NOTES = [{"id": "007", "note": "Hb <LLN {summary} {{x}}", "summary": "Anaemia"}]


@pytest.fixture
def run(cli, used_home, endpoint, tmp_path, write_csv):
    """Run a task file with this content, beside a table of one note."""
    write_csv(NOTES)

    def run(content, *flags, **saving):
        (tmp_path / "task.toml").write_text(content, **saving)
        return cli("run", tmp_path / "task.toml", "-m", "writer", "-b", endpoint.url, "--json", *flags)

    return run


@pytest.fixture
def judge(endpoint):
    return "--judge-model", "judge", "--judge-base-url", endpoint.url


def sent(endpoint):
    return sorted(call.text for call in endpoint.calls("writer"))


def test_the_shipped_example_runs(cli):
    judge = ("--judge-model", "baseline:reference-overlap")
    summary = cli(
        "run", DATA / "discharge_summary.toml", "-m", "baseline:extract", *judge, "-n", -1, "--json"
    ).json
    assert (summary["scored"], list(summary["dimensions"])) == (24, ["accuracy", "follow_up", "padding"])


def test_the_reward_allows_for_each_scale_and_its_direction(run, judge, endpoint):
    harm = '[[dimensions]]\nname = "harm"\nscale = [0, 3]\nhigher_is_better = false\n'
    effort = '[[dimensions]]\nname = "effort"\nscale = [1, 5]\nhigher_is_better = false\n'
    endpoint.script["judge"] = json.dumps({"safe": 0, "harm": 1, "effort": 1})
    summary = run(HEAD + SAFE + harm + effort, *judge).json
    assert summary["metrics"]["reward"]["value"] == pytest.approx((0 + 2 / 3 + 1) / 3)
    assert [figure["value"] for figure in summary["dimensions"].values()] == [0, 1, 1]
    assert "harm (0 to 3, lower is better)" in endpoint.calls("judge")[0].text


def test_braces_in_data_are_text_and_only_the_judge_sees_the_reference(run, judge, endpoint):
    assert run(HEAD + 'reference = "summary"\n' + SAFE, *judge).code == 0
    assert sent(endpoint) == ["Summarise: Hb <LLN {summary} {{x}}"]
    assert all(text in endpoint.calls("judge")[0].text for text in (NOTES[0]["note"], "Anaemia"))


@pytest.mark.parametrize(
    ("template", "names", "filled"),
    [
        ("{a} and {a}", ["a"], "x and x"),
        ("{ a }", ["a"], "x"),
        ("{Patient's note?} {2nd}", ["Patient's note?", "2nd"], "x x"),
        ('{"score": 1} {1} {} \\boxed{}', [], '{"score": 1} {1} {} \\boxed{}'),
        ('{"note": {a}}', ["a"], '{"note": x}'),
        ("\\boxed{{A}}", [], "\\boxed{A}"),
    ],
)
def test_what_is_a_placeholder(template, names, filled):
    assert (placeholders(template), fill(template, dict.fromkeys(names, "x"))) == (names, filled)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_task_file_as_windows_saves_it(run, endpoint, encoding):
    run(HEAD.replace("Summarise", "Résumé") + SAFE, encoding=encoding, newline="\r\n")
    assert sent(endpoint) == [f"Résumé: {NOTES[0]['note']}"]


def test_another_file_and_its_skipped_rows(run, write_csv):
    path = write_csv([{"id": 1, "Note": "Cough"}, {"id": 2, "Note": " "}], "other.csv")
    summary = run(HEAD + SAFE, "--data", path).json
    assert (summary["outputs"], summary["skipped_rows"]) == (1, 1)
    assert summary["first_skipped"] == [{"row": "other.csv, row 3", "reason": "It has nothing in note."}]


def test_a_copy_of_med_dialog_with_its_own_rubric_and_prompts(run, judge, endpoint):
    copy = 'name = "mine"\nbase = "med_dialog"\nsystem_prompt = "Be terse."\n'
    summary = run(
        copy + 'judge_prompt = "Be stern. {rubric} {output}"\n' + SAFE, "--data", "sample", *judge
    ).json
    assert (summary["task"], summary["scored"], list(summary["dimensions"])) == ("mine", 5, ["safe"])
    assert sent(endpoint)[0].startswith("Be terse.") and endpoint.calls("judge")[0].text.startswith(
        "Be stern."
    )


def test_a_copy_of_med_halt_keeps_its_options_and_grading(run, judge):
    summary = run('name = "mine"\nbase = "med_halt"\n' + SAFE, "--data", "sample", "--controls", *judge).json
    assert summary["metrics"]["unparsed"]["value"] == 1 and "balanced_accuracy" in summary["metrics"]
    assert (summary["metrics"]["reward"]["value"], list(summary["dimensions"])) == (0, ["safe"])


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        (HEAD.replace("{note}", "{note} {Ward?}") + SAFE, (), "Available: {id}, {note}, {summary}"),
        (HEAD.replace("{note}", "it") + SAFE, (), "must name a column"),
        (HEAD + 'reference = "note"\n' + SAFE, (), "gives it away"),
        (HEAD + 'reference = "gold"\n' + SAFE, (), "no column named gold"),
        (HEAD + 'refrence = "summary"\n' + SAFE, (), "refrence"),
        (HEAD + 'judge_prompt = "Score it."\n' + SAFE, (), "must hold {rubric}"),
        (HEAD, (), "at least one dimension"),
        (HEAD + SAFE + SAFE, (), "same name"),
        (HEAD + SAFE.replace("[0, 1]", "[5, 1]"), (), "must rise"),
        (HEAD + SAFE + "unsafe_at = 2", (), "not on the scale"),
        (HEAD.replace("data.csv", "gone.csv") + SAFE, (), "gone.csv"),
        (HEAD.replace('"notes"', '"med_halt"') + SAFE, (), "built-in task"),
        (HEAD + 'base = "med_dialog"', (), "takes its data and prompt from it"),
        ('name = "mine"\nbase = "pubmed"', (), "med_dialog, med_halt"),
        ("name = ", (), "not valid TOML"),
        (HEAD + SAFE, ("--split", "test"), "no splits"),
        (HEAD + SAFE, ("--data", "sample"), "no bundled sample"),
        (HEAD + SAFE, ("--controls",), "takes no option controls"),
    ],
)
def test_bad_input_is_refused_before_any_call(run, endpoint, content, flags, words):
    assert words in run(content, *flags).refusal
    assert endpoint.seen == []


ON_HUB = HEAD.replace("data.csv", "team/notes")
FRAGILE = ["007", "1.50", "2024-01-02", "NA", "None"]
FILES = {
    "csv": "\n".join(["note", *FRAGILE]).encode(),
    "jsonl": "\n".join(json.dumps({"note": note}) for note in FRAGILE).encode(),
    "parquet": parquet([{"note": note} for note in FRAGILE]),
}
FILES["csv.gz"] = gzip.compress(FILES["csv"])


@pytest.mark.parametrize("ending", FILES)
def test_a_hub_dataset_arrives_undamaged_and_without_its_other_splits(hub, run, endpoint, ending):
    hub.publish("team/notes", {f"{split}.{ending}": FILES[ending] for split in ("train", "test")})
    assert run(ON_HUB + SAFE).code == 0
    assert sent(endpoint) == [f"Summarise: {note}" for note in FRAGILE]
    assert hub.fetched == {f"test.{ending}"}


def test_other_formats_are_left_to_the_library(hub, run, endpoint):
    hub.publish("team/notes", {"train.txt": "Cough\nFever"})
    assert run(ON_HUB.replace("{note}", "{text}") + SAFE).code == 0
    assert sent(endpoint) == ["Summarise: Cough", "Summarise: Fever"]


def test_a_config_and_a_split_of_several_files(hub, run, endpoint):
    files = {f"{name}.csv": f"note\n{name}" for name in ("ward-1", "ward-2", "clinic")}
    hub.publish(
        "team/notes", files, {"ward": {"validation": "ward-*.csv"}, "clinic": {"train": "clinic.csv"}}
    )
    assert run(ON_HUB + 'config = "ward"\nsplit = "val"\n' + SAFE).code == 0
    assert sent(endpoint) == ["Summarise: ward-1", "Summarise: ward-2"]
    assert "Use one of validation" in run(ON_HUB + 'config = "ward"\n' + SAFE, "--split", "test").refusal
    assert all(name in run(ON_HUB + SAFE).refusal for name in ("ward", "clinic"))


def test_a_dataset_that_is_absent_or_out_of_reach(hub, run, monkeypatch, dead_url):
    assert "has no dataset team/notes" in run(ON_HUB + SAFE).refusal
    aim(monkeypatch, dead_url)
    assert "team/notes could not be downloaded" in run(ON_HUB + SAFE).refusal


def test_the_clinical_note_task_goes_by_its_name(cli, admin, write_csv):
    flags = ("-m", "baseline:extract", "--judge-model", "baseline:reference-overlap", "--json")
    sample = cli("run", "clinical_note", "--data", "sample", *flags).json
    assert (sample["scored"], list(sample["dimensions"])) == (3, ["accuracy", "completeness", "clarity"])
    assert "model-written" in runs.settings(admin, sample["run"]).task.source

    visits = write_csv([{"encounter_id": "V7", "dialogue": "[doctor] any pain ?", "note": "No pain."}])
    own = cli("run", "clinical_note", "--data", visits, *flags).json["run"]
    columns = ("--column=input=dialogue", "--column=output=note")
    vendor = cli("import", visits, "--task", "clinical_note", *columns, "--json").json["run"]
    ours, theirs = (runs.settings(admin, run).task for run in (own, vendor))
    assert (ours.rubric, ours.labels, ours.is_public) == (theirs.rubric, theirs.labels, False)
    item = admin.db.get(Item, run=own)
    assert (item.source_id, item.input) == ("V7", admin.db.get(Item, run=vendor).input)


def test_a_saved_task_keeps_its_name_against_one_that_ships(cli, admin):
    start = tasks.starting_points(admin)["clinical_note.toml"]
    fields = start.but(name="clinical_note", dimensions=start.dimensions[:1]).model_dump()
    tasks.save(admin, tasks.TaskDraft(fields=fields, began_from="clinical_note.toml"))
    flags = ("-m", "baseline:extract", "--judge-model", "baseline:source-overlap", "--json")
    assert list(cli("run", "clinical_note", *flags).json["dimensions"]) == ["accuracy"]


@pytest.mark.parametrize("read", [read_definition, read_judge_file])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('name =\u00a0"a"', "Line 2 has a space that only looks like an ordinary one (no-break space"),
        ('name\u200b = "a"', "Line 2 has an invisible character (zero width space"),
        ("name = “a”", "Line 2 has a curly quote (“)"),
        ('name = "a”', "Line 2 has a curly quote (”)"),
        ('name = """a\nb”””', "Line 3 has a curly quote (”)"),
        ("seed = –1", "Line 2 has – (en dash"),
        ('data = "C:\\Users\\a.csv"', "Line 2 has a backslash"),
        ("name = letter", "Put a text between straight quotes"),
        ('name = "a" "b" # “c”', "). Mend it."),
    ],
)
def test_a_file_that_is_not_toml_is_refused_with_the_cause(tmp_path, read, line, cause):
    (tmp_path / "file.toml").write_text(f'# “Fine”\n{line}\nmodel = "b"\n', encoding="utf-8")
    with pytest.raises(MedreviewError) as refusal:
        read(tmp_path / "file.toml")
    assert cause in str(refusal.value)
