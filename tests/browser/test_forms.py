"""The forms, used twice and used wrongly."""

import asyncio
from threading import Event
from unittest.mock import Mock

from openpyxl import Workbook
from playwright.sync_api import expect

from medreview.api import files, judges, providers, results, runs, tasks
from medreview.api.tasks import EXAMPLE, TaskDraft
from medreview.records import Audit, Job, JudgeFile, Rating
from medreview.store.changes import update
from medreview.ui.pages.dimension import DimensionControls

KEY = "sk-typed-in-the-browser"


def press(tab, button):
    tab.page.get_by_role("button", name=button, exact=True).click()


def refused(tab, text):
    expect(tab.page.get_by_role("alert")).to_contain_text(text)


def dimension(tab, number):
    return tab.page.get_by_label(f"Dimension {number}", exact=True)


def test_import_forgets_the_last_file(url, admin, open_tab, tmp_path, monkeypatch):
    import_file = Mock(wraps=files.import_file)
    monkeypatch.setattr(files, "import_file", import_file)
    for number in (1, 2, 3):
        rows = [f"{n},rater-a,human,accuracy,{(n + number) % 5 + 1}" for n in range(6)]
        (tmp_path / f"{number}.csv").write_text("\n".join(["id,rater,kind,dimension,score", *rows]))
    tab = open_tab(url, "?page=import")

    def describe():
        tab.pick("Rubric", "clinical_note")
        tab.field("drawn at random").check()
        tab.unfold("More settings")
        tab.field("Name of the run").fill("The first")
        tab.field("Model that wrote").fill("model-1")

    def is_blank():
        tab.sees("Ready to import")
        rubric = tab.page.get_by_label("Rubric", exact=True)
        expect(rubric).to_have_value("The file's dimensions, or else med_dialog")
        expect(tab.field("drawn at random")).not_to_be_checked()
        expect(tab.field("Name of the run")).to_have_value("")
        expect(tab.field("Model that wrote")).to_have_value("")

    tab.upload(tmp_path / "1.csv")
    describe()
    tab.pick("Id of the output", "None")
    tab.sees("has no column for the id of the output. Say which it is.")
    tab.page.get_by_label("Clear", exact=True).click()
    expect(tab.page.get_by_text("More settings")).to_be_hidden()
    tab.upload(tmp_path / "2.csv")
    is_blank()
    # No preview was asked for while the columns were half filled, or its refusal could have come last.
    previews = [call.args[1] for call in import_file.call_args_list if call.args[1].path.stem == "2"]
    assert {preview.columns.get("score") for preview in previews} == {"score"}

    tab.field("Name of the run").fill("The second")
    tab.field("drawn at random").check()
    press(tab, "Import")
    tab.sees("6 ratings of 6 outputs by")
    tab.page.go_back()
    tab.upload(tmp_path / "3.csv")
    tab.unfold("More settings")
    is_blank()
    press(tab, "Import")
    tab.sees("6 ratings of 6 outputs by")
    assert [run.name == "The second" for run in results.all_runs(admin)] == [False, True]


def test_import_follows_the_sheet_as_typed_and_keeps_its_settings_for_an_added_file(
    url, admin, open_tab, tmp_path
):
    for name, start in (("a", 0), ("b", 100)):
        book = Workbook()
        book.remove(book.active)
        for title, size in (("First", 3), ("Second", 5)):
            sheet = book.create_sheet(title)
            sheet.append(["id", "rater", "accuracy", "clarity"])
            for number in range(start, start + size):
                sheet.append([number, "rater-a", number % 5 + 1, 4 if name == "b" else None])
        book.save(tmp_path / f"{name}.xlsx")
    tab = open_tab(url, "?page=import")
    tab.upload(tmp_path / "a.xlsx")
    tab.sees("Say which one to read")
    for title, size in (("Second", 5), ("First", 3)):
        tab.field("Sheet or list").fill(title)
        tab.sees(f"{size} rows", f"{size} outputs")
    tab.unfold("More settings")
    tab.field("Name of the run").fill("Both wards")
    tab.upload(tmp_path / "b.xlsx")
    tab.sees("6 rows", "6 outputs")
    tab.photograph("import-two-workbooks")
    press(tab, "Import")
    tab.sees("6 ratings of 6 outputs by")
    assert [run.name for run in results.all_runs(admin)] == ["Both wards"]
    assert sum("clarity" in rating.scores for rating in admin.db.find(Rating)) == 3


