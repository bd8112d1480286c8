import asyncio
import errno
import itertools
import json
import os
import secrets
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from medreview.api import admin as admin_api
from medreview.api import audits, files, rating, results, runs
from medreview.api.access import Caller
from medreview.client.sessions import open_workspace, read_settings
from medreview.errors import MedreviewError
from medreview.exchange.imports.request import ImportRequest
from medreview.jobs.plan import Launch
from medreview.models.providers import ModelChoice
from medreview.priority import is_urgent, urgent
from medreview.records import Draft, Judgment, Output, Provider, Rating, RatingForm
from medreview.store.changes import insert
from medreview.store.run_queries import find_runs
from medreview.tasks.base import TaskChoice
from tests.app import Visitor
from tests.rated import Rater, new_audit, stored_run
from tests.store.helpers import (
    content,
    files_limited_to,
    form,
    later_release,
    process,
    rate,
    wait_until,
)

pytestmark = pytest.mark.usefixtures("vault")


@contextmanager
def started(*, crash=False, **settings):
    """With `crash`, it ends without its last snapshot."""
    with open_workspace(read_settings().model_copy(update=settings)) as workspace:
        if crash:
            workspace.durability.tidy = lambda **_: None
        yield workspace


def save(workspace, *names):
    for name in names:
        workspace.db.write(insert([Provider(name=name, base_url="u")]))


def saved(workspace):
    return "".join(provider.name for provider in workspace.db.find(Provider, "name"))


