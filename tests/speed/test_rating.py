"""How long a clinician waits, and whether their ratings outlive twenty crashes."""

import json
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from medreview.api import admin, audits, rating, runs
from medreview.api.access import Caller
from medreview.audits.design import Setup
from medreview.client.sessions import connect, open_workspace, read_settings
from medreview.records import Dimension, RatingForm
from medreview.settings import DATA, Settings
from medreview.store.audit_queries import entry_statuses
from tests import clinic
from tests.app import PASSWORD, Visitor
from tests.rated import Rater, new_audit, rate_in_store, stored_run
from tests.speed import cheap_endpoint
from tests.visits import aci_bench

JUDGES = ["judge-a", "judge-b", "judge-c"]
RATERS = [f"rater-{number}" for number in range(25)]
PROSE = "I have had a dry cough and a mild fever for three days, and it is worse at night. "

# From the key going down to the frame after the one that holds the next output.
STOPWATCH = """() => {
  let began;
  window.waits = [];
  addEventListener("keydown", (event) => { if (event.key === "Enter") began = event.timeStamp; }, true);
  const painted = () => requestAnimationFrame(() => setTimeout(() => waits.push(performance.now() - began)));
  new MutationObserver(painted).observe(document.querySelector("#view"), { childList: true });
}"""


@pytest.fixture
def hosted(app, tmp_path):
    return app.start(MEDREVIEW_ADMIN_PASSWORD=PASSWORD, MEDREVIEW_DURABLE_DIR=tmp_path / "bucket")


def time_to_paint(open_tab, url, name):
    """The median of 40 ratings, in milliseconds."""
    tab = open_tab(url, viewport={"width": 1366, "height": 768}).sign_in(name)
    tab.page.wait_for_selector("#rating")
    tab.page.evaluate(STOPWATCH)
    for _ in range(40):
        tab.press(*"3" * tab.page.locator("fieldset").count())
        time.sleep(0.6)
        tab.rate()
    waits = tab.page.evaluate("waits")
    print(f"\nEnter to paint: median {statistics.median(waits):.0f} ms, worst {max(waits):.0f} ms")
    assert len(waits) >= 39
    return statistics.median(waits)


def test_from_enter_to_the_next_output_of_the_sample(hosted, endpoint, open_tab):
    with connect() as session:
        run = clinic.launch(session, endpoint.url, ["judge-a", "judge-b"], rollouts=15)
        assert session(runs.progress, run, 120) is None
        (name,), _ = clinic.enrol(session, run, 1)
    assert time_to_paint(open_tab, hosted.url, name) < 80


def test_from_enter_to_the_next_note_of_aci_bench(hosted, cli, open_tab):
    notes = aci_bench(cli)
    with connect() as session:
        session(admin.add_person, "rater-a", "reviewer", PASSWORD)
        session(audits.create, Setup(runs=notes, raters=["rater-a"], size=40, overlap=0))
    assert time_to_paint(open_tab, hosted.url, "rater-a") < 120


@pytest.fixture
def slow_endpoint():
    with cheap_endpoint.serving(0.5) as url:
        yield url


@pytest.fixture
def dialogues(tmp_path):
    sample = json.loads((DATA / "med_dialog_sample.json").read_text("utf-8"))["data"]
    rows = [{"src": f"{sample[n % len(sample)]['src']} ({n})", "tgt": "A title"} for n in range(10_000)]
    (tmp_path / "dialogues.json").write_text(json.dumps({"data": rows}))
    return str(tmp_path / "dialogues.json")


