"""A newcomer's first probe, with no key."""

from playwright.sync_api import expect


def test_the_baselines_blind_spots(url, make_run, open_tab):
    run = make_run(30, "baseline:sample", judges=["baseline:source-overlap"])
    tab = open_tab(url, f"?page=run&id={run}")
    tab.click("Probe the judges")
    tab.sees("at no cost", "No text leaves this machine")
    tab.click("Start the probe")
    tab.sees("baseline:source-overlap noticed only", "Misses most", "Rate blind first")

    tab.page.get_by_role("row", name="Invented facts").first.get_by_role("link").click()
    expect(tab.page.locator("#examples ins").first).to_be_in_viewport()
    tab.click("The whole copy")
    added = tab.page.locator("#examples ins").first.text_content()
    expect(tab.page.locator("#examples details[open]")).to_contain_text(added)
    tab.sees("This baseline counts words")
    tab.click("This is no error")
    tab.sees("left out: 1 edit", "Count it again")

    tab.click("Probe other judges")
    tab.field("baseline:reference-overlap").check()
    tab.page.wait_for_selector(
        '[data-action=start_probe] [name="judge baseline:reference-overlap"]', state="attached"
    )
    tab.click("Start the probe")
    tab.sees("baseline:reference-overlap noticed", "left out: 1 edit")
    tab.go(f"?page=agreement&id={run}")
    tab.sees("In a probe, baseline:source-overlap did not reliably notice")
