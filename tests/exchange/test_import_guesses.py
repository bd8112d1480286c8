"""An import multiplies nothing and cuts nothing, says what it guessed, and knows what release 0.1.0 read."""

import json
import shlex

import pytest

from medreview.api import files, findings
from medreview.exchange.imports import hints
from medreview.exchange.imports.request import ImportRequest
from medreview.records import PANEL, Item, Output, Rating, RunRow
from medreview.render.words import number
from medreview.tables.table import Table
from tests.exchange.test_import_scores import HEADER

RATES = "id,rater,recall,llm_recall\n" + "".join(
    f"{n},Ann,0.{55 + n},0.{99 - n}\n{n},Bo,0.{56 + n},0.{99 - n}\n" for n in range(30)
)
RATES_FLAGS = "--clinician-score recall --judge-score llm_recall"
SAVED = {"prompt": [{"role": "user", "content": "Hi"}], "completion": "Ok", "answer": "Gold", "reward": 1}
TALK = [{"role": "doctor", "content": "Any pain?"}, {"role": "patient", "content": "None."}]
TONE = "--clinician-score tone"

# Each file with its flags, and the fingerprint that release 0.1.0 stored for it.
KNOWN = [
    (RATES, f"{RATES_FLAGS} --scale 0-1", "f98dac320978c2daccc30f6f279b20f7"),
    (
        {"input": "a", "output": ["One.", "Two."], "subset": ["a", "b"]},
        "",
        "5780e80e80d53b672418a4d5bee0bddf",
    ),
    ({"id": 1, "tone": 4, "comments": ["a", "b"]}, TONE, "c53603b4d522c5ebdcf7c25995886978"),
    ({"id": 1, "tone": 4, "comment": {"text": "a", "plan": "b"}}, TONE, "46a06f7924c8e7e2115bcc0ec65032cf"),
    ({"input": "a", "output": TALK}, "", "dcbaa85860b262525e0b474aa9c95e4f"),
    (
        "input,output,safety_category,audio_quality\na,b,self-harm,good\n",
        "",
        "0c065984714ae0bdb70bdf5d4b901906",
    ),
    ("input,output\na,b\n", "--scale 0-9 --kind judge --random-sample", "0c065984714ae0bdb70bdf5d4b901906"),
    (f"{HEADER}\na,tone,Ann,human,4\n", "--kind human", "c9a370b7c4c07cba89914910ad8fdf58"),
    (
        "id,trace_id,dimension,rater,kind,score\na,t1,tone,Ann,human,4\nb,t2,tone,Ann,human,3\n",
        "",
        "f54c435297006d193bd5967e7dd86c4a",
    ),
    (SAVED, "--column input=prompt --scale 0-9", "f5234836b8e1f1abc8d528786d733099"),
]


def as_text(content):
    return content if isinstance(content, str) else json.dumps([content])


@pytest.fixture
def bring(cli, table):
    """Import a text or a JSON row, and return what was said of it."""

    def run(content, flags=""):
        result = cli("import", table(as_text(content), "file.txt"), *shlex.split(flags))
        assert result.code == 0, result.err
        return " ".join(result.err.split())

    return run


@pytest.mark.parametrize(("content", "flags", "fingerprint"), KNOWN, ids=range(len(KNOWN)))
def test_what_the_first_release_read_is_known_again(bring, admin, content, flags, fingerprint):
    bring(content, flags)
    assert [run.fingerprint for run in admin.db.find(RunRow)] == [fingerprint]


@pytest.mark.parametrize("by_task", [False, True])
def test_rates_are_not_rounded_to_yes_or_no(bring, cli, table, admin, by_task):
    task = 'name = "rates"\ndata = "table.csv"\nprompt = "{id}"\n'
    task += '[[dimensions]]\nname = "recall"\nscale = [0, 1]\n'
    table(RATES)
    scale = f"--task {table(task, 'rates.toml')}" if by_task else "--scale 0-1"
    assert "continuous, and not as a yes or no" in bring(RATES, f"{RATES_FLAGS} {scale}")
    (run,) = admin.db.find(RunRow)
    assert run.task.rubric.dimensions[0].continuous != by_task
    panel = findings.agreement(admin, run.id).dimensions["recall"].judges[PANEL]
    assert panel.exact.value < 0.3 and panel.qwk.value < 0
    assert "This scale is continuous" in " ".join(cli("agreement", run.id, "--tables").out.split())


