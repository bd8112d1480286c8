"""A team's own task, and its own spreadsheets."""

from playwright.sync_api import expect

from medreview.api import findings, providers, results
from tests.exchange import tools
from tests.public_data import public

NOTES = "Case,Referral letter,Gold\n" + "".join(
    f'00{n},"Seen today {{clinic {n}}}. Hb <LLN, so please review.",Review {n}\n' for n in range(1, 5)
)


def test_a_task_made_from_a_csv_reaches_agreement(url, admin, endpoint, open_tab, tmp_path):
    providers.add(admin, "ward", endpoint.url)
    (tmp_path / "letters.csv").write_text(NOTES)
    tab = open_tab(url, "?page=tasks")
    tab.sees("Its columns: {id}")
    tab.upload(tmp_path / "letters.csv")
    tab.sees("{Referral letter}")
    tab.field("Name of the task").fill("referrals")
    tab.click("Preview")
    expect(tab.page.get_by_role("alert")).to_contain_text("Referral letter")

    tab.field("Prompt").first.fill("Triage this:\n{Referral letter}")
    tab.pick("Column with the reference (optional)", "Gold")
    tab.field("Dimension 1").fill("urgency")
    tab.field("Highest point").first.fill("10")
    tab.field("What each point means").first.fill("1 = Wrong\n10 = Right")
    tab.click("Remove dimension 3")
    expect(tab.field("Dimension 3")).to_have_count(0)
    tab.click("Preview")
    tab.sees("4 usable items", "Hb <LLN, so please review.")
    tab.photograph("task-preview")
    tab.click("Save, and go to Launch")

    tab.sees("4 items")
    tab.pick("Provider", "ward")
    tab.pick("Judges", "ward:judge-a")
    tab.sees("for ward:judge-a")
    tab.page.get_by_role("button", name="Launch").click()
    tab.sees("4 of 4 outputs scored")
    tab.click("Rate blind first")
    tab.field("Your name").fill("rater-a")
    tab.press("Enter")
    tab.page.wait_for_selector("#rating")
    tab.photograph("rating-own-task")
    for keys in ("101", "70"):
        tab.rate(*keys)
    tab.page.wait_for_selector("#rating")
    tab.click("See agreement")
    tab.sees("2 ratings of 2 outputs", "Urgency", "Follow up")
    tab.photograph("agreement-own-task")

    (run,) = results.all_runs(admin)
    found = findings.agreement(admin, run.id).dimensions
    assert {name: result.humans.mean.value for name, result in found.items()} == {
        "urgency": 8.5,
        "follow_up": 0.5,
    }


def test_a_wide_sheet_is_imported_through_the_column_picker(url, admin, open_tab, tmp_path):
    rows = [f"{n};{rater};{n % 5 + 1};{n % 4 + 1},5" for n in range(30) for rater in ("rater-a", "rater-b")]
    (tmp_path / "audit.csv").write_text("\n".join(["Fall;Wer;accuracy;gpt_accuracy", *rows]), "utf-16")
    tab = open_tab(url, "?page=import")
    expect(tab.page.get_by_role("button", name="Import")).to_be_disabled()
    tab.upload(tmp_path / "audit.csv")
    tab.sees("60 rows")
    tab.sees("has no column for the id of the output")
    tab.pick("Id of the output", "Fall")
    tab.pick("Rater", "Wer")
    tab.sees("Ready to import", "2 raters")
    assert results.all_runs(admin) == []
    tab.page.get_by_role("button", name="Import").click()
    tab.sees("60 ratings of 30 outputs by 2 clinicians")
    bias = sum(n % 4 + 1.5 - (n % 5 + 1) for n in range(30)) / 30
    tab.click("How closely does each judge agree?")
    tab.sees(f"{bias:+.2f}".replace("-", "−"))


def test_exports_of_rating_tools_come_in_one_after_another(url, admin, open_tab, tmp_path):
    def upload(name, text):
        (tmp_path / name).write_text(text)
        tab.upload(tmp_path / name)

    tab = open_tab(url, "?page=import")
    upload("survey.csv", tools.qualtrics())
    tab.sees("R1 already gave 'c1' 5", "see “Of two scores by one rater")
    tab.wait_until_open("Tidy the table")
    tab.field("Rows to keep").fill("Status=0")
    tab.sees("4 outputs", "Left out as asked: 1 row", "StartDate, Finished, ResponseId")
    tab.photograph("import-survey")
    tab.page.get_by_label("Clear").first.click()
    expect(tab.page.get_by_role("button", name="Import")).to_be_disabled()
    upload("tasks.json", tools.label_studio())
    tab.sees("2 raters (R1, R2)", "annotations.result.accuracy")
    tab.page.get_by_role("button", name="Import").click()
    tab.sees("8 ratings of 4 outputs by 2 clinicians")


def test_medhelms_real_sheet_reaches_the_agreement_page(url, open_tab):
    path = public("agreement/medhelm_clinicians.csv")
    tab = open_tab(url, "?page=import")
    tab.upload(path)
    tab.sees("scores of completeness, by the judge llm", "may be the model: model_key")
    tab.sees("Ready to import")
    tab.photograph("import-medhelm")
    tab.page.get_by_role("button", name="Import").click()
    tab.sees("What can the judges be trusted with", f"{len(path.read_text().splitlines()) - 1} ratings of")
    tab.photograph("agreement-medhelm")


def test_a_backup_is_downloaded_and_restored(url, admin, make_run, open_tab, tmp_path):
    kept = make_run()
    tab = open_tab(url, "?page=settings")
    with tab.page.expect_download() as download:
        tab.click("Download a backup")
    download.value.save_as(tmp_path / "backup.duckdb")
    make_run()
    tab.click("Restore a backup")
    tab.sees("A backup made by medreview")
    tab.page.get_by_role("button", name="Restore", exact=True).click()
    tab.sees("Upload the backup first.")
    tab.upload(tmp_path / "backup.duckdb")
    expect(tab.page.get_by_role("alert")).to_have_count(0)
    tab.sees(".duckdb")
    tab.field("Replace every run").check()
    tab.page.get_by_role("button", name="Restore", exact=True).click()
    tab.sees("Restored.")
    assert [run.id for run in results.all_runs(admin)] == [kept]