def test_a_new_audit_starts_afresh_and_refuses_in_its_own_words(url, admin, make_run, open_tab):
    make_run()
    tab = open_tab(url, "?page=new-audit&__theme=dark")
    tab.page.get_by_label("Raters", exact=True).fill("rater-a")
    tab.press("Enter", "Escape")
    tab.unfold("Change the proposal")
    tab.field("Instructions for raters").fill("Ignore spelling.")
    tab.field("Size").fill("2.5")
    refused(tab, "“Size” must be a whole number.")
    tab.field("Size").fill("2")
    tab.sees("That is 2 ratings")
    press(tab, "Start the audit")
    tab.sees("0 of 2 ratings")
    assert "__theme=dark" in tab.page.url

    tab.page.go_back()
    tab.sees("Choose the runs and the raters")
    tab.unfold("Change the proposal")
    expect(tab.field("Size")).to_have_value("")
    expect(tab.field("Instructions for raters")).to_have_value("")
    assert len(admin.db.find(Audit)) == 1
    for entry, text in (("Runs", "writer on med_dialog"), ("Launch", "Before you launch")):
        tab.page.get_by_role("link", name=entry, exact=True).click()
        tab.sees(text)
        assert "__theme=dark" in tab.page.url


def test_the_task_editor_keeps_its_work_and_renames_and_deletes(url, admin, open_tab, monkeypatch):
    drawn = []

    def draw(number, row):
        asyncio.get_running_loop()  # Fails in a thread, where the page's other events can break a drawing.
        drawn.append(number)
        return DimensionControls(number, row)

    monkeypatch.setattr("medreview.ui.pages.task.DimensionControls", draw)
    tab = open_tab(url, "?page=tasks")
    questions = []
    tab.page.on("dialog", lambda dialog: (questions.append(dialog.type), dialog.dismiss()))
    dimension(tab, 2).fill("typed")
    tab.field("Name of the task").press_sequentially("-")
    tab.field("Name of the task").fill("letters")
    tab.page.get_by_role("link", name="A copy of med_halt").click(no_wait_after=True)
    for number in (4, 5):
        press(tab, "Add a dimension")
        expect(dimension(tab, number)).to_be_visible()
    assert questions == ["beforeunload"]
    dimension(tab, 5).fill("tone")
    press(tab, "Save, and go to Launch")
    refused(tab, "Dimension 4 has no name")
    press(tab, "Remove dimension 4")
    expect(dimension(tab, 4)).to_have_value("tone")
    press(tab, "Save, and go to Launch")
    tab.sees("Before you launch")
    (saved,) = tasks.saved_tasks(admin)
    assert [dimension.name for dimension in saved.dimensions] == ["accuracy", "typed", "padding", "tone"]
    # Once on opening and once for each change. Drawing the rows again would undo what was typed meanwhile.
    assert len(drawn) == 3 + 4 + 5 + 4

    tab = open_tab(url, "?page=tasks&from=letters")
    tab.page.on("dialog", lambda dialog: dialog.accept())
    expect(dimension(tab, 4)).to_have_value("tone")
    expect(tab.page.get_by_label("Textbox")).to_have_count(0)
    tab.field("Name of the task").fill("referrals")
    press(tab, "Save, and go to Launch")
    expect(tab.page.get_by_label("Task", exact=True)).to_have_value("referrals (your own)")
    assert [task.name for task in tasks.saved_tasks(admin)] == ["referrals"]
    tab.click("Tasks: use your own")
    press(tab, "Delete")
    tab.sees("Deleted referrals")
    tab.page.go_back()
    tab.sees("There is no task referrals", "in the bundled")


