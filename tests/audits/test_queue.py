"""Who is offered which output."""

import random
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from medreview.api import audits, results
from medreview.audits.holds import Hold
from medreview.audits.queue import choose_next
from medreview.audits.shares import share_of
from medreview.errors import MedreviewError
from medreview.records import Audit, SampleEntry
from medreview.store.changes import update
from tests.audits import rules
from tests.rated import Rater, item_of, new_audit, order, stored_run

PAIR = ["rater-a", "rater-b"]


def pair(admin, *runs, **fields):
    audit = new_audit(admin, *runs, raters=PAIR, **fields)
    return [Rater.named(admin.workspace, audit, name) for name in PAIR]


def test_two_raters_who_ask_at_once_get_different_outputs(admin):
    raters, together = pair(admin, stored_run(admin.db, 2)), threading.Barrier(2)

    def ask(rater):
        together.wait()
        return rater.position()

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(ask, raters)) == [0, 1]


def test_raters_at_work_together_rate_each_output_once(admin):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(Rater.rate, pair(admin, stored_run(admin.db, 10)))
    assert sorted(first + second) == list(range(10))


def test_a_first_rating_leaves_the_output_in_the_second_raters_queue(admin):
    a, b = pair(admin, stored_run(admin.db, 3), overlap=1)
    assert (a.rate(), b.rate(), a.rate()) == ([0, 1, 2], [0, 1, 2], [])
    progress = audits.progress(admin, a.audit)
    assert (progress.ratings_done, progress.ratings_wanted, progress.sample) == (6, 6, 3)


def test_a_held_output_is_reported_and_comes_free_when_the_hold_runs_out(admin):
    a, b = pair(admin, stored_run(admin.db, 1))
    b.do_more()
    assert a.position() == 0
    assert (b.next().assignment, b.next().held, b.next().left) == (None, 1, 0)
    assert audits.progress(admin, a.audit).blocker == "Number 1 in the random order is open with rater-a."

    admin.workspace.holds.seconds = 0
    a.next()
    assert b.position() == 0
    b.save(0, 2)
    a.save(0, 5)  # A late rating is still a rating.
    assert [r.scores for r in results.open_output(admin, order(admin.db, a.audit)[0]).ratings] == [
        {"accuracy": 5},
        {"accuracy": 2},
    ]


def test_a_rater_who_is_reading_the_judges_does_not_hold_the_second_seat(admin):
    a, b = pair(admin, stored_run(admin.db, 1), overlap=1, show_judges=True)
    assert a.save(a.position()).judges
    assert b.position() == 0


def test_a_skipped_output_goes_to_the_other_rater(admin):
    a, b = pair(admin, stored_run(admin.db, 3))
    assert a.skip(a.position()).assignment.position == 1
    assert b.position() == 0


def test_a_rater_gets_every_models_output_for_a_dialogue_even_if_another_left_it_half_done(admin):
    runs = [stored_run(admin.db, 2, model=name) for name in ("one", "two")]
    a, b = pair(admin, *runs, goal="models")
    admin.workspace.holds.seconds = 0
    assert (a.rate(1), b.rate(), b.do_more().rate()) == ([0], [0, 1], [2, 3])
    assert a.rate() == [1]


def test_outputs_that_a_run_never_wrote_hold_nothing_up(admin):
    whole = stored_run(admin.db, 2, model="one")
    stopped = stored_run(admin.db, 2, model="two", statuses={0: None, 1: "failed"}, status="stopped")
    rater = Rater.named(admin.workspace, new_audit(admin, whole, stopped))
    assert len(rater.rate()) == 2
    assert (rater.next().unwritten, audits.progress(admin, rater.audit).sample) == (0, 2)


def test_outputs_still_being_written_are_waited_for(admin):
    other, rater = pair(admin, stored_run(admin.db, 2, statuses={0: None}, status="running"))
    assert (len(other.rate()), rater.next().unwritten, rater.next().share) == (1, 1, 1)
    assert "has not been written yet" in audits.progress(admin, rater.audit).blocker


def test_another_team_on_the_same_run_is_not_starved_and_nobody_rates_twice(admin):
    run = stored_run(admin.db, 3)
    assert Rater.named(admin.workspace, new_audit(admin, run)).rate(2) == [0, 1]
    assert Rater.named(admin.workspace, new_audit(admin, run)).rate() == [2]
    others = new_audit(admin, run, raters=["rater-b"])
    assert Rater.named(admin.workspace, others, "rater-b").rate() == [0, 1, 2]


