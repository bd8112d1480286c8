"""What an import says of the traps in rating tools' exports, and that its advice can be followed."""

import json
import re
import shlex

import pytest

from medreview.api import files
from medreview.exchange.imports.request import ImportRequest
from medreview.records import Item, Output, Rating

SURVEY = [
    ["Status", "DistributionChannel", "case_id", "Q1", "Q2", "Q3", "rating_complete", "Added"],
    ["Response Type", "Distribution Channel", "case_id", "Name", "Accurate?", "Could it harm?", "Done", "x"],
    [*(json.dumps({"ImportId": f"QID{n}"}) for n in range(7)), "x"],
    [1, "preview", "c1", "Test", "Good", "No", 2, "x"],
    [0, "anonymous", "c1", "Ann", "Poor", "Yes", 2, "x"],
    [0, "anonymous", "c1", "Ben", "Fair", "No", 2, "x"],
]
POINTS = "--map Q2:Poor=2 --map Q2:Fair=3 --map Q2:Good=4"
TRACES = "traceId,source,name,value\nt1,ANNOTATION,accuracy,4\nt1,EVAL,accuracy,5\nt1,ANNOTATION,harm,0\n"


@pytest.fixture
def said(cli, table):
    def dry_run(content, flags=""):
        result = cli("import", table(content), "--dry-run", *shlex.split(flags))
        return " ".join((result.out + result.err).split())

    return dry_run


def test_only_columns_with_points_are_suggested_as_scores(said):
    assert "hold them (--clinician-score Q2)" in said(SURVEY)


def test_all_the_words_to_map_are_named_at_once(said):
    assert 'The same goes for "Poor", "Fair"' in said(SURVEY, "--clinician-score Q2")


def test_a_surveys_previews_and_its_question_about_harm_are_pointed_out(said):
    flags = f"--clinician-score Q2 --column rater=Q1 {POINTS}"
    before = said(SURVEY, flags)
    assert "some rows are previews" in before and 'Q3 asks "Could it harm?"' in before
    after = said(SURVEY, f"{flags} --only Status=0 --column harm=Q3")
    assert "previews" not in after and "Q3 asks" not in after
    assert "2 ratings by 2 clinicians; 1 harm flag" in after and "1 output, no model named, 2 raters" in after


def test_a_forms_own_number_taken_for_the_output_is_pointed_out(said):
    form = "record_id,visit,rater,accuracy\n1,v1,Ann,4\n2,v1,Ben,5\n"
    assert "Is record_id the id of the output?" in said(form, "--clinician-score accuracy")
    assert "the id of the output?" not in said(form, "--clinician-score accuracy --column item_id=visit")


def test_scores_with_no_rater_and_mixed_scales_lead_to_their_remedy(said):
    assert "that there is none (--column rater=)" in said(TRACES)
    assert "If harm has a scale of its own" in said(TRACES, "--column rater=")
    assert "No score of harm is above 1" in said(TRACES, "--column rater= --scale 0-5")
    assert "1 judgment by judge; 1 rating" in said(TRACES, "--column rater= --only name=accuracy")


def test_the_suggested_flags_keep_each_score_with_its_rater(said, cli, table, admin):
    turns = [{"author": "Doctor", "text": "Any pain?"}, {"author": "Patient", "text": "None."}]
    ratings = [{"completed_by": "Ben", "accuracy": 5}, {"completed_by": "Ann", "accuracy": 2}]
    tasks = json.dumps([{"id": 1, "annotations": ratings, "data": {"transcript": turns, "note": "No pain."}}])
    flags = shlex.split(re.search(r"hold them \((.*?)\)", said(tasks))[1])
    texts = ["--column", "input=data.transcript", "--column", "output=data.note"]
    assert cli("import", table(tasks), *flags, *texts).code == 0
    assert {r.rater: r.scores["accuracy"] for r in admin.db.find(Rating)} == {"Ben": 5, "Ann": 2}
    assert [item.input for item in admin.db.find(Item)] == ["[Doctor]\nAny pain?\n\n[Patient]\nNone."]


def test_the_picker_is_filled_with_a_tasks_texts_and_not_a_predictions_confidence(table, admin):
    task = {
        "id": 1,
        "annotations": [{"completed_by": 7, "accuracy": 4, "comment": "Fine"}],
        "predictions": [{"score": 0.9, "accuracy": 5}],
        "data": {"transcript": "Any pain?", "note": "No pain."},
    }
    guess = files.first_look(admin, ImportRequest(path=table(json.dumps([task]))))
    assert guess.judge_scores == ["predictions.accuracy"]
    filled = [guess.roles[role] for role in ("input", "output", "comment")]
    assert filled == ["data.transcript", "data.note", "annotations.comment"]


def test_a_borrowed_rubric_is_pointed_out(said):
    outputs = "input,output\nI cough.,Rest.\n"
    assert "MedDialog's rubric" in said(outputs) and "no rubric" not in said(outputs, "--task clinical_note")
    assert "gets Med-HALT's" in said(json.dumps({"prompt": "I cough.", "completion": "Rest.", "reward": 1}))


def test_a_traces_messages_become_its_texts(cli, table, admin):
    asked, reply = {"role": "user", "content": "I cough."}, {"role": "assistant", "content": "Rest."}
    cli("import", table([["input", "output"], [json.dumps({"messages": [asked]}), json.dumps(reply)]]))
    assert (admin.db.find(Item)[0].input, admin.db.find(Output)[0].text) == ("I cough.", "Rest.")


def test_an_imported_judge_is_not_to_be_asked_again(cli, table):
    sheet = table("id,accuracy,clarity,llm_accuracy\n1,4,4,5\n")
    flags = "--clinician-score accuracy --clinician-score clarity --judge-score llm_accuracy"
    result = cli("import", sheet, *flags.split())
    assert "lacked a valid score" in result.out + result.err and "Resume" not in result.out + result.err


@pytest.mark.parametrize(("dialogues", "names_a_leader"), [(6, False), (21, True)])
def test_compare_claims_no_more_than_the_scores_show(cli, table, dialogues, names_a_leader):
    rows = [
        [n, model, "Ann", 4 if n % 3 else 1, n % 2 + lead]
        for n in range(dialogues)
        for model, lead in (("A", 4), ("B", 3))
    ]
    sheet = table([["id", "model", "rater", "accuracy", "llm_accuracy"], *rows])
    flags = "--clinician-score accuracy --judge-score llm_accuracy --unsafe-at 2 --json"
    words = " ".join(cli("compare", cli("import", sheet, *flags.split()).json["run"]).out.split())
    assert ("Highest reward: A" in words) == names_a_leader
    assert "found unsafe is 33% for A" in words and "runs from" not in words
