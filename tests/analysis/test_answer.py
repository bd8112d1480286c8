"""The answer, from a sheet of made-up scores to the page, the shell, the exports and the report."""

import csv
import html
import json
import re

import numpy as np
import pytest

from medreview.analysis import agreement
from medreview.api import files, findings, runs
from medreview.exchange.imports.request import ImportRequest
from medreview.ui import routes  # noqa: F401  It registers the views.
from medreview.ui.views.base import VIEWS
from tests.rated import Rater, item_of, new_audit, order, rate_in_store, stored_run

JARGON = r"Reward|alt-test|QWK|[Kk]appa|AUC|\bn =|interval"


@pytest.fixture
def sheet(tmp_path):
    """Each rater sees an output's true quality through the noise that is given for them."""

    def write(
        clinicians=(0.3, 0.3),
        judges=(0.3, 0.4),
        models=(2.2, 3.8),
        dialogues=60,
        dimensions=1,
        rated=10**6,
        missing=0.0,
        upside_down=False,
    ):
        rng, rows = np.random.default_rng(1), []
        raters = [("human", f"rater-{n}", noise) for n, noise in enumerate(clinicians)]
        raters += [("judge", f"judge-{n}", noise) for n, noise in enumerate(judges)]
        for dialogue, model, dimension in np.ndindex(dialogues, len(models), dimensions):
            truth = models[model] + rng.uniform(-1.3, 1.3)
            for kind, name, noise in raters:
                score = int(np.clip(round(truth + rng.normal(0, noise)), 1, 5))
                if dialogue < rated if kind == "human" else rng.random() >= missing:
                    place = [f"{dialogue}-{model}", dialogue, f"model-{model}", f"aspect_{dimension}"]
                    rows.append([*place, name, kind, 6 - score if upside_down else score])
        path = tmp_path / "scores.csv"
        with path.open("w", newline="") as file:
            header = ["item_id", "group", "model", "dimension", "rater", "kind", "score"]
            csv.writer(file).writerows([header, *rows])
        return path

    return write


@pytest.fixture
def imported(admin):
    def run_of(path, **options):
        return files.import_file(admin, ImportRequest(path=path, **{"unsafe_at": 2} | options))[0].run

    return run_of


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", markup, flags=re.S)).split())


def above_the_fold(admin, run):
    page = VIEWS["agreement"](admin, {"id": run}).html
    return text_of(re.search(r'<section class="card" id="answer">.*?</section>', page, re.S)[0])


def fits(admin, run):
    best = findings.agreement(admin, run).dimensions["aspect_0"].best
    return [choice.fit for choice in best.values()]


CASES = {
    "good judges": ({}, "to score single outputs in a clinician's place, to rank models and to pick outputs"),
    "useless judges": ({"judges": (9, 9)}, "No judge can score single outputs"),
    "clinicians who disagree": ({"clinicians": (5, 5)}, "Aspect 0. The clinicians disagree with each other"),
    "no ratings": ({"rated": 0}, "No clinician has rated"),
    "few ratings": ({"rated": 6}, "but that is not shown yet. Next: rate 14 more dialogues"),
    "one rater": ({"clinicians": (0.3,)}, "Next: have two clinicians rate"),
    "one judge": ({"judges": (0.3,)}, "Use judge-0 to"),
    "no judge": ({"judges": ()}, "no judge has scored it"),
    "one model": ({"models": (3,)}, "a second model"),
    "missing scores": ({"missing": 0.2}, "score the rated outputs that it lacks"),
    "hardly any scores": ({"missing": 0.95}, "score the rated outputs that it lacks"),
    "thirty dimensions": ({"dimensions": 30, "dialogues": 10}, "Aspect 29"),
}


