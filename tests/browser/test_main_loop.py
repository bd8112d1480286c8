"""From launch to agreement, as a lead does it."""

import asyncio
import csv
import threading

from playwright.sync_api import expect

from medreview.api import providers, results
from tests.endpoint import error, ordinary, verdict

KEY = "sk-CANARY-typed-in-the-browser"


def connect(tab, endpoint):
    tab.sees("Before you launch")
    tab.unfold("Connect a provider")
    tab.pick("Service", "Another OpenAI-compatible address")
    tab.field("Name to save it under").fill("ward")
    tab.field("Address").fill(endpoint.url)
    tab.field("Key").fill(KEY)
    tab.click("Connect and list")
    tab.sees("Connected.")


def test_launch_rate_agree_restart(app, endpoint, open_tab, home):
    endpoint.script = {
        "judge-a": verdict(4, 3, 5, "Hb <LLN and ${plt} >ULN"),
        "judge-b": "I cannot assess this.",
    }
    tab = open_tab(app.start().url)
    connect(tab, endpoint)
    tab.field("Items").fill("4")
    tab.pick("Models", "ward:writer")
    tab.pick("Judges", "ward:judge-a", "ward:judge-b")
    tab.sees("4 to write and 8 to judge", "127.0.0.1", "The first prompt")
    assert not endpoint.seen

    tab.page.get_by_role("button", name="Launch").click()
    tab.sees("The reward is 0.80", "1 of 2 judges")
    assert {call.headers["authorization"] for call in endpoint.seen} == {f"Bearer {KEY}"}
    tab.click("Rate blind first")
    tab.field("Your name").fill("rater-a")
    tab.press("Enter")
    tab.rate("2", "3", "5")
    tab.click("Your ratings")
    tab.page.get_by_role("button", name="Show the judges", exact=True).click()
    tab.sees("Hb <LLN and ${plt} >ULN", "2 higher")
    tab.click("Back to rating")
    drafted = tab.page.wait_for_selector("#rating").get_attribute("data-position")
    with tab.page.expect_response(lambda reply: "half done" in (reply.request.post_data or "")):
        tab.press("4", "1", "c")
        tab.page.keyboard.type("half done")

    app.stop(kill=True)
    app.start()
    tab.page.reload()
    assert tab.position == drafted
    expect(tab.field("Comment")).to_have_value("half done")
    assert tab.page.locator("#rating :checked").evaluate_all("all => all.map(one => one.value)") == ["4", "1"]
    tab.click("See agreement")
    tab.sees("1 rating of 1 output by 1 clinician", "for a first verdict")
    tab.click("How closely does each judge agree?")
    tab.sees("+2.00")
    tab.click("Where do they differ?")
    tab.page.get_by_label("1 rating of 2 where the judge gave 4").click()
    tab.sees("Clinician 2, judge 4")
    tab.click("Open the output")
    tab.sees("Reward 0.80", "Unreadable")
    tab.press("Escape")
    tab.click("Runs")
    tab.click("ward:writer on med_dialog")
    tab.click("Rename or delete")
    tab.click("Delete this run")
    tab.click("Delete the run and 1 rating")
    tab.sees("There are no runs yet")

    app.stop()
    for path in (app.log, *filter(lambda path: path.is_file(), home.rglob("*"))):
        assert KEY.encode() not in path.read_bytes(), path


def test_a_run_outlives_its_tab_and_can_be_stopped_resumed_and_judged_again(url, admin, endpoint, open_tab):
    release = threading.Event()

    async def held_back(call):
        while len(endpoint.calls("writer")) > 2 and not release.is_set():
            await asyncio.sleep(0.02)
        return ordinary(call)

    endpoint.script = {"writer": held_back, "judge-b": lambda _: error(401, "Bad key")}
    endpoint.fail_checks = {"judge-b"}
    tab = open_tab(url)
    connect(tab, endpoint)
    tab.pick("Models", "ward:writer")
    tab.pick("Judges", "ward:judge-b")
    expect(tab.page.locator(".beside li")).to_contain_text("ward:judge-b")
    tab.page.get_by_role("button", name="Launch").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("judge-b")
    assert results.all_runs(admin) == []

    tab.page.locator(".token", has_text="ward:judge-b").locator(".token-remove").click()
    tab.pick("Judges", "ward:judge-a")
    expect(tab.page.locator(".beside li")).to_contain_text("ward:judge-a")
    tab.page.get_by_role("button", name="Launch").click()
    tab.sees("The run goes on if you close this tab", "of 60")
    tab.photograph("run-live")
    tab.load("?page=runs")
    tab.click("Stop")
    tab.click("Open to resume")
    release.set()
    tab.click("Resume")
    tab.sees("30 of 30 outputs scored")

    written = len(endpoint.calls("writer"))
    tab.click("Add judges")
    tab.pick("Judges", "baseline:source-overlap")
    tab.sees("30 calls")
    tab.click("Add the judges")
    expect(tab.page.get_by_role("group", name="Judge", exact=True)).to_contain_text("baseline:source-overlap")
    assert len(endpoint.calls("writer")) == written


