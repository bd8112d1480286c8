"""The rating page, and a team's audit."""

import pytest
from playwright.sync_api import expect

from medreview.api import admin as people
from medreview.api import audits, results
from medreview.audits.design import Setup
from medreview.errors import MedreviewError
from medreview.records import Adjudication, Rating
from tests.app import PASSWORD
from tests.endpoint import verdict


@pytest.fixture
def team(admin):
    people.add_person(admin, "lead", "admin", PASSWORD)
    for name in ("rater-a", "rater-b"):
        people.add_person(admin, name, "reviewer", PASSWORD)


@pytest.fixture
def tab(url, admin, team, make_run, open_tab):
    """One rater at the first of five outputs."""
    audits.create(admin, Setup(runs=[make_run()], raters=["rater-a"], size=5))
    return open_tab(url).sign_in("rater-a")


def saved(admin):
    return admin.db.find(Rating, "created")


def test_two_browsers_complete_an_overlapping_audit_by_keyboard(
    url, admin, team, make_run, endpoint, open_tab
):
    endpoint.script["CANARY-judge"] = verdict(1, 2, 3, "CANARY reason")
    runs = [make_run(2, f"CANARY-model-{n}", ["CANARY-judge"]) for n in (1, 2)]
    lead = open_tab(url, f"?page=new-audit&runs={','.join(runs)}").sign_in("lead")
    lead.sees("Choose the runs and the raters")
    lead.pick("Raters", "rater-a", "rater-b")
    lead.sees("Out of reach at this size")
    lead.unfold("Change the proposal")
    lead.field("Per cent rated again").fill("100")
    lead.field("Instructions for raters").fill("Ignore spelling.")
    lead.sees("That is 8 ratings")
    lead.photograph("new-audit-proposal")
    lead.click("Start the audit")
    lead.sees("0 of 8 ratings")

    first, second, replies = open_tab(url).sign_in("rater-a"), open_tab(url), []
    second.page.on("requestfinished", replies.append)
    second.sign_in("rater-b").sees("Ignore spelling.")
    first.sees("Ignore spelling.")
    for turn in range(4):
        for tab, keys in ((first, [*"111hc", *"CANARY", "Escape"]), (second, "545")):
            tab.page.wait_for_selector("#rating")
            assert tab.page.locator("#rating :checked").count() == 0, turn
            tab.rate(*keys)
    first.sees("Your share is done")
    second.sees("Your share is done")

    answered = [request.response() for request in replies]
    traffic = [f"{r.url} {r.all_headers()} {r.body() if r.status == 200 else ''}" for r in answered]
    assert any("Ignore spelling." in text for text in traffic)
    for secret in ("CANARY", *runs):
        assert not [text[:200] for text in traffic if secret in text], secret
    assert len({(rating.rater, rating.output) for rating in saved(admin)}) == len(saved(admin)) == 8

    second.click("See your ratings")
    second.page.on("dialog", lambda dialog: dialog.accept())
    second.click("Show the judges for all")
    second.sees("CANARY reason", "4 lower")
    second.photograph("my-ratings")
    lead.page.reload()
    lead.sees("8 of 8 ratings", "4 of 4 left")
    lead.page.locator(".example a").first.click()
    for name in ("Accuracy", "Completeness", "Clarity"):
        lead.page.get_by_role("combobox", name=name).select_option("2")
    lead.click("Record the final score")
    lead.sees("3 of 4 left")
    assert [set(final.scores.values()) for final in admin.db.find(Adjudication)] == [{2}]
    assert len(saved(admin)) == 8


