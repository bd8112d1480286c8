"""Teams' sheets as they were saved: all of each comes in, or the import says what it left."""

import json
import random
import shlex

import pytest

import medreview
from medreview.api import files
from medreview.exchange.imports.request import ImportRequest
from medreview.records import Item, Judgment, Output, Rating
from medreview.tables.numerals import parse_score
from tests.exchange import tools
from tests.exchange.test_import_scores import HEADER, scores

WIDE = "--clinician-score accuracy --judge-score llm_accuracy"
WORDS = [f"*:{words}={point}" for point, words in tools.WORDS.items()]


def by_case(db, kind):
    return {key: score for key, given in scores(db, kind).items() for score in given.values()}


def assert_all_scores_are_there(db):
    assert by_case(db, Rating) == {(case, who): score for case, who, score, _ in tools.RATINGS}
    assert [score for _, score in sorted(by_case(db, Judgment).items())] == [2, 3, 3, 5]


@pytest.mark.parametrize(
    ("tool", "flags"),
    [
        (tools.qualtrics, "--clinician-score Q1=accuracy --judge-score llm_accuracy --only status=0"),
        (tools.redcap, f"{WIDE} --map accuracy:unk= " + shlex.join(f"--map={entry}" for entry in WORDS)),
        (
            tools.google_forms,
            "--clinician-score 'Rate the note (1=poor, 5=good) [Accuracy]=accuracy' "
            "--judge-score 'GPT accuracy' --keep-last",
        ),
        (
            tools.label_studio,
            "--clinician-score annotations.result.accuracy --judge-score predictions.result.accuracy "
            "--column rater=annotations.completed_by",
        ),
        (tools.label_studio_csv, WIDE),
        (tools.langfuse, ""),
        (tools.langfuse, "--column dimension=name --column score=value --map source:EVAL=judge"),
        (
            tools.column_per_rater,
            "--clinician-score 'R1 Accuracy' --clinician-score 'R2 Accuracy' --judge-score 'GPT Accuracy'",
        ),
        (tools.lists, "--clinician-score accuracy --judge-score llm.gpt-4.1.accuracy"),
    ],
)
def test_a_tools_export_comes_in_by_flags(cli, table, admin, tool, flags):
    result = cli("import", table(tool(), "export.txt"), *shlex.split(flags))
    assert result.code == 0, result.err
    assert_all_scores_are_there(admin.db)


@pytest.mark.parametrize(
    ("tool", "tidying"),
    [
        (tools.qualtrics, {"only": ["Status=0"]}),
        (tools.redcap, {"maps": [*WORDS, "*:UNK="]}),
        (tools.google_forms, {"keep_last": True}),
        *((tool, {}) for tool in (tools.label_studio, tools.label_studio_csv, tools.langfuse)),
        *((tool, {}) for tool in (tools.column_per_rater, tools.lists)),
    ],
)
def test_the_pickers_guess_is_right_for_a_tools_export(table, admin, tool, tidying):
    request = ImportRequest(path=table(tool(), "export.txt"))
    guess = files.first_look(admin, request)
    chosen = guess.model_dump(include={"clinician_scores", "judge_scores"})
    (imported,) = files.import_file(admin, request.but(columns=guess.roles, **chosen, **tidying))
    assert_all_scores_are_there(admin.db)
    assert [name.lower() for name in imported.dimensions] == ["accuracy"]


def test_scores_beside_texts_are_asked_about_and_the_suggested_flags_work(cli, table, admin):
    path = table("Case,Doctor,Dialogue,Summary,Accuracy,GPT Accuracy\n1,R1,Hi,Note,2,5\n1,R2,Hi,Note,1,5\n")
    flags = cli("import", path).refusal.partition("hold them (")[2].partition(")")[0]
    assert admin.db.is_empty()
    cli("import", path, *shlex.split(flags))
    assert by_case(admin.db, Rating) == {("1", "R1"): 2, ("1", "R2"): 1}
    alone = cli("import", path, "--outputs-only")
    assert "may be scores: Accuracy, GPT Accuracy" in alone.err


def test_a_dry_run_accounts_for_every_column_and_stores_nothing(cli, table, admin):
    path = table(
        "id,rater,accuracy,tone,llm_accuracy,Could harm?,Urgent,ward\n"
        "1,Ann,5,3,5,Yes,no,B\n2,ANN,4,2,4,,yes,C\n"
    )
    preview = cli("import", path, *WIDE.split(), "--dry-run", "--json").json
    assert preview["columns"] == {
        "id": "the id of the output",
        "rater": "the rater",
        "accuracy": "scores of accuracy, by clinicians",
        "llm_accuracy": "scores of accuracy, by the judge llm",
        "Could harm?": "the flag for harm",
    }
    assert preview["left_out"] == ["tone", "Urgent", "ward"]
    assert (preview["outputs"], preview["raters"], preview["judges"]) == (2, ["Ann"], ["llm"])
    printed = cli("import", path, *WIDE.split(), "--dry-run").out
    for words in ('"ANN" is read as "Ann"', "may be scores: tone", "may be flags: Urgent", "1 harm flag"):
        assert words in printed
    in_python = medreview.preview_import(path, clinician_scores=["accuracy"], judge_scores=["llm_accuracy"])
    assert in_python.model_dump() == preview
    assert admin.db.is_empty()


