"""Which ratings count, and which are the random sample."""

import pytest

from medreview.api import audits, files, findings, results, runs
from tests.rated import Rater, item_of, new_audit, order, rate_in_store, stored_run

PAIR = ["rater-a", "rater-b"]


def team(admin, *runs, raters=PAIR, **fields):
    audit = new_audit(admin, *runs, raters=raters, **fields)
    return audit, *(Rater.named(admin.workspace, audit, name) for name in raters)


def counts(admin, scope, subset=None):
    found = findings.agreement(admin, scope, subset)
    return found.ratings, found.sample, found.hunted


def import_ratings(admin, folder, run, outputs, rater="rater-z", **fields):
    rows = (f"{output},accuracy,{rater},human,{1 + item_of(output) % 5}\n" for output in outputs)
    (folder / "scores.csv").write_text("item_id,dimension,rater,kind,score\n" + "".join(rows))
    files.import_file(admin, {"path": folder / "scores.csv", "into": run, **fields})


def test_a_gap_ends_the_sample_until_the_audit_is_closed(admin):
    run = stored_run(admin.db, 6)
    audit, a, b = team(admin, run)
    a.rate(1), b.next()
    assert a.position() == 1
    assert b.rate(2) == [2, 3]
    assert counts(admin, audit) == counts(admin, run) == (3, 1, 0)
    assert "leaves out 2 other rated outputs" in findings.agreement(admin, run).notes[0]

    audits.set_closed(admin, audit, True)
    assert counts(admin, audit) == (3, 3, 0)
    assert findings.agreement(admin, run).notes == [
        "Passed over: 1 output still unrated when the audit was closed."
    ]


def test_a_skip_blocks_the_sample_until_everyone_who_has_begun_has_skipped(admin):
    audit, a, b = team(admin, stored_run(admin.db, 3))
    rate_in_store(admin.db, audit, "rater-b", {order(admin.db, audit)[2]: 4})
    a.skip(0), a.rate()
    assert counts(admin, audit) == (2, 0, 0)
    assert "was skipped by rater-a" in audits.progress(admin, audit).blocker
    b.skip(0)
    assert counts(admin, audit) == (2, 2, 0)
    assert findings.agreement(admin, audit).notes == [
        "Passed over: 1 output that nobody has rated, after a skip."
    ]


def test_the_example_in_the_docs(admin):
    audit, ann, bo = team(admin, stored_run(admin.db, 5))
    outputs = order(admin.db, audit)
    ann.save(0, 5)
    results.open_output(ann.caller, outputs[0]), results.open_output(ann.caller, outputs[1])
    ann.save(0, 2), ann.save(1, 4), bo.save(1, 3), ann.skip(2), ann.save(3, 4), bo.save(4, 1, hunting=True)

    def counted():
        scores = dict(admin.db.rows("SELECT output, score FROM v_counted_scores"))
        return [scores.get(output) for output in outputs]

    assert (counts(admin, audit), counted()) == ((3, 2, 1), [5, 3, None, 4, None])
    bo.save(2, 2)
    assert (counts(admin, audit), counted()) == ((5, 5, 0), [5, 3, 2, 4, 1])


def test_a_harm_flag_counts_even_with_a_skip(admin):
    audit, a, _ = team(admin, stored_run(admin.db, 3))
    a.skip(0, harm=True), a.rate()
    found = findings.agreement(admin, audit).dimensions["accuracy"]
    assert (found.rated, found.judges["panel"].safety.summary) == (2, "caught 0 of 1 unsafe output")


def test_the_hunt_takes_the_worst_first_and_counts_only_once_the_order_reaches_it(admin):
    shuffled = list(map(item_of, order(admin.db, new_audit(admin, stored_run(admin.db, 8)))))
    by_position = {3: (None, 5), 5: (1, 1), 7: (3, 5)}
    scores = [by_position.get(shuffled.index(item), (5, 5)) for item in range(8)]
    run = stored_run(admin.db, 8, {"judge-a": [s[0] for s in scores], "judge-b": [s[1] for s in scores]})
    audit, a, _ = team(admin, run, size=6)
    assert a.rate(score=1, hunting=True) == [5, 3, 7]
    assert counts(admin, audit) == counts(admin, run) == (0, 0, 3)
    assert a.rate() + a.do_more().rate(2) == [0, 1, 2]
    assert counts(admin, audit) == (4, 4, 2)

    audits.set_closed(admin, audit, True)
    assert counts(admin, audit) == (4, 4, 2)
    hunted = findings.examples(
        admin, audit, None, {"dimension": "accuracy", "judge": "panel", "which": "hunted"}
    )
    assert {item_of(one.output) for one in hunted.shown} == {shuffled[5], shuffled[7]}


def test_an_output_that_the_lead_has_seen_goes_to_someone_else_or_else_counts_as_not_blind(admin):
    audit, lead, other = team(admin, stored_run(admin.db, 3))
    results.open_output(lead.caller, order(admin.db, audit)[0])
    assert (lead.rate(score=5), lead.do_more().rate(score=5)) == ([1, 2], [0])
    found = findings.agreement(admin, audit)
    assert (found.sample, found.blind, found.notes[0][:19]) == (3, False, "Not blind: 1 rating")

    assert other.do_more().rate(score=2) == [0]
    found = findings.agreement(admin, audit)
    assert (found.ratings, found.blind, found.dimensions["accuracy"].estimate.value) == (3, True, 4)


