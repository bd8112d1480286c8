import pytest

from medreview.api import files
from medreview.exchange.imports.request import ImportRequest
from medreview.records import Item, Judgment, Output, Rating, RunJudge, RunRow
from tests.store.helpers import content, form, judge_id, rate

HEADER = "item_id,dimension,rater,kind,score"
LONG = f"{HEADER}\n007,tone,Ann,human,4\n007,tone,gpt,judge,3.5\nNA,tone,Ann,human,2\nNA,tone,gpt,judge,\n"
WIDE = """id,reviewer,Accuracy,harm,llm_accuracy,comment
a,Ann,4,1,3.5,Fine
a,Bo,5,2,3.5,
b,ann,NA,5,2,
c,,,,1,
"""


def scores(db, kind):
    items = {item.position: item.source_id for item in db.find(Item)}
    names = {output.id: items[output.item] for output in db.find(Output)}
    judges = {judge.id: judge.name for judge in db.find(RunJudge)}
    return {
        (names[row.output], row.rater if kind is Rating else judges[row.judge]): row.scores
        for row in db.find(kind)
    }


def test_a_long_table(cli, table, admin):
    summary = cli("import", table(LONG), "--json").json
    assert (summary["outputs"], summary["scored"], summary["dimensions"]["tone"]["value"]) == (2, 1, 3.5)
    assert summary["name"] == "table.csv"
    assert scores(admin.db, Rating) == {("007", "Ann"): {"tone": 4}, ("NA", "Ann"): {"tone": 2}}
    assert scores(admin.db, Judgment) == {("007", "gpt"): {"tone": 3.5}, ("NA", "gpt"): {}}


def test_spellings_of_one_rater_or_dimension_are_one(cli, table, admin):
    cli("import", table(f"{HEADER}\na,tone,Ann,human,4\nb,Ｔone.,ＡＮＮ ,Human,2\n"))
    assert scores(admin.db, Rating) == {("a", "Ann"): {"tone": 4}, ("b", "Ann"): {"tone": 2}}


def test_a_new_run_spells_a_known_rater_as_the_app_does(cli, table, admin):
    cli("import", table(f"{HEADER}\na,tone,Ann O’Brien,human,4\n"))
    later = table(f"{HEADER}\nb,tone,ann o'brien,human,2\n")
    run = cli("import", later, "--json").json["run"]
    assert cli("import", later, "--random-sample", "--json").json["run"] == run
    assert [(r.rater, r.queue) for r in admin.db.find(Rating, run=run)] == [("Ann O’Brien", "random")]


def test_a_wide_table(cli, table, admin):
    assert "--clinician-score" in cli("import", table(WIDE)).refusal
    flags = ["--clinician-score", "accuracy", "--clinician-score", "harm", "--judge-score", "llm_accuracy"]
    assert cli("import", table(WIDE), *flags).code == 0
    assert scores(admin.db, Rating) == {
        ("a", "Ann"): {"Accuracy": 4, "harm": 1},
        ("a", "Bo"): {"Accuracy": 5, "harm": 2},
        ("b", "Ann"): {"harm": 5},
    }
    assert scores(admin.db, Judgment) == {
        (item, "llm"): {"Accuracy": score} for item, score in {"a": 3.5, "b": 2, "c": 1}.items()
    }
    assert [(r.comment, r.harm) for r in admin.db.find(Rating, "output, rater")][:2] == [
        ("Fine", False),
        ("", False),
    ]


def test_a_column_for_each_rater(cli, table, admin):
    flags = [
        "--clinician-score",
        "A=Ann:tone",
        "--clinician-score",
        "B=Bo:tone",
        "--judge-score",
        "C=llama3:8b:tone",
    ]
    assert cli("import", table("id,A,B,C\nx,0,10,7\n"), *flags, "--scale", "0-10").code == 0
    assert scores(admin.db, Rating) == {("x", "Ann"): {"tone": 0}, ("x", "Bo"): {"tone": 10}}
    assert scores(admin.db, Judgment) == {("x", "llama3:8b"): {"tone": 7}}


def test_columns_of_our_own_export_mean_nothing_in_another_table(cli, table, admin):
    path = table(f"{HEADER},selection,revision,status,scale\na,tone,Ann,human,4,random,v2,done,Likert\n")
    assert cli("import", path).code == 0
    assert admin.db.get(Rating).queue == "imported"


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("b,tone,Ann,human,6", "row 6, column score: 6 is outside the scale"),
        ("b,tone,Ann,human,good", 'row 6, column score: "good" is not a plain number'),
        ("b,tone,Ann,robot,3", "row 6, column kind"),
        ("b,tone,,human,3", "row 6, column rater"),
        (",tone,Ann,human,3", "row 6, column item_id"),
        ("b,,Ann,human,3", "row 6, column dimension"),
        ("007,Tone,ANN,human,5", "row 6, column score: Ann already gave '007' 4"),
        ("b,tone,panel,judge,3", "names the judges' mean"),
    ],
)
def test_one_bad_row_is_named_and_nothing_is_stored(cli, table, admin, row, words):
    assert words in cli("import", table(LONG + row)).refusal
    assert admin.db.is_empty()


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        (f"{HEADER}\n", [], "no rows"),
        (f"{HEADER}\na,tone,Ann,human,\n", [], "holds no score"),
        ("item_id,dimension,rater,score\na,tone,Ann,4\n", [], "--kind"),
        (f"{HEADER},output\na,x,Ann,human,1,one\na,y,Ann,human,1,two\n", [], "row 3, column output differs"),
        (LONG, ["--scale", "5-1"], "must rise"),
        (LONG, ["--task", "med_dialog"], "no dimension 'tone'"),
        (LONG, ["--column", "colour=score"], "cannot be the 'colour'"),
        (LONG, ["--into", "absent"], "no run"),
        (WIDE, ["--clinician-score", "harm", "--judge-score", "llm_accuracy"], "none of the dimensions"),
    ],
)
def test_what_is_unclear_is_refused(cli, table, text, flags, words):
    assert words in cli("import", table(text), *flags).refusal


