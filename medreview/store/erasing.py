"""Taking a deleted run's text out of the files in the home.

DuckDB leaves deleted rows in its file, and never makes the file smaller. So the database is copied, which
leaves them behind, and the copy takes its place. Writes go on meanwhile, and are applied to the copy last.
"""

import shutil
from contextlib import closing
from pathlib import Path

import duckdb

from medreview.errors import MedreviewError
from medreview.store.database import Database
from medreview.store.files import open_file, safety_copies, scratch_file
from medreview.store.history import History
from medreview.store.removal import deleted_runs, without_run
from medreview.text import digest


def is_erasure_due(db: Database) -> bool:
    return bool(deleted_runs(db)) and not (_note(db).exists() and _note(db).read_text() == _deletions(db))


def erase_deleted_runs(db: Database) -> list[Path]:
    """Returns the copies in the home's backups that could not be cleaned."""
    deleted, deletions, failed = deleted_runs(db), _deletions(db), []
    _compact(db)
    for copy in safety_copies(db.path):
        try:
            _erase_from_copy(db, copy, deleted)
        except (MedreviewError, duckdb.Error):
            failed.append(copy)
    _note(db).write_text(deletions)
    return failed


def _note(db: Database) -> Path:
    """Says which deletions have been erased."""
    return db.path.with_name("erased.txt")


def _deletions(db: Database) -> str:
    return digest(db.position.identity, db.position.epoch, *sorted(deleted_runs(db)))


def _compact(db: Database) -> None:
    with scratch_file(db.path) as copy, db.recording() as meanwhile:
        db.copy_to(copy)
        with closing(Database(copy)) as compacted:

            def catch_up() -> None:
                held = compacted.history
                if lacking := [write for write in list(meanwhile) if not held.has(write.history)]:
                    compacted.replay(
                        (change for write in lacking for change in write.changes),
                        max(write.sequence for write in lacking),
                        History().plus(write.history for write in lacking),
                    )

            def finish() -> None:
                catch_up()
                if (compacted.history, compacted.position) != (db.history, db.position):
                    raise MedreviewError("The database took in another app's writes while it was copied.")
                compacted.close()

            # Most of it now, so that little is left for when everyone waits.
            catch_up()
            db.checkpoint()
            db.replace_with(copy, finish)


def _erase_from_copy(db: Database, copy: Path, deleted: frozenset[str]) -> None:
    """A copy that was kept before a restore may hold the only record of other runs, so it is not deleted."""
    with closing(open_file(copy)) as connection:
        held = [run for (run,) in connection.execute("SELECT id FROM runs").fetchall() if run in deleted]
    if not held:
        return
    with scratch_file(db.path) as changed, scratch_file(db.path) as compacted:
        shutil.copyfile(copy, changed)
        with closing(Database(changed, migrate=False)) as older:
            older.migrate(keep_copy=False)
            for run in held:
                older.write(without_run(older, run))
            older.copy_to(compacted)
        compacted.replace(copy)
