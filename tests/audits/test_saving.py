"""No rating is lost, doubled or misplaced."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import pytest

from medreview.api import admin as people
from medreview.api import audits, findings, rating, results, runs
from medreview.api.access import Caller
from medreview.audits.standing import Standings
from medreview.client.sessions import open_workspace, read_settings
from medreview.errors import MedreviewError, NotAllowed
from medreview.records import Dimension, Draft, Mark, Output, Rating, RatingForm, RunRow, SampleEntry
from medreview.store import output_queries
from medreview.store.changes import update
from tests.rated import Rater, new_audit, order, rate_in_store, stored_run


@pytest.fixture
def rater(admin):
    return Rater.named(admin.workspace, new_audit(admin, stored_run(admin.db, 3)))


def stored(rater):
    places = order(rater.caller.db, rater.audit)
    found = rater.caller.db.find(Rating, "created")
    return [(places.index(r.output), r.revision, r.scores.get("accuracy")) for r in found]


def draft(rater, position, hunting=False, **fields):
    rating.keep_draft(rater.caller, rater.audit, position, RatingForm(**fields), hunting)


def test_a_double_click_saves_once(rater):
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(rater.save, [rater.position()] * 4))
    assert stored(rater) == [(0, 0, 4)]
    assert {reply.assignment.position for reply in replies} == {1}


def test_an_older_tab_saves_to_the_output_that_it_showed(rater):
    older = rater.position()
    assert rater.skip(older).assignment.position == 1
    assert rater.save(older, 2).assignment.position == 1
    assert stored(rater) == [(0, 0, None), (0, 1, 2)]


def test_a_save_that_fails_keeps_the_form_and_does_not_advance(rater, monkeypatch):
    def refuse(*_):
        raise MedreviewError("Nothing was saved")

    draft(rater, rater.position(), scores={"accuracy": 2}, comment="Wrong side")
    with monkeypatch.context() as patch, pytest.raises(MedreviewError, match="Nothing was saved"):
        patch.setattr(rater.caller.db, "_transaction", refuse)
        rater.save(0, 2)
    again = rater.next().assignment
    assert (again.position, again.form.comment, stored(rater)) == (0, "Wrong side", [])


def test_a_draft_survives_a_restart_and_is_not_counted():
    form = RatingForm(scores={"accuracy": 2, "completeness": 3}, comment="Wrong side")
    dimensions = [Dimension(name=name) for name in ("accuracy", "completeness", "clarity")]
    with open_workspace(read_settings()) as workspace:
        run = stored_run(workspace.db, 3, dimensions=dimensions)
        audit = new_audit(Caller(workspace), run, raters=["rater-a", "rater-b"])
        Rater.named(workspace, audit, "rater-b").next()
        rater = Rater.named(workspace, audit)
        rating.keep_draft(rater.caller, audit, rater.position(), form)
    with open_workspace(read_settings()) as workspace:
        back = Rater.named(workspace, audit).next().assignment
        assert (back.position, back.form) == (1, form)
        assert findings.agreement(Caller(workspace), audit).ratings == 0


def test_a_late_or_undone_draft_does_not_come_back_over_a_rating(rater):
    rater.save(rater.position(), 4, comment="Fine")
    draft(rater, 0, comment="F")
    assert rater.caller.db.count(Draft) == 0
    draft(rater, 0, scores={"accuracy": 1}, comment="Fine")
    assert rating.revisit(rater.caller, rater.audit, 0).assignment.form.scores == {"accuracy": 1}
    draft(rater, 0, scores={"accuracy": 4}, comment="Fine")
    assert rating.revisit(rater.caller, rater.audit, 0).assignment.form.scores == {"accuracy": 4}


def test_saving_the_same_form_again_drops_an_abandoned_draft(rater):
    position = rater.position()
    rater.save(position, 5)
    rating.keep_draft(rater.caller, rater.audit, position, RatingForm(scores={"accuracy": 2}))
    rater.save(position, 5)
    assert rating.revisit(rater.caller, rater.audit, position).assignment.form.scores == {"accuracy": 5}


def test_work_that_waited_in_a_browser_gives_way_to_later_work(rater):
    def deliver(position, score, waited):
        form = RatingForm(scores={"accuracy": score})
        return rating.keep_draft(rater.caller, rater.audit, position, form, seconds_waited=waited)

    assert deliver(0, 1, waited=3600)
    assert deliver(0, 2, waited=600)
    assert not deliver(0, 3, waited=3600)
    assert rater.next().assignment.form.scores == {"accuracy": 2}
    assert deliver(0, 4, waited=610)
    rater.save(0, 5)
    assert not deliver(0, 1, waited=600)
    assert rater.next().assignment.position == 1


def test_an_unsaved_change_comes_back_until_it_is_saved_or_discarded(rater):
    rater.save(rater.position(), 5)
    draft(rater, 0, scores={"accuracy": 2})
    change = rater.next().assignment
    assert (change.position, change.is_changed, change.saved_scores) == (0, True, {"accuracy": 5})
    assert rating.own_ratings(rater.caller, rater.audit).shown[0].is_changed
    assert rating.discard_change(rater.caller, rater.audit, 0).assignment.position == 1
    assert stored(rater) == [(0, 0, 5)]


def test_a_save_that_waited_for_the_lock_sees_what_was_written_meanwhile(rater, admin, monkeypatch):
    position, read = rater.position(), output_queries.texts
    (run,) = results.all_runs(admin)

    def read_and_be_overtaken(db, output):
        db.write(update(Output, {"run": run.id}, status="empty"), update(RunRow, {"id": run.id}, readers=9))
        return read(db, output)

    monkeypatch.setattr(output_queries, "texts", read_and_be_overtaken)
    with pytest.raises(MedreviewError, match="cannot be rated"):
        rater.save(position, marks=[{"text": "output", "start": 0, "end": 1, "kind": "wrong"}])
    assert stored(rater) == []


def test_a_draft_from_the_hunt_is_kept_but_does_not_jump_the_order(admin):
    run = stored_run(admin.db, 6, {"judge-a": [5, 5, 5, 1, 5, 5]})
    rater = Rater.named(admin.workspace, new_audit(admin, run))
    suspect = rater.position(hunting=True)
    draft(rater, suspect, hunting=True, comment="Wrong dose")
    assert rater.position() == 0 != suspect
    assert rater.next(hunting=True).assignment.form.comment == "Wrong dose"


def test_going_back_and_changing_a_rating_keeps_both(rater, admin):
    rater.rate(2, 4)
    assert rating.go_back(rater.caller, rater.audit, 2).assignment.position == 1
    first = rating.go_back(rater.caller, rater.audit, 1).assignment
    assert (first.position, first.revising, first.form.scores) == (0, True, {"accuracy": 4})
    assert rater.save(0, 1).assignment.position == 2
    assert stored(rater) == [(0, 0, 4), (1, 0, 4), (0, 1, 1)]
    assert findings.agreement(admin, rater.audit).dimensions["accuracy"].humans.mean.value == 2.5
    with pytest.raises(MedreviewError, match="already rated"):
        rater.skip(0)
    with pytest.raises(NotAllowed, match="not been to that output"):
        rating.revisit(rater.caller, rater.audit, 2)


def test_marks_are_kept_through_drafts_and_revisions(rater):
    wrong = Mark(text="output", start=0, end=7, kind="wrong", serious=True, note="Not said 🙂")
    missing = Mark(text="input", start=9, end=10, kind="missing")
    draft(rater, rater.position(), marks=[wrong])
    assert rater.next().assignment.form.marks == [wrong]
    rater.save(0, marks=[wrong])
    assert rating.revisit(rater.caller, rater.audit, 0).assignment.form.marks == [wrong]
    assert rater.save(0, marks=[wrong, missing]).revised
    rating.dispute(rater.caller, rater.audit, 0)
    revisions = rater.caller.db.find(Rating, "revision")
    assert [revision.marks for revision in revisions] == [[wrong], [wrong, missing], [wrong, missing]]


def test_a_mark_must_lie_within_its_text_counted_in_code_points(rater):
    rater.caller.db.write(update(Output, {}, text="🙂\r\né"))
    for start, end in [(0, 5), (4, 5), (2, 2), (3, 1)]:
        with pytest.raises(MedreviewError, match="not a stretch of the output"):
            rater.save(0, marks=[Mark(text="output", start=start, end=end, kind="invented")])
    whole = Mark(text="output", start=0, end=4, kind="invented")
    with pytest.raises(MedreviewError, match="what is missing in the input"):
        rater.save(0, marks=[whole.but(kind="missing")])
    with pytest.raises(MedreviewError, match="Shorten it"):
        rater.save(0, marks=[whole.but(note="x" * 10_001)])
    with pytest.raises(MedreviewError, match="up to 200 marks"):
        draft(rater, 0, marks=[whole] * 201)
    rater.save(0, marks=[whole])
    assert stored(rater) == [(0, 0, 4)]


@pytest.mark.parametrize("hunting", [False, True])
def test_a_deleted_run_takes_its_drafts_and_no_others(admin, hunting, monkeypatch):
    monkeypatch.setattr("medreview.audits.drafts.WRITE_EVERY", 0)
    kept, gone = stored_run(admin.db, 1), stored_run(admin.db, 1, model="other")
    rater = Rater.named(admin.workspace, new_audit(admin, kept, gone))
    for position in (0, 1):
        draft(rater, position, hunting, comment="Half done")
    runs.remove(admin, gone, 0)
    (entry,) = admin.db.find(SampleEntry)
    assert (entry.run, [left.position for left in admin.db.find(Draft)]) == (kept, [entry.position])
    runs.remove(admin, kept, 0)
    assert admin.db.count(Draft) == 0


def test_a_form_off_the_rubric_is_refused(rater):
    for scores in ({}, {"accuracy": 0}, {"accuracy": 3.5}, {"accuracy": 3, "style": 3}):
        with pytest.raises(MedreviewError, match=r"Choose a score|does not ask for"):
            rater.save(0, scores)
    with pytest.raises(MedreviewError, match="A skip takes a reason"):
        rater.save(0, {}, skip_reason=" ")
    with pytest.raises(MedreviewError, match="Shorten it"):
        rater.save(0, comment="x" * 10_001)
    with pytest.raises(NotAllowed, match="not in this audit"):
        rater.save(3)
    assert stored(rater) == []


def test_a_closed_audit_takes_no_rating_but_owns_up_to_one_that_it_has(rater, admin):
    rater.rate(1)
    audits.set_closed(admin, rater.audit, True)
    assert rater.save(0).closed
    with pytest.raises(MedreviewError, match="was not saved"):
        rater.save(1)
    audits.set_closed(admin, rater.audit, False)
    assert rater.rate() == [1, 2]


def test_a_rater_stays_one_person_across_spellings_and_a_new_account(admin):
    run = stored_run(admin.db, 3)
    audit = new_audit(admin, run, raters=["Rater-A"])
    assert rating.claim_name(admin, " rater-a ") == "Rater-A"
    Rater.named(admin.workspace, audit, "Rater-A").rate(1)
    people.add_person(admin, "RATER-A", "admin")
    assert Rater.named(admin.workspace, audit).rate(1) == [1]
    assert Rater.named(admin.workspace, new_audit(admin, run)).rate() == [2]
    assert findings.agreement(admin, run).raters == ["Rater-A"]


def test_the_lead_sees_progress_and_settles_disputes_without_changing_agreement(admin):
    audit = new_audit(admin, stored_run(admin.db, 4), raters=["rater-a", "rater-b", "rater-c"], overlap=1)
    a, b = (Rater.named(admin.workspace, audit, name) for name in ("rater-a", "rater-b"))
    for position, seconds in enumerate([10, 50, 20]):
        rating.save(a.caller, audit, position, RatingForm(scores={"accuracy": 5}), seconds=seconds)
    a.skip(3)
    b.save(0, 3), b.save(1, 4), b.save(2, 5, harm=True)
    outputs, before = order(admin.db, audit), findings.agreement(admin, audit)

    audits.adjudicate(admin, outputs[0], RatingForm(scores={"accuracy": 1}, comment="The dose is wrong"))
    progress = audits.progress(admin, audit)
    assert [(r.name, r.rated, r.skipped, r.median_seconds) for r in progress.raters] == [
        ("rater-a", 3, 1, 20),
        ("rater-b", 3, 0, None),
        ("rater-c", 0, 0, None),
    ]
    assert [(one.output, one.reasons, one.settled) for one in progress.contested] == [
        (outputs[2], ["flagged as harmful"], False),
        (outputs[0], ["clinicians differ on accuracy"], True),
    ]
    assert len(results.open_output(admin, outputs[0]).ratings) == 2
    assert findings.agreement(admin, audit) == before


def test_drafts_in_quick_succession_are_shown_at_once_and_outlast_a_restart(home, monkeypatch):
    monkeypatch.setattr("medreview.audits.drafts.WRITE_EVERY", 3600)
    with open_workspace(read_settings()) as workspace:
        audit = new_audit(Caller(workspace, variables={}), stored_run(workspace.db, 3))
        rater = Rater.named(workspace, audit)
        for comment in ("first", "second"):
            rating.keep_draft(rater.caller, audit, rater.position(), RatingForm(comment=comment))
        rater.save(rater.position())
        rating.keep_draft(rater.caller, audit, rater.position(), RatingForm(comment="third"))
        assert rater.next().assignment.form.comment == "third"
    with open_workspace(read_settings()) as workspace:
        assert [draft.form.comment for draft in workspace.db.find(Draft)] == ["third"]


def test_a_save_reads_nothing_that_grows_with_the_audit_even_beside_another_run(rater, admin, monkeypatch):
    other = stored_run(admin.db, 1)
    rater.rate(1)
    admin.db.write(update(Output, {"run": other}, text="Written meanwhile"))
    cursors, cursor = [], admin.db.cursor
    monkeypatch.setattr(admin.db, "cursor", lambda: cursors.append(1) or cursor())
    rater.save(1)
    # The output that was rated, the rater's drafts, and the next output's entry and texts.
    assert len(cursors) <= 4


def test_the_standing_in_memory_is_what_the_database_holds(admin, workspace):
    rng, run = random.Random(0), stored_run(admin.db, 30)
    names = ["rater-a", "rater-b"]
    both = [new_audit(admin, run, raters=names, overlap=0.5, size=size) for size in (20, 30)]
    for turn in range(40):
        rater = Rater.named(workspace, rng.choice(both), rng.choice(names))
        if (position := rater.position()) is not None:
            rng.choice([rater.save, rater.save, rater.skip])(position)
        if turn == 20:
            rate_in_store(admin.db, both[0], "rater-c", dict.fromkeys(order(admin.db, both[0]), 3))
        for audit in both:
            kept, afresh = workspace.standings.of(audit), Standings(admin.db).of(audit)
            np.testing.assert_equal(asdict(kept), asdict(afresh))
