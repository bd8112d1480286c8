"""Two apps on one durable folder, as during an update."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import pytest

from medreview.api import admin as people
from medreview.api import runs
from medreview.api.access import Caller
from medreview.errors import MedreviewError
from medreview.records import Audit, Job, Provider, Rating, SampleEntry
from medreview.store.changes import delete, insert
from medreview.store.durable.lease import Lease
from medreview.store.history import History
from tests.app import PASSWORD, Visitor
from tests.hosting.simulation import simulate
from tests.hosting.test_durability import save, saved, started
from tests.rated import Rater, new_audit, stored_run
from tests.store.helpers import content
from tests.store.release import RELEASED

pytestmark = pytest.mark.usefixtures("vault")


def test_the_new_app_waits_follows_and_takes_over(tmp_path, url, workspace):
    """`workspace` is the new app. It gives way here, since it is the one that the fixtures serve."""
    workspace.durability._stand_by()
    with started(home=tmp_path / "old") as old:
        run = stored_run(old.db, 2, status="running")
        people.add_person(Caller(old, variables={}), "lead", "admin", PASSWORD)
        workspace.keep_up()
        workspace.tidy()
        lead = Visitor(url, "lead")
        health = lead.get("health")
        assert (health.status_code, health.json()["status"]) == (200, "waiting")
        assert "takes over by itself" in lead.view("runs").json()["header"]
        with pytest.raises(MedreviewError, match="Nothing was saved: another medreview"):
            save(workspace, "x")
        assert workspace.db.get(Job, run=run).status == "running"
        save(old, "a")
    workspace.keep_up()
    workspace.tidy()
    save(workspace, "b")
    assert (saved(workspace), workspace.warnings(), lead.get("health").json()) == ("ab", [], {"status": "ok"})
    assert workspace.db.get(Job, run=run).status == "stopped"


def test_an_app_that_was_killed_elsewhere_is_waited_for_until_its_lease_lapses(vault):
    with started():
        pass
    (lease := vault.path / f"saving-{'2' * 20}-elsewhere").touch()
    with started() as workspace:
        assert workspace.status == "waiting"
        os.utime(lease, (0, 0))
        workspace.keep_up()
        assert (workspace.status, lease.exists()) == ("ok", False)


def test_a_start_is_refused_while_another_apps_first_snapshot_does_not_show(vault):
    vault.path.mkdir()
    (lease := vault.path / f"saving-{'2' * 20}-elsewhere").touch()
    with pytest.raises(MedreviewError, match="still setting up"), started():
        pass
    os.utime(lease, (0, 0))
    with started() as workspace:
        assert workspace.status == "ok"


def test_another_databases_entries_are_not_taken_in_while_its_snapshots_do_not_show(vault, tmp_path):
    with started(home=tmp_path / "other", durable_dir=None) as other:
        save(other, "x")
    with started(crash=True) as first:
        save(first, "a")
    vault.discard(vault.path.glob("snapshot*"))
    with pytest.raises(MedreviewError, match="holds another database"), started(home=tmp_path / "other"):
        pass
    with started(home=tmp_path / "other", durable_dir=None) as other:
        assert saved(other) == "x"


def test_two_apps_that_began_one_folder_at_once_can_each_go_on_with_it(vault, tmp_path):
    """The second one's entry shows late, and its snapshots have been pruned."""
    with started() as first:
        save(first, "a")
    with started(home=tmp_path / "second", durable_dir=tmp_path / "unseen") as second:
        save(second, "b")
    for entry in (tmp_path / "unseen").glob("entry*"):
        shutil.copy(entry, vault.path)
    with started() as first:
        save(first, "c")
    with started(home=tmp_path / "second") as second:
        assert (saved(second), second.status) == ("abc", "ok")


