"""The same input is the same item, and nothing else is."""

import csv
from collections import defaultdict

import pytest

import medreview
from medreview.api import audits, files, findings, rating, results, runs
from medreview.errors import MedreviewError
from medreview.exchange.imports.request import ImportRequest
from medreview.presentation.leaderboard import board
from medreview.records import Rating, SampleEntry
from tests.public_data import public
from tests.rated import Rater, new_audit, order, stored_run

TASK = """name = "notes"
data = "visits.csv"
prompt = "Write a note on this visit: {dialogue}"
[[dimensions]]
name = "accuracy"
"""


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def imported(admin, path, **fields):
    (result,) = files.import_file(admin, ImportRequest(path=path, **fields))
    return result.run


@pytest.fixture
def sheet(admin, tmp_path):
    """Import a judge's scores. A row gives the cells that are not the usual ones."""

    def make(rows, **in_every_row):
        usual = {"dimension": "accuracy", "rater": "judge-a", "kind": "judge", "score": 3} | in_every_row
        path = tmp_path / f"sheet-{len(list(tmp_path.glob('sheet-*')))}.csv"
        rows = [
            {"item_id": n + 1, "output": f"Note in {path.name}"} | usual | row for n, row in enumerate(rows)
        ]
        return imported(admin, write_rows(path, rows))

    return make


def visits(numbers, **cells):
    return [
        {"input": f"Visit {n}", "score": n % 5 + 1} | {name: cell.format(n) for name, cell in cells.items()}
        for n in numbers
    ]


def pair_of(admin, *compared, same_ids=False):
    (pair,) = findings.compare(admin, list(compared), None, same_ids).pairs
    return pair


def units(admin, audit):
    """The inputs of each unit's outputs."""
    inputs = defaultdict(list)
    for entry in admin.db.find(SampleEntry, audit=audit):
        inputs[entry.unit].append(results.open_output(admin, entry.output).item.input)
    return list(inputs.values())


def test_inputs_pair_whatever_their_spacing_order_reference_and_group(admin, sheet):
    first = sheet(visits(range(24), reference="Note {}", group="patient-{}"))
    second = sheet(visits(range(25, 1, -1), input=" Visit\r\n{}\n", subset="clinic"))
    pair = pair_of(admin, first, second)
    assert (pair.shared_items, pair.unshared_items, pair.other_references, pair.reward.ties) == (
        22,
        4,
        22,
        22,
    )
    gate = medreview.gate(first, against=second)
    assert (gate.checks[0].figure.n, gate.passed) == (22, True)
    assert "On 22 shared items the references differ" in gate.notes[-1]
    shown = findings.side_by_side(admin, first, second, 7)
    assert shown.first.item.input.split() == shown.second.item.input.split()

    audit = new_audit(admin, first, second, goal="models")
    Rater.named(admin.workspace, audit).rate()
    assert findings.agreement(admin, audit).dimensions["accuracy"].dialogues == 22
    assert pair_of(admin, first, second).dimensions["accuracy"].clinicians.ties == 22
    assert all(one.split() == other.split() for one, other in units(admin, audit))


def test_the_same_ids_and_groups_never_pair_two_inputs(admin, sheet):
    first = sheet(visits(range(5), group="{}"))
    second = sheet(visits(range(5), group="{}", input="Another visit {}"))
    assert pair_of(admin, first, second, same_ids=True).shared_items == 0
    with pytest.raises(MedreviewError, match="pair by their input"):
        new_audit(admin, first, second, goal="models")
    audit = new_audit(admin, first, second)
    assert list(map(len, units(admin, audit))) == [1] * 10


@pytest.mark.parametrize("column", ["reference", "subset", "group"])
def test_a_repeated_input_is_told_apart_as_far_as_both_runs_allow(admin, sheet, column):
    both = sheet([{column: "A", "score": 1}, {column: "B", "score": 5}], input="Q")
    for cells, unshared, gap in (({column: "B"}, 1, 3), ({}, 0, 1)):
        pair = pair_of(admin, both, sheet([cells], input="Q", score=2), same_ids=column == "group")
        assert (pair.shared_items, pair.unshared_items) == (1, unshared)
        assert pair.dimensions["accuracy"].judges.difference.value == gap


