"""Compare, on the models of one import."""

import pytest
from playwright.sync_api import expect

from medreview.api import files
from medreview.exchange.imports.request import ImportRequest


@pytest.fixture
def imported(admin, tmp_path):
    lines = ["item_id,group,model,dimension,rater,kind,score"]
    for best, model in ((5, "good"), (4, "fair, really"), (3, "poor")):
        for number in range(30):
            for rater in ("judge-a,judge", "ann,human"):
                lines.append(f'{best}-{number},{number},"{model}",accuracy,{rater},{best - number % 2}')
    (tmp_path / "sheet.csv").write_text("\n".join(lines))
    files.import_file(admin, ImportRequest(path=tmp_path / "sheet.csv", unsafe_at=2))


@pytest.mark.usefixtures("imported")
def test_other_models_are_ticked_and_read_side_by_side_without_a_reload(url, open_tab):
    tab = open_tab(url, viewport={"width": 390, "height": 800}).load("?page=compare")
    tab.sees("good has a higher reward than fair, really", "50%, 15 of 30")
    expect(tab.page.locator(".plot .value", has_text="%").last).to_have_text("50% 33% to 67%, n = 30")
    for model, findings in (("fair, really", 0), ("poor", 1)):
        tab.page.get_by_role("checkbox", name=model).click()
        expect(tab.page.get_by_text("has a higher reward")).to_have_count(findings)
    tab.sees("Clinicians rate good better on accuracy (by 2.00).")
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= 390

    tab.click("Read them side by side")
    tab.sees("Item 1 of 30")
    tab.click("Next")
    tab.sees("Item 2 of 30")
    expect(tab.page.locator(".columns h2")).to_have_text(["good", "poor"])


def test_runs_without_inputs_pair_only_while_the_box_is_ticked_for_them(admin, tmp_path, url, open_tab):
    for best, name in ((5, "good"), (4, "fair"), (3, "poor")):
        lines = [f"{number},accuracy,judge-a,judge,{best - number % 2}" for number in range(1, 31)]
        (tmp_path / "sheet.csv").write_text("\n".join(["item_id,dimension,rater,kind,score", *lines]))
        files.import_file(admin, ImportRequest(path=tmp_path / "sheet.csv", name=name))
    tab = open_tab(url).load("?page=compare")
    tab.sees("were not compared", "Not paired: 30 items")
    same_ids = tab.page.get_by_role("checkbox", name="The same id means the same item")
    same_ids.click()
    tab.sees("has a higher reward", "Paired by id alone")
    expect(tab.page.get_by_text("Not like for like")).to_have_count(1)

    tab.page.get_by_role("checkbox", name="fair").click()
    expect(tab.page.get_by_text("were not compared")).to_have_count(3)
    expect(same_ids).not_to_be_checked()
    same_ids.click()
    expect(tab.page.get_by_text("has a higher reward")).to_have_count(3)
    tab.page.get_by_role("link", name="Read them side by side").first.click()
    tab.sees("Item 1 of 30")
    tab.click("Next")
    tab.sees("Item 2 of 30")