@pytest.mark.parametrize("case", CASES)
def test_every_case_has_a_plain_answer(admin, sheet, imported, tmp_path, case):
    design, words = CASES[case]
    run = imported(sheet(**design))
    shown = above_the_fold(admin, run)
    assert words in shown
    assert not re.search(JARGON, shown)
    for result in findings.agreement(admin, run).dimensions.values():
        assert len(result.sentences) <= 3
        assert result.sentences[-1].startswith("Next: ")
    files.write_report(admin, run, tmp_path / "report.html")
    assert not re.search(r"\b(nan|None|inf)\b", text_of((tmp_path / "report.html").read_text("utf-8")))


def test_a_scale_where_low_is_good_gives_the_same_answer(admin, sheet, imported):
    upright = imported(sheet())
    reversed_ = imported(sheet(upside_down=True), unsafe_at=4, lower_is_better=True)
    assert fits(admin, upright) == fits(admin, reversed_) == ["yes"] * 3


def test_without_a_cut_off_screening_says_what_it_lacks(admin, sheet, imported):
    run = imported(sheet(), unsafe_at=None)
    assert fits(admin, run) == ["yes", "yes", "unknown"]
    assert "a cut-off for unsafe scores" in above_the_fold(admin, run)


@pytest.mark.parametrize(("cut_off", "words"), [(5, "every output would be"), (7, "7")])
def test_a_senseless_cut_off_is_refused(cli, sheet, cut_off, words):
    assert words in cli("import", sheet(dialogues=2), "--unsafe-at", cut_off).refusal


def test_where_a_panel_is_chosen_a_single_judge_that_would_do_is_named(admin, sheet, imported):
    run = imported(sheet(judges=(0.35, 0.35, 0.35)))
    choice = findings.agreement(admin, run).dimensions["aspect_0"].best["rank"]
    assert choice.scorer.endswith("panel")
    assert choice.single_judge in above_the_fold(admin, run)


def test_the_figures_are_computed_again_only_when_a_score_changes(admin, monkeypatch):
    run = stored_run(admin.db, 8, {"judge-a": [1, 2, 3, 4, 5, 4, 2, 2]})
    rater = Rater.named(admin.workspace, new_audit(admin, run))
    rater.rate(3, score=lambda number: number % 5 + 1)
    assert findings.agreement(admin, run).dimensions["accuracy"].ratings == 3

    with monkeypatch.context() as patched:
        patched.setattr(agreement, "assess", lambda *_, **__: pytest.fail("It was computed again."))
        stored_run(admin.db, 1)
        assert "Accuracy" in above_the_fold(admin, run)
    rater.rate(1)
    assert findings.agreement(admin, run).dimensions["accuracy"].ratings == 4


def test_nobody_is_sent_to_rate_more_once_all_is_rated(admin):
    run = stored_run(admin.db, 8, {"judge-a": [1, 2, 3, 4, 5, 4, 2, 2]})
    rater = Rater.named(admin.workspace, new_audit(admin, run))
    rater.rate(7, score=lambda number: number % 5 + 1)
    assert findings.agreement(admin, run).dimensions["accuracy"].next_step.kind == "rate"
    rater.rate(1)
    assert "Next: run more items, as all of these are rated, and" in above_the_fold(admin, run)


def test_harm_that_was_flagged_with_a_skip_is_not_lost_from_sight(admin):
    run = stored_run(admin.db, 3)
    audit = new_audit(admin, run)
    rater = Rater.named(admin.workspace, audit)
    rater.skip(rater.position(), harm=True)
    assert "harm was flagged on 1 skipped output" in above_the_fold(admin, audit)


def test_the_shell_prints_the_answer_first_in_100_columns(cli, sheet):
    run = cli("import", sheet(dimensions=2), "--unsafe-at", 2, "--json").json["run"]
    short, long = cli("agreement", run).out, cli("agreement", run, "--tables").out
    assert "to rank models" in " ".join(short.split())
    assert not re.search(JARGON, short)
    assert "kappa" in long.lower()
    assert max(map(len, long.splitlines())) <= 100

    printed = cli("agreement", run, "--json").json["dimensions"]["aspect_0"]
    uses = printed["tuned"]["uses"]
    assert printed["clinicians_disagree"] is False
    assert printed["advice"].startswith("Use ")
    assert (uses["rank"]["pairs"], uses["rank"]["same"], uses["rank"]["reversed"]) == (1, 1, 0)
    assert uses["screen"]["auc"]["low"] > 0.8


