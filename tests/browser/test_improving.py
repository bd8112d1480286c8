"""From a verdict to a better judge on the panel."""

import medreview
from medreview.api import providers
from tests.pupils import LEARNER, SECRET, rated_sheet


def test_try_improve_and_adopt(url, admin, endpoint, open_tab, tmp_path):
    endpoint.script |= {
        "judge-a": LEARNER,
        "judge-b": "1. Be strict about every dose.\nI hope that this helps.",
    }
    providers.add(admin, "ward", endpoint.url)
    run = medreview.import_file(rated_sheet(tmp_path / "sheet.csv", 44, 50))[0].run

    tab = open_tab(url, f"try-judges?id={run}")
    tab.pick("Judges", "ward:judge-a")
    tab.sees("44 calls", "Text goes to 127.0.0.1")
    tab.click("Try them")
    tab.sees("ward:judge-a agrees with clinicians more than old-hand", "6 more calls")

    tab.go(f"?page=agreement&id={run}")
    tab.click("Improve a judge")
    tab.sees("On the ratings of")
    tab.click("Start")
    tab.sees("Choose a teacher, to write the guidelines.")
    tab.pick("Teacher", "ward:judge-b")
    tab.sees("45 calls", "the teacher, ward:judge-b", "22 are held out")
    tab.unfold("Or test a version")
    tab.field("Edited version").fill("pupil@2")
    tab.press("Enter")
    tab.sees("An edited version needs no teacher")
    tab.pick("Edited version", "None")
    tab.sees("45 calls")
    tab.click("Start")
    tab.sees("Read the guidelines", "a remark or data: 1 line")
    assert tab.field("Guidelines").input_value() == "Be strict about every dose."
    tab.field("Guidelines").fill(SECRET)
    tab.click("Save the new version")
    tab.sees("Better. ward-judge-a@2 is closer", "This is test 1")

    tab.click("Choose the panel")
    tab.page.locator("#panel .heading", has_text="judge-a@2").get_by_role("button").click()
    tab.sees("The reward rests on the panel: old-hand, ward-judge-a@2")
    tab.go(f"?page=trial&id={run}")
    tab.click("Take it off the panel")
    tab.sees("old-hand is off the panel", "Put it on the panel")
    assert len(endpoint.calls("judge-a")) == 44 + 50