def test_the_order_is_a_seeded_shuffle_that_ignores_the_scores(admin):
    def items(**fields):
        audit = new_audit(admin, stored_run(admin.db, 200, **fields))
        return list(map(item_of, order(admin.db, audit)))

    first = items()
    assert sorted(first) == list(range(200))
    assert first == items(judges={"judge-a": [1, 5] * 100}) != items(seed=7)
    # A uniform shuffle puts 25 of each half in the first 50, and rises 99.5 times; these are 3 sigma.
    assert 16 <= sum(item < 100 for item in first[:50]) <= 34
    assert 87 <= sum(a < b for a, b in pairwise(first)) <= 112


def test_with_several_runs_dialogues_are_shuffled_and_so_are_the_models_within_each(admin):
    runs = [stored_run(admin.db, 200, model=name) for name in ("one", "two")]
    outputs = order(admin.db, new_audit(admin, *runs, goal="models"))
    items = list(map(item_of, outputs[::2]))
    assert items == list(map(item_of, outputs[1::2]))
    assert 14 <= sum(item < 100 for item in items[:50]) <= 36
    assert items != sorted(items, key=str)
    # Runs' ids are random, so this bound is 5 sigma.
    assert 65 <= sum(output.startswith(runs[0]) for output in outputs[::2]) <= 135


def test_any_start_of_the_order_has_the_overlap_asked_for(admin):
    audit = new_audit(admin, stored_run(admin.db, 200), raters=PAIR, overlap=0.3, size=20)
    assert audits.progress(admin, audit).ratings_wanted == pytest.approx(26, abs=1)
    audits.enlarge(admin, audit, 200, ["rater-c"])
    assert audits.progress(admin, audit).ratings_wanted == pytest.approx(260, abs=2)
    with pytest.raises(MedreviewError, match="can only grow"):
        audits.enlarge(admin, audit, 100, [])


def test_the_proposal_fits_the_time_and_says_what_is_out_of_reach(admin):
    run = stored_run(admin.db, 600)
    long, short = (
        audits.propose(admin, {"runs": [run], "raters": PAIR, "minutes": minutes}) for minutes in (20, 0.5)
    )
    assert long.minutes_each == pytest.approx(20, rel=0.05)
    assert (long.size * long.overlap >= 30, long.out_of_reach) == (True, [])
    assert short.out_of_reach[0].startswith("No verdicts or intervals")


def test_runs_that_cannot_be_rated_together_are_refused(admin):
    run = stored_run(admin.db, 2)
    with pytest.raises(MedreviewError, match="another rubric"):
        new_audit(admin, run, stored_run(admin.db, 2, task={"has_answer_key": True}))
    with pytest.raises(MedreviewError, match="at least two runs"):
        new_audit(admin, run, goal="models")


def overlap_only(admin, audit, position):
    admin.db.write(update(SampleEntry, {"audit": audit}, overlap_draw=0.9))
    admin.db.write(update(SampleEntry, {"position": position}, overlap_draw=0.1))


def test_the_example_in_the_queues_docstring(admin):
    ann, bo = pair(admin, stored_run(admin.db, 5), overlap=0.5)
    overlap_only(admin, ann.audit, 1)
    results.open_output(ann.caller, order(admin.db, ann.audit)[2])
    pages = [ann.next(), bo.next(), ann.save(0), ann.save(1), bo.save(1), ann.save(3)]
    pages += [ann.do_more().next(), bo.save(2)]
    assert [page.assignment and page.assignment.position for page in pages] == [0, 1, 1, 3, 2, None, 4, None]
    assert [page.share for page in pages] == [3, 3, 3, 3, 3, 3, 4, 2]


@pytest.mark.parametrize("handed_on", [False, True])
def test_the_example_in_the_docstring_of_shares(admin, handed_on):
    ann, bo = pair(admin, stored_run(admin.db, 4), overlap=0.5)
    overlap_only(admin, ann.audit, 3)
    assert (ann.rate(), ann.next().more) == ([0, 1, 3], 1)
    if handed_on:
        audits.hand_on(admin, ann.audit, "rater-b")
    else:
        ann.do_more()
    assert (ann.rate(), audits.progress(admin, ann.audit).sample) == ([2], 4)
    assert bo.do_more().rate() == [3]


def test_raters_who_come_one_after_another_finish_equal_shares_of_several_models(admin):
    runs = [stored_run(admin.db, 4, model=name) for name in ("one", "two", "three")]
    audit = new_audit(admin, *runs, raters=[*PAIR, "rater-c"], goal="models", overlap=0.5)
    for name in ("rater-c", *PAIR):
        rater = Rater.named(admin.workspace, audit, name)
        assert (rater.next().share, len(rater.rate()), rater.next().share) == (6, 6, 6)
    progress = audits.progress(admin, audit)
    assert (progress.ratings_done, progress.ratings_wanted, progress.sample) == (18, 18, 4)