def test_the_task_editor_refuses_a_click_on_dimensions_that_have_changed(url, admin, open_tab):
    """On a slow line, the server has drawn them anew while the browser still shows the old ones."""
    tab, held = open_tab(url, "?page=tasks"), []
    tab.field("Name of the task").fill("letters")
    expect(dimension(tab, 3)).to_be_visible()

    def hold_drawings(route):
        reply = route.fetch()
        if reply.ok and reply.json()["render_config"]:
            held.append((route, reply))
            tab.page.evaluate("window.isHeld = true")
        else:
            route.fulfill(response=reply)

    def press_too_soon(first, second):
        press(tab, first)
        tab.page.wait_for_function("window.isHeld")
        expect(tab.page.get_by_role("alert")).to_have_count(0)
        press(tab, second)
        refused(tab, "still being redrawn")
        tab.page.evaluate("window.isHeld = false")
        route, reply = held.pop()
        route.fulfill(response=reply)

    tab.page.route("**/run/predict", hold_drawings)
    press_too_soon("Add a dimension", "Add a dimension")
    expect(dimension(tab, 4)).to_be_visible()
    press_too_soon("Remove dimension 4", "Remove dimension 4")
    expect(dimension(tab, 4)).to_have_count(0)
    press_too_soon("Remove dimension 2", "Save, and go to Launch")
    expect(dimension(tab, 3)).to_have_count(0)
    assert tasks.saved_tasks(admin) == []
    tab.page.unroute_all(behavior="wait")
    press(tab, "Save, and go to Launch")
    tab.sees("Before you launch")
    (saved,) = tasks.saved_tasks(admin)
    first, _, third = tasks.starting_points(admin)[EXAMPLE.name].dimensions
    assert [(d.name, d.question) for d in saved.dimensions] == [(d.name, d.question) for d in (first, third)]


def test_the_task_editor_holds_thirty_dimensions(url, admin, open_tab):
    example = tasks.starting_points(admin)[EXAMPLE.name].model_dump()
    fields = example | {"name": "long", "dimensions": [{"name": f"point {n}"} for n in range(29)]}
    tasks.save(admin, TaskDraft(fields=fields, began_from=EXAMPLE.name))
    tab = open_tab(url, "?page=tasks&from=long")
    expect(dimension(tab, 29)).to_be_visible()
    press(tab, "Add a dimension")
    dimension(tab, 30).fill("last")
    press(tab, "Add a dimension")
    refused(tab, "at most 30 dimensions")
    press(tab, "Save, and go to Launch")
    tab.sees("Before you launch")
    assert len(tasks.saved_tasks(admin)[0].dimensions) == 30


def test_launch_corrects_an_address_connects_azure_and_names_its_fields(url, admin, endpoint, open_tab):
    tab = open_tab(url)
    tab.sees("Before you launch")
    tab.unfold("Connect a provider")
    tab.pick("Service", "Another OpenAI-compatible address")
    tab.field("Name to save it under").fill("ward")
    tab.field("Address").fill(endpoint.url + "1")
    tab.field("Key").fill(KEY)
    tab.click("Connect and list")
    tab.sees("Correct what you entered")
    tab.field("Address").fill(endpoint.url)
    tab.click("Connect and list")
    tab.sees("Connected.")
    tab.pick("Models", "ward:writer")

    tab.pick("Service", "Azure OpenAI")
    expect(tab.field("Name to save it under")).to_have_value("azure")
    tab.field("Address").fill(endpoint.url.removesuffix("/v1"))
    tab.field("Key").fill(KEY)
    tab.click("Connect and list")
    tab.sees("Azure does not list deployments")
    tab.page.get_by_label("Judges", exact=True).fill("judge-a")
    tab.press("Enter", "Escape")
    tab.sees("azure:judge-a")
    tab.photograph("launch-azure")

    tab.unfold("More settings")
    tab.field("Items").fill("2")
    tab.field("Calls at once").fill("5000")
    tab.sees("“Calls at once” must be at most 1,000.")
    tab.field("Calls at once").fill("")
    tab.sees("2 to write and 2 to judge")
    press(tab, "Launch")
    tab.sees("2 of 2 outputs scored")
    assert {call.headers["authorization"] for call in endpoint.calls("writer")} == {f"Bearer {KEY}"}
    assert len(endpoint.calls("judge-a")) == 2


