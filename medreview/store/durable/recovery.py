"""Bringing a database up to the durable folder: at the start, and whenever another app has written there.

It starts from whatever reaches furthest, the database itself or a snapshot, and replays the entries which
that lacks. An entry is replayed in the schema that it was written in. So when an app of an earlier release
goes on saving after this one has migrated, the database is built again from that release's snapshot. It is
also built again when an entry shows after later ones, which it might undo if it were applied last.
"""

import logging
import os
import shutil
from contextlib import closing
from datetime import UTC
from pathlib import Path

from medreview.errors import MedreviewError
from medreview.store.database import Database
from medreview.store.durable.folder import DurableFolder, Entry, Listing, Snapshot, checksum
from medreview.store.files import scratch_file
from medreview.store.history import History
from medreview.store.migrations import STEPS
from medreview.store.removal import without_orphans

log = logging.getLogger(__name__)


class Recovery:
    def __init__(self, db: Database, folder: DurableFolder) -> None:
        self._db, self._folder = db, folder
        # Writes that are known to have been made, and how many of them the database lacks.
        self._expected, self.lost = History(), 0

    def refuse_mismatch(self, listing: Listing) -> None:
        """Refuse a folder of a newer release, of another database, or with no snapshot to start from."""
        db, folder = self._db, self._folder
        files: list[Snapshot | Entry] = [*listing.snapshots, *listing.entries]
        if (schema := max((file.schema for file in files), default=0)) > len(STEPS):
            raise MedreviewError(
                f"{folder.path} was written by a newer medreview (schema {schema}; this one reads up to "
                f"{len(STEPS)}). Upgrade medreview to open it."
            )
        if not db.is_empty() and self._is_anothers(listing):
            raise MedreviewError(
                f"{folder.path} holds another database than {db.path}, and neither was changed. "
                "Choose another MEDREVIEW_DURABLE_DIR, or an empty MEDREVIEW_HOME."
            )
        epochs = [snapshot.epoch for snapshot in listing.snapshots if folder.seems_whole(snapshot)]
        if not db.is_empty():
            epochs.append(db.position.epoch)
        if epochs:
            # Only entries count. Torn snapshots of a later epoch alone are a restore that never took effect.
            is_stranded = any(entry.epoch > max(epochs) and entry.sequence for entry in listing.entries)
        else:
            is_stranded = any(file.sequence for file in files)
        if is_stranded:
            raise MedreviewError(
                f"{folder.path} has no whole snapshot to start from, and was left as it is. "
                "Put a snapshot back, or choose another MEDREVIEW_DURABLE_DIR."
            )

    def refuse_fork(self, listing: Listing) -> None:
        """Each may have writes that the other lacks and that no entry holds. Only a person can choose."""
        db = self._db
        rivals = [
            s for s in self._whole_snapshots(listing) if (s.epoch, s.schema) == (db.position.epoch, db.schema)
        ]
        own = self._reach(db.history, db.position.epoch, db.schema, listing)
        reaches = [own, *(self.reach_of(snapshot, listing) for snapshot in rivals)]
        if History().plus(reaches).writes > max(reach.writes for reach in reaches) and not db.is_empty():
            raise MedreviewError(
                f"{db.path} and {self._folder.path} each have work that the other lacks, and neither was "
                "changed. Go on with the first by choosing a new MEDREVIEW_DURABLE_DIR, or with the second "
                "by choosing an empty MEDREVIEW_HOME. Export from the other what you need."
            )

    def better_start(self, listing: Listing) -> Snapshot | None:
        """The snapshot that leads further than the database as it is, or as far and in the right order."""
        db, candidates = self._db, self._whole_snapshots(listing)
        if not candidates:
            return None
        epoch = candidates[0].epoch
        is_unused = db.is_empty() and db.position.identity not in {s.identity for s in candidates}

        def merit(history: History, schema: int, sequence: int) -> tuple[tuple[int, int], bool]:
            """How much a start would hold after the replay, and whether all of that replay comes after it."""
            lacking = self._lacking(history, epoch, schema, listing)
            is_in_order = all(entry.sequence > sequence for entry in lacking)
            return history.plus(entry.history for entry in lacking).extent, is_in_order

        of_epoch = [snapshot for snapshot in candidates if snapshot.epoch == epoch]
        merits = {s.path: merit(s.history, s.schema, s.sequence) for s in of_epoch}
        best = max(of_epoch, key=lambda snapshot: merits[snapshot.path])
        if is_unused or epoch > db.position.epoch:
            return best
        is_better = merits[best.path] > merit(db.history, db.schema, db.position.sequence)
        return best if is_better and epoch == db.position.epoch else None

    def reach_of(self, snapshot: Snapshot, listing: Listing) -> History:
        return self._reach(snapshot.history, snapshot.epoch, snapshot.schema, listing)

    def rebuild(self, snapshot: Snapshot, listing: Listing) -> bool:
        """False if the snapshot turns out to be torn."""
        db = self._db
        with scratch_file(db.path) as copy:
            if not self._fetch(snapshot, copy):
                return False
            # Schema 1 says only by its file's time which model calls it holds.
            os.utime(copy, (snapshot.time.replace(tzinfo=UTC).timestamp(),) * 2)
            with closing(Database(copy, migrate=False)) as rebuilt:
                self._replay(rebuilt, listing.entries, keep_copy=False)
                is_same_epoch = rebuilt.position.epoch == db.position.epoch
                left_behind = rebuilt.history.lacks(db.history) if is_same_epoch else not db.is_empty()
            if left_behind:
                log.warning("The database as it was is kept in %s.", db.keep_copy("before-recovery"))
            self._expected = self._expected.plus([db.history]) if is_same_epoch else History()
            db.replace_with(copy)
        return True

    def follow(self, listing: Listing) -> None:
        """Apply the entries that the database lacks."""
        self._replay(self._db, listing.entries, keep_copy=True)
        epoch = self._db.position.epoch
        self._expected = self._expected.plus(
            [
                *(snapshot.history for snapshot in listing.snapshots if snapshot.epoch == epoch),
                *(
                    entry.history
                    for entry in listing.entries
                    if entry.epoch == epoch and entry.schema < len(STEPS) and self._folder.seems_whole(entry)
                ),
            ]
        )
        self.lost = self._db.history.lacks(self._expected)

    def _is_anothers(self, listing: Listing) -> bool:
        """Where no snapshot shows, the entries must tell whose folder it is."""
        if listing.snapshots:
            return not any(snapshot.is_of(self._db) for snapshot in listing.snapshots)
        history = self._db.history
        is_ours = (history.has(e.history) or history.shares_writer(e.history) for e in listing.entries)
        return bool(listing.entries) and not any(is_ours)

    def _whole_snapshots(self, listing: Listing) -> list[Snapshot]:
        return [s for s in listing.snapshots if s.schema <= len(STEPS) and self._folder.seems_whole(s)]

    def _reach(self, history: History, epoch: int, schema: int, listing: Listing) -> History:
        return history.plus(entry.history for entry in self._lacking(history, epoch, schema, listing))

    def _lacking(self, history: History, epoch: int, schema: int, listing: Listing) -> list[Entry]:
        """The entries that could be applied to a database of this history, epoch and schema."""
        usable = (e for e in listing.entries if e.epoch == epoch and schema <= e.schema <= len(STEPS))
        return [e for e in usable if not history.has(e.history) and self._folder.seems_whole(e)]

    def _fetch(self, snapshot: Snapshot, copy: Path) -> bool:
        try:
            shutil.copyfile(snapshot.path, copy)
        except FileNotFoundError:
            return False
        if checksum(copy) != snapshot.checksum:
            self._folder.note_torn(snapshot)
            return False
        return True

    def _replay(self, db: Database, entries: list[Entry], keep_copy: bool) -> None:
        history, before = db.history, db.writes
        for entry in entries:
            is_usable = entry.epoch == db.position.epoch and db.schema <= entry.schema <= len(STEPS)
            if not is_usable or history.has(entry.history):
                continue
            # A writer's last entry may be torn, and was then never acknowledged. Those before it were.
            earlier = History.of(entry.writer, 1, entry.first - 1)
            self._expected = self._expected.plus([earlier])
            if not self._folder.seems_whole(entry):
                continue
            if (changes := entry.read(history)) is None:
                self._folder.note_torn(entry)
                continue
            db.migrate(to=entry.schema, keep_copy=keep_copy)
            db.replay(changes, entry.sequence, entry.history)
            history = db.history
        db.migrate(keep_copy=keep_copy)
        if db.writes != before and (orphans := without_orphans(db)):
            db.replay(orphans, 0, History())
