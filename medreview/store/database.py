"""The live database: records in, records out, one writer at a time."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import duckdb

from medreview.errors import MedreviewError
from medreview.records import Record
from medreview.store.changes import TABLES, Change
from medreview.store.files import Connection, copy_to, first_line, literal, log_of, open_file, upgrade
from medreview.store.writer import ChangeWriter, condition_for

R = TypeVar("R", bound=Record)

_DISK_FAULTS = (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException)
# DuckDB's words for a commit that is safe in its log, though moving the log into the file then failed.
_COMMITTED = "COMMIT succeeded and is durable"


class JournalPosition(NamedTuple):
    """Which database this is, and how far its journal has come. A restore starts a new epoch."""

    identity: str
    epoch: int
    sequence: int

    @property
    def point(self) -> tuple[int, int]:
        return self.epoch, self.sequence


# Writes an entry on entering, and takes it back if the block fails.
Journal = Callable[[JournalPosition, list[Change]], AbstractContextManager[None]]


class Database:
    def __init__(self, path: Path, *, create: bool = True, migrate: bool = True) -> None:
        self.path = path
        self.journal: Journal | None = None
        # Held for each write; hold it also to keep what was just read true until the write.
        self.lock = threading.RLock()
        self.writes = 0
        self._writes_to = Counter[str]()
        self._copying = threading.Lock()
        self._reopening = threading.Lock()
        self._broken = False
        self._writer: ChangeWriter | None = None
        self._connection = open_file(path, create=create)
        try:
            if migrate:
                upgrade(self._connection, path)
            self._refresh()
        except BaseException:
            self._connection.close()
            raise

    def close(self) -> None:
        with self.lock, self._copying:
            self._broken = False
            self._connection.close()

    def migrate(self) -> None:
        with self.lock:
            upgrade(self._connection, self.path)
            self._refresh()

    def refuse_own_file(self, path: Path) -> None:
        """Even reading the live file would release its lock."""
        if any(
            path.exists() and file.exists() and path.samefile(file) for file in (self.path, log_of(self.path))
        ):
            raise MedreviewError(f"{path.name} is the live database. Choose another file.")

    def cursor(self) -> Connection:
        """A connection of its own for each use: one shared between threads gives wrong results."""
        with self._reopening:
            if self._broken:
                self._connection.close()
                self._writer = None  # It has closed with its connection.
                self._connection, self._broken = open_file(self.path), False
            return self._connection.cursor()

    def version_of(self, *kinds: type[Record]) -> int:
        """A number that rises with every write to these kinds of record."""
        return sum(self._writes_to[TABLES[kind]] for kind in kinds)

    def rows(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        with self.cursor() as cursor:
            return cursor.execute(sql, parameters).fetchall()

    def find(self, kind: type[R], /, order: str = "", **where: Any) -> list[R]:
        """Records whose fields equal these values. A list matches any of its members; a range, its span."""
        condition, parameters = condition_for(where)
        ordering = f"ORDER BY {order}" if order else ""
        sql = f"SELECT to_json(t) FROM {TABLES[kind]} t WHERE {condition} {ordering}"
        return [kind.model_validate_json(text) for (text,) in self.rows(sql, *parameters)]

    def get(self, kind: type[R], **where: Any) -> R | None:
        return next(iter(self.find(kind, **where)), None)

    def count(self, kind: type[Record], /, **where: Any) -> int:
        condition, parameters = condition_for(where)
        return int(self.rows(f"SELECT count(*) FROM {TABLES[kind]} WHERE {condition}", *parameters)[0][0])

    def verify(self, kind: type[Record]) -> None:
        """Read every value of a table, which makes DuckDB test the checksum of each of its blocks."""
        try:
            self.rows(f"SELECT bit_xor(hash(t)) FROM {TABLES[kind]} t")
        except duckdb.Error as error:
            raise MedreviewError(
                f"{self.path.name} is damaged ({first_line(error)}). Use another copy."
            ) from error

    def is_empty(self) -> bool:
        """Asks the file which tables it has, since it may not have been migrated yet."""
        if self.position.sequence:
            return False
        sql = """SELECT table_name FROM duckdb_tables()
                 WHERE database_name = current_database() AND table_name <> 'meta'"""
        return not any(self.rows(f'SELECT 1 FROM "{table}" LIMIT 1') for (table,) in self.rows(sql))

    def write(self, *groups: list[Change], refers_to: Sequence[Change] = (), durable: bool = True) -> None:
        """Commit all of the changes or none.

        A durable write is in the journal first, with the rows that it `refers_to`. Only what can be made
        again (model calls, drafts, a run's progress) is written with `durable=False`.
        """
        changes = [change for group in groups for change in group]
        with self.lock:
            position = self.position._replace(sequence=self.position.sequence + durable)
            journal = self.journal if durable else None
            with journal(position, [*refers_to, *changes]) if journal else nullcontext():
                self._commit(changes, position)

    def replay(self, sequence: int, changes: list[Change]) -> None:
        """Apply a journal entry."""
        forgiving = [c._replace(action="put") if c.action == "insert" else c for c in changes]
        self._commit(forgiving, self.position._replace(sequence=sequence))

    def set_position(self, position: JournalPosition) -> None:
        self._commit([], position)

    def copy_to(self, target: Path) -> None:
        with self._copying:
            try:
                with self.cursor() as cursor:
                    copy_to(cursor, target)
            except duckdb.Error as error:
                self._check_health()
                raise MedreviewError(
                    f"The database could not be copied ({first_line(error)}). "
                    "Check the disk's space and rights."
                ) from error

    def load(self, source: Path) -> None:
        """Replace all content and the schema, in one transaction, by those of a closed file."""
        objects = """SELECT if(table_type = 'VIEW', 'VIEW', 'TABLE'), table_name
                     FROM information_schema.tables WHERE table_catalog = current_database()"""
        with self.lock, self._copying, self.cursor() as outer:
            outer.execute(f"ATTACH {literal(str(source))} AS incoming (READ_ONLY)")
            try:
                with self._transaction() as writer:
                    cursor = writer.cursor
                    (current,) = cursor.execute("SELECT current_database()").fetchall()[0]
                    for kind, name in cursor.execute(objects).fetchall():
                        cursor.execute(f'DROP {kind} "{name}"')
                    cursor.execute(f'COPY FROM DATABASE incoming TO "{current}"')
            finally:
                with suppress(duckdb.Error):
                    outer.execute("DETACH incoming")
            self._refresh()

    def _refresh(self) -> None:
        """Forget all that was known of the content and the schema."""
        self._writes_to.update(TABLES.values())
        self.position = JournalPosition(*self.rows("SELECT identity, epoch, sequence FROM meta")[0])
        self._close_writer()

    def _commit(self, changes: list[Change], position: JournalPosition) -> None:
        with self.lock:
            with self._transaction() as writer:
                for change in changes:
                    writer.apply(change)
                if position != self.position:
                    writer.cursor.execute("UPDATE meta SET identity = ?, epoch = ?, sequence = ?", position)
            self.position = position
            self._writes_to.update({change.table for change in changes})

    @contextmanager
    def _transaction(self) -> Iterator[ChangeWriter]:
        try:
            writer = self._writer = self._writer or ChangeWriter(self.cursor())
            writer.cursor.begin()
            yield writer
            writer.cursor.commit()
        except BaseException as error:
            self._close_writer()
            if not isinstance(error, _DISK_FAULTS):
                raise
            self._check_health()
            if _COMMITTED not in str(error):
                raise MedreviewError(
                    f"Nothing was saved: the database could not be written ({first_line(error)}). "
                    "Free some disk space or make the folder writable, then try again."
                ) from error
        self.writes += 1

    def _close_writer(self) -> None:
        """This rolls back whatever was not committed. The next write opens another."""
        if writer := self._writer:
            self._writer = None
            writer.cursor.close()

    def _check_health(self) -> None:
        """After some disk faults DuckDB refuses every statement, until the file is opened again."""
        try:
            self.rows("SELECT count(*) FROM meta")
        except duckdb.Error:
            self._broken = True
            with suppress(MedreviewError):  # At once, to take the lock again; else at the next use.
                self.cursor().close()
