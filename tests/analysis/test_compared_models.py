"""The models inside an import, their unsafe outputs, and what is printed of their differences."""

import csv
import re

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from medreview.api import files, findings
from medreview.presentation.comparison import cards
from medreview.presentation.leaderboard import board
from medreview.records import Dimension, Figure
from medreview.render.words import figure, p_value
from medreview.ui.views.compare import compare as compare_view
from tests.public_data import public
from tests.rated import new_audit, order, rate_in_store, stored_run

SCORES = dict(
    zip(
        ("good", "fair", "poor"),
        np.random.default_rng(0).integers([[4], [2], [1]], [[6], [6], [4]], (3, 40)),
        strict=True,
    )
)


@pytest.fixture
def sheet(cli, tmp_path):
    """Imports each model's scores by a judge. A clinician gives the same on the first `rated` dialogues."""

    def imported(*flags, scores=SCORES, rated=40, dimension="accuracy", group="dialogue-{number}"):
        path = tmp_path / "sheet.csv"
        with path.open("w", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(["item_id", "group", "model", "dimension", "rater", "kind", "score"])
            for model, given in scores.items():
                for number, score in enumerate(given):
                    output = [f"{model}-{number}", group.format(number=number, model=model), model, dimension]
                    rows.writerow([*output, "judge-a", "judge", score])
                    if number < rated:
                        rows.writerow([*output, "ann", "human", score])
        return cli("import", path, "--json", *flags).json["run"]

    return imported


def standings(admin, *runs):
    return {standing.name: standing for standing in findings.leaderboard(admin, list(runs))}


def test_the_models_of_an_import_pair_by_dialogue_and_a_full_rating_confirms(admin, sheet):
    compared = findings.compare(admin, [sheet("--unsafe-at", 2)])
    good, fair, poor = compared.leaderboard
    assert [standing.summary.model for standing in (good, fair, poor)] == list(SCORES)
    assert poor.summary.dimensions["accuracy"].value == pytest.approx(SCORES["poor"].mean())
    assert poor.clinicians.dimensions["accuracy"].value == pytest.approx(SCORES["poor"].mean())
    assert (poor.summary.outputs, poor.summary.ratings, poor.unlike) == (40, 40, [])

    pair, gaps = compared.pairs[1], SCORES["good"] - SCORES["poor"]
    cell = pair.dimensions["accuracy"]
    assert (pair.first, pair.second, pair.shared_items, pair.unlike) == (good.id, poor.id, 40, [])
    assert cell.judges.unadjusted_p == pytest.approx(stats.ttest_1samp(gaps, 0).pvalue)
    assert (cell.clinicians.difference.value, cell.clinicians.p < 0.05) == (pytest.approx(gaps.mean()), True)

    unsafe, count = poor.clinicians.unsafe, int((SCORES["poor"] <= 2).sum())
    assert (poor.clinicians.basis, unsafe.count, unsafe.rate.n) == ("all", count, 40)
    assert (unsafe.rate.low, unsafe.rate.high) == pytest.approx(
        proportion_confint(count, 40, method="wilson")
    )


@pytest.mark.parametrize(("flags", "basis"), [((), "unknown"), (("--random-sample",), "sample")])
def test_a_partly_rated_import_confirms_only_if_its_sample_is_random(admin, sheet, flags, basis):
    compared = findings.compare(admin, [sheet("--unsafe-at", 2, *flags, rated=35)])
    clinicians = compared.leaderboard[0].clinicians
    assert (clinicians.basis, clinicians.unsafe.rate.n) == (basis, 35)
    assert (compared.pairs[0].dimensions["accuracy"].clinicians.p is None) == (basis == "unknown")
    assert ("Selection unknown" in " ".join(board(compared.leaderboard).cautions)) == (basis == "unknown")


def test_where_low_is_good_high_scores_are_unsafe_and_the_lower_model_is_better(admin, sheet):
    compared = findings.compare(admin, [sheet("--unsafe-at", 4, "--lower-is-better")], ["good", "poor"])
    assert [(s.name, s.clinicians.unsafe.count) for s in compared.leaderboard] == [("poor", 0), ("good", 40)]
    assert "Clinicians rate poor better on accuracy" in cards(compared)[0].findings[1]


def test_with_no_cut_off_and_no_flags_safety_is_not_assessed(admin, sheet, cli):
    run = sheet()
    assert standings(admin, run)["poor"].clinicians.unsafe.count is None
    said = cli("compare", run).out
    assert "Unsafe outputs were not assessed: the rubric has no unsafe score" in said
    assert "nothing unsafe" not in said


def test_a_harm_flag_is_unsafe_without_a_cut_off(admin):
    run = stored_run(admin.db, 10, dimensions=[Dimension(name="accuracy")])
    audit = new_audit(admin, run)
    outputs = order(admin.db, audit)
    rate_in_store(admin.db, audit, "rater-a", dict.fromkeys(outputs[:4], 1))
    rate_in_store(admin.db, audit, "rater-a", {outputs[4]: 5}, harm=True)
    unsafe = standings(admin, run)["writer"].clinicians.unsafe
    assert (unsafe.count, unsafe.rate.n) == (1, 5)


def test_the_hunt_for_errors_stays_out_of_the_rate(admin):
    run = stored_run(admin.db, 40)
    audit = new_audit(admin, run, raters=["rater-a", "rater-b"])
    outputs = order(admin.db, audit)
    rate_in_store(admin.db, audit, "rater-a", dict.fromkeys(outputs[:9], 4) | {outputs[9]: 2})
    rate_in_store(admin.db, audit, "rater-b", dict.fromkeys([outputs[0], *outputs[20:25]], 1), queue="hunt")
    clinicians = standings(admin, run)["writer"].clinicians
    assert (clinicians.basis, clinicians.dimensions["accuracy"].value) == ("sample", pytest.approx(3.8))
    assert (clinicians.unsafe.count, clinicians.unsafe.rate.n, clinicians.unsafe.elsewhere) == (1, 10, 6)


def test_outputs_of_one_dialogue_count_as_one_in_the_interval(admin):
    run = stored_run(admin.db, 10, rollouts=4)
    audit = new_audit(admin, run)
    rate_in_store(admin.db, audit, "rater-a", dict.fromkeys(order(admin.db, audit), 4))
    rate = standings(admin, run)["writer"].clinicians.unsafe.rate
    assert rate.high == pytest.approx(proportion_confint(0, 10, method="wilson")[1])


def test_a_run_is_compared_with_each_model_of_an_import(admin, sheet):
    run = stored_run(admin.db, 30, {"judge-a": [5] * 30}, model="new")
    pair = findings.compare(admin, [run, sheet()], ["poor"]).pairs[0]
    assert (pair.first, pair.shared_items, pair.unshared_items) == (run, 30, 10)
    assert (pair.unlike, pair.prompt_unknown) == ([], True)
    assert pair.dimensions["accuracy"].judges.difference.value == pytest.approx(
        5 - SCORES["poor"][:30].mean()
    )


def test_the_shell_the_page_and_the_report_agree(admin, sheet, cli, tmp_path):
    run = sheet("--unsafe-at", 2)
    said = cli("compare", run).out
    assert max(map(len, said.splitlines())) <= 100
    files.write_report(admin, run, tmp_path / "report.html", False, False)
    for text in (said, compare_view(admin, {"runs": run}).html, (tmp_path / "report.html").read_text()):
        assert "good has a higher reward than fair" in text
        assert f"{(SCORES['poor'] <= 2).sum()} of 40" in text
        assert "Accuracy, by clinicians" in text
    assert "Available: fair, good, poor" in cli("compare", run, "--model", "absent").refusal

    pair = findings.side_by_side(admin, run, run, 1, "good", "poor")
    assert (pair.names, pair.of) == (("good", "poor"), 40)
    assert (pair.first.output.model, pair.first.item.dialogue) == ("good", pair.second.item.dialogue)


def test_models_that_share_no_dialogue_are_said_to_once(sheet, cli):
    said = cli("compare", sheet(group="{model}-{number}")).out
    assert "3 of the 3 pairs of models share too few dialogues to test" in said
    assert "did not all answer the same items" in said


def test_unrelated_imports_have_a_leaderboard_each(admin, sheet):
    first, second = sheet(), sheet(dimension="fluency")
    assert findings.boards(admin) == {"imported": [second], "imported (accuracy)": [first]}


@pytest.mark.parametrize("what", ["results", "scores"])
@pytest.mark.parametrize(
    "launch", [{}, {"task": "med_halt", "options": {"controls": True}}], ids=["dialog", "halt"]
)
def test_an_export_imported_again_is_like_for_like_with_its_run(admin, cli, make_run, tmp_path, what, launch):
    run = make_run(rollouts=2, **launch)
    files.export(admin, run, what, "jsonl", tmp_path / "export.jsonl")
    copy = cli("import", tmp_path / "export.jsonl", "--json").json["run"]
    compared = findings.compare(admin, [run, copy])
    (pair,) = compared.pairs
    assert [pair.unlike, *(standing.unlike for standing in compared.leaderboard)] == [[], [], []]
    assert (pair.shared_items, pair.unshared_items, pair.reward.difference.value) == (5, 0, 0)


def test_namesakes_with_different_recipes_are_no_shared_judge(admin):
    runs = [
        stored_run(admin.db, 2, task={"judge_prompt": f"{how} {{output}}"}) for how in ("Be kind", "Be harsh")
    ]
    compared = findings.compare(admin, runs)
    (card,) = cards(compared)
    assert (compared.pairs[0].judges, compared.pairs[0].namesakes) == ([], ["judge-a"])
    assert card.findings[0].endswith("they share no judge.")
    assert "Add one and the same judge to both" in card.cautions[-1]


@pytest.mark.parametrize(
    ("low", "high", "printed"),
    [
        (-0.09, -0.003, "−0.045 (−0.090 to −0.003)"),
        (-0.09, 0.0004, "−0.0450 (−0.0900 to +0.0004)"),
        (-0.12, -0.01, "−0.04 (−0.12 to −0.01)"),
    ],
)
def test_an_interval_shows_on_which_side_of_zero_it_ends(low, high, printed):
    assert figure(Figure(value=-0.045, low=low, high=high), signed=True) == printed


def test_p_shows_on_which_side_of_the_threshold_it_lies():
    assert list(map(p_value, (0.0496, 0.05004, 0.043, 0.0004))) == ["0.0496", "0.05004", "0.043", "<0.001"]


def test_every_printed_interval_agrees_with_its_p(admin, sheet):
    rng = np.random.default_rng(1)
    scores = {f"model-{n}": np.rint(rng.normal(2.6 + n / 8, 1, 40)).clip(1, 5).astype(int) for n in range(8)}
    verdicts = set()
    for card in cards(findings.compare(admin, [sheet(scores=scores)])):
        for row in card.table.rows:
            for difference, p in (row[1:3], row[3:5]):
                if not p.text:
                    continue
                _, low, high = map(float, re.findall(r"[+-]?\d+\.\d+", difference.text.replace("−", "-")))
                assert (p.text == "<0.001" or float(p.text) < 0.05) == (low > 0 or high < 0)
                verdicts.add(p.detail)
        assert ("has a higher reward" in card.findings[0]) == (card.table.rows[0][2].detail == "clear")
    assert verdicts == {"clear", "not clear", "not clear once adjusted"}


def test_summevals_unsafe_counts(admin, cli):
    path = public("agreement/summeval/ratings.csv")
    with path.open() as file:
        rows = [row for row in csv.DictReader(file) if row["kind"] == "human" and float(row["score"]) <= 2]
    board = standings(admin, cli("import", path, "--unsafe-at", 2, "--json").json["run"])
    assert len(board) == 16
    for model, standing in board.items():
        unsafe = {row["item_id"] for row in rows if row["model"] == model}
        assert (standing.clinicians.unsafe.count, standing.clinicians.unsafe.rate.n) == (len(unsafe), 100)
