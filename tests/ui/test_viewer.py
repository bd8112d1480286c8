"""A viewer tries everything, over data in which every text and name holds a marker."""

import importlib
import inspect
import pkgutil
import re
from html import unescape
from itertools import product
from typing import get_args

import pytest
from pydantic_core import to_json

import medreview
from medreview.api import admin as people
from medreview.api import audits, files, findings
from medreview.api.access import OPERATIONS, Caller
from medreview.errors import MedreviewError, NotAllowed
from medreview.exchange.exports.exporting import What
from medreview.records import Item, Job, Judgment, Mark, Output, RatingForm, SkippedRow
from medreview.store.changes import put, update
from medreview.ui.views.agreement import agreement
from medreview.ui.views.base import ACTIONS, FORM_PAGES, VIEWS
from medreview.ui.views.compare import compare
from tests.app import PASSWORD, Visitor
from tests.pupils import LEARNER, SECRET, rated_sheet
from tests.rated import new_audit, order, rate_in_store, stored_run

MARKER = "canary"
RATERS = ["Canary Ann", "Canary Bo"]
FOR_VIEWERS = {
    "files.write_report",
    "findings.agreement",
    "findings.best_first",
    "findings.boards",
    "findings.compare",
    "findings.leaderboard",
    "findings.pairs",
    "findings.scopes",
    "rating.warnings",
}


@pytest.fixture
def scopes(admin):
    """Two runs and their audit."""
    db, skipped = admin.db, [SkippedRow(row="row 1", reason=MARKER)]
    for name, role in (("Canary Lead", "admin"), *product(RATERS, ["reviewer"]), ("board", "viewer")):
        people.add_person(admin, name, role, PASSWORD)
    judges = {"judge-a": [1, 5, 3, 4] * 3, "judge-b": [None, *[4] * 11]}
    runs = [stored_run(db, 12, judges, model=m, statuses={11: "failed"}, skipped=skipped) for m in "ab"]
    audit = new_audit(admin, *runs, raters=RATERS, overlap=1, instructions=MARKER)
    db.write(
        update(Item, {}, input=MARKER, reference=MARKER, source_id=MARKER),
        update(Output, {}, text=MARKER, thinking=MARKER, error=MARKER),
        update(Judgment, {}, explanations={"accuracy": MARKER}, raw=MARKER, error=MARKER),
        update(Job, {}, status="failed", reason=MARKER),
    )
    outputs = [output for output in order(db, audit) if "-11-" not in output]
    mark = Mark(text="output", start=0, end=6, kind="wrong", serious=True, note=MARKER)
    for shift, rater in enumerate(RATERS):
        given = {output: 1 + (number + 2 * shift) % 5 for number, output in enumerate(outputs)}
        rate_in_store(db, audit, rater, given, comment=MARKER, marks=[mark])
    audits.adjudicate(admin, outputs[0], RatingForm(scores={"accuracy": 2}, comment=MARKER))
    return *runs, audit


def test_every_operation(admin, scopes, tmp_path):
    # An operation is listed only once its module is imported.
    for module in pkgutil.iter_modules(medreview.api.__path__):
        importlib.import_module(f"medreview.api.{module.name}")
    viewer, (*runs, audit) = Caller(admin.workspace, "board", signed_in=True, uploads=tmp_path), scopes
    arguments = {"scope": audit, "runs": runs, "entries": runs, "path": tmp_path / "report.html"}
    for name, (function, _) in OPERATIONS.items():
        if name not in FOR_VIEWERS:
            with pytest.raises(NotAllowed, match="A viewer may read only"):
                function(viewer)
            continue
        given = {key: arguments[key] for key in inspect.signature(function).parameters if key in arguments}
        assert MARKER not in to_json(function(viewer, **given)).decode().lower(), name
    assert MARKER not in arguments["path"].read_text().lower()
    for extra in ("texts", "names"):
        with pytest.raises(NotAllowed):
            files.write_report(viewer, audit, tmp_path / "more.html", **{extra: True})
    with pytest.raises(MedreviewError, match="A viewer cannot rate"):
        new_audit(admin, runs[0], raters=["Board"])

    # An admin gets the markers, and the very same figures.
    assert MARKER in findings.compare(admin, runs).model_dump_json()
    named = findings.agreement(admin, audit).model_dump_json()
    unnamed = named.replace(RATERS[0], "rater_01").replace(RATERS[1], "rater_02")
    assert named != unnamed == findings.agreement(viewer, audit).model_dump_json()


class AnyField(dict):
    def __missing__(self, name):
        return {"rater": "board"}.get(name, "1")


