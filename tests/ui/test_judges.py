"""The Judges pages, and seeing a judge on one output."""

import tomllib

import pytest

from medreview.api import judge_preview, judges, results
from medreview.api.access import Caller
from medreview.api.judge_preview import ChosenOutput
from medreview.errors import MedreviewError
from medreview.records import Figure, Improvement, JudgeExample, JudgeFile, Judgment, Unblinding
from medreview.records.improvements import HeldOutTest
from medreview.store.changes import put
from medreview.ui.downloads import write_download
from medreview.ui.views.judges import (
    all_judges,
    one_judge,
    record_of_judge,
    remove_judge,
    table_with_evidence,
)
from tests.endpoint import verdict
from tests.rated import Rater, new_audit, stored_run

STRICT = JudgeFile(name="strict", model="openai:judge-a", guidelines=["Be <b>strict</b>."])


def test_an_edit_is_offered_a_test_until_it_has_had_one(admin, tmp_path):
    assert "No judge is saved yet" in all_judges(admin, {}).html
    old = judges.save(admin, STRICT).judge
    example = JudgeExample(input="A private dialogue", output="A private note", scores={"accuracy": 2})
    new = judges.save(admin, STRICT.but(examples=[example]), "strict@1").judge
    first, second = (one_judge(admin, {"id": key}).html for key in ("strict@1", "strict@2"))
    assert "Be &lt;b&gt;strict" in first
    assert not any(text in first for text in ("Test it against", "patients"))
    assert all(text in second for text in ("judge=strict%401&amp;candidate=strict%402", "patients"))
    assert "private" not in second
    exported = write_download(admin, {"what": "judge", "id": "strict@2"}, tmp_path)
    assert tomllib.loads(exported.read_text())["examples"][0]["input"] == example.input

    attempt = Improvement(
        scope="r", runs=[], development=[], held_out=[], old_judge=old.judge, old_name=old.key, name="strict"
    ).but(new_judge=new.judge, test=HeldOutTest(result="no gain shown", gain=Figure(), dimensions={}))
    admin.db.write(put([attempt]))
    tested = one_judge(admin, {"id": "strict"}).html
    assert "Test it against" not in tested
    assert f"page=improvement&amp;id={attempt.id}" in tested
    assert "against strict@1: no gain shown" in table_with_evidence(admin, {}).html

    assert "Removed strict@2" in remove_judge(admin, {"id": "strict@2"}).message
    assert "no gain shown" not in table_with_evidence(admin, {}).html


def test_a_version_shows_its_own_ratings_and_its_edit_has_none(admin, make_run):
    judges.save(admin, JudgeFile(name="words", model="baseline:source-overlap"))
    run = make_run(4, "baseline:sample", ["baseline:source-overlap"])
    Rater.named(admin.workspace, new_audit(admin, run), "rater-a").rate()
    assert "set against clinicians in 1 run" in table_with_evidence(admin, {}).html
    judges.save(admin, JudgeFile(name="words", model="baseline:reference-overlap"))
    assert "None yet" in table_with_evidence(admin, {}).html
    assert "4 rated outputs" in record_of_judge(admin, {"id": "words@1"}).html
    assert "rating counts for it yet" in record_of_judge(admin, {"id": "words@2"}).html


def test_a_try_sends_what_was_shown_and_stores_only_that_it_unblinded(admin, endpoint, make_run):
    run, lead = make_run(3, judges=[]), Caller(admin.workspace, "lead", variables={})
    described = STRICT.but(model="judge-a", base_url=endpoint.url)
    endpoint.script["judge-a"] = verdict(1, 2, 3)
    for chosen in (ChosenOutput(number=2), ChosenOutput(run=run, number=2)):
        shown = judge_preview.messages(lead, described, chosen)
        assert not admin.db.count(Unblinding)
        assert list(judge_preview.try_once(lead, described, chosen).judgment.scores.values()) == [1, 2, 3]
        assert endpoint.seen[-1].body["messages"] == [message.model_dump() for message in shown]
    assert [seen.output for seen in admin.db.find(Unblinding)] == [results.browse(admin, run).rows[1].output]
    assert not admin.db.count(Judgment)
    with pytest.raises(MedreviewError, match="from 1 to 3"):
        judge_preview.messages(lead, described, ChosenOutput(run=run, number=4))


def test_reading_a_judges_examples_unblinds_the_reader(admin, workspace):
    run, lead = stored_run(admin.db, 3), Caller(workspace, name="lead")
    example = JudgeExample(input="Dialogue 1", output="Summary 1", scores={"accuracy": 2})
    judges.save(admin, STRICT.but(examples=[example]))
    assert "Summary 1" not in one_judge(lead, {"id": "strict"}).html and not admin.db.count(Unblinding)
    assert "Summary 1" in one_judge(lead, {"id": "strict", "examples": "1"}).html
    assert [(seen.seen_by, seen.output) for seen in admin.db.find(Unblinding)] == [("lead", f"{run}-1-0")]
