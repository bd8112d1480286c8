"""Making, importing and editing judges."""

from playwright.sync_api import expect

from medreview.api import judges, providers
from medreview.records import JudgeExample, JudgeFile
from tests.endpoint import verdict


def test_a_judge_is_made_tried_imported_and_edited(url, admin, endpoint, open_tab, tmp_path):
    providers.add(admin, "ward", endpoint.url)
    endpoint.script["judge-a"] = verdict(2, 3, 4, "It <b>omits</b> the allergy.")
    example = JudgeExample(input="Patient: I cough.", output="A cough.", scores={"accuracy": 4})
    taught = JudgeFile(
        name="taught", model="judge-b", base_url=endpoint.url, api_key_var="WARD_KEY", examples=[example]
    )
    judges.save(admin, taught)

    tab = open_tab(url, "edit-judge")
    tab.pick("Model", "ward:judge-a")
    tab.field("Facts first").check()
    tab.field("Guidelines").fill("Allergies matter.")
    expect(tab.page.get_by_label("What it will be sent")).to_contain_text("Work in two steps")
    tab.sees("- Allergies matter.", "Text will be sent to 127.0.0.1")
    tab.click("Try it on this output")
    tab.sees("Accuracy 2", "It <b>omits</b> the allergy.")
    tab.field("Name of the judge").fill("Taught")
    tab.click("Save the judge")
    tab.sees("There is a judge taught already")
    tab.field("Name of the judge").fill("strict")
    tab.click("Save the judge")
    tab.page.wait_for_url("**id=strict%401")
    assert judges.version(admin, "strict").file.guidelines == ["Allergies matter."]

    tab.load("edit-judge?from=taught")
    tab.sees("A cough.")
    tab.click("Save the judge")
    tab.sees("taught@1 is just like this already")
    tab.field("Keep its 1 example").uncheck()
    tab.click("Save the judge")
    tab.sees("Test it against taught@1")
    before, after = (judges.version(admin, f"taught@{version}").file for version in (1, 2))
    assert after == before.but(examples=[])

    tab.load("import-judge")
    for name, more, answer in (("a", 'api_key_var = "OTHER"', "OTHER is left out"), ("b", "", "saved as")):
        (tmp_path / f"{name}.toml").write_text(f'name = "{name}"\nmodel = "ward:judge-a"\n{more}')
        tab.upload(tmp_path / f"{name}.toml")
        tab.sees(answer)
        tab.click("Import the judge")
        tab.sees(f"Saved {name}@1")
