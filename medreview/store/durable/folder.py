"""The files in the durable folder.

    entry-SCHEMA-EPOCH-SEQUENCE-WRITER-FIRST-LAST-SIZE.jsonl.gz   some writes of one writer, a change a line
    snapshot-vSCHEMA-EPOCH-SEQUENCE-TIME-IDENTITY-NONCE.duckdb    a whole database
    the same, with .json                                          its history, size and checksum; written last

Each is written once and closed, since a mounted bucket uploads on close. Release 0.1.0 named its files in
other ways, which are still read. It does not see these, and so never deletes one.
"""

import gzip
import hashlib
import json
import math
import os
import re
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from medreview.errors import MedreviewError
from medreview.records import now
from medreview.store.changes import Change
from medreview.store.database import Database
from medreview.store.files import sync
from medreview.store.history import FIRST_RELEASE, History, Write
from medreview.store.removal import deleted_runs

_ENTRY = re.compile(r"entry-(\d+)-(\d+)-(\d+)-(\w+)-(\d+)-(\d+)-(\d+)\.jsonl\.gz")
_SNAPSHOT = re.compile(r"snapshot-v(\d+)-(\d+)-(\d+)-(\d+)-(\w+)-\w+\.duckdb")
_FIRST_RELEASES_ENTRY = re.compile(r"journal-(\d+)-(\d+)-\w+\.json\.gz")
_FIRST_RELEASES_SNAPSHOT = re.compile(r"snapshot-(\d+)-(\d+)-(\d+)-(\w+)-(\w+)\.duckdb")
_TIME = "%Y%m%d%H%M%S%f"
# Any other failure to read may pass, and must not have a whole file given up for torn.
_TORN = (FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error, ValueError)


@dataclass(frozen=True, order=True)
class Entry:
    """They sort in the order in which they are replayed."""

    epoch: int
    schema: int
    sequence: int
    writer: str
    first: int
    last: int
    # Zero where the name does not say.
    size: int
    path: Path

    @property
    def history(self) -> History:
        return History.of(self.writer, self.first, self.last)

    def read(self, known: History) -> Iterator[Change] | None:
        """The changes of those writes that are not `known`. None if the file is torn."""
        try:
            packed = self.path.read_bytes()
            with gzip.open(BytesIO(packed)) as file:
                while file.read(1 << 20):  # The checksum is at the end.
                    pass
        except _TORN:
            return None
        return self._changes(packed, known) if packed else None

    def _changes(self, packed: bytes, known: History) -> Iterator[Change]:
        with gzip.open(BytesIO(packed)) as file:
            if self.writer == FIRST_RELEASE:
                yield from (Change(*fields) for fields in json.load(file))
                return
            for number, *fields in map(json.loads, file):
                if not known.has(History.of(self.writer, number, number)):
                    yield Change(*fields)


@dataclass(frozen=True)
class Snapshot:
    epoch: int
    schema: int
    sequence: int
    time: datetime
    identity: str
    path: Path
    # The rest is unknown, and the snapshot unusable, while its description is missing or torn.
    checksum: str = ""
    size: int = 0
    history: History = History()  # noqa: RUF009 - it is frozen.
    deleted_runs: frozenset[str] = frozenset()

    @property
    def rank(self) -> tuple[int, int, int, datetime, Path]:
        return self.epoch, self.schema, self.sequence, self.time, self.path

    def is_of(self, db: Database) -> bool:
        """Two apps that begin a folder at once each give it an identity. Their writes then show it is one."""
        return self.identity == db.position.identity or db.shares_writer(self.history)

    def holds(self, file: "Snapshot | Entry") -> bool:
        return self.epoch > file.epoch or (self.epoch == file.epoch and self.history.has(file.history))


@dataclass(frozen=True)
class Listing:
    # The newest first.
    snapshots: list[Snapshot]
    entries: list[Entry]


