"""What a rater is sent, and when they stop being blind."""

import pytest
from pydantic_core import to_json

from medreview.api import audits, findings, rating, results
from medreview.api.access import Caller
from medreview.audits.own_ratings import PAGE_SIZE
from medreview.audits.rating_page import RatingPage
from medreview.errors import NotAllowed
from medreview.records import Rating, RatingForm
from tests.rated import Rater, new_audit, order, stored_run

KEYED = {"task": {"has_answer_key": True}}
PAIR = ["rater-a", "rater-b"]


@pytest.mark.parametrize("has_answer_key", [False, True])
def test_nothing_sent_before_a_save_names_a_model_a_judges_word_or_another_raters(admin, has_answer_key):
    judges = {"judge-CANARY": [1.2345] * 3}
    runs = [
        stored_run(
            admin.db, 3, judges, model=f"CANARY-{n}", name="CANARY", task={"has_answer_key": has_answer_key}
        )
        for n in (1, 2)
    ]
    audit = new_audit(
        admin, *runs, raters=["rater-CANARY", "rater-b"], overlap=1, show_reference=has_answer_key
    )
    Rater.named(admin.workspace, audit, "rater-CANARY").rate(2, 2, comment="CANARY", harm=True)

    rater = Rater.named(admin.workspace, audit, "rater-b")
    sent = [
        rating.my_audits(rater.caller),
        rating.warnings(rater.caller),
        rater.next(hunting=True),
        opened := rater.next(),
        rater.skip(0),
        rating.go_back(rater.caller, audit, 1),
        rater.save(0),
        rating.revisit(rater.caller, audit, 0),
        rating.own_ratings(rater.caller, audit),
    ]
    assert (opened.assignment.form, opened.assignment.output[:7]) == (RatingForm(), "Summary")
    assert sent[2].assignment
    for secret in ("CANARY", "1.2345", "Reference 0", "Reference 1", "Reference 2", *runs):
        assert secret not in to_json(sent).decode()
    with pytest.raises(NotAllowed, match="when your share is done"):
        rating.show_judges(rater.caller, audit)


def test_the_judges_follow_a_save_only_where_the_audit_says_so_and_a_later_change_does_not_count(admin):
    run = stored_run(admin.db, 2, {"judge-a": [2, 2]}, model="CANARY")
    rater = Rater.named(admin.workspace, new_audit(admin, run, show_judges=True))
    assert rater.next().assignment.reference.startswith("Reference")
    assert isinstance(rater.skip(1), RatingPage)
    shown = rater.save(0, 5)
    assert shown.judges["judge-a"].scores == {"accuracy": 2}
    assert "CANARY" not in shown.model_dump_json()

    assert not rating.revisit(rater.caller, rater.audit, 0).assignment.blind
    rater.save(0, 2)
    found = findings.agreement(admin, run)
    assert (found.blind, found.dimensions["accuracy"].humans.mean.value) == (True, 5)
    assert admin.db.count(Rating, blind=False) == 1


def test_a_rater_who_has_finished_sees_their_own_ratings_and_nobody_elses(admin):
    audit = new_audit(admin, stored_run(admin.db, 2), raters=PAIR, overlap=1)
    a, b = (Rater.named(admin.workspace, audit, name) for name in PAIR)
    b.rate(comment="CANARY")
    a.skip(0), a.save(1, 5)
    assert not rating.own_ratings(a.caller, audit).shown[0].rating.judges
    rating.show_judges(a.caller, audit)
    own = rating.own_ratings(a.caller, audit)
    shown = [listed.rating for listed in own.shown]
    assert [(rated.position, rated.form.scores, list(rated.judges)) for rated in shown] == [
        (1, {"accuracy": 5}, ["judge-a"])
    ]
    assert "CANARY" not in own.model_dump_json()


@pytest.mark.parametrize("show_judges", [False, True])
def test_the_key_waits_for_the_last_answer_to_a_question_and_then_unblinds_them_all(admin, show_judges):
    runs = [stored_run(admin.db, 1, model=name, **KEYED) for name in ("one", "two")]
    rater = Rater.named(admin.workspace, new_audit(admin, *runs, show_judges=show_judges))
    following = rater.save(rater.position(), 5).assignment
    assert (following.position, following.reference, following.blind) == (1, None, True)
    assert rating.own_ratings(rater.caller, rater.audit).shown[0].rating.key is None
    with pytest.raises(NotAllowed):
        rating.show_judges(rater.caller, rater.audit, 0)
    last = rater.save(1, 5)
    assert (last.key, bool(last.judges)) == ("Reference 0", show_judges)

    rater.save(0, 1)
    assert findings.agreement(admin, rater.audit).dimensions["accuracy"].humans.mean.value == 5


def test_a_key_disputed_on_one_models_answer_is_disputed_for_all(admin):
    runs = [stored_run(admin.db, 3, model=name, **KEYED) for name in ("one", "two")]
    rater = Rater.named(admin.workspace, new_audit(admin, *runs))
    with pytest.raises(NotAllowed, match="Rate this output first"):
        rating.dispute(rater.caller, rater.audit, 1)
    rater.rate(2)
    rating.dispute(rater.caller, rater.audit, 1)
    assert [s.metrics["reward_undisputed"].n for s in results.summaries(admin, runs)] == [2, 2]
    assert findings.agreement(admin, rater.audit).blind


def test_a_look_before_giving_a_name_is_remembered_for_that_browser(admin):
    audit = audits.solo(admin, stored_run(admin.db, 2))
    results.open_output(Caller(admin.workspace, browser="browser:1"), order(admin.db, audit)[0])
    same, other = (
        Rater(Caller(admin.workspace, name, browser=f"browser:{n}"), audit) for n, name in enumerate(PAIR, 1)
    )
    assert (same.next().assignment.blind, other.next().assignment.blind) == (False, True)


def test_every_way_of_seeing_an_outputs_judges_is_noted(admin):
    runs = [stored_run(admin.db, 1, model=name) for name in ("one", "two", "three")]
    audit = new_audit(admin, runs[2], raters=PAIR, overlap=1)
    lead, other = (Rater.named(admin.workspace, audit, name) for name in PAIR)
    other.rate(score=5)
    findings.examples(lead.caller, audit, None, {"dimension": "accuracy", "judge": "panel"})
    assert not lead.next().assignment.blind
    findings.side_by_side(lead.caller, *runs[:2])
    assert not Rater(lead.caller, new_audit(admin, runs[1])).next().assignment.blind


def test_a_lead_who_rates_is_not_told_of_a_harm_flag_until_they_have(admin):
    audit = new_audit(admin, stored_run(admin.db, 1), raters=PAIR, overlap=1)
    lead, other = (Rater.named(admin.workspace, audit, name) for name in PAIR)
    other.rate(harm=True)
    before = audits.progress(lead.caller, audit)
    assert (before.contested, before.withheld) == ([], 1)
    lead.rate()
    assert len(audits.progress(lead.caller, audit).contested) == 1


def test_one_page_of_the_judges_ends_blindness_for_changes_to_any_rating(admin):
    run = stored_run(admin.db, PAGE_SIZE + 1)
    rater = Rater.named(admin.workspace, new_audit(admin, run))
    *_, last = rater.rate(score=5)
    rating.show_judges(rater.caller, rater.audit, 0)
    assert rater.save(last, 1).revised
    assert findings.agreement(admin, run).dimensions["accuracy"].humans.mean.value == 5