def test_add_judges_lifts_a_spending_cap(url, admin, endpoint, make_run, open_tab):
    run, other = (make_run(judges=["baseline:source-overlap"]) for _ in range(2))
    admin.db.write(update(Job, {"run": run}, max_cost=1.5))
    providers.add(admin, "ward", endpoint.url)
    judges.save(admin, JudgeFile(name="strict", model="ward:judge-b", guidelines=["Be strict."]))
    tab = open_tab(url, f"?page=add-judges&id={run}&judge=strict@1")
    tab.sees("strict@1", "5 calls")
    expect(tab.field("Spending cap for each run")).to_have_value("1.5")
    expect(tab.page.get_by_label("Textbox")).to_have_count(0)
    tab.pick("Judges", "ward:judge-a")
    tab.sees("10 calls")
    tab.field("Spending cap for each run").fill("0")
    tab.field("Prices").fill("strict@1 = 1/2")
    tab.field("Prices").blur()
    refused(tab, "must be more than 0")
    tab.field("Spending cap for each run").fill("1.5")
    tab.sees("not known without a price for ward:judge-a.")
    tab.pick("Other runs to score", f"writer on med_dialog ({other})")
    tab.sees("20 calls")
    press(tab, "Add the judges")
    refused(tab, "go without the cap")
    tab.field("Spending cap for each run").fill("")
    tab.sees("20 calls")
    press(tab, "Add the judges")
    tab.page.wait_for_url("**page=run*")
    stored = runs.settings(admin, run)
    assert stored.job.max_cost is None
    priced = {judge.name: bool(judge.spec.price) for judge in stored.judges[1:]}
    assert priced == {"strict@1": True, "ward:judge-a": False}
    assert [judge.name for judge in runs.settings(admin, other).panel[1:]] == list(priced)


def hold_back(monkeypatch, operation):
    """From now on, this operation on runs waits while the returned event is clear."""
    may_go_on, real = Event(), getattr(runs, operation)
    monkeypatch.setattr(runs, operation, lambda *given: may_go_on.wait(60) and real(*given))
    return may_go_on


def test_a_buttons_answer_outlasts_an_older_preview_but_not_a_newer(
    url, admin, endpoint, make_run, open_tab, monkeypatch
):
    providers.add(admin, "ward", endpoint.url)
    tab = open_tab(url, f"?page=add-judges&id={make_run()}&judge=ward:judge-c")
    cap = tab.field("Spending cap for each run")

    def reply_with(text):
        return tab.page.expect_response(lambda reply: reply.request.method == "POST" and text in reply.text())

    tab.sees("5 calls")
    tab.unfold("Prices and")
    with reply_with("5 calls"):
        cap.fill("1.5")
    preview = hold_back(monkeypatch, "preview_judges")
    for _ in range(2):
        tab.field("Prices").focus()  # Leaving it asks for a preview.
        with reply_with("go without the cap"):
            press(tab, "Add the judges")
        tab.wait_until_drawn()
        with reply_with("5 calls"):
            preview.set()
        preview.clear()
        tab.wait_until_drawn()
        refused(tab, "go without the cap")

    answer = hold_back(monkeypatch, "add_judges")
    with tab.page.expect_request(lambda request: request.method == "POST"):
        press(tab, "Add the judges")
    cap.fill("")
    with reply_with("go without the cap"):
        answer.set()
    preview.set()
    tab.sees("5 calls")