def test_two_imports_groups_do_not_tell_copies_of_an_input_apart(admin, sheet):
    def twice(start):
        return [{"input": f"Visit {n // 2}", "group": n + start, "score": 1 + n % 2 * 4} for n in range(40)]

    pair = pair_of(admin, sheet(twice(0)), sheet(twice(1)))
    assert (pair.shared_items, pair.unshared_items, pair.reward.difference.value) == (40, 0, 0)


@pytest.mark.parametrize(("of_b", "shared"), [("Visit {}", 5), ("Another visit {}", 0)])
def test_models_that_are_numbered_alike_pair_by_their_inputs(admin, sheet, of_b, shared):
    rows = visits(range(5), item_id="{}", model="A") + visits(range(5), item_id="{}", model="B", input=of_b)
    assert pair_of(admin, sheet(rows)).shared_items == shared


def test_a_vendors_notes_pair_with_a_run_whose_prompt_wraps_the_input(admin, make_run, tmp_path):
    rows = [{"dialogue": f"[doctor] Visit {n}\n[patient] Yes"} for n in range(4)]
    write_rows(tmp_path / "visits.csv", rows)
    (task := tmp_path / "notes.toml").write_text(TASK)
    ours = make_run(4, judges=(), task=str(task), data=str(tmp_path / "visits.csv"), rollouts=2)
    notes = [{"input": row["dialogue"].replace("\n", "\r\n"), "output": "A note"} for row in rows[::-1]]
    theirs = imported(admin, write_rows(tmp_path / "vendor.csv", notes), task=str(task))
    pair = pair_of(admin, ours, theirs)
    assert (pair.shared_items, pair.unshared_items, pair.other_references) == (4, 0, 0)
    assert list(map(len, units(admin, new_audit(admin, theirs, ours, goal="models")))) == [3] * 4


def test_aci_benchs_three_models_and_a_run_share_its_forty_visits(admin, make_run, tmp_path):
    (task := tmp_path / "notes.toml").write_text(TASK)
    every = [make_run(40, judges=(), task=str(task), data=str(public("aci_bench/visits.csv")))]
    for model, column in (("gpt4", "Dialogues"), ("chatgpt", "Dialogues"), ("bart", "dialogue")):
        columns = {"input": column, "output": "note"}
        if model != "bart":
            columns["reference"] = "Reference Summaries"
        every.append(imported(admin, public(f"aci_bench/{model}.csv"), task=str(task), columns=columns))
    assert [pair.shared_items for pair in findings.compare(admin, every).pairs] == [40] * 6
    assert len(order(admin.db, new_audit(admin, *every, goal="models"))) == 160


@pytest.mark.parametrize("grouped", [False, True])
def test_scores_without_inputs_pair_only_if_the_user_says_that_the_ids_are_the_same(
    admin, sheet, cli, grouped
):
    def numbered(numbers, lead):
        return [{"group" if grouped else "item_id": n, "score": n % 3 + 1 + lead} for n in numbers]

    first, second = sheet(numbered(range(1, 31), 2)), sheet(numbered(range(30, 0, -1), 0))
    pair = pair_of(admin, first, second)
    assert (pair.shared_items, pair.unpaired_ids, pair.reward.p) == (0, 30, None)
    assert "--same-ids" in cli("compare", first, second).out
    refused = cli("gate", first, "--against", second)
    assert (refused.code, "--same-ids" in refused.out) == (1, True)

    compared = cli("compare", first, second, "--same-ids", "--json").json
    gap = compared["pairs"][0]["dimensions"]["accuracy"]["judges"]["difference"]
    assert (gap["n"], gap["low"], gap["high"]) == (30, 2, 2)
    assert [standing["unlike"] for standing in compared["leaderboard"]] == [[], []]
    assert "Paired by id alone" in medreview.gate(first, against=second, same_ids=True).notes[-1]
    assert cli("gate", first, "--against", second, "--same-ids").code == 0
    assert "--against" in cli("gate", first, "--min", "reward=0", "--same-ids").refusal