class DurableFolder:
    def __init__(self, path: Path, clock: Callable[[], datetime] = now) -> None:
        self.path, self.clock = path, clock
        # A file never changes once it is whole, so what was learnt of it is kept.
        self._known: dict[str, Snapshot | Entry] = {}
        self._whole: set[Path] = set()
        self._torn: set[tuple[Path, int]] = set()
        # This app's own entries that are still on their way. Until they are closed, they look torn.
        self.being_written: set[Path] = set()

    def look(self) -> Listing:
        known = {name: self._known.get(name) or self._recognise(name) for name in self.names()}
        files = [file for file in known.values() if file]
        self._known = {file.path.name: file for file in files if isinstance(file, Entry) or file.checksum}
        snapshots = [file for file in files if isinstance(file, Snapshot)]
        return Listing(
            sorted(snapshots, key=lambda snapshot: snapshot.rank, reverse=True),
            sorted(file for file in files if isinstance(file, Entry)),
        )

    def names(self) -> list[str]:
        return os.listdir(self.path)  # noqa: PTH208 - thousands of paths would be made every few seconds.

    def age(self, path: Path) -> float:
        """In seconds. A file that has gone is infinitely old."""
        try:
            written = datetime.fromtimestamp(path.stat().st_mtime, UTC).replace(tzinfo=None)
        except FileNotFoundError:
            return math.inf
        return (self.clock() - written).total_seconds()

    def seems_whole(self, file: Snapshot | Entry) -> bool:
        """By its size, which is quick, and by what reading it has shown."""
        try:
            size = file.path.stat().st_size
        except FileNotFoundError:
            return False
        if not size or file.size not in (0, size) or (file.path, size) in self._torn:
            return False
        if isinstance(file, Snapshot):
            return bool(file.checksum)
        # An entry whose name has no size must be read.
        if not file.size and file.path not in self._whole and file.read(History()) is not None:
            self._whole.add(file.path)
        return bool(file.size) or file.path in self._whole

    def is_whole(self, snapshot: Snapshot) -> bool:
        """By its checksum, which is worked out once."""
        if not self.seems_whole(snapshot):
            return False
        if snapshot.path not in self._whole:
            with suppress(OSError):
                if checksum(snapshot.path) == snapshot.checksum:
                    self._whole.add(snapshot.path)
                else:
                    self.note_torn(snapshot)
        return snapshot.path in self._whole

    def note_torn(self, file: Snapshot | Entry) -> None:
        with suppress(OSError):
            self._torn.add((file.path, file.path.stat().st_size))

    def add_entry(self, writes: list[Write]) -> Path:
        """`writes` are of one writer, in a row."""
        packed = BytesIO()
        with gzip.open(packed, "wt", compresslevel=1, encoding="ascii") as file:
            for write in writes:
                for change in write.changes:
                    print(json.dumps([write.number, *change]), file=file)
        first, last = writes[0], writes[-1]
        place = f"{last.schema}-{last.epoch:04}-{last.sequence:010}"
        name = f"entry-{place}-{last.writer}-{first.number}-{last.number}-{packed.tell()}.jsonl.gz"
        packed.seek(0)
        self.being_written.add(self.path / name)
        try:
            return self.write(name, packed)
        finally:
            self.being_written.discard(self.path / name)

    def add_snapshot(self, file: Path, times: int, check_folder: Callable[[], None]) -> list[Path]:
        """`file` is a closed database. All of the copies are written, or none.

        The folder is checked just before each copy, since the mount may have dropped while `file` was made.
        A snapshot in the bare mount point would make that pass for the folder.
        """
        with closing(Database(file, migrate=False)) as db:
            place = f"v{db.schema}-{db.position.epoch:04}-{db.position.sequence:010}"
            description = {"history": db.history.as_text(), "deleted_runs": sorted(deleted_runs(db))}
        facts = json.dumps(description | {"checksum": checksum(file), "size": file.stat().st_size}).encode()
        written: list[Path] = []
        try:
            for _ in range(times):
                check_folder()
                stem = (
                    f"snapshot-{place}-{self.clock():{_TIME}}-{db.position.identity}-{secrets.token_hex(3)}"
                )
                with file.open("rb") as source:
                    written.append(self.write(f"{stem}.duckdb", source))
                written.append(self.write(f"{stem}.json", BytesIO(facts)))
        except MedreviewError:
            self.discard(written)
            raise
        return written

    def write(self, name: str, source: BinaryIO) -> Path:
        path = self.path / name
        try:
            with path.open("wb") as file:
                shutil.copyfileobj(source, file, 1 << 20)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            self.discard([path])
            raise MedreviewError(
                f"the durable folder cannot be written ({error.strerror}). "
                "An admin must free some space or make it writable."
            ) from error
        with suppress(OSError):  # Not every file system can sync a folder.
            sync(self.path)
        return path

    def discard(self, paths: Iterable[Path]) -> None:
        for path in paths:
            with suppress(OSError):
                path.unlink()

    def _recognise(self, name: str) -> Snapshot | Entry | None:
        path = self.path / name
        if parts := _ENTRY.fullmatch(name):
            schema, epoch, sequence, first, last, size = map(int, parts.group(1, 2, 3, 5, 6, 7))
            return Entry(epoch, schema, sequence, parts[4], first, last, size, path)
        if parts := _FIRST_RELEASES_ENTRY.fullmatch(name):
            epoch, sequence = map(int, parts.groups())
            return Entry(epoch, 1, sequence, FIRST_RELEASE, sequence, sequence, 0, path)
        if parts := _SNAPSHOT.fullmatch(name):
            schema, epoch, sequence = map(int, parts.group(1, 2, 3))
            return _described(
                Snapshot(epoch, schema, sequence, datetime.strptime(parts[4], _TIME), parts[5], path)
            )
        if parts := _FIRST_RELEASES_SNAPSHOT.fullmatch(name):
            epoch, sequence, time = int(parts[1]), int(parts[2]), datetime.strptime(parts[3], _TIME)
            history = History.of_first_release(sequence, time)
            return Snapshot(epoch, 1, sequence, time, parts[4], path, parts[5], history=history)
        return None


def _described(snapshot: Snapshot) -> Snapshot:
    try:
        facts = json.loads(snapshot.path.with_suffix(".json").read_bytes())
    except _TORN:
        return snapshot
    return replace(
        snapshot,
        checksum=facts["checksum"],
        size=facts["size"],
        history=History.parse(facts["history"]),
        deleted_runs=frozenset(facts["deleted_runs"]),
    )


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