def test_whose_a_snapshot_is_can_be_told_while_the_database_is_locked(vault, workspace):
    """A restore holds that lock while it waits for whoever is sending the journal, and they ask this."""
    db, (snapshot, *_) = workspace.db, vault.look().snapshots
    save(workspace, "a")
    ours = replace(snapshot, identity="another", history=db.history)
    foreign = replace(snapshot, identity="another", history=History.of("stranger", 1, 1))
    with ThreadPoolExecutor() as sender, db.lock:
        assert sender.submit(ours.is_of, db).result(timeout=30)
        assert not sender.submit(foreign.is_of, db).result(timeout=30)


def test_apps_that_cannot_see_each_other_both_keep_their_ratings(tmp_path, monkeypatch):
    with ExitStack() as apps:
        old = apps.enter_context(started(home=tmp_path / "old"))
        audit = new_audit(Caller(old, variables={}), stored_run(old.db, 2))
        with monkeypatch.context() as patch:
            patch.setattr(Lease, "_others", lambda self: [])
            new = apps.enter_context(started(home=tmp_path / "new"))
            Rater.named(old, audit).save(0, 1)
            Rater.named(new, audit).save(0, 2)
        for app in (old, new):
            app.keep_up()
        assert (old.status, new.status) == ("waiting", "ok")
        assert content(old.db) == content(new.db)
    with started() as later:
        assert [(r.revision, r.scores["accuracy"]) for r in later.db.find(Rating, "revision")] == [
            (0, 1),
            (1, 2),
        ]


def test_a_run_that_one_app_deletes_leaves_the_audit_that_the_other_makes(tmp_path, monkeypatch):
    with ExitStack() as apps:
        old = apps.enter_context(started(home=tmp_path / "old"))
        run = stored_run(old.db, 2)
        with monkeypatch.context() as patch:
            patch.setattr(Lease, "_others", lambda self: [])
            new = apps.enter_context(started(home=tmp_path / "new"))
            new_audit(Caller(old, variables={}), run)
            runs.remove(Caller(new, variables={}), run, 0)
        for app in (old, new):
            app.keep_up()
            assert (app.db.count(Audit), app.db.count(SampleEntry)) == (0, 0)


def test_an_entry_that_shows_after_later_ones_does_not_undo_them(home, vault, tmp_path):
    with started(home=tmp_path / "old", crash=True) as old:
        old.db.write_apart(insert([Provider(name=name, base_url="u") for name in "ab"]))
        old.db.write(delete(Provider, name="a"))
    first = vault.look().entries[0].path
    first.rename(tmp_path / first.name)
    with started() as new:
        (tmp_path / first.name).rename(first)
        new.keep_up()
        assert (saved(new), new.status) == ("b", "ok")


def test_what_release_0_1_saves_after_the_upgrade_is_taken_in(home, vault, tmp_path):
    shutil.unpack_archive(RELEASED / "1.zip", tmp_path / "released")
    with started(
        home=tmp_path / "whole", durable_dir=shutil.copytree(tmp_path / "released/durable", tmp_path / "d")
    ) as whole:
        wanted = content(whole.db)["ratings"]
    shutil.copytree(tmp_path / "released/durable", vault.path)
    listing = vault.look()
    late = [entry.path for entry in listing.entries if not listing.snapshots[0].holds(entry)][1:]
    for path in late:
        path.unlink()
    with started() as workspace:
        save(workspace, "new")
        assert content(workspace.db)["ratings"] != wanted
        for path in late:
            shutil.copy(tmp_path / "released/durable" / path.name, path)
        workspace.keep_up()
        assert (content(workspace.db)["ratings"], workspace.warnings()) == (wanted, [])
        save(workspace, "newer")
    shutil.rmtree(home)
    with started() as workspace:
        assert content(workspace.db)["ratings"] == wanted and "newnewer" in saved(workspace)


def test_simulated_schedules_lose_nothing(tmp_path):
    acknowledged, at_once = simulate(tmp_path, range(4, 8))
    assert acknowledged > 20 and at_once