@pytest.mark.parametrize("task", ["med_dialog", "med_halt"])
def test_an_export_is_like_for_like_with_its_own_run(admin, make_run, tmp_path, task):
    run = make_run(3, task=task, rollouts=2)
    paths = [tmp_path / "results.jsonl", tmp_path / "scores.csv"]
    for path in paths:
        files.export(admin, run, path.stem, path.suffix[1:], path, False)
    with paths[1].open(encoding="utf-8-sig", newline="") as file:
        rows = [row | dict.fromkeys(["input", "output", "reference"], "") for row in csv.DictReader(file)]
    for path in (*paths, write_rows(tmp_path / "without_texts.csv", rows)):
        compared = findings.compare(admin, [run, imported(admin, path)])
        (pair,) = compared.pairs
        assert [standing.unlike for standing in compared.leaderboard] == [[], []], path.name
        assert (pair.shared_items, pair.other_references, pair.reward.ties) == (3, 0, 3), path.name


def test_scores_that_never_had_inputs_pair_with_their_own_export(admin, sheet, tmp_path):
    run = sheet([{"score": 1}, {"score": 5}])
    files.export(admin, run, "scores", "csv", tmp_path / "scores.csv", False)
    pair = pair_of(admin, run, imported(admin, tmp_path / "scores.csv"))
    assert (pair.shared_items, pair.paired_by_id, pair.reward.ties) == (2, 0, 2)


def test_models_keep_their_names_beside_a_subset(admin, sheet):
    good = visits(range(4), model="good", subset="ward-{}", score="5")
    poor = visits(range(3, -1, -1), model="poor", subset="ward-{}", score="2")
    compared = findings.compare(admin, [sheet(good + poor)])
    assert [(s.name, s.summary.outputs) for s in compared.leaderboard] == [("good", 4), ("poor", 4)]
    (pair,) = compared.pairs
    assert (pair.shared_items, pair.dimensions["accuracy"].judges.difference.value) == (4, 3)


def test_a_key_seen_in_one_run_is_known_in_another_that_names_the_dialogue_otherwise(admin):
    keyed = [stored_run(admin.db, 2, model=name, task={"has_answer_key": True}) for name in ("one", "two")]
    admin.db.rows("UPDATE items SET dialogue = 'group-' || position WHERE run = ?", keyed[1])
    audit = new_audit(admin, *keyed, goal="models")
    rater = Rater.named(admin.workspace, audit)
    results.open_output(rater.caller, f"{keyed[1]}-0-0")
    rater.rate()
    not_blind = {given.output for given in admin.db.find(Rating, blind=False)}
    assert not_blind == {f"{run}-0-0" for run in keyed}


def test_a_dimension_that_two_runs_spell_differently_is_one(admin, sheet, tmp_path):
    spelling = {
        sheet(visits(range(20), score=score), dimension=name): name
        for name, score in (("Accuracy", "5"), ("accuracy", "3"))
    }
    upper, lower = spelling
    assert medreview.gate(upper, against=lower, minimums={"accuracy": 4}).passed

    audit = new_audit(admin, upper, lower, goal="models", raters=["ann", "bo"], overlap=1)
    ann, bo = (Rater.named(admin.workspace, audit, name) for name in ("ann", "bo"))
    ann.rate(score=5)
    bo.rate(2, score=1)
    assert all(list(given.scores) == [spelling[given.run]] for given in admin.db.find(Rating))
    for position in (0, 1):
        assert rating.revisit(ann.caller, audit, position).assignment.form.scores == {"Accuracy": 5}
        ann.save(position, {"Accuracy": 5})
    assert len(admin.db.find(Rating)) == 42
    assert len(audits.progress(admin, audit).contested) == 2

    compared = findings.compare(admin, [upper, lower])
    cell = compared.pairs[0].dimensions["Accuracy"]
    assert (compared.pairs[0].unlike, cell.judges.difference.value, cell.clinicians.ties) == ([], 2, 20)
    means = board(compared.leaderboard).means
    assert means.headers == ["Model", "Accuracy, by judges", "Accuracy, by clinicians"]
    assert [[cell.text[:4] for cell in row[1:]] for row in means.rows] == [["5.00", "4.90"], ["3.00", "4.90"]]

    files.export(admin, audit, "scores", "csv", tmp_path / "audit.csv", False)
    again = imported(admin, tmp_path / "audit.csv")
    assert len(runs.settings(admin, again).task.rubric.dimensions) == 1
    for scope in (audit, again):
        assert findings.agreement(admin, scope).ratings == 42
