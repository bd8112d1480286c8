"""What open pages show while the app cannot save, and once it can again."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from medreview.records import Rating
from medreview.store.durable.lease import Lease
from tests.hosting.test_durability import started
from tests.rated import new_audit, stored_run

WARNING = "Nothing can be saved now"


@pytest.fixture(autouse=True)
def durable(home, tmp_path, monkeypatch):
    monkeypatch.setenv("MEDREVIEW_DURABLE_DIR", str(tmp_path / "durable"))


def test_open_pages_follow_an_update(url, workspace, admin, open_tab, tmp_path, monkeypatch):
    run = stored_run(workspace.db, 2)
    rater = open_tab(url, f"?page=review&id={new_audit(admin, run, raters=['Ann'])}")
    rater.page.get_by_role("textbox").fill("Ann")
    rater.press("Enter")
    rater.page.wait_for_selector("#rating")

    with ExitStack() as apps:
        # An app that starts without seeing this one saves, and this one gives way to it.
        with monkeypatch.context() as patch:
            patch.setattr(Lease, "_others", lambda self: [])
            other = apps.enter_context(started(home=tmp_path / "other"))
        workspace.keep_up()
        monkeypatch.setattr(other.engine, "mark_interrupted", lambda: None)  # No calls are really made.
        unfinished = stored_run(other.db, 2, status="running")
        other.durability.send()
        workspace.keep_up()
        rater.press("2", "Enter")
        rater.sees(WARNING, "your answers are still here")
        lead = open_tab(url, "?page=runs")
        expect(lead.page.get_by_role("link", name="Open", exact=True)).to_be_visible()
        lead.go(f"?page=run&id={unfinished}")
        lead.sees(WARNING, "Another app is carrying out this run")
        form = open_tab(url, "restore")
        form.sees(WARNING)
        rater.photograph("rating-while-waiting")
        lead.photograph("run-elsewhere")
    workspace.keep_up()
    workspace.tidy()

    lead.sees("The program ended before this did")
    rater.sees("The app can save again")
    for tab in (rater, lead, form):
        expect(tab.page.get_by_text(WARNING)).to_have_count(0)
    rater.photograph("rating-after-waiting")
    rater.rate()
    assert [list(rating.scores.values()) for rating in workspace.db.find(Rating)] == [[2]]

    lead.go(f"?page=delete-run&id={run}")
    lead.sees("It remains in backups and exports")
