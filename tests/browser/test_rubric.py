"""From imported scores with no questions to a judge, and a rating, on a continuous scale."""

from playwright.sync_api import expect

import medreview
from medreview.records import Rating
from tests.jobs.test_rewording import imported, rates_sheet


def test_a_rubric_is_completed_on_the_runs_page(url, admin, cli, open_tab, tmp_path):
    run = imported(rates_sheet(tmp_path / "rates.csv")).run
    tab = open_tab(url, f"?page=probe&id={run}")
    tab.field("baseline:source-overlap").check()
    tab.sees("no question for omitted", "Fill in the rubric")
    tab.go(f"?page=add-judges&id={run}")
    tab.pick("Judges", "baseline:source-overlap")
    tab.click("Fill in the rubric")
    tab.field("Question").fill("What share of the <facts> is left out?")
    tab.field("Better scores are").select_option("lower")
    tab.field("Unsafe at").fill("0.5")
    expect(tab.field("Continuous")).to_be_checked()
    tab.field("Continuous").uncheck()
    tab.click("Save the rubric")
    tab.sees("for fractions, make it continuous")
    tab.photograph("rubric-form")
    tab.field("Continuous").check()
    tab.click("Save the rubric")
    tab.sees("is now 0 to 1, continuous, lower is better, 0.5 or worse is unsafe")

    assert cli("judge", run, "--judge-model", "baseline:source-overlap").code == 0
    tab.click("Rubric")
    tab.click("Edit the rubric")
    tab.sees("Scored under the present wording")
    expect(tab.field("Question")).to_have_value("What share of the <facts> is left out?")
    tab.field("What each point means").fill("0 = Nothing\n1 = Everything")
    tab.click("Save the rubric")
    tab.sees("Scored before the rubric changed", "scored under")
    tab.photograph("rubric-run")
    assert medreview.rubric(run).rubric.dimensions[0].anchors == {0: "Nothing", 1: "Everything"}

    tab.click("Rate more")
    tab.field("Your name").fill("rater-a")
    tab.press("Enter")
    tab.sees("Choose the nearest 0.1")
    tab.photograph("rubric-rating")
    tab.rate("0", ".", "7")
    assert admin.db.get(Rating, rater="rater-a").scores == {"omitted": 0.7}
    tab.go(f"?page=agreement&id={run}&judge=llm&which=cell&cell=0.1-0.2")
    tab.sees("Clinician 0.1, judge 0.2", "Cough 0.")
    tab.photograph("rubric-agreement")
