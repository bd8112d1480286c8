"""One app's use of the durable folder: whether it may save, and what it does there every few seconds."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Literal

from medreview.errors import MedreviewError
from medreview.priority import idle
from medreview.settings import Settings
from medreview.store.database import Database
from medreview.store.durable.folder import DurableFolder, Listing
from medreview.store.durable.journal import Journal
from medreview.store.durable.lease import Lease
from medreview.store.durable.recovery import Recovery
from medreview.store.durable.snapshots import Snapshots
from medreview.store.history import Write
from medreview.text import count

log = logging.getLogger(__name__)

Status = Literal["ok", "waiting", "failing"]

_WAITING = (
    "another medreview is saving to the same durable folder, as during an update. "
    "This one takes over by itself within a minute of that one's end."
)
_CATCHING_UP = "this app is taking in what another one saved. Try again in a moment."
_NOT_THE_FOLDER = "the durable folder has gone, or is not the one that it was. An admin must mount it again."
_READ_ONLY = "the durable folder cannot be written. An admin must make it writable."
# An empty file of this name says that an empty folder is meant to be.
_START_ANEW = "new"
_SPACES_DELAY = 60
_MINUTES_BETWEEN_TRIES = 1


class Durability:
    """Takes a database that is open but not yet migrated, and recovers it from the folder."""

    def __init__(self, db: Database, folder: DurableFolder, settings: Settings) -> None:
        self.db, self.folder, self._settings = db, folder, settings
        delay = settings.durable_delay
        if delay is None:
            delay = _SPACES_DELAY if settings.space_id else 0
        self.snapshots = Snapshots(db, folder, delay, self._check_folder)
        self._recovery = Recovery(db, folder)
        self._lease, self._journal = Lease(folder), Journal(folder, self._check_folder)
        # Until the start has succeeded, the folder need not hold a snapshot of this database.
        self._is_starting = True
        # Held while snapshots are written or deleted, or the database is exchanged for one.
        self.lock = threading.RLock()
        # Why this app is not the one that saves, and what is wrong with the folder.
        self._waits_for: str | None = _CATCHING_UP
        self._fault: str | None = None
        self._snapshot_fault: str | None = None
        self._snapshot_at = folder.clock()
        try:
            self._check_at_start()
            self._catch_up(at_start=True)
            self._take_turn()
            self._remember_folder()
        except OSError as error:
            self._lease.give_up()
            raise MedreviewError(
                f"{error.filename} cannot be used ({error.strerror}). Check the folder."
            ) from error
        except BaseException:
            self._lease.give_up()
            raise
        db.journal = self

    @property
    def status(self) -> Status:
        if self._fault:
            return "failing"
        return "waiting" if self._waits_for else "ok"

    def warnings(self) -> list[str]:
        warnings = [self._snapshot_fault] if self._snapshot_fault else []
        if reason := self._fault or self._waits_for:
            warnings.append(f"Nothing can be saved now: {reason}")
        if lost := self._recovery.lost:
            warnings.append(
                f"{count(lost, 'saved change')} could not be restored: the durable folder has missing or "
                "damaged files, or writes that do not fit together. All others were."
            )
        return warnings

    def check(self, durable: bool) -> None:
        if durable and not self._waits_for:
            with suppress(MedreviewError), self._noting_faults():
                self._check_folder()
                if not self._lease.is_in_folder():
                    raise MedreviewError(_WAITING)
                if self._fault and not self._journal.is_stuck:
                    self._lease.renew()  # It shows whether the folder can be written again.
                    self._fault = None
        if reason := (self._fault if durable else None) or self._waits_for:
            raise MedreviewError(f"Nothing was saved: {reason}")

    def add(self, write: Write) -> Callable[[], None]:
        return partial(self._wait_for, self._journal.add(write))

    @contextmanager
    def ahead(self, write: Write) -> Iterator[None]:
        with ExitStack() as written:
            try:
                written.enter_context(self._journal.ahead(write))
            except MedreviewError as error:
                raise MedreviewError(f"Nothing was saved: {error}") from error
            yield

    def send_quietly(self) -> None:
        with suppress(MedreviewError):
            self.send()

    def send(self) -> None:
        """Return once the folder has every write so far."""
        self._wait_for(None)

    def keep_up(self) -> None:
        """Call this every few seconds."""
        with suppress(MedreviewError), self._noting_faults():
            self._lease.renew()
            self._take_turn()
            self._fault = None

    def tidy(self, *, closing: bool = False) -> None:
        """Take a snapshot if one is due, and delete the files that are no longer needed. It can be slow."""
        if self.status != "ok":
            return
        minutes = (self.folder.clock() - self._snapshot_at).total_seconds() / 60
        if self._snapshot_fault and minutes < _MINUTES_BETWEEN_TRIES and not closing:
            return
        is_time = closing or minutes >= self._settings.snapshot_minutes
        try:
            with self.lock:
                self._complete_folder()
                listing = self.folder.look()
                if times := self.snapshots.lacking_deletions(listing):
                    self.snapshots.take(times)
                elif is_time and self.snapshots.is_worth_taking(listing):
                    self._snapshot_at = self.folder.clock()
                    self.snapshots.take()
                self.snapshots.prune(self.folder.look())
            self._snapshot_fault = None
        except (MedreviewError, OSError) as error:
            self._snapshot_at = self.folder.clock()
            self._snapshot_fault = f"The last snapshot failed, and will be tried again: {error}"
            log.error(self._snapshot_fault)

    def close(self) -> None:
        try:
            self.send_quietly()
            self.tidy(closing=True)
        finally:
            self._waits_for = "this app is shutting down."
            self._lease.give_up()

    def _take_turn(self) -> None:
        """Save, or wait for the app that does. Either way, take in what others have written."""
        if self._lease.is_taken and not self._lease.is_in_folder():
            # Another app has taken over and cleared the lease away, or else this is another folder.
            self._refuse_unknown_folder()
            self._stand_by()
        if self._lease.has_rival():
            self._stand_by()
            self._journal.send()
            self._catch_up()
            return
        if not self._lease.is_taken:
            self._refuse_unknown_folder()
            self._lease.take()
        self._journal.send()
        self._catch_up()
        if self._waits_for:
            self._complete_folder()
            self._waits_for = None

    def _stand_by(self) -> None:
        with self.db.lock:
            self._waits_for = _WAITING
        self._lease.give_up()

    def _catch_up(self, *, at_start: bool = False) -> None:
        unusable = set[Path]()
        while True:
            listing = self._look(unusable)
            if at_start:
                self._recovery.refuse_mismatch(self.folder.look())
                self._recovery.refuse_fork(listing)
            if not (snapshot := self._recovery.better_start(listing)):
                break
            with self.lock:
                with self.db.lock:
                    self._waits_for = self._waits_for or _CATCHING_UP
                self._journal.send()
                listing = self._look(unusable)
                if self._recovery.rebuild(snapshot, listing):
                    break
            unusable.add(snapshot.path)
        self._recovery.follow(listing)

    def _look(self, unusable: set[Path]) -> Listing:
        listing = self.folder.look()
        return Listing(
            [snapshot for snapshot in listing.snapshots if snapshot.path not in unusable],
            [entry for entry in listing.entries if entry.writer not in self._journal.writing_ahead],
        )

    def _complete_folder(self) -> None:
        """Take a snapshot if the folder alone could not restore every write.

        They may have been made without the folder, or just before a crash; or an upload was lost.
        """
        with self.lock:
            history, place = self.db.history, (self.db.position.epoch, self.db.schema)
            self._journal.send()
            self._check_folder()
            listing = self.folder.look()
            usable = (
                s for s in listing.snapshots if (s.epoch, s.schema) == place and self.folder.seems_whole(s)
            )
            if not any(self._recovery.reach_of(snapshot, listing).has(history) for snapshot in usable):
                self.snapshots.take(times=2)

    def _wait_for(self, ticket: int | None) -> None:
        try:
            with self._noting_faults(), idle():
                self._journal.send(ticket)
        except MedreviewError as error:
            raise MedreviewError(
                f"This is not saved safely yet: {error} It is on this machine alone until then."
            ) from error

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            try:
                yield
            except OSError as error:
                raise MedreviewError(_NOT_THE_FOLDER) from error
        except MedreviewError as error:
            if self._fault != str(error):
                log.error("Nothing can be saved: %s", error)
            self._fault = str(error)
            raise

    def _check_folder(self) -> None:
        if not self._lease.is_in_folder():
            self._refuse_unknown_folder()
        if not os.access(self.folder.path, os.W_OK):
            raise MedreviewError(_READ_ONLY)

    def _refuse_unknown_folder(self) -> None:
        if not self._is_starting and not self._knows_folder():
            raise MedreviewError(_NOT_THE_FOLDER)

    def _knows_folder(self) -> bool:
        """The folder is known by a snapshot of this database."""
        try:
            snapshots = self.folder.look().snapshots
        except OSError:
            return False
        return any(snapshot.is_of(self.db) for snapshot in snapshots)

    def _check_at_start(self) -> None:
        path = self.folder.path
        mounts = [place for place in (path, *path.parents[:-1]) if os.path.ismount(place)]
        if self._settings.durable_mounted and not mounts:
            raise MedreviewError(f"Nothing is mounted at {path}. Mount the durable folder, then start again.")
        has_files = path.is_dir() and (self.folder.look().snapshots or (path / _START_ANEW).exists())
        if not has_files and self._note.exists() and self._note.read_bytes() == bytes(path):
            raise MedreviewError(
                f"{path} is empty, though this database has been kept there. Mount it, then start again. "
                f'If it is meant to be a new folder, put an empty file named "{_START_ANEW}" in it.'
            )
        path.mkdir(parents=True, exist_ok=True)

    def _remember_folder(self) -> None:
        # An app takes over only a folder that has a snapshot of its database. If the other app's first
        # snapshot does not show yet, this one has not adopted that database, and could wait for ever.
        if self._waits_for and not self._knows_folder():
            raise MedreviewError(
                f"Another medreview is still setting up {self.folder.path}. Start again in a minute."
            )
        self._is_starting = False
        self._note.write_bytes(bytes(self.folder.path))
        self.folder.discard([self.folder.path / _START_ANEW])

    @property
    def _note(self) -> Path:
        """Says which folder this home's database was last kept in."""
        return self.db.path.with_name("durable-folder.txt")
