"""The live database: records in, records out, one writer at a time."""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

import duckdb

from medreview.errors import MedreviewError
from medreview.records import Record
from medreview.store.changes import TABLES, Change
from medreview.store.files import (
    Connection,
    copy_to,
    exchanging,
    first_line,
    last_written,
    log_of,
    open_file,
    safety_copy,
    sync,
    upgrade,
)
from medreview.store.history import History, JournalPosition, Write
from medreview.store.locks import Readers, WriteLock
from medreview.store.writer import ChangeWriter, condition_for

R = TypeVar("R", bound=Record)

_DISK_FAULTS = (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException)
# DuckDB's words for a commit that is safe in its log, though moving the log into the file then failed.
_COMMITTED = "COMMIT succeeded and is durable"
# To exchange the file, readers are held back this many seconds at a time, so that a long export stops nobody.
_PAUSE, _PAUSES = 0.2, 120


class Journal(Protocol):
    def check(self, durable: bool) -> None:
        """Refuse a write that could not be kept."""

    def add(self, write: Write) -> Callable[[], None]:
        """Take a committed write. Returns what waits until it is safe, with all before it."""

    def ahead(self, write: Write) -> AbstractContextManager[None]:
        """Make a write safe before it is committed, and take it back if the block fails."""


class Database:
    schema: int
    position: JournalPosition
    # The writes that it held when it was opened or has replayed since; its name as a writer, and its count.
    _inherited: History
    _name: str
    _own_writes: int

    def __init__(self, path: Path, *, create: bool = True, migrate: bool = True) -> None:
        self.path = path
        self.journal: Journal | None = None
        self.lock = WriteLock()
        self.writes = 0
        self._writes_to = Counter[str]()
        self._readers = Readers()
        self._copying = threading.Lock()
        self._reopening = threading.Lock()
        self._broken = False
        self._writer: ChangeWriter | None = None
        self._recorded: list[Write] | None = None
        self._until_safe: Callable[[], None] = lambda: None
        self._last_written = last_written(path)
        self._connection = open_file(path, create=create)
        try:
            self._refresh()
            if migrate:
                self.migrate()
        except BaseException:
            self._connection.close()
            raise

    def close(self) -> None:
        """A page may still be reading, and DuckDB refuses to close while it does.

        A read that outlasts the pause is left to end with the process. The log has every write.
        """
        with self._copying, self.lock, self._readers.held_back(_PAUSE):
            self._broken = False
            with suppress(duckdb.ResourceInUseException):
                self._connection.close()

    def migrate(self, *, to: int | None = None, keep_copy: bool = True) -> None:
        with self.lock:
            history = self.history
            if upgrade(self._connection, self.path, to=to, keep_copy=keep_copy):
                self._refresh()
                # Schema 1 had no room for all that was known of it.
                with self._transaction() as writer:
                    self._store_history(writer.cursor, self.position.sequence, history, 0)
                self._inherited = history

    @property
    def history(self) -> History:
        with self.lock:
            return self._inherited.plus([History.of(self._name, 1, self._own_writes)])

    def shares_writer(self, other: History) -> bool:
        """Takes no lock: whoever sends the journal asks, and a restore waits for them while holding it."""
        # The name is read first, since a name that is given up meanwhile moves into `_inherited`.
        return self._name in other.spans or self._inherited.shares_writer(other)

    def refuse_own_file(self, path: Path) -> None:
        """Even reading the live file would release its lock."""
        if any(
            path.exists() and file.exists() and path.samefile(file) for file in (self.path, log_of(self.path))
        ):
            raise MedreviewError(f"{path.name} is the live database. Choose another file.")

    @contextmanager
    def cursor(self) -> Iterator[Connection]:
        """A connection of its own for each use: one shared between threads gives wrong results."""
        with self._readers.one_more(), self._new_cursor() as cursor:
            yield cursor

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

    def write(self, *groups: list[Change], durable: bool = True) -> None:
        """Commit all of the changes or none.

        A durable write is in the durable folder by the time that `lock` is let go. Only what can be made
        again (model calls, drafts, a run's progress) is written with `durable=False`, and follows soon.
        """
        with self.lock:
            if self.journal:
                self.journal.check(durable)
            write = self._next(self._name, self._own_writes + 1, [c for group in groups for c in group])
            with self._transaction() as writer:
                for change in write.changes:
                    writer.apply(change)
                if self._own_writes:
                    writer.cursor.execute(
                        "UPDATE meta SET sequence = ?, own_writes = ?", [write.sequence, write.number]
                    )
                else:
                    self._store_history(writer.cursor, write.sequence, self._inherited, 1)
            self._own_writes = write.number
            self._count(write)
            if self.journal:
                wait = self.journal.add(write)
                if durable:
                    self._until_safe = wait
                    self.lock.wait_afterwards(wait)

    def wait_until_safe(self) -> None:
        """For one who finds their write made already. It may not have reached the durable folder yet."""
        with self.lock:
            self.lock.wait_afterwards(self._until_safe)

    def write_apart(self, changes: list[Change]) -> None:
        """A large durable write of new rows that nobody else is writing. It holds `lock` only to commit."""
        with self._copying:
            with self.lock:
                if self.journal:
                    self.journal.check(durable=True)
                write = self._next(_new_name(), 1, changes)
            with self.journal.ahead(write) if self.journal else nullcontext(), self.cursor() as cursor:
                try:
                    writer = ChangeWriter(cursor)
                    cursor.begin()
                    for change in changes:
                        writer.apply(change)
                    self._commit_apart(cursor, write)
                except _DISK_FAULTS as error:
                    self._check_health()
                    raise _not_saved(error) from error

    def replay(self, changes: Iterable[Change], sequence: int, history: History) -> None:
        """Apply writes that were made elsewhere. They are not journalled again."""
        with self.lock:
            sequence, inherited = max(sequence, self.position.sequence), self._inherited.plus([history])
            tables = set()
            with self._transaction() as writer:
                for change in changes:
                    writer.replay(change)
                    tables.add(change.table)
                self._store_history(writer.cursor, sequence, inherited, self._own_writes)
            self.position, self._inherited = self.position._replace(sequence=sequence), inherited
            self._writes_to.update(tables)

    def begin_epoch(self, identity: str, epoch: int) -> None:
        with self.lock:
            with self._transaction() as writer:
                writer.cursor.execute("UPDATE meta SET identity = ?, epoch = ?", [identity, epoch])
                writer.cursor.execute("DELETE FROM deletions")
                self._store_history(writer.cursor, 1, History(), 0)
            self._refresh()

    @contextmanager
    def recording(self) -> Iterator[list[Write]]:
        """The writes that are made during the block. For one caller at a time."""
        recorded = self._recorded = list[Write]()
        try:
            yield recorded
        finally:
            self._recorded = None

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

    def keep_copy(self, label: str) -> Path:
        """Put a copy in the home's backups."""
        with safety_copy(self.path, label) as (draft, kept):
            self.copy_to(draft)
        return kept

    def checkpoint(self) -> None:
        """Move the log into the file, if no other write is under way."""
        with suppress(duckdb.Error), self.lock:
            self.rows("CHECKPOINT")

    def replace_with(self, source: Path, finish: Callable[[], None] = lambda: None) -> None:
        """Put a file on the same disk in this one's place. `finish` must leave it closed and complete."""
        for _ in range(_PAUSES):
            with self.lock, self._readers.held_back(_PAUSE) as is_unread:
                if is_unread:
                    finish()
                    with exchanging(self.path):
                        self._exchange(source)
                    return
            time.sleep(2 * _PAUSE)
        raise MedreviewError("The database is being read without a break. Try again in a minute.")

    def _exchange(self, source: Path) -> None:
        self._close_writer()
        self._connection.close()
        try:
            # A log that was left behind would be applied to the new file.
            if log_of(self.path).exists():
                raise OSError("its log could not be emptied")
            sync(source)
            source.replace(self.path)
            with suppress(OSError):  # Not every file system can sync a folder.
                sync(self.path.parent)
        except OSError as error:
            raise MedreviewError(
                f"The database stays as it was ({error}). Check the disk's space."
            ) from error
        finally:
            self._broken = True
            self._refresh()

    def _new_cursor(self) -> Connection:
        with self._reopening:
            if self._broken:
                self._connection.close()
                self._writer = None  # It has closed with its connection.
                self._connection, self._broken = open_file(self.path), False
            return self._connection.cursor()

    def _refresh(self) -> None:
        """Forget all that was known of the content and the schema, and write under a new name."""
        self._close_writer()
        with self._new_cursor() as cursor:
            (row,) = cursor.execute("FROM meta").fetchall()
        self.schema, identity, epoch, sequence, *known = row
        self.position = JournalPosition(identity, epoch, sequence)
        if known:
            inherited, last_writer, its_writes = known
            self._inherited = History.parse(inherited).plus([History.of(last_writer, 1, its_writes)])
        else:
            self._inherited = History.of_first_release(sequence, self._last_written)
        self._name, self._own_writes = _new_name(), 0
        self._writes_to.update(TABLES.values())
        self.writes += 1

    def _next(self, writer: str, number: int, changes: list[Change]) -> Write:
        return Write(self.schema, self.position.epoch, self.position.sequence + 1, writer, number, changes)

    def _count(self, write: Write) -> None:
        self.position = self.position._replace(sequence=max(self.position.sequence, write.sequence))
        self._writes_to.update({change.table for change in write.changes})
        if self._recorded is not None:
            self._recorded.append(write)

    def _commit_apart(self, cursor: Connection, write: Write) -> None:
        """Other writes have changed `meta` since this transaction began, so it takes a second to note it.

        After a crash between the two, the entry is replayed over its own rows, which does no harm.
        """
        with self.lock:
            try:
                cursor.commit()
            except _DISK_FAULTS as error:
                if _COMMITTED not in str(error):
                    raise
            self.writes += 1
            self._count(write)
            with suppress(MedreviewError):
                self.replay([], write.sequence, write.history)

    def _store_history(self, cursor: Connection, sequence: int, inherited: History, own_writes: int) -> None:
        cursor.execute("UPDATE meta SET sequence = ?", [sequence])
        if self.schema > 1:
            cursor.execute(
                "UPDATE meta SET inherited = ?, writer = ?, own_writes = ?",
                [inherited.as_text(), self._name, own_writes],
            )

    @contextmanager
    def _transaction(self) -> Iterator[ChangeWriter]:
        try:
            writer = self._writer = self._writer or ChangeWriter(self._new_cursor())
            writer.cursor.begin()
            yield writer
            writer.cursor.commit()
        except BaseException as error:
            self._close_writer()
            if not isinstance(error, _DISK_FAULTS):
                raise
            self._check_health()
            if _COMMITTED not in str(error):
                raise _not_saved(error) from error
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
                self._new_cursor().close()


def _new_name() -> str:
    return secrets.token_hex(5)


def _not_saved(error: Exception) -> MedreviewError:
    return MedreviewError(
        f"Nothing was saved: the database could not be written ({first_line(error)}). "
        "Free some disk space or make the folder writable, then try again."
    )
