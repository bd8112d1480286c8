"""Each page, empty and full: it opens, fits the window, and passes axe-core.

With MEDREVIEW_TEST_SCREENSHOTS set to a folder, each is checked and photographed in every theme and width.
"""

import os

import pytest
from axe_playwright_python.sync_playwright import Axe

import medreview
from medreview.api import files, judges, probes, results, runs, trials
from medreview.jobs.attempt import ImproveRequest
from medreview.models.providers import ModelChoice
from medreview.records import JudgeFile
from medreview.ui.views.base import VIEWS
from tests.pupils import LEARNER, SECRET, rated_sheet
from tests.rated import Rater, new_audit

LOOKS = [("dark", 768)]
if os.environ.get("MEDREVIEW_TEST_SCREENSHOTS"):
    LOOKS += [("light", 1280), ("dark", 1280), ("light", 768)]

# What shows that a page's Gradio form has been filled.
FORMS = {
    "launch": "Before you launch",
    "tasks": "Its columns",
    "import": "a zip of a saved run",
    "restore": "A backup made by medreview",
    "add-judges": "baselines stand in",
    "edit-judge": "What it will be sent",
    "import-judge": "A judge file",
    "try-judges": "baselines stand in",
    "improve": "baselines stand in",
}
EMPTY = [
    "launch",
    "runs",
    "review",
    "audits",
    "agreement",
    "compare",
    "tasks",
    "import",
    "settings",
    "restore",
    "judges",
    "import-judge",
]


def check(tab, name, theme, width):
    """Gradio's own components are left out, since their markup is not ours to mend."""
    tab.photograph(f"{name}-{theme}-{width}")
    assert not tab.page.locator("#view > .note.bad, #form-heading .note.bad").all_inner_texts()
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= width, name
    tab.page.evaluate("document.querySelectorAll('#view details').forEach((fold) => { fold.open = true })")
    if not tab.page.evaluate("'axe' in window"):
        tab.page.evaluate(Axe().axe_script)
    found = tab.page.evaluate("axe.run('.mr', {resultTypes: ['violations']}).then((all) => all.violations)")
    serious = [fault for fault in found if fault["impact"] in ("serious", "critical")]
    assert not [(name, fault["id"], node["html"]) for fault in serious for node in fault["nodes"][:3]]


@pytest.mark.parametrize(("theme", "width"), LOOKS)
def test_every_page(url, admin, workspace, endpoint, make_run, open_tab, tmp_path, theme, width):
    tab = open_tab(url, color_scheme=theme, viewport={"width": width, "height": 900})

    def visit(page, query="", name=None):
        tab.go(f"?page={page}&{query}")
        if page in FORMS:
            tab.sees(FORMS[page])
        check(tab, name or page, theme, width)
        return page

    seen = {visit(page, name=f"empty-{page}") for page in EMPTY}
    first, second = make_run(24), make_run(24, "baseline:sample")
    visit("agreement", name="unrated-agreement")
    audit = new_audit(admin, first, second, raters=["rater-a", "rater-b", "rater-c"], overlap=1)
    for step, name in enumerate(("rater-a", "rater-b")):
        Rater.named(workspace, audit, name).rate(score=lambda n, step=step: (n + n // 7 * step) % 5 + 1)
    output = results.browse(admin, first).rows[0].output
    for guideline in ("Be strict.", "Be fair."):
        judges.save(admin, JudgeFile(name="strict", model="openai:judge-a", guidelines=[guideline]))
    full = {
        "judges": "",
        "judge-table": "",
        "judge": "id=strict",
        "judge-record": "id=strict",
        "edit-judge": "from=strict",
    }
    endpoint.script |= {"pupil": LEARNER, "teacher": SECRET}
    rated = medreview.import_file(rated_sheet(tmp_path / "sheet.csv", 40))[0].run
    pupil, teacher = (ModelChoice(name=name, base_url=endpoint.url) for name in ("pupil", "teacher"))
    probes.start(admin, second, [], 4)
    assert runs.progress(admin, second, 60) is None
    job = trials.improve(admin, ImproveRequest(scope=rated, judge=pupil, teacher=teacher))
    assert runs.progress(admin, rated, 60) is None
    full |= {
        "try-judges": f"id={rated}",
        "trial": f"id={rated}",
        "probe": f"id={second}&judge=judge-a&kind=invention",
        "improve": f"id={rated}",
        "improvement": f"id={job.improvement}",
        "runs": "",
        "run": f"id={first}",
        "output": f"id={output}",
        "delete-run": f"id={first}",
        "rubric": f"id={rated}",
        "reread": f"id={first}",
        "add-judges": f"id={first}",
        "audits": "",
        "new-audit": "",
        "audit": f"id={audit}",
        "adjudicate": f"id={audit}&output={output}",
        "agreement": f"id={audit}",
        "compare": "",
        "inherited": f"id={first}",
        "side-by-side": f"first={first}&second={second}",
    }
    seen |= {visit(page, query) for page, query in full.items()}

    tab.page.request.post(f"{url}act/give_name", data={"name": "rater-a"})
    seen.add(visit("my-ratings", f"id={audit}"))
    visit("review", f"id={audit}", "review-done")
    visit("review", "all=1", "review-list")
    visit("review", f"id={new_audit(admin, make_run(3, 'baseline:sample'), show_judges=True)}", "rating")
    tab.rate("2", "4", "5")
    check(tab, "revealed", theme, width)
    assert VIEWS.keys() - seen == {"progress"}

    files.write_report(admin, audit, tmp_path / "report.html", True, True)
    tab.page.goto("about:blank")
    tab.page.set_content((tmp_path / "report.html").read_text("utf-8"))
    check(tab, "report", theme, width)
