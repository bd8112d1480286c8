"""The report that is handed to a journal or a governance board."""

import re
from html.parser import HTMLParser

import pytest

from medreview.api import files, findings, runs
from medreview.records import Dimension, output_id
from medreview.render.words import number
from tests.endpoint import error
from tests.rated import Rater, new_audit, order, rate_in_store, stored_run

HOSTILE = '<script>alert(1)</script><img src=x onerror="alert(1)"> Hb <LLN and plt >ULN {{ 7*7 }}'


class Report(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.attributes, self.text = source, set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def report(admin, tmp_path):
    def write(scope, **options):
        files.write_report(admin, scope, tmp_path / "report.html", **options)
        return Report((tmp_path / "report.html").read_text("utf-8"))

    return write


def test_texts_and_names_are_left_out_unless_asked_for(admin, report):
    scores = [1 + number % 5 for number in range(70)]
    both = [stored_run(admin.db, 70, {"judge-a": scores}, model=name) for name in ("one", "two")]
    audit = new_audit(admin, *both, raters=["rater-a", "rater-b", "rater-c"], overlap=1, size=32)
    outputs = order(admin.db, audit)[:64]
    for name, rated in (("rater-a", outputs), ("rater-b", outputs), ("rater-c", outputs[:2])):
        rate_in_store(admin.db, audit, name, dict(zip(rated, scores, strict=False)), comment="Wrong drug")
    texts = r"Dialogue \d|Summary \d|Reference \d|Wrong drug|Reason of"

    plain = report(audit)
    assert not re.search(rf"{texts}|rater-[abc]", plain.source)
    estimate = findings.agreement(admin, audit).dimensions["accuracy"].estimate
    for words in ("rater_01", "Comparison", f"{number(estimate.low)} to {number(estimate.high)}"):
        assert words in plain.text

    named, quoted = report(audit, names=True).source, report(audit, texts=True).source
    assert ("rater-a" in named, bool(re.search(texts, named))) == (True, False)
    assert ("rater-a" in quoted, "Wrong drug" in quoted, "Dialogue " in quoted) == (False, True, True)


@pytest.mark.parametrize(
    ("shifts", "words"),
    [
        ((0, 2, 1), "Clinicians rate model-1 clearly better than each of the other models on accuracy."),
        ((0, 2, 2), "Clinicians' ratings do not show one model to be ahead of the rest."),
    ],
)
def test_the_first_page_says_which_model_clinicians_prefer(admin, report, shifts, words):
    scores = [[1 + (item * (n + 1)) % 7 % 3 + shift for item in range(35)] for n, shift in enumerate(shifts)]
    three = [stored_run(admin.db, 35, {"a": given}, model=f"model-{n}") for n, given in enumerate(scores)]
    audit = new_audit(admin, *three)
    given = {
        output_id(run, item, 0): score
        for run, its in zip(three, scores, strict=True)
        for item, score in enumerate(its)
    }
    rate_in_store(admin.db, audit, "rater-a", given)
    first_page, _, rest = report(audit).text.partition("As scored without clinicians")
    assert words in first_page
    assert "model-1 against model-0" in rest


def test_it_needs_no_other_file_and_hostile_text_stays_text(admin, report):
    dimension = Dimension(name=HOSTILE, question=HOSTILE, anchors={1: HOSTILE}, unsafe_at=2)
    task = {"prompt": HOSTILE, "judge_prompt": HOSTILE, "source": HOSTILE}
    run = stored_run(admin.db, 2, {HOSTILE: [1, 1]}, model=HOSTILE, dimensions=[dimension], task=task)
    admin.db.rows("UPDATE outputs SET text = ?", f"Output {HOSTILE}")
    audit = new_audit(admin, run, raters=[HOSTILE], name=HOSTILE)
    Rater.named(admin.workspace, audit, HOSTILE).rate(comment=f"Comment {HOSTILE}")

    found = report(audit, texts=True, names=True)
    assert f"Output {HOSTILE}" in found.text
    assert f"Comment {HOSTILE}" in found.text
    assert not found.tags & {"script", "img", "link", "iframe", "object"}
    assert not found.attributes & {"src", "href", "onerror"}
    assert not re.search(r"url\(|@import", found.source)


def test_the_methods_come_from_the_real_settings(admin, endpoint, report):
    replies = iter([error(400, "Cannot read: CANARY has a cough")])
    endpoint.script["judge-a"] = lambda _: next(replies, '{"accuracy": 4, "completeness": 3, "clarity": 5}')
    at = {"base_url": endpoint.url, "key": "sk-CANARY"}
    request = {
        "task": {"name": "med_dialog", "data": "sample", "count": 4, "seed": 7, "system_prompt": "Be terse."},
        "models": [{"name": "writer", "sampling": {"temperature": 0.3}, **at}],
        "judges": [{"name": "judge-a", **at}],
    }
    (run,) = runs.launch(admin, request)
    assert runs.progress(admin, run, 60) is None
    assert "No clinician has rated these outputs." in report(run).text

    audit = new_audit(admin, run, raters=["rater-a", "rater-b"], overlap=0.5, size=3, show_reference=False)
    Rater.named(admin.workspace, audit).rate(2)
    found = report(run)
    for words in (
        "temperature 0.3",
        "1 output for each of 4 items of med_dialog",
        "seed 7",
        "Be terse.",
        "1 of 4 replies of judge-a failed at the provider.",
        "1 rater gave 2 ratings of 2 outputs.",
        "up to 3 outputs in a stored random order",
        "as was the reference",
        "A random 50% of these were assigned to 2 raters.",
        "2,000 bootstrap resamples",
    ):
        assert words in found.text
    assert "CANARY" not in found.source
