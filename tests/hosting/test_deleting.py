"""A deleted run's text is in no file that the app keeps."""

import gzip
import secrets
import shutil
import threading

import duckdb
import pytest

from medreview.api import admin as admin_api
from medreview.api import files, runs
from medreview.api.access import Caller
from medreview.exchange.imports.request import ImportRequest
from medreview.records import Item, RunRow
from medreview.store.files import safety_copies
from tests.hosting.test_durability import save, saved, started

pytestmark = pytest.mark.usefixtures("vault")


def imported(lead, folder, word, rows):
    """Random text, which no compression hides."""
    texts = [f"{word} {secrets.token_hex(4000)}" for _ in range(rows)]
    (path := folder / f"{word}.csv").write_text(
        "input,output\n" + "".join(f"{text},Note\n" for text in texts)
    )
    (run,) = files.import_file(lead, ImportRequest(path=path, name="Notes"))
    path.unlink()
    return run.run, texts[0]


def holders(text, *folders):
    found = []
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        content = path.read_bytes()
        if text[-60:].encode() in (gzip.decompress(content) if path.suffix == ".gz" else content):
            found.append(path.name)
    return found


@pytest.mark.parametrize("is_durable", [True, False])
def test_the_text_goes_and_the_space_comes_back(home, vault, tmp_path, is_durable):
    settings = {} if is_durable else {"durable_dir": None}
    with started(**settings) as workspace:
        lead = Caller(workspace, variables={})
        (kept, kept_text), (gone, text) = (
            imported(lead, tmp_path, "kept", 2),
            imported(lead, tmp_path, "gone", 900),
        )
        admin_api.back_up(lead, tmp_path / "own.duckdb")
        admin_api.restore(lead, tmp_path / "own.duckdb")
        workspace.uploads = tmp_path / "uploads"
        workspace.uploads.mkdir()
        (workspace.uploads / "gone.csv").write_text(text)
        size, folders = workspace.db.path.stat().st_size, (home, vault.path, workspace.uploads)
        assert len(holders(text, *folders)) >= 3
        runs.remove(lead, gone, 0)
        workspace.tidy()
        assert holders(text, *folders) == [] and workspace.warnings() == []
        assert workspace.db.path.stat().st_size < size - 6_000_000
        save(workspace, "a")
        (before_restore,) = safety_copies(workspace.db.path)
    with duckdb.connect(before_restore, read_only=True) as copy:
        assert copy.sql("SELECT id FROM runs").fetchall() == [(kept,)]
    if is_durable:
        shutil.rmtree(home)
    with started(**settings) as workspace:
        assert (workspace.db.get(Item, position=0).input, saved(workspace)) == (kept_text, "a")


def test_a_bucket_is_given_time_to_upload_and_a_restart_finishes_the_job(home, vault, tmp_path):
    with started(durable_delay=60) as workspace:
        lead = Caller(workspace, variables={})
        run, text = imported(lead, tmp_path, "gone", 2)
        runs.remove(lead, run, 0)
    assert holders(text, vault.path) and not holders(text, home)
    shutil.rmtree(home)
    with started(durable_delay=0) as workspace:
        assert workspace.db.count(RunRow) == 0
    assert not holders(text, home, vault.path)


def test_a_run_that_is_restored_and_deleted_again_is_erased_again(home, vault, tmp_path):
    with started() as workspace:
        lead = Caller(workspace, variables={})
        run, text = imported(lead, tmp_path, "gone", 2)
        admin_api.back_up(lead, tmp_path / "own.duckdb")
        for _ in range(2):
            admin_api.restore(lead, tmp_path / "own.duckdb")
            runs.remove(lead, run, 0)
            workspace.tidy()
            assert not holders(text, home, vault.path)


def test_writes_and_reads_go_on_while_the_file_is_made_smaller(tmp_path):
    with started(durable_dir=None) as workspace:
        lead = Caller(workspace, variables={})
        runs.remove(lead, imported(lead, tmp_path, "gone", 2)[0], 0)
        erasing, names = threading.Thread(target=workspace.erase), ""
        erasing.start()
        while erasing.is_alive():
            save(workspace, name := f"{len(names):06}")
            names += name
            assert saved(workspace) == names
        assert workspace.warnings() == []
    with started(durable_dir=None) as workspace:
        assert saved(workspace) == names
