import gc
import json
import math
import os
import re
import shutil
import socket
from contextlib import suppress
from typing import NamedTuple

import duckdb
import pytest
from argon2 import PasswordHasher

from medreview.accounts import Accounts
from medreview.api import runs
from medreview.api.access import Caller
from medreview.cli.main import execute
from medreview.client.sessions import open_workspace, read_settings
from medreview.jobs.plan import Launch
from medreview.models.providers import ModelChoice
from medreview.store.database import Database
from medreview.tasks.base import TaskChoice
from tests import engines
from tests.app import App, serving
from tests.endpoint import Endpoint
from tests.tabs import QUICK_CLONE, Tab, chromium

# Searching the large libraries for cycles would take a good part of the tests' time.
gc.set_threshold(200_000)


def pytest_collection_modifyitems(items):
    """Start each worker on a share of the slow tests, so that none is left with them at the end.

    xdist cuts the list into one stretch for each worker. An idle worker takes from the end of another's.
    """
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
    slow = [item for item in items if {"browser", "app"} & set(item.fixturenames)]
    stretch, share = math.ceil(len(items) / workers), math.ceil(len(slow) / workers)
    items[:] = [item for item in items if item not in slow]
    for worker in range(workers):
        start = worker * stretch
        items[start:start] = slow[worker * share : (worker + 1) * share]


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def dead_url():
    """A loopback address that is ours and refuses every connection."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, dead_url):
    """Every test has its own database and caches, no keys, and no provider beyond loopback."""
    for name in list(os.environ):
        if re.match(
            r"MEDREVIEW_(?!TEST)|OPENAI_|AZURE_|OPENROUTER_|JUDGE_|SPACE_|GRADIO_SERVER_|HF_TOKEN", name
        ):
            monkeypatch.delenv(name)
    for provider in ("OPENAI", "OPENROUTER", "HF", "OLLAMA"):
        monkeypatch.setenv(f"{provider}_BASE_URL", f"{dead_url}/{provider.lower()}")
    monkeypatch.setenv("MEDREVIEW_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MEDDIALOG_CACHE_DIR", str(tmp_path / "meddialog"))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def cheap_passwords(monkeypatch):
    """Argon2 at its least. The test of its strength puts the real hasher back."""
    monkeypatch.setattr(Accounts, "_hasher", PasswordHasher(time_cost=1, memory_cost=8, parallelism=1))


@pytest.fixture(autouse=True)
def kept_engines(request, monkeypatch):
    if request.path.parent.name not in ("store", "hosting", "speed"):
        monkeypatch.setattr(duckdb, "connect", engines.connect)


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setattr("medreview.models.endpoint.FIRST_WAIT", 0.005)
    monkeypatch.setattr("medreview.models.throttle.FIRST_HOLD", 0.005)
    monkeypatch.setattr("medreview.jobs.worker.RAMP_SECONDS", 0)
    server = Endpoint()
    yield server
    server.close()


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def rows(self):
        assert self.code == 0, self.err
        return [json.loads(line) for line in self.out.split("\n") if line]

    @property
    def refusal(self):
        """The one line of a command that was given bad input."""
        assert (self.code, self.out, self.err.count("\n")) == (2, "", 1), self
        return self.err


@pytest.fixture
def cli(capfd):
    """Run the `medreview` command in this process."""

    def run(*arguments):
        capfd.readouterr()
        code = execute([str(argument) for argument in arguments])
        return Result(code, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Copying this file is quicker than making the schema again."""
    path = tmp_path_factory.mktemp("empty") / "empty.duckdb"
    Database(path).close()
    return path


@pytest.fixture
def used_home(home, empty_database):
    """For a test that is not about the first start."""
    if not home.exists():
        home.mkdir(mode=0o700)
        shutil.copy(empty_database, read_settings().database)


@pytest.fixture
def workspace(used_home):
    with open_workspace(read_settings()) as opened:
        yield opened
        # Nobody reads this file again, so its log need not be moved into it. Some tests leave it closed.
        with suppress(duckdb.Error):
            opened.db.rows("PRAGMA disable_checkpoint_on_shutdown")


@pytest.fixture
def admin(workspace):
    """The caller that a command is."""
    return Caller(workspace, variables={})


@pytest.fixture
def make_run(admin, endpoint):
    """Finish a run on the bundled sample, and return its id. All but baselines are at `endpoint`."""

    def choose(name):
        return ModelChoice(name=name, base_url=None if name.startswith("baseline:") else endpoint.url)

    def make(count=5, model="writer", judges=("judge-a", "judge-b"), task="med_dialog", rollouts=1, **fields):
        choice = TaskChoice(**{"name": task, "data": "sample", "count": count} | fields)
        request = Launch(
            task=choice, models=[choose(model)], judges=list(map(choose, judges)), rollouts=rollouts
        )
        (run,) = runs.launch(admin, request)
        assert runs.progress(admin, run, 60) is None
        return run

    return make


@pytest.fixture
def app(tmp_path):
    """The app on this test's home, not yet started."""
    server = App(tmp_path / "app.log")
    yield server
    server.stop(kill=True)


@pytest.fixture(scope="session")
def uploads(tmp_path_factory):
    return tmp_path_factory.mktemp("uploads")


@pytest.fixture(scope="session")
def gradio_pages(uploads):
    """Built once, since that takes seconds and they hold no data. Each component notes the upload folder."""
    # Gradio takes seconds to import, and the process that starts the workers reads this file too.
    from medreview.ui import blocks

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_TEMP_DIR", str(uploads))
        return blocks.build()


@pytest.fixture
def url(workspace, gradio_pages, uploads, monkeypatch):
    """The address of the app, served from this test's workspace."""
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(uploads))
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    # Mounting leaves a root path on the pages, and their queue belongs to the last server's event loop.
    monkeypatch.setattr(gradio_pages, "root_path", "")
    with monkeypatch.context() as patch:  # A new queue comes with a new app, which mounting makes once more.
        patch.setattr("gradio.routes.App.create_app", lambda pages, **_: pages.app)
        # An empty queue is looked at every millisecond, which takes 4% of a core. On Windows, it is every 50.
        patch.setattr("platform.system", lambda: "Windows")
        gradio_pages.queue()
    monkeypatch.setattr("medreview.ui.blocks.build", lambda: gradio_pages)
    with serving(workspace, uploads) as address:
        yield address
    shutil.rmtree(uploads)
    uploads.mkdir()


@pytest.fixture(scope="module")
def browser():
    """Not one for the session: while Playwright is up, its event loop is in the way of `asyncio.run`."""
    with chromium() as launched:
        yield launched


@pytest.fixture
def init_script():
    """What runs in each page before its own scripts."""
    return QUICK_CLONE


@pytest.fixture
def open_tab(browser, init_script):
    """Open an address as a new visitor. A script error, or a request to another host, fails the test."""
    tabs = []

    def open_one(url, query="", **options):
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 800}} | options)
        context.add_init_script(init_script)
        tabs.append(Tab(context.new_page(), url))
        return tabs[-1].load(query)

    yield open_one
    faults = [fault for tab in tabs for fault in tab.faults]
    for tab in tabs:
        tab.page.context.close()
    assert faults == []
