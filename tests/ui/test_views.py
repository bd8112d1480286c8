"""What the views decide, read from the markup that they send."""

import html
import re
from itertools import combinations

import pytest

from medreview.api import audits, results, runs
from medreview.exchange.exports.results import results as exported_results
from medreview.records import Figure, Item, Labels, Output, RatingForm, output_id
from medreview.render.charts import Box, Diagram, Plot, PlotRow, Point, heat_rows
from medreview.store.changes import update
from medreview.store.run_queries import get_run
from medreview.tasks.catalogue import built_in
from medreview.ui import routes  # noqa: F401  It registers the views.
from medreview.ui.views.base import VIEWS, render_header
from tests.rated import ACCURACY, Rater, new_audit, rate_in_store, stored_run


@pytest.fixture
def read(admin):
    """A view's text, with its white space folded."""

    def text_of(page, **query):
        markup = VIEWS[page](admin, query).html
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())

    return text_of


def test_a_stopped_run_is_counted_against_all_that_was_planned(admin, read):
    unwritten = dict.fromkeys(range(28, 60))
    run = stored_run(admin.db, 60, statuses={0: "empty", 1: "empty"} | unwritten, status="stopped")
    assert "26 of 60" in read("runs")
    assert "26 of 60 outputs scored" in read("run", id=run)
    assert "26 of 60" in read("compare")


@pytest.mark.parametrize(
    ("status", "outputs", "step"),
    [
        ("finished", "ok", "Rate blind first"),
        ("failed", "ok", "Rate blind first"),
        ("failed", "failed", "See what went wrong"),
        ("finished", "empty", "See what went wrong"),
        ("paused", "ok", "Open to resume"),
    ],
)
def test_the_list_leads_to_what_can_be_done(admin, read, status, outputs, step):
    stored_run(admin.db, 2, statuses=dict.fromkeys(range(2), outputs), status=status)
    assert read("runs").endswith(step)


def test_a_run_without_judges_leads_to_adding_them(admin, read):
    stored_run(admin.db, 2, {})
    assert read("runs").endswith("Add judges")


@pytest.mark.parametrize(
    ("search", "numbers"),
    [
        ("pain CHEST", [1, 2]),
        ("  chest   pain ", [1, 2]),
        ('"chest pain"', [1]),
        ("“chest pain” fever", [1]),
        ("chest dialogue", [1, 2]),
        ("chest absent", []),
        ("100%", [3]),
        ('"', []),
    ],
)
def test_search_finds_every_word_in_any_order(admin, search, numbers):
    run = stored_run(admin.db, 3)
    for position, text in enumerate(["Chest pain, fever", "Pain in the chest", "100% well"]):
        admin.db.write(update(Item, {"run": run, "position": position}, reference=text))
    assert [row.number for row in results.browse(admin, run, search).rows] == numbers


@pytest.mark.parametrize(
    ("page", "field", "value"),
    [
        *(("agreement", "precision", value) for value in ("0", "1000", "-1", "abc", "nan", "1e999")),
        ("agreement", "subset", "absent"),
        ("agreement", "dimension", "absent"),
        ("agreement", "judge", "absent"),
        ("agreement", "which", "absent"),
        ("agreement", "cell", "9-9"),
        ("compare", "runs", "absent"),
        ("compare", "task", "absent"),
        ("run", "sort", "absent"),
        ("run", "show", "absent"),
    ],
)
def test_a_bad_value_is_refused_by_its_field_and_the_view_is_shown_without_it(
    admin, workspace, page, field, value
):
    run = stored_run(admin.db, 6)
    Rater.named(workspace, new_audit(admin, run)).rate()
    reply = VIEWS[page](admin, {"id": run, field: value})
    assert list(reply.refusals) == [field]
    assert not re.search(r"half_width|Input should", reply.refusals[field])
    # The fold that has the field is opened, so that the refusal can be seen.
    assert reply.html.replace('"estimate" open', '"estimate"') == VIEWS[page](admin, {"id": run}).html


def test_too_many_runs_to_compare_leaves_the_leaderboard(admin):
    many = [stored_run(admin.db, 2, model=f"model-{number}") for number in range(9)]
    reply = VIEWS["compare"](admin, {"runs": ",".join(many)})
    assert "Up to 8 runs" in reply.refusals["runs"]
    assert reply.html.count(" checked") == 9


def test_the_options_show_the_key_that_grades(admin, read):
    """This item was stored with only one of the two options that decline."""
    task = {"name": "my-exam", "grader": "med_halt", "labels": built_in()["med_halt"].labels}
    run = stored_run(admin.db, 1, {}, task=task)
    info = {"question": "Why?", "options": ["Magic", "I do not know", "We do not know"], "gold": [1]}
    admin.db.write(update(Item, {"run": run, "position": 0}, info=info))
    (output,) = admin.db.rows("SELECT id FROM outputs")[0]
    assert "Magic I do not know ✓ Right answer We do not know ✓ Right answer" in read("output", id=output)


