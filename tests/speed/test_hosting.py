"""Updates that overlap, and saves beside slow work."""

import csv
import random
import secrets
import shutil
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from medreview.api import admin, files, runs
from medreview.client.sessions import connect, open_workspace, read_settings
from medreview.exchange.imports.request import ImportRequest
from tests import clinic
from tests.app import PASSWORD, App, Visitor
from tests.hosting.simulation import simulate
from tests.speed.test_rating import RATERS, half_rated_audit
from tests.store.helpers import wait_until

# The app, with a folder that takes 2 s to write a file, and writes one at a time.
SLOW_FOLDER = """
import runpy, threading, time
from medreview.store.durable.folder import DurableFolder
write, one_at_a_time = DurableFolder.write, threading.Lock()
def slowly(*arguments):
    with one_at_a_time:
        time.sleep(2)
        return write(*arguments)
DurableFolder.write = slowly
runpy.run_path("app.py", run_name="__main__")
"""


@pytest.mark.parametrize("first", range(0, 1000, 50))
def test_simulated_schedules(tmp_path, first):
    acknowledged, at_once = simulate(tmp_path, range(first, first + 50))
    print(f" {acknowledged} writes kept; two apps saved at once in {at_once} of 50 schedules", end="")
    assert acknowledged and at_once


def rate_for_ever(app, name, audit, saved):
    """Refusals are tried again, until the app has gone."""
    with suppress(httpx.TransportError):
        visitor = Visitor(app.url, name)
        while app.process:
            with suppress(httpx.HTTPStatusError):
                clinic.keep_rating(visitor, audit, saved, 2000, lambda: 0.05)
            time.sleep(0.2)


@pytest.mark.parametrize("seed", range(20))
def test_an_update_with_real_processes(app, endpoint, cli, home, tmp_path, seed):
    """Raters work at both apps. In every other run the new app starts without seeing the old one's lease."""
    chance, bucket, new = random.Random(seed), tmp_path / "bucket", App(tmp_path / "new.log")
    shared = {"MEDREVIEW_DURABLE_DIR": bucket, "MEDREVIEW_ADMIN_PASSWORD": PASSWORD}
    shared["MEDREVIEW_SNAPSHOT_MINUTES"] = chance.choice([0.01, 10])
    app.start(**shared)
    with connect() as session:
        run = clinic.launch(session, endpoint.url, ["judge-a"], rollouts=15)
        assert session(runs.progress, run, 120) is None
        names, audit = clinic.enrol(session, run, 4, overlap=0.5)
    if seed % 2:
        new.command = (sys.executable, "-c", BLIND_AT_FIRST)
    at_old, at_new = [], []
    with ThreadPoolExecutor(4) as pool:
        try:
            work = [pool.submit(rate_for_ever, app, name, audit, at_old) for name in names[:2]]
            new.start(**shared, MEDREVIEW_HOME=tmp_path / "new")
            work += [pool.submit(rate_for_ever, new, name, audit, at_new) for name in names[2:]]
            time.sleep(chance.uniform(0, 3))
            app.stop(kill=chance.random() < 0.7)
            enough = len(at_new) + chance.randint(2, 10)
            wait_until(lambda: len(at_new) >= enough)
        finally:
            app.stop(kill=True)
            new.stop(kill=True)
    for one in work:
        one.result()
    shutil.rmtree(home)
    app.start()
    clinic.check_stored(cli, run, at_old + at_new)
    print(f" {len(at_old)} and {len(at_new)} ratings kept", end="")


BLIND_AT_FIRST = """
import runpy, time
from medreview.store.durable.lease import Lease
others, begun = Lease._others, time.monotonic()
Lease._others = lambda self: others(self) if time.monotonic() > begun + 30 else []
runpy.run_path("app.py", run_name="__main__")
"""


@pytest.fixture
def audited(app, tmp_path):
    with open_workspace(read_settings()) as workspace:
        _, audit = half_rated_audit(workspace, 10_000)
    app.variables = {"MEDREVIEW_ADMIN_PASSWORD": PASSWORD, "MEDREVIEW_DURABLE_DIR": str(tmp_path / "bucket")}
    with connect() as session:
        session(admin.add_person, "lead", "admin", PASSWORD)
        for name in RATERS:
            session(admin.add_person, name, "reviewer", PASSWORD)
    return audit


def waits_during(work, app, audit, title):
    """25 raters each send two drafts and a save every 2 s. Returns the median and the 95th percentile."""
    saved, is_over = [], threading.Event()

    def rate(visitor):
        time.sleep(random.uniform(0, 2))
        turns = iter(is_over.is_set, True)
        clinic.keep_rating(visitor, audit, saved, turns, lambda: random.uniform(1.5, 2.5), drafts=2)

    visitors = [Visitor(app.url, name) for name in RATERS]
    with ThreadPoolExecutor(len(RATERS)) as pool:
        rating = [pool.submit(rate, visitor) for visitor in visitors]
        time.sleep(4)
        before, began = len(saved), time.perf_counter()
        try:
            result = work()
        finally:
            seconds = time.perf_counter() - began
            is_over.set()
    for one in rating:
        one.result()
    waits = sorted(save.seconds for save in saved[before:])
    median, most = statistics.median(waits), statistics.quantiles(waits, n=20)[18]
    print(
        f"\n{title} ({seconds:.0f} s, {len(waits)} saves): "
        f"median {median:.2f} s, 95% {most:.2f} s, worst {waits[-1]:.1f} s"
    )
    return result, median, most


def test_saves_beside_an_import_a_snapshot_and_an_export(app, audited, tmp_path):
    with (tmp_path / "large.csv").open("w", newline="") as file:
        rows = ([f"Visit {secrets.token_hex(800)}", f"Note {secrets.token_hex(200)}"] for _ in range(100_000))
        csv.writer(file).writerows([["input", "output"], *rows])
    app.start()
    with connect() as session:
        request = ImportRequest(path=tmp_path / "large.csv")
        (run,), _, importing = waits_during(
            lambda: session(files.import_file, request), app, audited, "A 200 MB import"
        )
        # A backup makes the same copy as a snapshot does.
        *_, copying = waits_during(
            lambda: session(admin.back_up, tmp_path / "b.duckdb"), app, audited, "A copy"
        )
        export = (run.run, "results", "jsonl", tmp_path / "large.jsonl")
        *_, exporting = waits_during(lambda: session(files.export, *export), app, audited, "Its export")
    assert max(importing, copying, exporting) < 0.5


def test_saves_with_a_slow_folder(app, audited):
    app.command = (sys.executable, "-c", SLOW_FOLDER)
    app.start()
    _, median, _ = waits_during(lambda: time.sleep(40), app, audited, "A folder that takes 2 s a write")
    assert median < 5