def test_keys_rate_go_back_and_skip_but_not_while_typing(tab, admin):
    first = tab.position
    tab.press("3", "Enter")
    tab.sees("Choose a score for completeness first")
    tab.press("9", "4", "c", *"5sb?h", "Enter", "Escape", "?")
    tab.sees("How to rate")
    tab.press("1", "Escape")
    tab.rate("2", "w")
    tab.press("b")
    tab.sees("You have been here before")
    assert tab.position == first
    tab.rate("5")
    tab.sees("1 of your 5")
    tab.press("s", "1")
    tab.sees("1 of your 4")
    original, revision, skip = saved(admin)
    assert original.scores == {"accuracy": 3, "completeness": 4, "clarity": 2}
    assert (original.comment.strip(), original.harm, original.disputed) == ("5sb?h", False, True)
    assert (revision.output, revision.scores["accuracy"], revision.blind) == (original.output, 5, True)
    assert (skip.skip_reason, skip.scores) == ("Outside my field", {})


def test_a_failed_save_keeps_the_form_and_a_double_click_saves_once(tab, admin, monkeypatch):
    def full(*_, **__):
        raise MedreviewError("The disk is full.")

    shown = tab.position
    with monkeypatch.context() as broken:
        broken.setattr(admin.db, "write", full)
        tab.press("1", "2", "3", "Enter")
        tab.sees("Not saved; your answers are still here. The disk is full.")
    tab.page.context.set_offline(True)
    tab.press("Enter")
    tab.sees("The app did not answer")
    tab.photograph("rating-not-saved")
    tab.page.context.set_offline(False)
    assert (tab.position, tab.page.locator("#rating :checked").count(), saved(admin)) == (shown, 3, [])

    tab.page.get_by_role("button", name="Save").dblclick()
    expect(tab.page.locator("#rating")).not_to_have_attribute("data-position", shown)
    assert [rating.scores for rating in saved(admin)] == [{"accuracy": 1, "completeness": 2, "clarity": 3}]


def test_a_save_lands_on_the_output_that_its_tab_showed(tab, admin):
    tab.rate("5", "5", "5")
    older = tab.page.inner_text(".written")
    newer = type(tab)(tab.page.context.new_page(), tab.url).load()
    newer.page.wait_for_selector("#rating")
    newer.press("b")
    newer.sees("You have been here before")
    tab.rate("1", "1", "1")
    first, second = saved(admin)
    assert second.output != first.output
    assert results.open_output(admin, second.output).output.text == older


def test_touch_on_a_tablet(url, admin, team, make_run, open_tab):
    audits.create(admin, Setup(runs=[make_run(model="baseline:sample")], raters=["rater-a"], size=1))
    tab = open_tab(url, viewport={"width": 768, "height": 1024}, has_touch=True, is_mobile=True)
    tab.photograph("sign-in-tablet")
    tab.sign_in("rater-a", "not the password").sees("The name or the password is wrong")
    tab.sign_in("Rater-A")
    for scale, point in enumerate((2, 4, 5)):
        tab.page.locator("fieldset").nth(scale).locator(".point").nth(point - 1).tap()
    tab.photograph("rating-tablet")
    tab.page.get_by_role("button", name="Save").tap()
    tab.sees("Your share is done")
    assert list(saved(admin)[0].scores.values()) == [2, 4, 5]


def test_a_lead_adds_and_removes_a_rater(url, admin, make_run, open_tab):
    lead = open_tab(url, "?page=settings")
    lead.field("Name").first.fill("lead")
    lead.field("Password").fill(PASSWORD)
    lead.press("Enter")
    lead.click("Done")
    lead.page.wait_for_url("**/sign-in*")
    lead.sign_in("lead").sees("Reviewers only rate")
    lead.field("Name").first.fill("rater-a")
    lead.press("Enter")
    password = lead.page.inner_text("#password")
    audits.create(admin, Setup(runs=[make_run()], raters=["rater-a"], size=5))
    rater = open_tab(url).sign_in("rater-a", password)
    rater.rate("1", "2", "3")

    lead.click("Done")
    lead.page.on("dialog", lambda dialog: dialog.accept())
    lead.page.get_by_role("row", name="rater-a").get_by_role("button", name="Remove").click()
    lead.sees("Their ratings stay")
    rater.press("1", "2", "3", "Enter")
    rater.sees("You are signed out")
    assert len(saved(admin)) == 1