def test_a_graded_run_leads_with_its_tasks_headline(make_run, read):
    text = read("run", id=make_run(4, task="med_halt", judges=()))
    assert "Letter accuracy is" in text
    assert "Reward" not in text.partition("By source exam")[0].partition("Outputs")[0]


@pytest.mark.parametrize(
    ("name", "labels", "has_columns"),
    [
        ("med_dialog", built_in()["med_dialog"].labels, True),
        ("saved-from-med-dialog", built_in()["med_dialog"].labels, True),
        ("med_dialog", Labels(), False),
        ("med_halt", built_in()["med_halt"].labels, False),
    ],
)
def test_only_med_dialogs_items_export_a_conversation(admin, name, labels, has_columns):
    run = stored_run(admin.db, 1, {}, task={"name": name, "labels": labels})
    (row,) = exported_results(admin.db, get_run(admin.db, run), tuned={})[1]
    added = {"conversation": "Dialogue 0", "reference_response": "Reference 0"} if has_columns else {}
    assert list(row["info"].items()) == [("id", ""), ("subset", "even"), ("index", 0), *added.items()]


def test_a_plot_keeps_its_dots_on_the_axis():
    plot = Plot([PlotRow("kappa", Figure(value=0.25))], -0.5, 1)
    assert [plot.place(value) for value in (-2, 0.25, 3)] == ["0.00%", "50.00%", "100.00%"]
    assert plot.ticks == [-0.5, 0, 0.5, 1]
    assert Plot([PlotRow("kappa", Figure())], 0, 1).ticks == []


@pytest.mark.parametrize("corner", [1, 2.9, 4.7])
def test_a_diagrams_labels_cover_no_point_and_no_other_label(corner):
    points = [Point(corner + n / 10, corner + n % 2 / 10, f"a-provider:a-model-{n}", "") for n in range(4)]
    diagram = Diagram("Clinicians", "Judge", 1, 5, points)
    boxes = [label.box for label in diagram.labels]
    dots = [Box(diagram.x(point.x), diagram.y(point.y), 10, 10) for point in points]
    assert [label.text for label in diagram.labels] == [point.label for point in points]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert not any(box.overlaps(dot) for box in boxes for dot in dots)
    assert all(box.width / 2 <= box.x <= Diagram.WIDTH - box.width / 2 for box in boxes)


@pytest.mark.parametrize(
    ("judged", "has_texts", "links"),
    [
        ([5, 4, 3, 2, 1], True, ["See the largest disagreements"]),
        ([5, 4, 3, 2, 1], False, []),
        ([1, 2, 3, 4, 5], True, ["Launch the next model"]),
    ],
)
def test_the_answer_leads_on_to_what_can_be_done(admin, read, judged, has_texts, links):
    run = stored_run(admin.db, 40, {"judge-a": judged * 8})
    audit, outputs = new_audit(admin, run), [output_id(run, n, 0) for n in range(40)]
    for rater, scores in (("rater-a", [1, 2, 3, 4, 5]), ("rater-b", [1, 2, 4, 4, 5])):
        rate_in_store(admin.db, audit, rater, dict(zip(outputs, scores * 8, strict=True)))
    if not has_texts:
        admin.db.write(update(Output, {"run": run}, text=""))
    assert (
        re.findall("See the largest disagreements|Launch the next model", read("agreement", id=run)) == links
    )


def test_the_menu_is_in_the_order_of_the_work(admin):
    entries = re.findall(r">(\w+)</a>", render_header(admin, "runs"))
    assert " ".join(entries) == "Launch Import Runs Audits Rate Agreement Judges Compare Settings"


def test_a_long_scales_heat_map_has_only_the_points_that_were_used():
    counts = [[0] * 21 for _ in range(21)]
    counts[3][17] = 2
    rows = heat_rows(counts, ACCURACY.but(scale=(0, 20)), lambda cell, which: cell, chosen="3-17")
    assert [row.clinician_score for row in rows] == [3, 17]
    assert [(cell.ratings, cell.address, cell.is_chosen) for cell in rows[0].cells] == [
        (0, None, False),
        (2, "3-17", True),
    ]


def test_a_judge_off_the_panel_is_shown_but_not_counted(admin, read):
    run = stored_run(admin.db, 1, {"kind": [5], "silent": [None]})
    runs.set_panel(admin, run, ["kind"])
    text = read("output", id=results.browse(admin, run).rows[0].output)
    assert "Reward 1.00 1 of 1 judge" in text
    assert "silent Not on the panel Unreadable" in text
    assert "1 of 2 judges" not in read("run", id=run)


def test_a_settled_output_reopens_with_its_final_score(admin):
    output = results.browse(admin, stored_run(admin.db, 1)).rows[0].output
    audits.adjudicate(admin, output, RatingForm(scores={"accuracy": 2}, harm=True))
    markup = VIEWS["adjudicate"](admin, {"output": output}).html
    assert re.findall(r'(?:value|name)="(\w+)" (?:selected|checked)', markup) == ["2", "harm"]
