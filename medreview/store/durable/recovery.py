"""Bringing a database up to the durable folder: at the start, and whenever another app has written there.

It starts from whatever reaches furthest, the database itself or a snapshot, and replays the entries which
that lacks. An entry is replayed in the schema that it was written in. So when an app of an earlier release
goes on saving after this one has migrated, the database is built again from that release's snapshot.
"""

import shutil
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from medreview.errors import MedreviewError
from medreview.store.database import Database
from medreview.store.durable.folder import DurableFolder, Entry, Listing, Snapshot, checksum
from medreview.store.files import safety_copy_path, scratch_file
from medreview.store.history import History
from medreview.store.migrations import STEPS
from medreview.store.removal import without_orphans


class Recovery:
    def __init__(self, db: Database, folder: DurableFolder, delay: float) -> None:
        self._db, self._folder, self._delay = db, folder, delay
        # Writes that are known to have been made, and that the database may lack.
        self._expected = History()
        # How many of them it does lack. Schema 1 records no gaps, so those are counted before it is migrated.
        self.lost = self._lost_in_schema_1 = 0

    def refuse_mismatch(self, listing: Listing) -> None:
        db, folder = self._db, self._folder
        files: list[Snapshot | Entry] = [*listing.snapshots, *listing.entries]
        if (schema := max((file.schema for file in files), default=0)) > len(STEPS):
            raise MedreviewError(
                f"{folder.path} was written by a newer medreview (schema {schema}; this one reads up to "
                f"{len(STEPS)}). Upgrade medreview to open it."
            )
        identities = {snapshot.identity for snapshot in listing.snapshots}
        if identities and db.position.identity not in identities and not db.is_empty():
            raise MedreviewError(
                f"{folder.path} holds another database than {db.path}, and neither was changed. "
                "Choose another MEDREVIEW_DURABLE_DIR, or an empty MEDREVIEW_HOME."
            )
        epochs = [snapshot.epoch for snapshot in listing.snapshots if folder.seems_whole(snapshot)]
        epoch = max([*epochs, -1 if db.is_empty() else db.position.epoch])
        # Torn snapshots of a later epoch with no journal are a restore that never took effect.
        if any(file.epoch > epoch and file.sequence for file in (listing.entries if epoch >= 0 else files)):
            raise MedreviewError(
                f"{folder.path} has no whole snapshot to start from, and was left as it is. "
                "Put a snapshot back, or choose another MEDREVIEW_DURABLE_DIR."
            )

    def better_start(self, listing: Listing) -> Snapshot | None:
        """The snapshot from which more can be reached than from the database as it is."""
        db, is_empty = self._db, self._db.is_empty()
        history = db.history
        candidates = [
            snapshot
            for snapshot in listing.snapshots
            if snapshot.schema <= len(STEPS) and self._folder.seems_whole(snapshot)
        ]
        if not candidates:
            return None
        epoch = max(snapshot.epoch for snapshot in candidates)
        candidates = [snapshot for snapshot in candidates if snapshot.epoch == epoch]
        is_unused = is_empty and db.position.identity not in {snapshot.identity for snapshot in candidates}
        if epoch < db.position.epoch and not is_unused:
            return None
        own = self._reach(history, epoch, db.schema, listing)
        known: list[Snapshot | Entry] = [*candidates, *(e for e in listing.entries if e.epoch == epoch)]
        if epoch == db.position.epoch and not is_unused and all(own.has(file.history) for file in known):
            return None
        reaches = [(snapshot, self.reach_of(snapshot, listing)) for snapshot in candidates]
        best, reach = max(reaches, key=lambda pair: (pair[1].writes, not own.has(pair[1])))
        is_further = reach.writes > own.writes or (reach.writes == own.writes and not own.has(reach))
        return best if is_further or is_unused or epoch > db.position.epoch else None

    def reach_of(self, snapshot: Snapshot, listing: Listing) -> History:
        return self._reach(snapshot.history, snapshot.epoch, snapshot.schema, listing)

    def rebuild(self, snapshot: Snapshot, listing: Listing) -> bool:
        """False if the snapshot turns out to be torn."""
        db = self._db
        with scratch_file(db.path) as copy:
            if not self._fetch(snapshot, copy):
                return False
            with closing(Database(copy, migrate=False)) as rebuilt:
                self._replay(rebuilt, listing.entries, keep_copy=False)
                if not rebuilt.history.has(snapshot.history):
                    rebuilt.replay([], 0, snapshot.history)
                is_same_epoch = rebuilt.position.epoch == db.position.epoch
                left_behind = rebuilt.history.lacks(db.history) if is_same_epoch else not db.is_empty()
            if left_behind:
                db.copy_to(safety_copy_path(db.path, "before-recovery"))
            self._expected = self._expected.plus([db.history]) if is_same_epoch else History()
            db.replace_with(copy)
        return True

    def follow(self, listing: Listing, skipping: Collection[str] = ()) -> None:
        """Apply the entries that the database lacks, but for those of the writers in `skipping`."""
        self._replay(self._db, [e for e in listing.entries if e.writer not in skipping], keep_copy=True)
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
        self.lost = self._lost_in_schema_1 + self._db.history.lacks(self._expected)

    def _reach(self, history: History, epoch: int, schema: int, listing: Listing) -> History:
        usable = (e for e in listing.entries if e.epoch == epoch and schema <= e.schema <= len(STEPS))
        return history.plus(
            entry.history
            for entry in usable
            if not history.has(entry.history) and self._folder.seems_whole(entry)
        )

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
        history, before, held_up = db.history, db.writes, set[str]()
        for entry in entries:
            is_usable = entry.epoch == db.position.epoch and db.schema <= entry.schema <= len(STEPS)
            if not is_usable or history.has(entry.history):
                continue
            # A writer's last entry may be torn, and was then never acknowledged. Those before it were.
            earlier = History.of(entry.writer, 1, entry.first - 1)
            self._expected = self._expected.plus([earlier])
            # An earlier entry may still be on its way, and would undo this one if it were applied later.
            if not history.has(earlier) and self._folder.age(entry.path) < self._delay:
                held_up.add(entry.writer)
            if entry.writer in held_up or not self._folder.seems_whole(entry):
                continue
            if (changes := entry.read(history)) is None:
                self._folder.note_torn(entry)
                continue
            db.migrate(to=entry.schema, keep_copy=keep_copy)
            db.replay(changes, entry.sequence, entry.history)
            history = db.history
            if db.schema == 1:
                self._lost_in_schema_1 = history.lacks(earlier)
        db.migrate(keep_copy=keep_copy)
        if db.writes != before and (orphans := without_orphans(db)):
            db.replay(orphans, 0, History())
