import secrets
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import duckdb
import pytest

from medreview.errors import MedreviewError
from medreview.records import Item, Message, Provider
from medreview.store.changes import delete, insert, put, update
from medreview.store.database import Database
from medreview.store.migrations import STEPS
from tests.store.helpers import files_limited_to, later_release, process


@pytest.fixture
def path(tmp_path):
    return tmp_path / "it's a file.duckdb"


@pytest.fixture
def db(path):
    with closing(Database(path)) as opened:
        yield opened


def provider(name, url="u"):
    return [Provider(name=name, base_url=url)]


def names(db):
    return [row.name for row in db.find(Provider, "name")]


def test_records_come_back_exactly(db):
    text = "a\x00b\r\n'\"\\ 😀 null"
    item = Item(
        run="r",
        key="007",
        dialogue="null",
        input=text,
        prompt=[Message(role="user", content=text)],
        info={"a": [0.1]},
    )
    db.write(insert([item]))
    assert db.find(Item) == [item]


def test_each_kind_of_change(db):
    db.write(insert(provider("a") + provider("b") + provider("c")))
    db.write(
        put(provider("a", "1")), update(Provider, {"name": "b"}, base_url="2"), delete(Provider, name="c")
    )
    assert db.find(Provider, "name") == provider("a", "1") + provider("b", "2")
    assert db.find(Provider, name=[]) == []


def test_a_write_is_all_or_nothing(db):
    with pytest.raises(duckdb.ConstraintException):
        db.write(insert(provider("a")), insert(provider("a")))
    assert (names(db), db.position.sequence) == ([], 0)


def test_a_failed_write_leaves_nothing_behind_for_the_next(db):
    db.write(insert(provider("a")))
    with pytest.raises(duckdb.ConstraintException):
        db.write(put(provider("b")), insert(provider("a")))
    db.write(put(provider("c")), insert(provider("d")))
    assert names(db) == ["a", "c", "d"]


def test_threads_read_their_own_writes(db):
    def work(number):
        db.write(insert(provider(str(number), str(number))))
        return db.get(Provider, name=str(number)).base_url

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(80))) == list(map(str, range(80)))
    assert db.position.sequence == 80


def newer(path):
    Database(path).close()
    with duckdb.connect(path) as connection:
        connection.execute("UPDATE meta SET version = 99")


def foreign(path):
    with duckdb.connect(path) as connection:
        connection.execute("CREATE TABLE patients (name TEXT)")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (newer, "newer medreview"),
        (foreign, "not a medreview database"),
        (lambda path: path.write_text("id,score\n1,2\n"), "not a medreview"),
    ],
)
def test_a_file_that_is_newer_or_not_ours_is_refused_untouched(path, make, words):
    make(path)
    before = path.read_bytes()
    with pytest.raises(MedreviewError, match=words):
        Database(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


@pytest.fixture
def old(path):
    with closing(Database(path)) as db:
        db.write(insert(provider("a")))


@pytest.mark.usefixtures("old")
def test_a_migration_takes_a_backup_first(path):
    with later_release("UPDATE providers SET name = upper(name)"), closing(Database(path)) as db:
        assert names(db) == ["A"]
    (backup,) = (path.parent / "backups").iterdir()
    with duckdb.connect(backup, read_only=True) as connection:
        assert connection.sql("SELECT name, version FROM providers, meta").fetchall() == [("a", len(STEPS))]


@pytest.mark.usefixtures("old")
def test_a_migration_that_fails_changes_nothing(path):
    step = "DELETE FROM providers; CREATE TABLE more (a TEXT); SELECT error('broken')"
    with later_release(step), pytest.raises(MedreviewError, match="is as it was"):
        Database(path)
    with closing(Database(path)) as db:
        assert names(db) == ["a"]
        assert ("more",) not in db.rows("SHOW TABLES")


def test_a_file_that_was_checked_and_opened_is_locked_against_other_processes(path):
    Database(path).close()
    with closing(Database(path)):
        other = [sys.executable, "-c", f"import duckdb; duckdb.connect({str(path)!r})"]
        assert "Could not set lock" in subprocess.run(other, capture_output=True, text=True).stderr


def test_a_command_says_who_holds_the_database(cli, home):
    home.mkdir()
    code = f"import duckdb; held = duckdb.connect({str(home / 'medreview.duckdb')!r}); input('ready\\n')"
    with process(code) as holder:
        assert f"(PID {holder.pid})" in cli("runs").refusal
    assert cli("runs", "--json").json == []


def test_a_full_disk_refuses_a_write_and_recovers(db, path):
    db.write(insert(provider("before")))
    with files_limited_to(1), pytest.raises(MedreviewError, match=r"Nothing was saved.*Free some"):
        db.write(insert(provider("refused")))
    db.write(insert(provider("after")))
    db.close()
    with closing(Database(path)) as again:
        assert (names(again), again.position.sequence) == (["after", "before"], 2)


def test_a_write_is_refused_only_if_it_is_not_stored(db, path):
    """Here the log has room, but the file into which DuckDB moves it has none."""
    db.rows("SET checkpoint_threshold = '20KB'")
    saved = []
    with files_limited_to(path.stat().st_size):
        for number in range(6):
            try:
                db.write(insert(provider(str(number), secrets.token_hex(100_000))))
                saved.append(str(number))
            except MedreviewError as error:
                assert "Nothing was saved" in str(error)
    assert saved
    assert (names(db), db.position.sequence) == (saved, len(saved))
    db.write(insert(provider("after")))


def test_a_copy_that_fails_leaves_no_file_and_harms_nothing(db, tmp_path):
    db.write(insert(provider("a")))
    with files_limited_to(20_000), pytest.raises(MedreviewError, match="could not be copied"):
        db.copy_to(tmp_path / "copy")
    assert not list(tmp_path.glob("copy*"))
    db.write(insert(provider("b")))
    db.copy_to(tmp_path / "copy")
    with closing(Database(tmp_path / "copy")) as copy:
        assert names(copy) == ["a", "b"]


@pytest.mark.parametrize("room", [1, 5000, 13_000])
def test_a_first_start_on_a_full_disk_can_be_tried_again(path, room):
    with files_limited_to(room), pytest.raises(MedreviewError):
        Database(path)
    Database(path).close()


def test_it_closes_while_pages_are_still_reading(path):
    def read(db, have_begun, is_closed):
        have_begun.wait()
        with suppress(duckdb.ConnectionException):
            while not is_closed.is_set():
                assert db.rows("SELECT count(*) FROM range(300000)") == [(300000,)]

    for _ in range(5):
        db, have_begun, is_closed = Database(path), threading.Barrier(5), threading.Event()
        with ThreadPoolExecutor(4) as pool:
            readers = [pool.submit(read, db, have_begun, is_closed) for _ in range(4)]
            try:
                have_begun.wait()
                db.rows("SELECT 1")
                db.close()
            finally:
                is_closed.set()
        assert [reader.exception() for reader in readers] == [None] * 4