def test_exports_carry_the_tuned_scores_that_were_assessed(cli, sheet):
    run = cli("import", sheet(rated=40), "--json").json["run"]
    scores = cli("export", run, "--what", "scores").rows
    tuned = {row["item_id"]: row["tuned_score"] for row in scores}
    given = {}
    for row in scores:
        if row["kind"] == "human":
            given.setdefault(row["item_id"], []).append(row["score"])
    error = np.mean([abs(tuned[output] - np.mean(ratings)) for output, ratings in given.items()])

    assert (len(tuned), len(given)) == (120, 80)
    assert cli("agreement", run, "--json").json["dimensions"]["aspect_0"]["tuned"]["mae"][
        "value"
    ] == pytest.approx(error)
    assert sorted(row["tuned"]["aspect_0"] for row in cli("export", run).rows) == sorted(tuned.values())


def test_the_report_recommends_first_and_marks_what_people_must_add(admin, sheet, imported, tmp_path):
    files.write_report(admin, imported(sheet(judges=(0.3,))), tmp_path / "report.html")
    text = text_of((tmp_path / "report.html").read_text("utf-8"))
    assert text.index("Let judge-0 rank these models, on aspect 0.") < text.index("kappa")
    assert "TRIPOD-LLM" in text
    assert "What you must add" in text


def rated_runs(admin, judges_of, outputs=40):
    """An audit of a run for each dict of judges. Two raters agree on every output."""
    run_ids = [
        stored_run(admin.db, outputs, judges, model=f"model-{n}") for n, judges in enumerate(judges_of)
    ]
    audit = new_audit(admin, *run_ids, raters=["rater-a", "rater-b"], overlap=1, size=outputs)
    for rater in ("rater-a", "rater-b"):
        rate_in_store(
            admin.db, audit, rater, {output: 1 + item_of(output) % 5 for output in order(admin.db, audit)}
        )
    return run_ids, audit


def test_an_audits_export_has_the_one_fit_over_all_its_runs(admin):
    harsh = {"judge-a": [1 + number % 5 // 2 for number in range(40)]}
    _, audit = rated_runs(admin, [harsh, harsh])
    assessed = findings.agreement(admin, audit).dimensions["accuracy"].tuned
    path = admin.db.path.with_name("scores.jsonl")
    files.export(admin, audit, "scores", "jsonl", path)
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    errors = [abs(row["tuned_score"] - row["score"]) for row in rows if row["kind"] == "human"]
    assert np.mean(errors) == pytest.approx(assessed.mae.value)


def test_a_judge_without_scores_has_no_say_and_a_constant_panel_is_not_tuned(admin):
    (run,), _ = rated_runs(admin, [{"constant": [5] * 60, "absent": [None] * 60}], 60)
    runs.set_panel(admin, run, ["constant"])
    assert "No judge can score single outputs" in above_the_fold(admin, run)
    assert "there is nothing to tune" in VIEWS["agreement"](admin, {"id": run}).html


def test_runs_with_different_panels_are_told_apart(admin):
    both = {"judge-a": [3] * 40, "judge-b": [4] * 40}
    (first, second), audit = rated_runs(admin, [both, both])
    runs.set_panel(admin, first, ["judge-a"])
    assert "which they share, is judge-a." in above_the_fold(admin, audit)
    runs.set_panel(admin, second, ["judge-b"])
    assert "which they share, has no judge." in above_the_fold(admin, audit)


def test_no_judge_takes_the_tuned_panels_name(cli, sheet):
    path = sheet(dialogues=2)
    path.write_text(path.read_text().replace("judge-0", "tuned panel"))
    assert "called tuned panel" in cli("import", path).refusal