def test_the_live_database_is_neither_read_nor_overwritten(cli, table, admin):
    run = cli("import", table(LONG), "--json").json["run"]
    assert "live database" in cli("import", admin.db.path).refusal
    for command in ("export", "report"):
        assert "live database" in cli(command, run, "-o", admin.db.path).refusal


def test_twice_adds_nothing_even_if_saved_another_way(cli, table, admin):
    first, before = cli("import", table(LONG), "--json").json, content(admin.db)
    again = cli("import", table("\ufeff" + LONG.replace(",", ";").replace("3.5", "3,5"), "b.csv"), "--json")
    assert (again.json, content(admin.db)) == (first, before)
    assert "already here" in again.err
    cli("import", table(LONG.replace("3.5", "3")))
    assert admin.db.count(RunRow) == 2


def test_a_preview_stores_nothing(admin, table):
    request = ImportRequest(path=table(LONG))
    assert files.first_look(admin, request).roles["item_id"] == "item_id"
    (preview,) = files.import_file(admin, request, dry_run=True)
    assert (preview.outputs, preview.raters, preview.judges) == (2, ["Ann"], ["gpt"])
    assert admin.db.is_empty()


def test_only_a_vouched_sample_gets_an_estimate(cli, table):
    rows = [HEADER.split(",")] + [[i, "tone", "gpt", "judge", 1 + i % 5] for i in range(90)]
    path = table(rows + [[i, "tone", "Ann", "human", 1 + i % 4] for i in range(40)])
    for flags in ([], ["--random-sample"]):
        found = cli("agreement", cli("import", path, *flags, "--json").json["run"], "--json").json
        assert (found["dimensions"]["tone"]["estimate"]["value"] is not None) == bool(flags)
        assert any("Selection unknown" in note for note in found["notes"]) != bool(flags)
    assert len(cli("runs", "--json").json) == 1


@pytest.fixture
def run(make_run, workspace):
    """Two outputs, one of them rated by Ann."""
    made = make_run(2)
    rate(workspace, made, [form(2)])
    return made


def test_into_a_run_by_either_id(cli, table, admin, run):
    source_id = admin.db.get(Item, position=1).source_id
    path = table(f"{HEADER}\n{run}-0-0,Accuracy,Bo,human,3\n{source_id},clarity,other,judge,1\n")
    for added in (True, False):
        assert ("already here" not in cli("import", path, "--into", run).err) == added
        assert [(r.output, r.scores) for r in admin.db.find(Rating, rater="Bo")] == [
            (f"{run}-0-0", {"accuracy": 3})
        ]
    cli("import", table(f"{HEADER}\n{source_id},accuracy,other,judge,2\n"), "--into", run)
    assert [j.scores for j in admin.db.find(Judgment, judge=judge_id(admin.db, "other"))] == [
        {"clarity": 1, "accuracy": 2}
    ]
    assert cli("agreement", run, "--json").json["judges"] == ["judge-a", "judge-b", "other"]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("{rated},accuracy,ann,human,5", "Ann has already given"),
        ("{rated},accuracy,judge-a,judge,1.5", "another name"),
        ("{rated},tone,Bo,human,5", "no dimension 'tone'"),
        ("absent,accuracy,Bo,human,5", "names no outputs"),
    ],
)
def test_into_a_run_changes_nothing_that_is_there(cli, table, admin, run, row, words):
    before = content(admin.db)
    path = table(f"{HEADER}\n{run}-0-0,clarity,Cy,human,3\n" + row.format(rated=admin.db.get(Rating).output))
    assert words in cli("import", path, "--into", run).refusal
    assert content(admin.db) == before


def test_a_harm_flag_added_later_becomes_a_revision(cli, table, admin, run):
    path = table(
        f"{HEADER},harm,comment\n{admin.db.get(Rating).output},accuracy,Ann,human,2,yes,Wrong drug\n"
    )
    for _ in range(2):
        cli("import", path, "--into", run)
    first, second = admin.db.find(Rating, "revision")
    assert (second.harm, second.comment) == (True, "Wrong drug")
    assert (second.scores, second.queue, second.audit) == (first.scores, first.queue, first.audit)


@pytest.mark.parametrize("flags", [[], ["--pseudonyms"]])
def test_a_runs_own_scores_add_nothing_to_it(cli, admin, run, tmp_path, flags):
    before = content(admin.db)
    cli("export", run, "--what", "scores", "-o", tmp_path / "scores.xlsx", *flags)
    assert cli("import", tmp_path / "scores.xlsx", "--into", run).code == 0
    assert content(admin.db) == before