def test_the_outputs_table_searches_filters_and_exports_like_the_shell(
    url, make_run, endpoint, open_tab, cli, tmp_path
):
    hostile = '=1+1 <img src="http://127.0.0.1:1/x"> ${alert(1)} 2*3*4 mg'
    endpoint.script["writer"] = lambda call: hostile if "apixaban" in call.text else ordinary(call)
    run = make_run(count=66)
    tab = open_tab(url, f"?page=run&id={run}")
    tab.sees("66 outputs.", "Page 1 of")
    tab.field("Sort by").select_option("lowest")
    tab.page.wait_for_url("**sort=lowest*")
    tab.page.wait_for_selector("#view[aria-busy=false]")
    rewards = tab.page.locator("tr.opens td:nth-child(3)").all_inner_texts()
    assert rewards == sorted(rewards) and len(set(rewards)) > 1
    tab.field("Search").fill("2*3*4")
    tab.press("Enter")
    expect(tab.page.locator("tr.opens").filter(has_not_text="2*3*4")).to_have_count(0)
    tab.page.locator("tr.opens").first.click()
    expect(tab.page.locator("dialog .written")).to_have_text(hostile)
    tab.press("Escape")

    tab.click("Export")
    tab.field("Export").select_option("scores")
    with tab.page.expect_download() as download:
        tab.page.get_by_role("button", name="Download", exact=True).click()
    assert cli("export", run, "--what", "scores", "--format", "csv", "-o", tmp_path / "shell.csv").code == 0
    assert download.value.path().read_bytes() == (tmp_path / "shell.csv").read_bytes()
    with (tmp_path / "shell.csv").open(encoding="utf-8-sig", newline="") as file:
        assert len(list(csv.DictReader(file))) == 66 * 2 * 3


def test_med_halt_hides_its_key_until_the_answer_is_rated(url, open_tab):
    tab = open_tab(url)
    tab.sees("Before you launch")
    tab.pick("Task", "Med-HALT: resist wrong and nonsense answers")
    tab.sees("baseline:always-no", "There are no judges")
    tab.photograph("launch-med-halt")
    tab.page.get_by_role("button", name="Launch").click()
    tab.sees("Letter accuracy is", "Do not rank models", "By subject")
    tab.click("Rate blind first")
    tab.field("Your name").fill("rater-a")
    tab.press("Enter")
    tab.page.wait_for_selector("#rating")
    tab.photograph("rating-med-halt")
    assert "Answer key" not in tab.page.inner_text("#view")
    tab.rate("1", "2", "3")
    tab.sees("Here is the key", "Answer key")
    tab.press("w")
    tab.sees("you think that the answer key is wrong")
    tab.click("See agreement")
    tab.sees("What clinicians found")
    tab.click("Runs")
    tab.click("baseline:always-no on med_halt")
    tab.sees("without disputed")
    tab.page.locator("tr.opens").first.click()
    tab.sees("Right answer", "Student's", "Model's")
    tab.photograph("output-med-halt")


def test_a_typed_name_goes_to_the_chosen_provider_and_not_to_openai(
    url, admin, endpoint, open_tab, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    providers.add(admin, "ward", endpoint.url)
    tab = open_tab(url)
    tab.sees("cannot be listed")
    tab.pick("Provider", "ward")
    tab.page.get_by_label("Models", exact=True).filter(visible=True).press_sequentially("typed", delay=50)
    tab.press("Enter", "Escape")
    tab.page.locator(".token", has_text="ward:typed").wait_for()
    expect(tab.page.locator(".token", has_text="baseline:sample")).to_have_count(0)
    tab.pick("Provider", "OpenAI")
    tab.sees("for ward:typed")
    tab.page.get_by_role("button", name="Launch").click()
    tab.sees("30 of 30 outputs scored")
    assert len(endpoint.calls("typed")) == 30