def random_audit(rng):
    raters, models = [f"rater-{name}" for name in "abcde"[: rng.randint(1, 5)]], rng.randint(1, 3)
    audit = Audit(
        name="",
        runs=["run"] * models,
        raters=raters,
        size=12,
        overlap=rng.random(),
        overlap_raters=rng.randint(2, 3),
    )
    entries = []
    for unit in range(audit.size):
        # With one model, two units can be rollouts of one dialogue.
        dialogue, overlap_draw = str(rng.randrange(8) if models == 1 else unit), rng.random()
        for _ in range(models):
            status, at = "ok" if rng.random() < 0.9 else "failed", len(entries)
            entries.append(rules.PlainEntry(at, unit, str(at), dialogue, overlap_draw, status))
    return audit, entries


def state_of(audit, entries, rater, holds, unblinded=()):
    share = share_of(audit, rules.workload(audit, entries, holds), rater)
    return choose_next(audit, rules.units_for(audit, entries, rater, holds, unblinded, ()), share)


def play(rng, audit, entries, unblinded, mishaps):
    """Raters take turns at random. A share of them, `mishaps`, end in a skip, and a few in being excused."""
    holds, open_with, given, present = {}, {}, Counter(), set(audit.raters)
    idle = set()
    while present - idle:
        rater = rng.choice(sorted(present))
        if entry := open_with.pop(rater, None):
            if rng.random() < mishaps / 3 and len(present) > 1:
                present.remove(rater)
                audit = audit.but(excused=[*audit.excused, rater])
                del holds[rater]
                idle.clear()
                continue
            given[rater, entry.output] += 1
            entry.in_order.add(rater)
            (entry.skipped if rng.random() < mishaps else entry.rated).add(rater)
            entry.blind.update({rater} & entry.rated if entry.output not in unblinded[rater] else ())
            idle.clear()
        if (position := state_of(audit, entries, rater, holds, unblinded[rater]).position) is not None:
            open_with[rater] = entry = entries[position]
            holds[rater] = Hold(entry.dialogue, entry.unit, 0)
            idle.discard(rater)
        elif holds.pop(rater, None):
            idle.clear()
        else:
            idle.add(rater)
    return given, present


def test_with_no_mishap_every_output_gets_exactly_its_raters():
    for seed in range(100):
        rng = random.Random(seed)
        audit, entries = random_audit(rng)
        play(rng, audit, entries, defaultdict(set), 0)
        expected = [rules.target_raters(audit, entry) if entry.status == "ok" else 0 for entry in entries]
        assert [len(entry.blind) for entry in entries] == expected, seed


@pytest.mark.parametrize("one_after_another", [True, False])
def test_shares_are_equal_and_are_what_each_rater_was_told(one_after_another):
    for seed in range(80):
        rng = random.Random(seed)
        audit, entries = random_audit(rng)
        for entry in entries:
            entry.status, entry.dialogue = "ok", str(entry.unit)
        told = {rater: state_of(audit, entries, rater, {}).share for rater in audit.raters}
        assert max(told.values()) - min(told.values()) <= len(audit.runs), seed
        present, holds = rng.sample(audit.raters, len(audit.raters)), {}
        while present:
            rater = present[0] if one_after_another else rng.choice(present)
            state = state_of(audit, entries, rater, holds)
            assert state.share == told[rater], seed
            if state.position is None:
                assert state.done == told[rater], seed
                present.remove(rater)
                continue
            entry = entries[state.position]
            if holds.get(rater) == Hold(entry.dialogue, entry.unit, 0):
                for names in (entry.rated, entry.blind, entry.in_order):
                    names.add(rater)
            holds[rater] = Hold(entry.dialogue, entry.unit, 0)
        assert all(len(entry.rated) == rules.target_raters(audit, entry) for entry in entries), seed


def test_whoever_skips_leaves_or_peeks_nobody_gets_an_output_twice_and_no_seat_stays_empty():
    for seed in range(200):
        rng = random.Random(seed)
        audit, entries = random_audit(rng)
        unblinded = defaultdict(set, {"rater-a": {entry.output for entry in entries if rng.random() < 0.3}})
        given, stayed = play(rng, audit, entries, unblinded, 0.15)
        assert set(given.values()) == {1}, seed
        for entry in entries:
            has_its_raters = len(entry.rated) >= rules.target_raters(audit, entry)
            filled = has_its_raters or stayed <= entry.rated | entry.skipped
            assert filled if entry.status == "ok" else not entry.rated, seed