def tear(file):
    file.path.write_bytes(file.path.read_bytes()[: file.path.stat().st_size // 2])


def listed(vault):
    return {path.name: path.read_bytes() for path in vault.path.iterdir() if "saving" not in path.name}


def launch(lead, url, count):
    request = Launch(
        task=TaskChoice(name="med_dialog", data="sample", count=count),
        models=[ModelChoice(name="writer", base_url=url)],
        judges=[ModelChoice(name="judge", base_url=url)],
    )
    return runs.launch(lead, request)[0]


def work_until_killed(url, folder):
    """Make each kind of acknowledged write while a run is under way. Runs in a process of its own."""
    folder = Path(folder)
    with started() as workspace:
        db, lead = workspace.db, Caller(workspace, variables={})
        run = launch(lead, url, 12)
        wait_until(lambda: db.count(Judgment) == 8)
        first, second, *_ = db.find(Output, "id")
        results.open_output(Caller(workspace, name="Bo"), first.id)
        audits.adjudicate(lead, second.id, form(1))
        audit = rate(workspace, run, [form(2, comment="Wrong dose"), form(3), form(4)])
        audits.set_closed(lead, audit, True)
        for score in (1, 2):
            (path := folder / "scores.csv").write_text(
                f"item_id,dimension,rater,kind,score\na,tone,Cy,human,{score}"
            )
            (imported,) = files.import_file(lead, ImportRequest(path=path))
        runs.remove(lead, imported.run, 1)
        for name in ("dee", "eve"):
            admin_api.add_person(lead, name, "admin")
        admin_api.reset_password(lead, "dee")
        admin_api.remove_person(lead, "eve")
        (folder / "acknowledged.json").write_text(json.dumps(content(db)))
        input("ready\n")


def test_acknowledged_writes_outlive_a_kill_and_the_disk_and_the_run_resumes(home, endpoint, tmp_path, cli):
    async def write(call):
        if next(turns) >= 8:
            await asyncio.to_thread(killed.wait)
        return f"A summary that no second call would repeat: {secrets.token_hex()}"

    turns, killed = itertools.count(), threading.Event()
    endpoint.script["writer"] = write
    code = f"import {__name__} as t; t.work_until_killed({endpoint.url!r}, {str(tmp_path)!r})"
    try:
        with process(code):
            pass
    finally:
        killed.set()
    shutil.rmtree(home)
    before = json.loads((tmp_path / "acknowledged.json").read_text())
    with started() as workspace:
        after = content(workspace.db)
        (run,) = (run for run in find_runs(workspace.db) if run.status == "stopped")
        assert workspace.warnings() == []
    assert all(before[table] for table in ("ratings", "adjudications", "audits", "unblindings", "accounts"))
    assert len(after["runs"]) == 2
    for table in before.keys() - {"jobs"}:
        assert after[table] == before[table], table
    summary = cli("resume", run.id, "--json").json
    assert (summary["status"], summary["outputs"], summary["scored"], summary["ratings"]) == (
        "finished",
        12,
        12,
        3,
    )
    with started() as workspace:
        assert set(after["outputs"]) <= set(content(workspace.db)["outputs"])


def test_a_runs_calls_reach_the_folder_with_no_snapshot(home, endpoint, vault):
    with started(crash=True) as workspace:
        lead = Caller(workspace, variables={})
        assert runs.progress(lead, launch(lead, endpoint.url, 2), 60) is None
        before = content(workspace.db)
    assert {snapshot.sequence for snapshot in vault.look().snapshots} == {0}
    shutil.rmtree(home)
    with started() as workspace:
        assert content(workspace.db) == before


def test_a_snapshot_follows_at_intervals(vault):
    with started(snapshot_minutes=0.001) as workspace:
        save(workspace, "a")
        wait_until(lambda: vault.look().snapshots[0].sequence)


def test_old_files_go_only_when_a_later_snapshot_has_stood_its_time(home, vault):
    def sequences():
        listing = vault.look()
        return [s.sequence for s in listing.snapshots], [entry.sequence for entry in listing.entries]

    with started() as workspace:
        for name in "abcde":
            save(workspace, name)
            workspace.durability.tidy(closing=True)
        assert sequences() == ([5, 4, 0], [1, 2, 3, 4, 5])
        for path in vault.path.glob("snapshot-*-000000000[04]-*"):
            os.utime(path, (0, 0))
        workspace.durability.tidy()
        assert sequences() == ([5, 4], [5])
    tear(vault.look().snapshots[0])
    shutil.rmtree(home)
    with started() as workspace:
        assert (saved(workspace), workspace.warnings()) == ("abcde", [])


def test_a_snapshot_that_is_damaged_inside_is_passed_over(home, vault):
    with started() as workspace:
        save(workspace, "a")
    newest = vault.look().snapshots[0].path
    newest.write_bytes(newest.read_bytes()[:-9] + b"\xff" * 9)
    shutil.rmtree(home)
    with started() as workspace:
        assert (saved(workspace), workspace.warnings()) == ("a", [])


@pytest.mark.parametrize(
    ("torn", "kept", "warned"), [([3], "abc", False), ([1], "acd", True), ([2, 3], "ab", True)]
)
def test_a_torn_journal_entry(home, vault, torn, kept, warned):
    with started(crash=True) as workspace:
        save(workspace, *"abcd")
    for index in torn:
        tear(vault.look().entries[index])
    shutil.rmtree(home)
    with started() as workspace:
        assert saved(workspace) == kept
        assert ["1 saved change could not" in warning for warning in workspace.warnings()] == [True] * warned
        save(workspace, "z")
    shutil.rmtree(home)
    with started() as workspace:
        assert saved(workspace) == kept + "z"


def test_an_entry_that_cannot_be_read_just_now_is_not_given_up(home, monkeypatch):
    def fail(path):
        if path.suffix == ".gz":
            raise OSError(errno.EIO, "Input/output error", str(path))
        return read(path)

    with started(crash=True) as workspace:
        save(workspace, "a")
    shutil.rmtree(home)
    read = Path.read_bytes
    with monkeypatch.context() as patch, pytest.raises(MedreviewError, match="Input/output error"):
        patch.setattr(Path, "read_bytes", fail)
        with started():
            pass
    with started() as workspace:
        assert saved(workspace) == "a"


def test_a_home_and_a_folder_that_have_each_gone_their_own_way_are_refused(tmp_path, vault):
    with started() as workspace:
        save(workspace, "a")
    with started(durable_dir=None) as workspace:
        save(workspace, "x")
    with started(home=tmp_path / "other") as workspace:
        save(workspace, "y")
    for entry in vault.look().entries:
        entry.path.unlink()
    with pytest.raises(MedreviewError, match="each have work that the other lacks"), started():
        pass


def test_the_local_disk_makes_good_a_torn_entry(home, vault):
    with started(crash=True) as workspace:
        save(workspace, *"ab")
    tear(vault.look().entries[0])
    with started(crash=True):
        pass
    shutil.rmtree(home)
    with started() as workspace:
        assert (saved(workspace), workspace.warnings()) == ("ab", [])


def test_what_was_written_without_the_folder_is_added_to_it(home):
    with started() as workspace:
        save(workspace, "a")
    with started(durable_dir=None) as workspace:
        save(workspace, "b")
    with started(crash=True) as workspace:
        save(workspace, "c")
    shutil.rmtree(home)
    with started() as workspace:
        assert saved(workspace) == "abc"


@pytest.mark.parametrize("journal", ["kept", "gone"])
def test_an_empty_database_never_takes_over_a_damaged_folder(home, vault, journal):
    with started() as workspace:
        save(workspace, "a")
    for snapshot in vault.look().snapshots:
        tear(snapshot)
    for entry in vault.look().entries if journal == "gone" else []:
        entry.path.unlink()
    shutil.rmtree(home)
    before = listed(vault)
    with pytest.raises(MedreviewError, match="no whole snapshot"), started():
        pass
    assert listed(vault) == before


def test_another_database_never_overwrites_the_folder(vault, tmp_path):
    with started() as workspace:
        save(workspace, "a")
    with started(home=tmp_path / "other", durable_dir=None) as workspace:
        save(workspace, *"xyz")
    before = listed(vault)
    with pytest.raises(MedreviewError, match="holds another database"), started(home=tmp_path / "other"):
        pass
    assert listed(vault) == before


@pytest.mark.parametrize("disk", ["kept", "lost", "stale"])
def test_a_later_release_replays_the_journal_and_then_migrates(home, tmp_path, disk):
    with started() as workspace:
        save(workspace, "a")
    shutil.copytree(home, tmp_path / "stale")
    with started() as workspace:
        save(workspace, "b")
    with started(crash=True) as workspace:
        save(workspace, "c")
    if disk != "kept":
        shutil.rmtree(home)
    if disk == "stale":
        shutil.copytree(tmp_path / "stale", home)
    with later_release("UPDATE providers SET name = upper(name)"):
        with started(crash=True) as workspace:
            assert saved(workspace) == "ABC"
            assert bool(list(home.glob("backups/*-schema-*"))) == (disk != "lost")
            save(workspace, "d")
        shutil.rmtree(home)
        with started() as workspace:
            assert saved(workspace) == "ABCd"
    shutil.rmtree(home)
    with pytest.raises(MedreviewError, match="newer medreview"), started():
        pass


def test_a_full_folder_acknowledges_nothing_and_recovers(home, workspace, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    rater = Rater.named(workspace, new_audit(Caller(workspace, variables={}), stored_run(workspace.db, 2)))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(MedreviewError, match="durable folder cannot be written"):
            rater.save(0)
        for position, refusal in enumerate(["not saved safely yet", "Nothing was saved"]):
            with pytest.raises(MedreviewError, match=refusal):
                rater.save(position)
    with pytest.raises(MedreviewError, match="Nothing was saved"):
        workspace.durability.check(durable=True)  # The lease can be written, but the rating is not there yet.
    wait_until(lambda: workspace.keep_up() or workspace.status == "ok")
    rater.save(0)
    with started(home=home.with_name("other")) as other:
        assert other.db.count(Rating) == 1


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_a_folder_that_goes_away_is_refused_until_it_is_back(
    url, workspace, vault, tmp_path, leaves_mount_point
):
    save(workspace, "a")
    vault.path.rename(tmp_path / "unmounted")
    if leaves_mount_point:
        vault.path.mkdir()
    health = Visitor(url).get("health")
    assert (health.status_code, health.json()["status"]) == (503, "failing")
    with pytest.raises(MedreviewError, match="Nothing was saved"):
        save(workspace, "b")
    workspace.keep_up()
    assert "Nothing can be saved now" in Visitor(url).view("runs").text
    assert not list(vault.path.glob("*"))
    (tmp_path / "unmounted").replace(vault.path)
    save(workspace, "c")
    assert (saved(workspace), workspace.warnings()) == ("ac", [])


def test_a_mount_that_drops_during_a_snapshot_is_not_taken_for_the_folder(vault, tmp_path, monkeypatch):
    def copy_and_unmount(target):
        copy_to(target)
        vault.path.rename(tmp_path / "unmounted")
        vault.path.mkdir()

    with started() as workspace:
        save(workspace, "a")
        copy_to = workspace.db.copy_to
        with monkeypatch.context() as patch:
            patch.setattr(workspace.db, "copy_to", copy_and_unmount)
            workspace.durability.tidy(closing=True)
        workspace.keep_up()
        with pytest.raises(MedreviewError, match="Nothing was saved"):
            save(workspace, "b")
        assert not list(vault.path.iterdir())


def test_an_entry_that_is_half_written_is_not_deleted_as_torn(home, monkeypatch):
    def prune_then_copy(source, target, size):
        if "entry-" in target.name:
            workspace.durability.snapshots.prune(workspace.durability.folder.look())
        copy(source, target, size)

    copy = shutil.copyfileobj
    with started(crash=True) as workspace, monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfileobj", prune_then_copy)
        save(workspace, "a")
    shutil.rmtree(home)
    with started() as workspace:
        assert saved(workspace) == "a"


def test_a_bare_mount_point_is_refused_at_the_start(home, vault, tmp_path):
    with started() as workspace:
        save(workspace, "a")
    vault.path.rename(tmp_path / "unmounted")
    vault.path.mkdir()
    with pytest.raises(MedreviewError, match="Mount it"), started():
        pass
    (vault.path / "new").touch()
    with started():
        pass
    shutil.rmtree(home)
    with started() as workspace:
        assert saved(workspace) == "a"


def test_a_folder_that_must_be_mounted_is_refused_on_an_empty_disk_too(vault, monkeypatch):
    monkeypatch.setattr(os.path, "ismount", lambda path: str(path) == "/")
    with pytest.raises(MedreviewError, match="Nothing is mounted"), started(durable_mounted=True):
        pass
    assert not vault.path.exists()


def test_a_write_that_the_home_refuses_is_not_in_the_journal(home):
    with started(crash=True) as workspace:
        save(workspace, *"abcdefgh")
        with files_limited_to(300), pytest.raises(MedreviewError, match="database could not be written"):
            save(workspace, "x")
        save(workspace, "z")
    shutil.rmtree(home)
    with started() as workspace:
        assert (saved(workspace), workspace.warnings()) == ("abcdefghz", [])


def test_saves_share_an_upload_and_drafts_wait_for_none(workspace, vault, monkeypatch):
    names = [f"rater-{n}" for n in range(5)]
    audit = new_audit(Caller(workspace, variables={}), stored_run(workspace.db, 6), raters=names)
    raters = [Rater.named(workspace, audit, name) for name in names]
    folder, uploaded, entries = workspace.durability.folder, threading.Event(), len(vault.look().entries)
    write = folder.write
    monkeypatch.setattr(folder, "write", lambda *file: uploaded.wait() and write(*file))
    with ThreadPoolExecutor(5) as pool:
        try:
            saves = [pool.submit(rater.save, position) for position, rater in enumerate(raters)]
            wait_until(lambda: workspace.db.count(Rating) == 5)
            rating.keep_draft(raters[0].caller, audit, 5, RatingForm(comment="So far"))
            wait_until(lambda: workspace.db.count(Draft))
            assert not any(saving.done() for saving in saves)
        finally:
            uploaded.set()
    assert all(saving.result() for saving in saves)
    assert len(vault.look().entries) - entries <= 3


def test_long_work_does_not_give_way_to_a_save_that_waits_for_its_upload(workspace, monkeypatch):
    folder, while_uploading = workspace.durability.folder, []
    add_entry = folder.add_entry
    monkeypatch.setattr(
        folder, "add_entry", lambda writes: while_uploading.append(is_urgent()) or add_entry(writes)
    )
    with urgent():
        save(workspace, "a")
        assert (while_uploading, is_urgent()) == ([False], True)


def test_a_space_without_a_folder_is_warned():
    with started(space_id="team/audit", durable_dir=None) as workspace:
        assert "no durable folder" in workspace.warnings()[0]
    with started(space_id="team/audit") as workspace:
        assert workspace.warnings() == []
