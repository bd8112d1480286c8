"""Each page, empty and full: it opens, fits the window, and passes axe-core.

With MEDREVIEW_TEST_SCREENSHOTS set to a folder, each is checked and photographed light and dark, at the
widths of a phone, a tablet and a laptop.
"""

import os
from itertools import product

import pytest
from axe_playwright_python.sync_playwright import Axe

import medreview
from medreview.api import admin as people
from medreview.api import files, judges, probes, results, runs, trials
from medreview.jobs.attempt import ImproveRequest
from medreview.models.providers import ModelChoice
from medreview.records import JudgeFile
from medreview.ui.views.base import FORM_PAGES, VIEWS
from tests.pupils import LEARNER, SECRET, rated_sheet
from tests.rated import Rater, new_audit

IS_PHOTOGRAPHED = bool(os.environ.get("MEDREVIEW_TEST_SCREENSHOTS"))
# By its width, the height of a phone, a tablet and a laptop.
HEIGHTS = {390: 844, 768: 1024, 1366: 768}
LOOKS = list(product(("dark", "light"), HEIGHTS)) if IS_PHOTOGRAPHED else [("dark", 768)]

AXE = Axe().axe_script
HAS_THEME = """theme => document.body.classList.contains("dark") === (theme === "dark")
  && document.getAnimations().every((motion) => !(motion instanceof CSSTransition))"""
OPEN_FOLDS = """async () => {
  const folds = document.querySelectorAll("details:not([open]) > summary, button[aria-expanded=false]");
  for (const fold of folds) fold.click();
  await new Promise(requestAnimationFrame);
  return folds.length;
}"""
FIND_FAULTS = """async (isPart) => {
  const rules = { "page-has-heading-one": { enabled: !isPart } };
  const { violations } = await axe.run({ rules, resultTypes: ["violations"], preload: false });
  const faults = violations.map(({ id, impact, nodes }) => `${impact} ${id}: ${nodes[0].html}`);
  const { scrollWidth, clientWidth } = document.documentElement;
  return scrollWidth > clientWidth ? [`it is ${scrollWidth} pixels wide`, ...faults] : faults;
}"""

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
# These are shown within another page, or in its dialog, and so have no main heading.
PARTS = ("judge-table", "judge-record", "inherited", "output", "delete-run", "reread")
# Views come before forms, here and below, since a view after a form costs a page load.
EMPTY = ["runs", "review", "audits", "agreement", "compare", "settings", "judges"]
EMPTY += ["launch", "tasks", "import", "restore", "import-judge"]


def show_as(tab, theme, width):
    """A loaded page follows both changes. The report is for print, and has no dark theme."""
    tab.page.set_viewport_size({"width": width, "height": HEIGHTS[width]})
    tab.page.emulate_media(color_scheme=theme)
    tab.page.wait_for_function(HAS_THEME, arg=theme)


def faults_of(tab, name, looks=LOOKS):
    """What is wrong with the page on show, with its folds closed and then open."""
    faults = tab.page.locator("#view > .note.bad, #form-heading .note.bad").all_inner_texts()
    if not tab.page.evaluate("'axe' in window"):
        tab.page.evaluate(AXE)
    if IS_PHOTOGRAPHED:
        for theme, width in looks:
            show_as(tab, theme, width)
            tab.photograph(f"{name}-{theme}-{width}")
    has_folds = tab.page.evaluate(OPEN_FOLDS)
    for theme, width in looks:
        if IS_PHOTOGRAPHED:
            show_as(tab, theme, width)
        if has_folds:
            tab.photograph(f"{name}-unfolded-{theme}-{width}")
        faults += [f"{theme}, {width}: {fault}" for fault in tab.page.evaluate(FIND_FAULTS, name in PARTS)]
    return [f"{name}, {fault}" for fault in faults]


@pytest.mark.timeout(3600 if IS_PHOTOGRAPHED else None)
def test_every_page(url, admin, workspace, endpoint, make_run, open_tab, tmp_path):
    theme, width = LOOKS[0]
    tab = open_tab(url, "?page=runs", color_scheme=theme, viewport={"width": width, "height": HEIGHTS[width]})
    faults = []

    def check(name, looks=LOOKS):
        faults.extend(faults_of(tab, name, looks))

    def visit(page, query="", name=None):
        tab.go(f"?page={page}&{query}")
        if page in FORMS:
            tab.sees(FORMS[page])
        check(name or page)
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
    seen |= {visit(page, query) for page, query in full.items() if page not in FORM_PAGES}

    tab.page.request.post(f"{url}act/give_name", data={"name": "rater-a"})
    seen.add(visit("my-ratings", f"id={audit}"))
    visit("review", f"id={audit}", "review-done")
    visit("review", "all=1", "review-list")
    visit("review", f"id={new_audit(admin, make_run(3, 'baseline:sample'), show_judges=True)}", "rating")
    tab.rate("2", "4", "5")
    check("revealed")
    seen |= {visit(page, query) for page, query in full.items() if page in FORM_PAGES}
    assert VIEWS.keys() - seen == {"progress"}

    files.write_report(admin, audit, tmp_path / "report.html", True, True)
    people.add_person(admin, "lead", "admin")
    tab.page.goto(people.invite(admin, "rater-c", "reviewer", url=url).link)
    tab.sees("Welcome, rater-c")
    check("invitation")
    tab.load("sign-in")
    check("sign-in")

    tab.page.goto("about:blank")
    tab.page.set_content((tmp_path / "report.html").read_text("utf-8"))
    check("report", [("light", width) for theme, width in LOOKS if theme == "dark"])
    assert not faults, "\n".join(faults)