def half_rated_audit(workspace, size):
    """A finished run, and an audit of all of it that 25 raters are halfway through. Returns both ids."""
    db, rng = workspace.db, random.Random(1618)
    dimensions = [Dimension(name=name) for name in clinic.DIMENSIONS]
    run = stored_run(db, size, dict.fromkeys(JUDGES, [3] * size), dimensions=dimensions)
    # Texts as long as real ones, and different enough that they do not compress away.
    db.rows("UPDATE items SET input = input || repeat(? || md5(key), 8)", PROSE)
    db.rows("UPDATE judgments SET raw = repeat(? || md5(output || judge), 6)", PROSE)
    audit = new_audit(Caller(workspace, variables={}), run, raters=RATERS, overlap=0.3)
    given = {rater: {} for rater in RATERS}
    for entry in entry_statuses(db, audit)[: size // 2]:
        for rater in rng.sample(RATERS, entry.target_raters):
            given[rater][entry.output] = 4
    for rater in RATERS:
        rate_in_store(db, audit, rater, given[rater])
    return run, audit


def rate_together(session, url, audit, live_run, capfd):
    """25 reviewers each send two drafts and a save every 2 s. Returns the saves, and the 95th percentile."""
    visitors, saved = [Visitor(url, name) for name in RATERS], []
    before, began = session(runs.progress, live_run).done, time.perf_counter()

    def work(visitor):
        time.sleep(random.uniform(0, 2))
        clinic.keep_rating(visitor, audit, saved, 25, lambda: random.uniform(1.5, 2.5), drafts=2)

    with ThreadPoolExecutor(len(visitors)) as pool:
        list(pool.map(work, visitors))
    rate = (session(runs.progress, live_run).done - before) / (time.perf_counter() - began)
    session(runs.stop, live_run)
    waits = statistics.quantiles([save.seconds * 1000 for save in saved], n=20)
    with capfd.disabled():
        print(f"\n{len(saved)} saves beside {rate:.0f} calls/s")
        print(f"  median {waits[9]:.0f} ms, 95% under {waits[18]:.0f} ms")
    return saved, waits[18]


@pytest.mark.parametrize("size", [1000, 10_000])
def test_25_reviewers_during_a_run(hosted, slow_endpoint, dialogues, cli, capfd, size):
    with connect() as session:
        run = clinic.launch(session, slow_endpoint, JUDGES, data=dialogues)
        _, audit = clinic.enrol(session, run, len(RATERS), size, overlap=0.3)
        saved, wait = rate_together(session, hosted.url, audit, run, capfd)
    clinic.check_stored(cli, run, saved)
    assert len(saved) > 450
    assert wait < 250


def test_25_reviewers_halfway_through_10_000_outputs(request, slow_endpoint, dialogues, cli, capfd):
    with open_workspace(read_settings()) as workspace:
        run, audit = half_rated_audit(workspace, 10_000)
    hosted = request.getfixturevalue("hosted")
    with connect() as session:
        for name in RATERS:
            session(admin.add_person, name, "reviewer", PASSWORD)
        another_run = clinic.launch(session, slow_endpoint, JUDGES, data=dialogues)
        saved, wait = rate_together(session, hosted.url, audit, another_run, capfd)
    clinic.check_stored(cli, run, saved)
    assert len(saved) > 450
    assert wait < 250


@pytest.mark.parametrize("size", [200, 1000, 10_000])
def test_the_work_of_one_save(tmp_path, capfd, size):
    """CPU time, which a busy machine disturbs less than it does the wait."""
    with open_workspace(Settings(home=tmp_path / "home", durable_dir=tmp_path / "bucket")) as workspace:
        _, audit = half_rated_audit(workspace, size)
        raters = [Rater.named(workspace, audit, name) for name in RATERS]
        positions = [rater.position() for rater in raters]
        form, drafts, saves = RatingForm(scores=dict.fromkeys(clinic.DIMENSIONS, 4)), [], []
        for rater, position in zip(raters, positions, strict=True):
            if position is None:  # In a small audit, some have done their share already.
                continue
            began = time.process_time()
            rating.keep_draft(rater.caller, audit, position, form)
            drafted = time.process_time()
            page = rating.save(rater.caller, audit, position, form)
            drafts.append(drafted - began)
            saves.append(time.process_time() - drafted)
            assert page.assignment or page.done == page.share
    draft, save = statistics.median(drafts), statistics.median(saves)
    with capfd.disabled():
        print(f"\nAudit of {size:,}: {save * 1000:.0f} ms of CPU a save, and {draft * 1000:.0f} ms a draft")
    assert 12.5 * (save + 2 * draft) < 1, "25 reviewers must fit in one core."


@pytest.mark.parametrize("seed", range(20))
def test_crash(app, endpoint, cli, home, seed):
    print(f" {clinic.crash_and_recover(app, endpoint, cli, home, seed)} ratings kept", end="")
