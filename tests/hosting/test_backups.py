import shutil
import threading
from contextlib import closing

import duckdb
import pytest

from medreview.api import admin as admin_api
from medreview.client.sessions import open_workspace, read_settings
from medreview.errors import MedreviewError
from medreview.records import Provider, Rating
from medreview.store.changes import insert
from medreview.store.database import Database
from medreview.store.durable.folder import DurableFolder
from tests.store.helpers import content, files_limited_to, form, later_release, rate


@pytest.fixture
def backup(workspace, make_run, cli, tmp_path):
    """Of a run with one rating."""
    rate(workspace, make_run(3), [form(2, comment="Wrong side")])
    assert cli("backup", tmp_path / "backup.duckdb").code == 0
    return tmp_path / "backup.duckdb"


def add(db, name):
    db.write(insert([Provider(name=name, base_url="u")]))


def test_restore_goes_back_and_keeps_what_it_replaces(workspace, admin, backup, make_run):
    then, untouched = content(workspace.db), backup.read_bytes()
    make_run(1)
    since = content(workspace.db)
    replaced = admin_api.restore(admin, backup)
    assert (content(workspace.db), backup.read_bytes()) == (then, untouched)
    with pytest.raises(duckdb.ConstraintException):
        workspace.db.write(insert(workspace.db.find(Rating)))
    admin_api.restore(admin, replaced)
    assert content(workspace.db) == since


def test_readers_see_one_whole_state_throughout_a_restore(workspace, admin, backup):
    restoring = threading.Thread(target=admin_api.restore, args=[admin, backup])
    restoring.start()
    while restoring.is_alive():
        assert workspace.db.count(Rating) == 1


def test_a_bad_file_restores_nothing(workspace, backup, cli, tmp_path):
    add(workspace.db, "since")
    before, good = content(workspace.db), backup.read_bytes()
    middle = len(good) // 2
    for bad in (b"", b"id,score\n", good[:middle], good[:20_000] + bytes(len(good) - 20_000)):
        (tmp_path / "bad.duckdb").write_bytes(bad)
        assert "bad.duckdb" in cli("restore", tmp_path / "bad.duckdb").refusal
    assert "missing" in cli("restore", tmp_path / "absent").refusal
    assert "live database" in cli("restore", workspace.db.path).refusal
    backup.with_name("backup.duckdb.wal").touch()
    assert "not closed" in cli("restore", backup).refusal
    assert content(workspace.db) == before


def test_a_backup_is_migrated_if_older_and_refused_if_newer(cli, home, tmp_path):
    with closing(Database(tmp_path / "old.duckdb")) as old:
        add(old, "a")
    with (
        later_release("UPDATE providers SET name = upper(name)"),
        open_workspace(read_settings()) as workspace,
    ):
        assert (
            cli("restore", tmp_path / "old.duckdb").code == cli("backup", tmp_path / "new.duckdb").code == 0
        )
        assert workspace.db.get(Provider).name == "A"
    shutil.rmtree(home)
    assert "newer medreview" in cli("restore", tmp_path / "new.duckdb").refusal


def test_a_backup_overwrites_nothing_and_leaves_no_part(admin, backup, cli, tmp_path):
    assert "already exists" in cli("backup", backup).refusal
    assert "could not be made" in cli("backup", tmp_path / "absent" / "b.duckdb").refusal
    with files_limited_to(20_000), pytest.raises(MedreviewError, match="space"):
        admin_api.back_up(admin, tmp_path / "part.duckdb")
    assert not (tmp_path / "part.duckdb").exists()


def test_a_backup_with_no_accounts_leaves_sign_in_on(admin, backup):
    admin_api.add_person(admin, "dee", "admin")
    admin_api.restore(admin, backup)
    assert admin_api.people(admin) == {"dee": "admin"}


def test_restore_starts_a_new_journal(home, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("MEDREVIEW_DURABLE_DIR", str(tmp_path / "durable"))
    vault = DurableFolder(tmp_path / "durable")
    with open_workspace(read_settings()) as workspace:
        workspace.durability.tidy = lambda **_: None
        add(workspace.db, "backed up")
        cli("backup", tmp_path / "backup.duckdb")
        for name in ("undone", "undone too"):
            add(workspace.db, name)
        assert cli("restore", tmp_path / "backup.duckdb").code == 0
        add(workspace.db, "since")
    shutil.rmtree(home)
    # With no snapshot of the new journal, going back to the old one would lose a write in silence.
    for snapshot in vault.look().snapshots[:2]:
        snapshot.path.rename(tmp_path / snapshot.path.name)
    assert "no whole snapshot" in cli("runs").refusal
    shutil.move(next(tmp_path.glob("snapshot-*")), vault.path)
    with open_workspace(read_settings()) as workspace:
        assert [provider.name for provider in workspace.db.find(Provider, "name")] == ["backed up", "since"]


def test_the_views_of_a_backup(backup):
    with duckdb.connect(backup, read_only=True) as connection:
        assert connection.sql("SELECT DISTINCT task, model FROM v_outputs").fetchall() == [
            ("med_dialog", "writer")
        ]
        assert connection.sql("SELECT count(explanation) FROM v_judge_scores").fetchall() == [(3 * 2 * 3,)]
        pairs = connection.sql(
            """SELECT c.rater, c.score, c.comment, j.judge FROM v_clinician_scores c
               JOIN v_judge_scores j USING (output, dimension) JOIN v_outputs USING (output)
               WHERE dimension = 'accuracy' ORDER BY judge"""
        )
        assert pairs.fetchall() == [("Ann", 2, "Wrong side", "judge-a"), ("Ann", 2, "Wrong side", "judge-b")]