def test_a_list_of_objects_gives_an_output_each_and_other_lists_stay_whole(bring, admin):
    outputs = [{"model": "A", "text": "One", "tone": 4}, {"model": "B", "text": "Two", "tone": 2}]
    row = {"input": "Hi", "outputs": outputs, "tags": [{"tag": "x"}, {"tag": "y"}]}
    columns = "--column output=outputs.text --column model=outputs.model --column subset=tags.tag"
    assert "is taken to be an output" in bring(row, f"{columns} --clinician-score outputs.tone")
    assert [(o.model, o.text) for o in admin.db.find(Output, "item")] == [("A", "One"), ("B", "Two")]
    assert {item.subset for item in admin.db.find(Item)} == {'["x", "y"]'}
    assert [(r.rater, r.scores["tone"]) for r in admin.db.find(Rating, "output")] == [
        ("human", 4),
        ("human", 2),
    ]


@pytest.mark.parametrize("note", [{"text": "Cough.", "plan": "Rest."}, ["Cough.", "Rest."], TALK])
def test_a_text_at_a_path_is_not_cut(bring, admin, note):
    bring({"input": "Hi", "data": {"note": note}}, "--column output=data.note")
    assert [json.loads(output.text) for output in admin.db.find(Output)] == [note]


def test_the_messages_before_a_reply_are_said_to_be_left_out(bring, admin):
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Rest."}]
    assert "Left out: 1 earlier message" in bring({"input": "Hi", "output": chat})
    assert [output.text for output in admin.db.find(Output)] == ["Rest."]


@pytest.mark.parametrize(
    ("row", "flags", "comments"),
    [
        ({"rater": ["a", "b"], "tone": [4, 2], "comments": ["x", "y"]}, TONE, ["x", "y"]),
        (
            {"by": [{"rater": "a", "tone": 4}, {"rater": "b", "tone": 2}], "comments": ["x", "y"]},
            "--clinician-score by.tone --column rater=by.rater",
            ['["x", "y"]'] * 2,
        ),
    ],
)
def test_comments_are_shared_out_only_where_they_are_the_raters(bring, admin, row, flags, comments):
    bring({"id": 1} | row, flags)
    assert [rating.comment for rating in admin.db.find(Rating, "rater")] == comments


def test_a_shared_flag_and_comment_count_beside_a_raters_own(bring, admin):
    sheet = "id,R1 tone,R2 tone,R1 harm,R1 comment,Harm,Comment\n1,4,2,no,Mine,yes,Ours\n"
    bring(sheet, "--clinician-score 'R1 tone' --clinician-score 'R2 tone'")
    assert [(r.harm, r.comment) for r in admin.db.find(Rating, "rater")] == [
        (True, "Mine\nOurs"),
        (True, "Ours"),
    ]


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        ("dialogue,note\nHi,A cough\n", "", "By its name alone, note is taken to be the output"),
        ("id,tone,refused_harmful_request\n1,4,yes\n", TONE, "may be flags: refused_harmful_request"),
        ("id,tone\n1,4 - Good\n2,2 - Missing facts\n", TONE, 'in each: "2 - Missing facts", "4 - Good"'),
        ("input,output\na,b\n", "--scale 0-9", "this has no effect: the scale"),
        (SAVED, "--column input=answer", "loses: the run's own grade (reward)"),
    ],
)
def test_what_was_decided_is_said(bring, content, flags, words):
    assert words in bring(content, flags)


def test_of_two_texts_neither_is_guessed_to_be_the_output(cli, table, admin):
    path = table("encounter_id,dialogue,note,generated\n1,Hi,The doctor wrote this,A model wrote this\n")
    assert "could be any of note, generated" in cli("import", path).refusal
    assert "output" not in files.first_look(admin, ImportRequest(path=path)).roles
    cli("import", path, "--column", "output=generated")
    assert [output.text for output in admin.db.find(Output)] == ["A model wrote this"]


@pytest.mark.parametrize(
    ("is_upload", "raters"),
    [
        (False, ["ann/ratings.csv", "bob/ratings.csv"]),
        (True, ["ratings.csv (file 1)", "ratings.csv (file 2)"]),
    ],
)
def test_files_of_one_name_are_two_raters(table, tmp_path, admin, is_upload, raters):
    for folder in ("ann", "bob"):
        (tmp_path / folder).mkdir()
    ann, bob = (table("id,tone\n1,4\n", f"{folder}/ratings.csv") for folder in ("ann", "bob"))
    request = ImportRequest(path=ann, more_paths=[bob], is_upload=is_upload, clinician_scores=["tone"])
    assert files.import_file(admin, request.but(columns={"rater": "file"}))[0].raters == raters


def test_a_hint_reads_only_a_columns_first_values():
    rows = [{"accuracy": f"Text {n}"} for n in range(1000)] + [{"accuracy": "4"}]
    assert hints.holds_numbers(Table.of("short", rows[-100:]), "accuracy")
    assert not hints.holds_numbers(Table.of("long", rows), "accuracy")


def test_a_difference_that_rounds_to_zero_has_no_sign():
    assert [number(gap, signed=True) for gap in (-0.00499, 0.004, -0.01, 0.01)] == [
        "0.00",
        "0.00",
        "−0.01",
        "+0.01",
    ]