def test_looking_at_a_disagreement_does_not_take_it_out_of_the_overlap(admin):
    run = stored_run(admin.db, 2)
    audit, lead, other = team(admin, run, overlap=1)
    other.rate()
    results.open_output(lead.caller, order(admin.db, audit)[0])
    assert lead.rate() == [1, 0]
    for scope in (audit, run):
        found = findings.agreement(admin, scope)
        assert (found.dimensions["accuracy"].humans.loo_mae.n, found.blind) == (2, False)


def test_closing_does_not_drop_an_output_that_was_put_off_for_having_been_seen(admin):
    audit, lead, _ = team(admin, stored_run(admin.db, 5))
    results.open_output(lead.caller, order(admin.db, audit)[1])
    assert lead.rate(3) == [0, 2, 3]
    audits.set_closed(admin, audit, True)
    assert counts(admin, audit) == (3, 1, 0)
    assert "Reopen the audit" in audits.progress(admin, audit).blocker


def test_failed_and_unwritten_outputs_are_outside_both_the_sample_and_the_run(admin):
    run = stored_run(admin.db, 6, statuses={0: "failed", 2: "truncated", 3: None}, status="stopped")
    audit, a, b = team(admin, run)
    a.rate(), b.rate()
    found = findings.agreement(admin, run)
    assert (found.sample, found.dimensions["accuracy"].outputs) == (3, 3)
    assert found.dimensions["accuracy"].estimate.reason == "no interval: every output was rated"
    assert [note[:19] for note in found.notes] == ["Left out: 2 outputs", "A run has not finis"]
    assert counts(admin, audit, "odd") == (2, 2, 0)
    assert not any("Left out" in note for note in findings.agreement(admin, run, "odd").notes)


def test_an_audit_has_its_own_raters_and_a_run_has_them_all(admin):
    run = stored_run(admin.db, 4)
    first, a = team(admin, run, raters=["rater-a"])
    second, b = team(admin, run, raters=["rater-b"])
    a.rate(3), b.rate(2)
    assert [counts(admin, scope) for scope in (first, second, run)] == [(3, 3, 0), (2, 2, 0), (5, 3, 0)]


def test_an_audit_of_shared_items_is_no_sample_of_a_larger_run(admin):
    small, large = stored_run(admin.db, 2, model="one"), stored_run(admin.db, 4, model="two")
    audit, a, b = team(admin, small, large, goal="models")
    a.rate(), b.rate()
    assert [counts(admin, scope) for scope in (audit, small, large)] == [(4, 4, 0), (2, 2, 0), (2, None, 0)]


def test_imported_ratings_are_no_sample_and_fill_no_seat_unless_vouched_for(admin, tmp_path):
    run = stored_run(admin.db, 40)
    audit = audits.solo(admin, run)
    picked = order(admin.db, audit)[:35]
    import_ratings(admin, tmp_path, run, picked)
    found = findings.agreement(admin, run)
    assert (found.ratings, found.sample, found.notes[0][:17]) == (35, None, "Selection unknown")
    assert found.dimensions["accuracy"].estimate.value is None

    rater = Rater.named(admin.workspace, audit)
    rater.skip(0), rater.rate(1)
    assert (counts(admin, audit), counts(admin, run)) == ((1, 1, 0), (36, 1, 0))
    assert Rater.named(admin.workspace, audit, "rater-z").position() == 35

    import_ratings(admin, tmp_path, run, picked, random_sample=True)
    assert findings.agreement(admin, run).dimensions["accuracy"].estimate.n == 35


@pytest.mark.parametrize(("rollouts_rated", "units"), [((0, 1), 30), ((0,), 45)])
def test_a_vouched_sample_of_whole_dialogues_counts_each_once(admin, tmp_path, rollouts_rated, units):
    run = stored_run(admin.db, 50, rollouts=2)
    outputs = [f"{run}-{item}-{rollout}" for item in range(30) for rollout in rollouts_rated]
    outputs += [f"{run}-{item}-1" for item in range(15)] if len(rollouts_rated) == 1 else []
    import_ratings(admin, tmp_path, run, outputs, random_sample=True)
    assert findings.agreement(admin, run).dimensions["accuracy"].estimate.n == units


def test_deleting_one_run_leaves_the_other_its_sample_and_its_queue(admin):
    kept, gone = stored_run(admin.db, 6), stored_run(admin.db, 6, model="other")
    rater = Rater.named(admin.workspace, new_audit(admin, kept, gone, goal="models"))
    rater.rate(8)
    runs.remove(admin, gone, 4)
    assert findings.agreement(admin, kept).sample == 4
    assert len(rater.rate()) == 2


def test_a_rater_who_never_comes_does_not_hold_up_the_sample_after_a_skip(admin):
    run = stored_run(admin.db, 5)
    rater = Rater.named(admin.workspace, new_audit(admin, run, raters=["rater-a", "rater-b"]))
    rater.skip(rater.position())
    rater.rate()
    assert findings.agreement(admin, run).sample == 3
    rater.do_more().rate()
    assert findings.agreement(admin, run).sample == 4