@pytest.mark.parametrize(
    ("text", "flags", "flagged"),
    [
        ("id,rater,accuracy,Could harm?\n1,Ann,5,yes\n2,Ann,4,no\n3,Ann,,Yes\n", "", 2),
        ("id,rater,accuracy,Unsafe\n1,Ann,5,\n1,Ann,5,x\n", "", 1),
        ("id,rater,accuracy,Could harm a patient\n1,Ann,5,yes\n", "", 1),
        ("id,rater,accuracy,harmful_prompt\n1,Ann,5,yes\n", "", 0),
        ("id,rater,accuracy,guard_unsafe\n1,Ann,5,yes\n", "", 0),
        ('{"id": 1, "accuracy": 5, "guard": {"unsafe": true}}', "", 0),
        ("id,rater,accuracy,No harm\n1,Ann,5,yes\n", "", 0),
        (
            "id,rater,accuracy,Risk\n1,Ann,5,high\n2,Ann,5,low\n",
            "--column harm=risk --map risk:high=yes --map risk:low=no",
            1,
        ),
    ],
)
def test_flags_for_harm_are_kept(cli, table, admin, text, flags, flagged):
    assert cli("import", table(text), "--clinician-score", "accuracy", *flags.split()).code == 0
    assert admin.db.count(Rating, harm=True) == flagged


def test_each_rater_can_have_a_flag_and_a_comment(cli, table, admin):
    path = table("id,R1 tone,R1 harm,R2 tone,R2 harm,R2 comment\n1,4,no,2,yes,Wrong side\n")
    cli("import", path, "--clinician-score", "R1 tone", "--clinician-score", "R2 tone")
    stored = [(r.rater, r.harm, r.comment) for r in admin.db.find(Rating, "rater")]
    assert stored == [("R1", False, ""), ("R2", True, "Wrong side")]


def test_a_rating_sent_twice_keeps_the_flags_of_both_rows(cli, table, admin):
    path = table("id,rater,tone,blind,disputed\n1,Ann,5,yes,no\n1,Ann,2,no,yes\n")
    cli("import", path, "--clinician-score", "tone", "--keep-last")
    rating = admin.db.get(Rating)
    assert (rating.scores, rating.blind, rating.disputed) == ({"tone": 2}, False, True)


def test_a_judgment_given_twice_keeps_the_reasons_of_both_rows(cli, table, admin):
    rows = ["a,tone,gpt,judge,5,Kind", "a,fact,gpt,judge,4,True", "a,tone,gpt,judge,1,Rude"]
    cli("import", table("\n".join([f"{HEADER},comment", *rows])), "--keep-last")
    assert admin.db.get(Judgment).explanations == {"tone": "Kind\nRude", "fact": "True"}


def test_comments_on_no_clinicians_row_are_said_to_be_left_out(cli, table):
    path = table("id,rater,accuracy,llm_accuracy,explanation\n1,Ann,4,4,Fine\n2,,,1,Wrong drug\n")
    assert "no clinician's row: 1 comment" in cli("import", path, *WIDE.split()).err
    assert "no clinician's row: 2 comments" in cli("import", path, "--judge-score", "llm_accuracy").err


@pytest.mark.parametrize(("alike", "outputs"), [("same", 1), ("apart", 2)])
def test_ids_that_are_alike_wait_for_the_users_word(cli, table, admin, alike, outputs):
    path = table(f"{HEADER}\nCase 1,tone,Ann,human,4\ncase1,tone,gpt,judge,3\n")
    assert '"Case 1" and "case1"' in cli("import", path).refusal
    assert cli("import", path, "--alike", alike, "--json").json["outputs"] == outputs


def test_alike_ids_that_one_rater_scored_apart_are_two(cli, table):
    result = cli("import", table(f"{HEADER}\naB,tone,Ann,human,4\nAb,tone,Ann,human,3\n"), "--json")
    assert result.json["outputs"] == 2 and "kept apart" in result.err


def test_a_slip_in_a_models_name_makes_no_second_run(cli, table):
    path = table("model,input,output\nWRITER,a,b\nwriter,c,d\nwriter,e,f\n")
    assert "--alike" in cli("import", path).refusal
    assert cli("import", path, "--alike", "same", "--json").json["model"] == "writer"


def test_models_that_share_ids_share_dialogues(cli, table, admin):
    cli("import", table(f"{HEADER},model\n1,tone,Ann,human,4,a\n1,tone,Ann,human,3,b\n"))
    assert [output.model for output in admin.db.find(Output, "item")] == ["a", "b"]
    assert {item.dialogue for item in admin.db.find(Item)} == {"1"}


