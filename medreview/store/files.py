"""Opening a database file: who holds it, whether it is ours, and bringing its schema up to date."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from filelock import FileLock

from medreview.errors import MedreviewError
from medreview.records import now
from medreview.store.migrations import STEPS

Connection = duckdb.DuckDBPyConnection

_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
    # Moving the log into the file halts all writes for half a second or more, however little it holds. At the
    # default of 16 MB, a run would do that to the raters every ten seconds.
    "checkpoint_threshold": "256MB",
    # DuckDB shares out only tables of over 120,000 rows. On smaller ones, more threads spin and slow saves.
    "threads": 1,
    # Lets people query a backup with DuckDB 1.5 too.
    "storage_compatibility_version": "v1.0.0",
}
# Left to itself, DuckDB keeps all that it copies in memory.
_MEMORY_WHILE_COPYING = "500MB"
# To store one more row, DuckDB writes its whole group again. At the default of 122,880, that takes seconds.
_ROWS_A_GROUP = 4096


class DatabaseHeld(MedreviewError):
    """Another process has the file open."""


def open_file(path: Path, *, create: bool = True) -> Connection:
    """Connect for writing. A file that is newer, or not ours, is left untouched."""
    # The file is attached, since only then can it be given the size of its groups of rows.
    connection = duckdb.connect(
        config=_CONFIG | {"temp_directory": str(path.with_name(f"scratch-{path.stem}"))}
    )
    try:
        version = _checked_version(connection, path) if path.exists() else 0
        if version == 0 and not create:
            raise _not_ours(path)
        _attach(connection, path)
        connection.execute("DETACH memory")
        if version == 0:
            upgrade(connection, path)
    except MedreviewError:
        connection.close()
        raise
    return connection


def upgrade(connection: Connection, path: Path, *, to: int | None = None, keep_copy: bool = True) -> bool:
    """Apply the steps that the file lacks, all or none, after taking a backup. False if it lacks none."""
    version, wanted = _version(connection), to or len(STEPS)
    if version >= wanted:
        return False
    try:
        with connection.cursor() as cursor:  # Closing it rolls back whatever was not committed.
            if version and keep_copy:
                with safety_copy(path, f"schema-{version}") as (draft, _):
                    copy_to(cursor, draft)
            cursor.begin()
            for step in STEPS[version:wanted]:
                step(cursor)
            cursor.execute("UPDATE meta SET version = ?", [wanted])
            cursor.commit()
    except (duckdb.Error, OSError) as error:
        outcome = "upgraded, and is as it was" if version else "set up"
        raise MedreviewError(f"{path} could not be {outcome}: {first_line(error)}") from error
    try:
        connection.execute("CHECKPOINT")
    except duckdb.Error as error:
        raise MedreviewError(
            f"{path} cannot be written ({first_line(error)}). Free some disk space."
        ) from error
    return True


def safety_copies(database: Path) -> list[Path]:
    return sorted((database.parent / "backups").glob("????????-??????-??????-*.duckdb"))


@contextmanager
def safety_copy(database: Path, label: str) -> Iterator[tuple[Path, Path]]:
    """Where to write a copy, and where it is kept once it is complete."""
    kept = database.parent / "backups" / f"{now():%Y%m%d-%H%M%S-%f}-{label}.duckdb"
    with scratch_file(database) as draft:
        yield draft, kept
        kept.parent.mkdir(exist_ok=True)
        draft.replace(kept)


@contextmanager
def exchanging(database: Path) -> Iterator[None]:
    """DuckDB's own lock is let go while the file is exchanged, so take this one to open a home's database."""
    with ExitStack() as held:
        with suppress(OSError):  # Opening the database will say what is wrong with the folder.
            held.enter_context(FileLock(database.with_suffix(".lock")))
        yield


def last_written(database: Path) -> datetime:
    times = [path.stat().st_mtime for path in (database, log_of(database)) if path.exists()]
    return datetime.fromtimestamp(max(times, default=0), UTC).replace(tzinfo=None)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def copy_to(connection: Connection, target: Path) -> None:
    """A consistent copy. Copying the live file itself would miss its log and release its lock."""
    (source,) = connection.sql("SELECT current_database()").fetchall()[0]
    try:
        connection.execute(f"SET memory_limit = '{_MEMORY_WHILE_COPYING}'")
        connection.execute(f"ATTACH {literal(str(target))} AS snapshot_copy (ROW_GROUP_SIZE {_ROWS_A_GROUP})")
        connection.execute(f'COPY FROM DATABASE "{source}" TO snapshot_copy')
        connection.execute("CHECKPOINT snapshot_copy")
        connection.execute("DETACH snapshot_copy")
    except duckdb.Error:
        with suppress(duckdb.Error):
            connection.execute("DETACH snapshot_copy")
        for part in (target, log_of(target)):
            with suppress(OSError):
                part.unlink()
        raise
    finally:
        with suppress(duckdb.Error):
            connection.execute("RESET memory_limit")


@contextmanager
def scratch_file(database: Path) -> Iterator[Path]:
    """A name for a throw-away copy, on the database's own disk."""
    try:
        with TemporaryDirectory(dir=database.parent, prefix="scratch-") as folder:
            yield Path(folder) / "copy.duckdb"
    except OSError as error:
        raise MedreviewError(
            f"A copy could not be made ({error.strerror}). Check the path and the disk's space."
        ) from error


def log_of(database: Path) -> Path:
    """Where DuckDB keeps the writes that are not yet in the file itself."""
    return database.with_name(f"{database.name}.wal")


def literal(text: str) -> str:
    """For the few places where SQL takes no parameter."""
    return "'" + text.replace("'", "''") + "'"


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def _attach(connection: Connection, path: Path, read_only: bool = False) -> None:
    is_new = not path.exists()
    try:
        # The type stops DuckDB from opening a CSV or SQLite file as if it were a database.
        options = f"TYPE duckdb, ROW_GROUP_SIZE {_ROWS_A_GROUP}, READ_ONLY {read_only}"
        connection.execute(f"ATTACH {literal(str(path))} AS live ({options}); USE live")
    except duckdb.Error as error:
        if holder := re.search(r"(?:held|open) in\s+(.*?\(PID \d+\))", str(error)):
            raise DatabaseHeld(
                f"{path} is in use by {holder[1]}; wait for it to end, "
                "or set MEDREVIEW_HOME to another folder."
            ) from error
        if is_new:
            with suppress(OSError):  # Half a header would be refused ever after.
                path.unlink()
        if "not a valid DuckDB database" in str(error):
            raise _not_ours(path) from error
        raise MedreviewError(
            f"{path.name} cannot be opened as a medreview database ({first_line(error)}). "
            "Check the file and its folder, or restore a backup."
        ) from error


def _checked_version(connection: Connection, path: Path) -> int:
    _attach(connection, path, read_only=True)
    try:
        version = _version(connection)
    except (duckdb.Error, IndexError) as error:
        raise _not_ours(path) from error
    connection.execute("USE memory; DETACH live")
    if version > len(STEPS):
        raise MedreviewError(
            f"{path.name} was written by a newer medreview (schema {version}; this one reads up to "
            f"{len(STEPS)}). Upgrade medreview to open it."
        )
    return version


def _version(connection: Connection) -> int:
    try:
        return int(connection.execute("SELECT version, identity FROM meta").fetchall()[0][0])
    except duckdb.CatalogException:
        if connection.execute("SELECT 1 FROM duckdb_tables()").fetchall():
            raise
        return 0


def _not_ours(path: Path) -> MedreviewError:
    return MedreviewError(f"{path.name} is not a medreview database. Choose another file.")
