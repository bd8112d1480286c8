"""The SQL of audits gives what a plain statement of the rules gives, on audits that chance has filled."""

import json
import random

import numpy as np
import pytest

from medreview.api import audits, files
from medreview.audits.blinding import note_seen
from medreview.audits.counting import select_for_audit, select_for_runs
from medreview.audits.holds import Hold
from medreview.audits.queue import choose_next, units_for
from medreview.audits.shares import deal, workload_of
from medreview.records import Audit, Output, Rating, SampleEntry
from medreview.store import audit_queries
from medreview.store.changes import delete, insert
from tests.audits import rules
from tests.rated import new_audit, stored_run

NAMES = ["rater-a", "rater-b", "rater-c", "rater-d"]


def fill(admin, rng):
    """Two runs, and three audits of one or both. Returns the runs, and those still being written."""
    db, task = admin.db, {"has_answer_key": rng.random() < 0.3}
    runs, running = [], set()
    for number in range(2):
        rollouts, status = rng.randint(1, 2), rng.choice(["finished", "stopped", "running"])
        statuses = {rng.randrange(1, 10): rng.choice([None, "failed"]) for _ in range(rng.randrange(3))}
        fields = {"id": f"r{number}", "seed": rng.randrange(99), "status": status, "task": task}
        runs.append(stored_run(db, 5, rollouts=rollouts, statuses=statuses, **fields))
        if status == "running":
            running.add(runs[-1])
    for _ in range(3):
        audit = new_audit(
            admin,
            *rng.sample(runs, rng.randint(1, 2)),
            raters=rng.sample(NAMES, rng.randrange(4)),
            size=rng.randint(3, 8),
            overlap=rng.random(),
            overlap_raters=rng.randint(2, 3),
        )
        for rater in db.get(Audit, id=audit).raters:
            if rng.random() < 0.25:
                rng.choice([audits.hand_on, audits.take_off])(admin, audit, rater)
        audits.set_closed(admin, audit, rng.random() < 0.5)
    outputs, entries = db.find(Output, "id"), db.find(SampleEntry)
    density, ratings = rng.uniform(0.2, 0.7), []
    for output in outputs:
        its_audits = [entry.audit for entry in entries if entry.output == output.id]
        for rater in NAMES:
            if rng.random() < (density if output.status == "ok" else 0.1):
                ratings += revisions(rng, output, rater, its_audits if output.status == "ok" else [])
    db.write(insert(ratings))
    for rater in NAMES[:2]:
        note_seen(db, rater, [output.id for output in outputs if rng.random() < 0.15])
    return runs, running


def revisions(rng, output, rater, its_audits):
    if its_audits and rng.random() < 0.8:
        origin = {"audit": rng.choice(its_audits), "queue": rng.choice(["sample", "sample", "hunt"])}
    else:
        origin = {
            "queue": rng.choice(["imported", "random", "hunt"]),
            "counted_at_source": rng.random() < 0.3,
        }
    for revision in range(rng.choice([1, 1, 2, 3])):
        is_skip = rng.random() < 0.3
        yield Rating(
            id=f"{output.id} {rater} {revision}",
            run=output.run,
            output=output.id,
            rater=rater,
            revision=revision,
            blind=rng.random() < 0.7,
            harm=rng.random() < 0.3,
            **{"skip_reason": "Outside my field"} if is_skip else {"scores": {"accuracy": rng.randint(1, 5)}},
            **origin,
        )


def roles_in(selection):
    counted, set_apart = ({rating.id for rating in part} for part in (selection.ratings, selection.set_apart))
    return counted, set_apart, selection.skipped_as_harmful


@pytest.mark.parametrize("seed", range(12))
def test_the_sample_and_the_ratings_that_count(admin, seed, tmp_path):
    db = admin.db
    runs, running = fill(admin, random.Random(seed))
    all_samples, all_minimums = set(), {}
    for audit in db.find(Audit):
        team = rules.team(db, audit)
        entries = rules.entries_of(db, audit, team, running)
        sample = rules.random_sample(audit, entries, rules.unblinded_outputs(db, audit))
        minimums = {entry.output: rules.minimum_raters(audit, entry) for entry in entries}
        drawn_on = [
            rating
            for rating in db.find(Rating, rater=list(team))
            if rating.audit == audit.id
            or rating.output in sample
            or (rating.output in minimums and rating.queue == "sample")
        ]
        selection = select_for_audit(db, audit)
        assert (selection.sample, roles_in(selection)) == (sample, rules.roles(drawn_on, sample, minimums))
        all_samples |= sample
        all_minimums |= {output: max(n, all_minimums.get(output, 1)) for output, n in minimums.items()}

    expected = rules.roles(db.find(Rating), all_samples, all_minimums)
    assert roles_in(select_for_runs(db, runs, set())) == expected

    complete = {output.id for output in db.find(Output, status="ok")}
    in_view = db.rows("SELECT output, rater, revision, score FROM v_counted_scores ORDER BY ALL")
    counted = [r for r in db.find(Rating, id=list(expected[0])) if r.output in complete]
    assert in_view == sorted((r.output, r.rater, r.revision, r.scores["accuracy"]) for r in counted)
    exported = []
    for run in runs:
        files.export(admin, run, "scores", "jsonl", tmp_path / f"{run}.jsonl")
        exported += map(json.loads, (tmp_path / f"{run}.jsonl").read_bytes().splitlines())
    columns = "item_id", "rater", "revision", "score"
    assert in_view == sorted(tuple(row[name] for name in columns) for row in exported if row["counted"])


@pytest.mark.parametrize("seed", range(12))
def test_the_next_output_and_how_many_are_left(admin, seed):
    db, rng = admin.db, random.Random(seed)
    _, running = fill(admin, rng)
    for audit in db.find(Audit, "created"):
        team = sorted(rules.team(db, audit))
        entries = rules.entries_of(db, audit, team, running)
        for rater in team:
            holds = {}
            for holder in rng.sample(team, rng.randint(0, len(team))):
                entry = rng.choice(entries)
                holds[holder] = Hold(entry.dialogue, entry.unit, 0)
            drafts = [entry.position for entry in entries if rng.random() < 0.1]
            standing = admin.workspace.standings.of(audit.id)
            seen = audit_queries.unblinded_positions(db, audit.id, (rater,))
            units = units_for(db, audit, standing, rater, holds=holds, drafts=drafts, unblinded=seen)
            unblinded = rules.unblinded_outputs(db, audit, seen_by=rater)
            plain_units = rules.units_for(audit, entries, rater, holds, unblinded, drafts)
            assert choose_next(audit, units, None) == choose_next(audit, plain_units, None)
            if audit.raters:
                workload, plain = (
                    workload_of(db, audit, standing, holds),
                    rules.workload(audit, entries, holds),
                )
                assert [part.tolist() for part in workload] == [part.tolist() for part in plain]
                assert deal(audit, workload).tolist() == rules.deal(audit, plain)


def test_a_unit_with_fewer_outputs_takes_nothing_from_another(admin):
    runs = stored_run(admin.db, 6), stored_run(admin.db, 6, model="other", rollouts=2)
    audit = new_audit(admin, *runs, raters=NAMES, size=6)
    # Unit 0 loses one entry, and unit 2 all of them.
    admin.db.write(delete(SampleEntry, position=0), delete(SampleEntry, unit=2))
    standing = admin.workspace.standings.of(audit)
    only_one_entry = np.eye(len(standing.units), dtype=bool)
    expected = [[unit == other for other in range(6)] for unit in standing.units]
    assert standing.any_in_unit(only_one_entry).tolist() == expected
