"""Where clinicians' marks go once they are saved."""

import random
import re
from itertools import combinations

import pytest

import medreview
from medreview.analysis.marks import fewest_errors
from medreview.api import files, findings
from medreview.judging.teaching import Disagreement, teacher_messages
from medreview.records import Mark, Output, Rating
from medreview.store import output_queries, run_queries
from medreview.store.changes import insert, update
from medreview.tables.read import read_table
from medreview.ui.views.adjudication import adjudication
from medreview.ui.views.agreement import agreement
from medreview.ui.views.compare import compare
from medreview.ui.views.output import one_output
from tests.rated import new_audit, order, rate_in_store, stored_run

TEXT = "🙂 Plan:\r\n=take 20 mg <b>daily</b>, left knee"


def mark(words, serious=True, **fields):
    start = TEXT.index(words)
    return Mark(text="output", start=start, end=start + len(words), kind="wrong", serious=serious, **fields)


@pytest.fixture
def audited(admin):
    """Two raters at two models' four outputs each. Only the first output of the first model has marks."""
    db = admin.db
    runs = [stored_run(db, 4, model=model) for model in ("careless", "careful")]
    audit, output = new_audit(admin, *runs, raters=["Ann", "Bo"], overlap=1), f"{runs[0]}-0-0"
    db.write(update(Output, {"id": output}, text=TEXT))
    for rater in ("Ann", "Bo"):
        rate_in_store(db, audit, rater, dict.fromkeys(order(db, audit), 5))
    missing = Mark(text="input", start=0, end=8, kind="missing", serious=True)
    db.write(
        update(
            Rating, {"id": f"{output}-Ann"}, marks=[mark("20 mg", note="It is 2 mg"), mark("knee", False)]
        ),
        update(Rating, {"id": f"{output}-Bo"}, marks=[mark("=take 20 mg <b>daily"), missing]),
    )
    first = db.get(Rating, id=f"{output}-Ann")
    db.write(insert([first.but(id="later", revision=1, blind=False, marks=[mark("left")])]))
    return runs, audit, output


def errors_of(admin, runs):
    standings = findings.compare(admin, runs).leaderboard
    errors = {standing.summary.model: standing.clinicians.serious_errors for standing in standings}
    return {model: (of.count, of.per_output.value, of.per_output.n) for model, of in errors.items()}


def test_compare_counts_an_error_once_and_only_from_ratings_that_count(admin, audited, cli, tmp_path):
    runs, audit, _ = audited
    assert errors_of(admin, runs) == {"careless": (2, 0.5, 4), "careful": (0, 0, 4)}
    files.write_report(admin, audit, tmp_path / "report.html")
    page = compare(admin, {"runs": ",".join(runs)}).html
    for shown in (page, (tmp_path / "report.html").read_text(), " ".join(cli("compare", *runs).out.split())):
        assert "run from 0.00 for careful (0 in 4 outputs) to 0.50 for careless (2 in 4 outputs)." in shown


@pytest.mark.parametrize("change", [{"marks": []}, {"could_mark": False}, {"audit": None, "queue": "random"}])
def test_no_marks_are_not_no_errors_where_nobody_did_or_could_mark(admin, audited, change):
    runs = audited[0]
    admin.db.write(update(Rating, {} if "marks" in change else {"run": runs[1]}, **change))
    assert errors_of(admin, runs)["careful"] == (None, None, 0)
    assert "0 in 4" not in compare(admin, {"runs": ",".join(runs)}).html


def test_marks_from_the_hunt_for_errors_are_left_out(admin):
    runs = [stored_run(admin.db, 4, model=model) for model in "ab"]
    audit = new_audit(admin, *runs)
    outputs = order(admin.db, audit)
    rate_in_store(admin.db, audit, "rater-a", dict.fromkeys(outputs[:2], 4), marks=[mark("Plan")])
    rate_in_store(admin.db, audit, "rater-a", {outputs[-1]: 1}, queue="hunt", marks=[mark("Plan")])
    assert errors_of(admin, runs) == {"a": (1, 1, 1), "b": (1, 1, 1)}


def test_the_errors_are_the_fewest_that_explain_every_mark():
    rng = random.Random(1)
    for _ in range(200):
        spans = [sorted(rng.sample(range(8), 2)) for _ in range(rng.randrange(6))]
        fewest = next(
            size
            for size in range(6)
            for places in combinations(range(7), size)
            if all(any(start <= place < end for place in places) for start, end in spans)
        )
        assert fewest_errors(Mark(text="output", start=a, end=b, kind="wrong") for a, b in spans) == fewest


def test_the_export_has_the_words_and_says_which_count(audited, cli, tmp_path):
    runs, audit, output = audited
    frame = medreview.results(audit, "marks")
    assert sorted(frame[["rater", "text", "words", "serious", "note", "counted"]].values.tolist()) == [
        ["Ann", "output", "20 mg", True, "It is 2 mg", True],
        ["Ann", "output", "knee", False, "", True],
        ["Ann", "output", "left", True, "", False],
        ["Bo", "input", "Dialogue", True, "", True],
        ["Bo", "output", "=take 20 mg <b>daily", True, "", True],
    ]
    assert set(zip(frame.item_id, frame.model, strict=True)) == {(output, "careless")}
    assert list(medreview.results(runs[1], "marks").columns) == list(frame.columns)
    for ending in ("jsonl", "csv", "xlsx", "parquet"):
        path = tmp_path / f"marks.{ending}"
        assert cli("export", runs[0], "--what", "marks", "--pseudonyms", "-o", path).code == 0
        rows = read_table(path).rows
        assert [row["words"] for row in rows] == list(frame.words)
        assert {row["rater"] for row in rows} == {"rater_01", "rater_02"}


def test_they_show_in_disagreements_the_outputs_page_and_adjudication(admin, audited):
    _, audit, output = audited
    for view, query in (
        (agreement, {"id": audit, "which": "largest"}),
        (one_output, {"id": output}),
        (adjudication, {"id": audit, "output": output}),
    ):
        page = view(admin, query).html
        for shown in ("Wrong, serious", ">20 mg</q>", "It is 2 mg", ">=take 20 mg &lt;b&gt;daily</q>"):
            assert shown in page, view
        if view is not agreement:
            highlighted = re.findall(r"<mark[^>]*>(.*?)</mark>", page)
            assert highlighted == ["Dialogue", "=take ", "20 mg", " &lt;b&gt;daily", "knee"]


def test_a_teacher_reads_them_without_the_raters_names(admin, audited):
    runs, _, output_id = audited
    item, output, (judgment,) = output_queries.get_case(admin.db, output_id)
    disagreement = Disagreement(item, output, judgment, admin.db.find(Rating, output=output_id, revision=0))
    (brief,) = teacher_messages(run_queries.get_run(admin.db, runs[0]).task, [], [disagreement])
    assert "a serious error, wrong: “20 mg”. It is 2 mg" in brief.content
    assert "an error, wrong: “knee”." in brief.content and "missing: “Dialogue”." in brief.content
    assert "Ann" not in brief.content
