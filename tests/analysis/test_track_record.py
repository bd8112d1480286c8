"""A judge's evidence follows it to new runs, and to no other judge."""

import html
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from medreview.api import audits, files, findings
from medreview.records import Audit, Figure, Judgment
from medreview.render.html import environment
from medreview.stats.recheck import recheck
from medreview.store.changes import update
from medreview.ui import routes
from medreview.ui.views.base import ACTIONS, VIEWS
from medreview.ui.views.track_record import judge_evidence
from tests.analysis.test_books import judge_id, teach
from tests.rated import ACCURACY, Rater, item_of, new_audit, order, rate_in_store, stored_run

TEMPLATES = environment(Path(routes.__file__).parent / "templates")
TRUTH = np.array([1, 2, 3, 4] * 20)
LENIENT = TRUTH + 1
NOISE = np.random.default_rng(0).integers(1, 6, 80)


def rate(admin, *runs, size=60):
    audit = new_audit(admin, *runs, size=size)
    outputs = order(admin.db, audit)[: size * len(runs)]
    rate_in_store(admin.db, audit, "rater-a", {output: TRUTH[item_of(output)] for output in outputs})
    return audit, [item_of(output) for output in outputs]


@pytest.fixture
def earlier(admin):
    run = stored_run(admin.db, 80, {"a": LENIENT}, name="last month")
    return run, rate(admin, run)[1]


def read(admin, page, run):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", VIEWS[page](admin, {"id": run}).html)).split())


def test_a_record_has_each_place_in_which_ratings_count_for_the_judge(admin, earlier):
    run, rated = earlier
    pair = [stored_run(admin.db, 80, {"a": TRUTH, "b": NOISE}, model=model) for model in "xy"]
    audit, _ = rate(admin, *pair, size=5)
    unrated = stored_run(admin.db, 4, {"a": TRUTH, "new": TRUTH})
    admin.db.write(update(Judgment, {"run": unrated}, cost=0.25))

    record = findings.track_record(admin, judge_id(admin.db, run))
    assert [(shown.scope, shown.rated) for shown in record.showings] == [
        (audit, 10),
        (pair[1], 5),
        (pair[0], 5),
        (run, 60),
    ]
    kappa = cohen_kappa_score(LENIENT[rated], TRUTH[rated], weights="quadratic")
    accuracy = record.showings[-1].dimensions["accuracy"]
    assert (record.cost, accuracy.qwk.value, accuracy.uses.score.fit) == (0.25, pytest.approx(kappa), "no")
    assert [judge.name for judge in findings.inheritance(admin, unrated).judges] == ["a"]
    # An audit that a run is part of is no evidence from other outputs.
    assert [shown.scope for shown in findings.inheritance(admin, pair[0]).judges[0].showings] == [
        run,
        pair[1],
    ]

    drawn = TEMPLATES.get_template("track_record.html").module.evidence(judge_evidence(record))
    assert "in 3 runs and 1 audit. It last cost $0.2500 an output." in drawn
    assert drawn.count("<table") == 4

    teach(admin.db, run, np.ones(80))
    assert findings.track_record(admin, record.judge).showings == []


def test_only_the_same_judge_with_the_same_rubric_inherits(admin, cli, earlier, tmp_path):
    same = stored_run(admin.db, 4, {"a": TRUTH})
    assert "data-lazy" in VIEWS["run"](admin, {"id": same}).html
    assert "data-lazy" in VIEWS["agreement"](admin, {"id": same}).html
    assert "From last month. Run of" in read(admin, "inherited", same)

    imports = []
    for run in (earlier[0], same):
        files.export(admin, run, "scores", "csv", tmp_path / f"{run}.csv", False)
        imports.append(cli("import", tmp_path / f"{run}.csv", "--json").json["run"])
    for run in (
        stored_run(admin.db, 4, {"b": TRUTH}),
        stored_run(admin.db, 4, {"a": TRUTH}, task={"judge_prompt": "Be strict. {rubric} {material}"}),
        stored_run(admin.db, 4, {"a": TRUTH}, dimensions=[ACCURACY.but(question="Is it right?")]),
        imports[1],
        earlier[0],
    ):
        inherited = findings.inheritance(admin, run)
        assert (inherited.judges, inherited.tuning) == ([], None)
        assert "data-lazy" not in VIEWS["run"](admin, {"id": run}).html


def test_a_fit_carries_over_to_the_same_panel_in_any_order(admin):
    fitted = stored_run(admin.db, 80, {"a": LENIENT, "b": NOISE})
    rate(admin, fitted, size=80)
    run = stored_run(admin.db, 40, {"b": [1, 5] * 20, "a": [4] * 40})
    tuning = findings.inheritance(admin, run).tuning
    # The fit has learnt to take a point off what "a" says, and to pay little heed to "b".
    mean = tuning.dimensions["accuracy"]
    assert (tuning.run, mean.panel, mean.tuned) == (fitted, 3.5, pytest.approx(3, abs=0.1))
    assert "No rating of this run is in that fit" in read(admin, "inherited", run)
    assert findings.inheritance(admin, stored_run(admin.db, 4, {"a": TRUTH})).tuning is None


@pytest.mark.parametrize(
    ("scores", "words"), [(TRUTH, "about as well as it did"), (NOISE, "has fallen on accuracy")]
)
def test_a_short_audit_says_whether_the_evidence_holds(admin, earlier, scores, words):
    teach(admin.db, earlier[0], np.arange(80) < 20)
    run = stored_run(admin.db, 80, {"a": scores})
    assert "short audit" in read(admin, "inherited", run)
    audit = ACTIONS["short_audit"](admin, {"id": run}).go.rpartition("=")[2]
    assert audits.short(admin, run) == audit != audits.solo(admin, run)

    outputs = order(admin.db, audit)
    Rater.named(admin.workspace, audit).rate(3, lambda position: int(TRUTH[item_of(outputs[position])]))
    assert "too little to tell" in read(admin, "inherited", run)
    rest = outputs[3 : admin.db.get(Audit, id=audit).size]
    rate_in_store(admin.db, audit, "rater-a", {output: TRUTH[item_of(output)] for output in rest})
    # It was made longer by the dialogues that taught the judge.
    page = read(admin, "inherited", run)
    assert ("Checked on 30 rated outputs" in page, words in page, "short audit" in page) == (
        True,
        True,
        False,
    )
    assert "data-lazy" in VIEWS["agreement"](admin, {"id": audit}).html


@pytest.mark.parametrize(
    ("value", "reach", "at_ceiling", "result"),
    [
        (0.7, 0.16, False, "holds"),
        (0.7, 0.18, False, "too little to tell"),
        (0.4, 0.27, False, "has fallen"),
        (0.4, 0.29, False, "too little to tell"),
        (0.4, 0.27, True, "too little to tell"),
    ],
)
def test_finding_no_fall_does_not_show_that_it_holds(value, reach, at_ceiling, result):
    here, there = (
        Figure(value=value, low=value - reach, high=value + reach),
        Figure(value=0.7, low=0.6, high=0.8),
    )
    assert recheck(here, there, at_ceiling=at_ceiling).result == result


def test_a_collapse_shows_though_the_earlier_kappa_has_no_interval():
    there = Figure(value=0.86, n=84, reason="no interval: needs 20 dialogues, has 11")
    results = [
        recheck(Figure(value=value, low=value - 0.3, high=value + 0.3, n=30), there, at_ceiling=False).result
        for value in (-0.18, 0.6)
    ]
    assert results == ["has fallen", "too little to tell"]
