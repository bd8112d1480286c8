"""What things cost after a year's use, beside a tenth of it. Run with -s.

To add a row, write a function that takes a home's folder and returns a `Cost`, and name it in `ROWS`.
Building the homes takes over a minute. To use ones that `tests.speed.year` has built, set
MEDREVIEW_TEST_YEAR and MEDREVIEW_TEST_TENTH to their folders. They are copied, and stay as they are.
"""

import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.app import ROOT, App, Visitor
from tests.speed.year import TENTH, YEAR, build_home

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the app's CPU time in /proc")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    # What the row measures instead of CPU time, in words.
    remark: str = ""

    def __str__(self):
        return f"{self.seconds:5.2f} s ({self.remark or f'{self.cpu_seconds:5.2f} s of CPU'})"


class Row(NamedTuple):
    measure: Callable[[Path], Cost]
    # Seconds, in a year's home.
    target: float | None


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    """The tenth's folder, then the year's."""
    folders = []
    for name, runs in (("tenth", TENTH), ("year", YEAR)):
        folder = tmp_path_factory.mktemp(name) / "home"
        if built := os.environ.get(f"MEDREVIEW_TEST_{name.upper()}"):
            shutil.copytree(built, folder)
        else:
            build_home(folder, runs)
        folders.append(folder)
    tenth, year = (f"{(folder / 'medreview.duckdb').stat().st_size / 1e6:.0f} MB" for folder in folders)
    print(f"\n{'':24}{f'A tenth ({tenth})':32}A year ({year})")
    yield folders
    for folder in folders:
        shutil.rmtree(folder.parent)


def list_runs(home):
    def cpu_seconds():
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return used.ru_utime + used.ru_stime

    line, variables = [sys.executable, "-m", "medreview", "runs"], os.environ | {"MEDREVIEW_HOME": str(home)}
    start, cpu = time.perf_counter(), cpu_seconds()
    printed = subprocess.run(line, cwd=ROOT, env=variables, capture_output=True, text=True, check=True).stdout
    cost = Cost(time.perf_counter() - start, cpu_seconds() - cpu)
    assert printed.count("1,000/1,000") in (TENTH, YEAR)
    return cost


@contextmanager
def started(home):
    app = App(home.parent / "app.log")
    try:
        yield app.start(MEDREVIEW_HOME=home)
    finally:
        app.stop()


def cpu_seconds_of(process):
    """User and system time are the 12th and 13th fields after the program's name."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def first_view(page, expected, home):
    """Each page has an app of its own, so that it gains nothing from another's work."""
    with started(home) as app, Visitor(app.url) as visitor:
        # A browser loads the frame, which then asks for the view.
        visitor.get("", params={"page": page}).raise_for_status()
        start, cpu = time.perf_counter(), cpu_seconds_of(app.process)
        reply = visitor.view(page)
        cost = Cost(time.perf_counter() - start, cpu_seconds_of(app.process) - cpu)
    assert expected in reply.raise_for_status().json()["html"]
    return cost


# The peak is read in /proc, since that of `getrusage` starts at the parent's.
MEASURED = """
import sys
from medreview.cli.main import execute
code = execute(sys.argv[1:])
print(int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) // 1024)
sys.exit(code)
"""
ONE_ITEM = ["run", "med_dialog", "--data", "sample", "-n", "1", "--model", "baseline:sample"]


def command(home, folder, *arguments):
    """Its cost, and the most memory that it took, in MB."""
    variables = os.environ | {"MEDREVIEW_HOME": str(home), "MEDREVIEW_DURABLE_DIR": str(folder or "")}
    line, start = [sys.executable, "-c", MEASURED, *arguments], time.perf_counter()
    done = subprocess.run(line, cwd=ROOT, env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - start, int(done.stdout.split()[-1])


def in_memory(seconds, megabytes):
    assert megabytes < 1000
    return Cost(seconds, seconds, f"{megabytes} MB")


def first_snapshot(home):
    return in_memory(*command(home, home.with_name("durable"), "judges"))


def recovery(home):
    cost = in_memory(*command(home.with_name("empty"), home.with_name("durable"), "judges"))
    shutil.rmtree(home.with_name("empty"))
    return cost


def one_more_item(home):
    """What the history and the durable folder add to the same run in a new home."""
    folder, arguments = home.with_name("durable"), [*ONE_ITEM, "--judge-model", "baseline:source-overlap"]
    command(home, folder, "judges")
    command(home.with_name("new"), None, "judges")
    before = set(folder.iterdir())
    added = command(home, folder, *arguments)[0] - command(home.with_name("new"), None, *arguments)[0]
    written = sum(path.stat().st_size for path in set(folder.iterdir()) - before)
    assert 0 < written < 10_000_000
    return Cost(added, added, f"{written / 1000:.0f} kB")


ROWS = {
    "medreview runs": Row(list_runs, 3),
    "Runs, first view": Row(partial(first_view, "runs", "1,000 of 1,000"), 1),
    "Audits, first view": Row(partial(first_view, "audits", "to adjudicate"), 1),
    "Compare, first view": Row(partial(first_view, "compare", "Read them side by side"), 1),
    "Agreement, first view": Row(partial(first_view, "agreement", "judge-a"), None),
    "The first snapshot": Row(first_snapshot, None),
    "Start on an empty disk": Row(recovery, None),
    "A run of one item adds": Row(one_more_item, 2),
}


@pytest.mark.parametrize("name", ROWS)
def test_a_years_use_stays_within_the_target(homes, name):
    measure, target = ROWS[name]
    tenth, year = map(measure, homes)
    print(f"\n{name:24}{tenth!s:32}{year!s:32}{f'target {target} s' if target else ''}")
    # Other work on the machine lengthens the wait, and threads add to the CPU time. The app's own cost is at
    # most the smaller of the two, since these rows wait for nothing but the processor.
    assert target is None or min(year.seconds, year.cpu_seconds) < target