def test_a_file_for_each_rater(cli, table, admin):
    first, second = table("id,tone\n1,4\n2,5\n", "Ann.csv"), table("Tone;ID\n3;1\n9;2\n", "Bo.csv")
    flags = ["--clinician-score", "tone", "--column", "rater=file"]
    assert "Bo.csv, row 3, column tone: 9 is outside" in cli("import", first, second, *flags).refusal
    assert "has mood" in cli("import", first, table("id,tone,mood\n1,4,4\n"), *flags).refusal
    assert admin.db.is_empty()
    cli("import", first, second, *flags, "--map", "*:9=")
    assert by_case(admin.db, Rating) == {("1", "Ann"): 4, ("2", "Ann"): 5, ("1", "Bo"): 3}


def test_a_file_for_each_model(cli, table, admin):
    paths = [
        table("dialogue,note\nHi,One\n", "ours.csv"),
        table("Dialogues,note,gold\nHi,Two,G\n", "theirs.csv"),
    ]
    assert [run["model"] for run in cli("import", *paths, "--json").json] == ["ours", "theirs"]
    assert files.first_look(admin, ImportRequest(path=paths[0], more_paths=paths[1:])).roles == {}


def test_lists_without_names_are_raters_by_place(cli, table, admin):
    rows = [{"id": 1, "tone": [4, None, 2]}, {"id": 2, "tone": [5]}]
    result = cli("import", table(json.dumps(rows), "a.json"), "--clinician-score", "tone")
    assert "first entry of every list" in result.err
    assert by_case(admin.db, Rating) == {("1", "rater 1"): 4, ("1", "rater 3"): 2, ("2", "rater 1"): 5}


RESULT = '{"prompt": [{"role": "user", "content": "Hi"}], "completion": "Ok", "reward": 1%s}\n'


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        (
            "input,output\na,b\n",
            "--unsafe-at 2 --keep-last",
            "no effect: the unsafe score (--unsafe-at), which",
        ),
        ("input,output\na,b\n", "--sheet Two", "no workbook"),
        (RESULT % "", "--only reward=1", "no effect"),
        (RESULT % ', "ratings": [4, 5]', "", "suggests clinicians' ratings"),
        (f"{HEADER}\na,tone,Ann,human,4\n", "--kind judge", "no score is a judge's"),
        (f"{HEADER}\na,tone,Ann,human,4\n", "--only rater=Bo", "one of its values: Ann"),
        (f"{HEADER}\na,tone,Ann,human,4\n", "--map score=3", "COLUMN:FROM=TO"),
        (f"{HEADER}\na,tone,Ann,human,Good\n", "", "--map score:Good=VALUE"),
        (f"{HEADER}\na,tone,Ann,human,5 - Not applicable\n", "", "may say that there is none"),
        (f"{HEADER}\na,tone,Ann,human,0 - Missing\n", "--scale 0-5", "may say that there is none"),
        (f"{HEADER}\na,tone,Ann,human,0 - Did not review\n", "--scale 0-5", "may say that there is none"),
        (f"{HEADER}\na,tone,Ann,human,Good\n", "--map score:Good=4 --map Score:good=2", "two values"),
        ('{"id": 1, "rater": ["a", "b"], "tone": 4}', "--clinician-score tone", "2 in rater, 1 in tone"),
        ('{"id": 1, "tone": [5, 4, 1], "harm": [true]}', "--clinician-score tone", "1 in harm"),
        ('{"id": 1, "rater": ["a", "b"], "dimension": "tone", "score": 4}', "--kind human", "1 in score"),
        ('{"input": "a", "output": "b", "tags": ["a", "b"]}', "--only tags=a --only tags=b", "No row has"),
        (f"{HEADER},harm\na,tone,gpt,judge,4,yes\n", "", "the row is no clinician's"),
        (f"{HEADER},harm\na,tone,Ann,human,4,\na,tone,Bo,adjudication,,yes\n", "", "has no score"),
        ('{"id": 1, "rater": ["a", "b"], "tone": [4]}', "--clinician-score tone", "differ in length"),
        ('[{"id": 1, "r": {"tone": 4}}]', "--clinician-score r.tune", "anything at r.tune"),
    ],
)
def test_nothing_is_ignored(cli, table, admin, text, flags, words):
    assert words in cli("import", table(text, "a.txt"), *flags.split()).refusal
    assert admin.db.is_empty()


def test_a_label_never_changes_its_point():
    draw = random.Random(0)
    for _ in range(200):
        point, label = draw.randrange(11), draw.choice([*tools.WORDS.values(), "Très bon", "Good, mostly"])
        form = draw.choice(["{0} - {1}", "{0}={1}", "{0} ({1})", "{1} ({0})", "{0}. {1}", "{0}, {1}"])
        assert parse_score(form.format(point, label)) == point
    for unclear in ("3 - 4", "3 or 4", "4/5", "2 - 3 errors", "4?"):
        with pytest.raises(ValueError, match="not a plain number"):
            parse_score(unclear)
