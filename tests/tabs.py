"""A browser tab, with the moves that people make in it."""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from medreview.ui.views.base import FORM_PAGES
from tests.app import PASSWORD

PATIENCE = 30_000
expect.set_options(timeout=PATIENCE)

# The first is the same engine without a browser's windows, which Playwright also uses by default.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser")
# Chromium reads one list of features to turn off, so this replaces Playwright's.
FEATURES_OFF = [
    # The browser's own toolbar would take a second of CPU time for each window.
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,PreloadTopChromeWebUI",
    # These smooth the way from one page to the next, at the cost of more processes and frames.
    "PaintHolding,RenderDocument,SpareRendererForSitePerProcess",
    # These guard and trim the memory of a browser that stays open for days.
    "PartitionAllocBackupRefPtr,PartitionAllocMemoryReclaimer",
]
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    f"--disable-features={','.join(FEATURES_OFF)}",
    # These pages live for seconds, so optimising their scripts and collecting their garbage does not pay.
    "--js-flags=--no-turbofan --single-threaded --no-memory-reducer "
    "--min-semi-space-size=16 --initial-old-space-size=512",
]
FORM_HEADING = "#form-heading .mr > *"
FOLLOW_LINK = """href => {
  const link = Object.assign(document.createElement("a"), { href });
  document.getElementById("view").append(link);
  link.click();
}"""
# Gradio's forms call this thousands of times at each event, mostly on plain values and functions.
# The results are the browser's own, without its serialising and its new stack trace for each function.
QUICK_CLONE = """{
  const clone = structuredClone, refusal = new DOMException("A function cannot be cloned.", "DataCloneError");
  window.structuredClone = (value, options) => {
    if (typeof value === "function") throw refusal;
    return typeof value === "object" || typeof value === "symbol" ? clone(value, options) : value;
  };
}"""


@contextmanager
def chromium():
    # Chromium has an allocator of its own, and may crash with the one that `make test` preloads.
    variables = os.environ | {"LD_PRELOAD": ""}
    with sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, BROWSERS)), None)
        try:
            browser = playwright.chromium.launch(executable_path=path, args=FLAGS, env=variables)
        except Error:
            if os.environ.get("CI"):
                raise
            pytest.skip(
                "Chromium is not installed. Install it, or run: .venv/bin/playwright install chromium"
            )
        yield browser
        browser.close()


class Tab:
    def __init__(self, page, url):
        self.page, self.url, self.faults = page, url, []
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", self._check_status)
        # Hearing of every request is slow, and one to any host but 127.0.0.1 fails. One to another port there
        # may go unnoticed. So might one that strays from the app's sub-path, so under one, all are heard.
        page.on("requestfailed" if urlsplit(url).path == "/" else "request", self._check_address)

    def _check_status(self, message):
        if "the server responded with a status of 5" in message.text:
            self.faults.append(f"a server error at {message.location['url']}")

    def _check_address(self, request):
        if not request.url.startswith((self.url, "blob:", "data:")):
            self.faults.append(f"a request to {request.url}")

    def load(self, query=""):
        self.page.goto(self.url + query)
        self.page.wait_for_selector(f"#view > *, main.card, {FORM_HEADING}")
        return self

    def go(self, query):
        """To a view in place, as its link does, which is quicker. To or from a form, by a page load."""
        is_form = parse_qs(query.removeprefix("?"))["page"][0] in FORM_PAGES
        if is_form or not self.page.locator("#view").count():
            self.load(query)
            return
        shown = self.page.query_selector("#view > *")
        self.page.evaluate(FOLLOW_LINK, query)
        self.page.wait_for_function("shown => !shown.isConnected", arg=shown)

    def sign_in(self, name, password=PASSWORD):
        self.page.get_by_label("Name").fill(name)
        self.page.get_by_label("Password").fill(password)
        self.press("Enter")
        return self

    def click(self, name):
        """A button, a link or a folded section."""
        controls = self.page.locator("button, a, summary").filter(visible=True)
        controls.filter(has_text=re.compile(re.escape(name))).first.click()

    def unfold(self, name):
        self.click(name)
        self.wait_until_open(name)

    def wait_until_open(self, name):
        """One of Gradio's folds. A frame after its fields first show, it undoes what was typed into them."""
        fold = self.page.locator(".gr-accordion", has=self.page.get_by_role("button", name=name)).last
        expect(fold.locator("input, textarea").filter(visible=True).first).to_be_visible()
        self.wait_until_drawn()

    def wait_until_drawn(self):
        for _ in range(2):
            self.page.evaluate("new Promise(requestAnimationFrame)")

    def field(self, label):
        return (
            self.page.get_by_label(label)
            .and_(self.page.locator("input, textarea, select"))
            .filter(visible=True)
        )

    def pick(self, label, *options):
        """In one of Gradio's lists.

        Its options may move as a provider's models arrive. A `click` finds one and presses it in two steps,
        and so could press another. So `hover` checks that it can be reached, and one event picks it.
        """
        for option in options:
            self.page.get_by_label(label, exact=True).filter(visible=True).click()
            entry = self.page.get_by_role("option", name=option, exact=True)
            entry.hover()
            entry.dispatch_event("mousedown")
            self.page.evaluate("document.activeElement.blur()")
            expect(self.page.locator("li[role=option]")).to_have_count(0)

    def upload(self, path):
        self.page.locator(".page-form input[type=file]").first.set_input_files(path)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def sees(self, *texts):
        for text in texts:
            expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    @property
    def position(self):
        """Of the output that is up for rating, if any."""
        self.page.wait_for_selector("[data-desk]")
        return self.page.evaluate("document.querySelector('#rating')?.dataset.position")

    def rate(self, *keys):
        """Press these keys and Enter, and wait for whatever comes next."""
        form = self.page.wait_for_selector("#rating")
        self.press(*keys, "Enter")
        self.page.wait_for_function("form => !form.isConnected", arg=form)

    def photograph(self, name):
        if folder := os.environ.get("MEDREVIEW_TEST_SCREENSHOTS"):
            self.page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)