def test_every_view_action_form_and_download(url, admin, scopes):
    visitor, (first, second, audit), writes = Visitor(url, "board"), scopes, admin.db.writes
    query = {"output": f"{first}-0-0", "first": first, "second": second, "runs": f"{first},{second}"}
    links = set()
    for name, scope in product(VIEWS, (first, audit, f"{first}-0-0")):
        reply = visitor.view(name, id=scope, which="largest", number=1, **query)
        assert MARKER not in reply.text.lower(), name
        assert name in ("agreement", "compare") or reply.status_code == 403, name
        page = reply.json().get("html", "") + reply.json()["header"]
        assert "data-action" not in page
        links.update(map(unescape, re.findall(r'(?:href|data-lazy)="([^"#]+)"', page)))
    assert len(links) > 4
    for link in links:  # The pages offer nothing that would be refused.
        reply = visitor.get(f"view{link}")
        assert reply.status_code == 200 and not reply.json()["refusals"], link
        assert MARKER not in reply.text.lower(), link
    assert "rater_02" in visitor.get("view").json()["html"]

    viewer = Caller(admin.workspace, "board", signed_in=True)
    for name, action in ACTIONS.items():
        with pytest.raises(NotAllowed):
            action(viewer, AnyField({"id": audit, "judge judge-a": "on"}))
        assert visitor.act(name).status_code in (400, 403), name
    for page in FORM_PAGES:
        assert visitor.get(page).headers["location"] == f"./?page={page}"
    for address in ("config", "gradio_api/info", "gradio_api/queue/join"):
        assert visitor.get(address).status_code == 403

    for what in (*get_args(What), "backup", "judge", "report&texts", "report&names"):
        assert visitor.get(f"download?id={first}&pseudonyms&what={what}").status_code == 403, what
    for scope in scopes:
        report = visitor.get(f"download?id={scope}&what=report").raise_for_status().text
        assert "rater_01" in report and MARKER not in report.lower()
    assert admin.db.writes == writes


def test_nothing_leaks_through_a_probe_a_trial_or_a_taught_judge(admin, cli, endpoint, tmp_path):
    """The teacher repeats a clinician's comment in a guideline."""
    endpoint.script |= {"model": LEARNER, "teacher": f"{SECRET} Mind the {MARKER}."}
    (tmp_path / "pupil.toml").write_text(f'name = "pupil"\nmodel = "model"\nbase_url = "{endpoint.url}"')
    run = medreview.import_file(rated_sheet(tmp_path / "sheet.csv", 60, comment=f"Mind the {MARKER}."))[0].run
    # A probe needs something to change.
    admin.db.write(
        put([o.but(text=f"{o.text} Cough for three days, no fever.") for o in admin.db.find(Output)])
    )
    teacher = ("--teacher", "teacher", "--teacher-base-url", endpoint.url)
    for command in (
        ("judges", "add", tmp_path / "pupil.toml"),
        ("improve", run, "--judge", "pupil", *teacher),
        ("probe", run, "--judge", "pupil@2", "-n", 3),
    ):
        assert (done := cli(*command)).code == 0, done.err
    people.add_person(admin, "lead", "admin", PASSWORD)
    people.add_person(admin, "board", "viewer", PASSWORD)
    viewer = Caller(admin.workspace, "board", signed_in=True, uploads=tmp_path)

    assessed = findings.agreement(viewer, run)
    assert assessed.probes and "pupil@2" in assessed.judges
    files.write_report(viewer, run, tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text()
    assert "was made from pupil@1" in report
    pages = [view(viewer, {"id": run, "runs": run}).html for view in (agreement, compare)]
    for shown in (assessed.model_dump_json(), report, *pages):
        assert not re.search(rf"{MARKER}|[Cc]ough|Note \d|rater-[ab]|scripted", shown)
    assert not re.search(r"page=(?!agreement|compare)|data-action", "".join(pages))
    files.write_report(admin, run, tmp_path / "report.html")
    assert MARKER in (tmp_path / "report.html").read_text()


def test_the_order_of_pseudonyms_says_nothing_of_the_names(admin, cli, tmp_path):
    """Whoever knows the team could otherwise tell that the first row is Ann's."""
    run = stored_run(admin.db, 4)
    audit = new_audit(admin, run, raters=["Ann", "Zoe"], overlap=1)
    for rater in ("Zoe", "Ann"):
        rate_in_store(admin.db, audit, rater, dict.fromkeys(order(admin.db, audit), 4))
    people.add_person(admin, "lead", "admin", PASSWORD)
    people.add_person(admin, "board", "viewer", PASSWORD)
    files.write_report(admin, audit, tmp_path / "report.html")
    for shown in (
        agreement(Caller(admin.workspace, "board", signed_in=True), {"id": audit}).html,
        (tmp_path / "report.html").read_text(),
        *(cli("export", run, "--what", what, "--pseudonyms").out for what in ("scores", "agreement")),
    ):
        assert shown.index("rater_01") < shown.index("rater_02")
