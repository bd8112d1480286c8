"""When to take a snapshot, and which files of the durable folder can go.

The journal has every write, so a snapshot only shortens the replay, and lets old files go. A bucket may carry
out a deletion before an upload, or lose the upload. So besides the newest two snapshots, one is kept that has
been there for half an hour, with the journal since.
"""

from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from medreview.store.database import Database
from medreview.store.durable.folder import DurableFolder, Entry, Listing, Snapshot
from medreview.store.files import scratch_file
from medreview.store.removal import deleted_runs

PROVEN_AFTER = 30 * 60
# For so long after an upgrade, what an app of the earlier release saves can still be taken in.
EARLIER_RELEASE_KEPT = timedelta(days=1).total_seconds()
_LONGEST_JOURNAL = 500
# A snapshot of up to this size is cheap enough to take after any change.
_SMALL = 5_000_000


class Snapshots:
    def __init__(
        self, db: Database, folder: DurableFolder, delay: float, check_folder: Callable[[], None]
    ) -> None:
        self._db, self._folder, self._delay, self._check_folder = db, folder, delay, check_folder

    def take(self, times: int = 1) -> None:
        """Write it twice where the journal could not make up for a torn one."""
        with scratch_file(self._db.path) as copy:
            self._db.copy_to(copy)
            self.add(copy, times)

    def add(self, file: Path, times: int) -> list[Path]:
        return self._folder.add_snapshot(file, times, self._check_folder)

    def is_worth_taking(self, listing: Listing) -> bool:
        """Its cost follows the size of the database, so it waits until the change is a fair share of that."""
        newest = next((s for s in listing.snapshots if self._folder.seems_whole(s)), None)
        if newest is None:
            return True
        since = [entry.size for entry in listing.entries if not newest.holds(entry)]
        is_long = len(since) >= _LONGEST_JOURNAL or 10 * sum(since) >= newest.size
        has_changed = not newest.history.has(self._db.history)
        return has_changed and (is_long or newest.size <= _SMALL)

    def lacking_deletions(self, listing: Listing) -> int:
        """How many more snapshots are needed before those with a deleted run's text can go."""
        clean = [s for s in listing.snapshots if self._is_clean(s) and self._folder.seems_whole(s)]
        return max(0, 2 - len(clean)) if self._holds_deleted_text(listing) else 0

    def prune(self, listing: Listing) -> None:
        if not (kept := self._to_keep(listing)):
            return
        # Entries go first. Only an old snapshot shows that the folder still has a deleted run's text.
        gone: list[Snapshot | Entry] = [e for e in listing.entries if self._is_spare(e, kept)]
        for snapshot in listing.snapshots:
            if snapshot in kept:
                continue
            is_older, age = snapshot.rank < kept[0].rank, self._folder.age(snapshot.path)
            if self._folder.seems_whole(snapshot):
                is_spare = is_older and all(newer.holds(snapshot) for newer in kept[:2])
            else:  # It may still be on its way.
                is_spare = age >= (self._delay if is_older else PROVEN_AFTER)
            if is_spare:
                gone.append(snapshot)
        self._folder.discard(file.path for file in gone)
        self._folder.discard(file.path.with_suffix(".json") for file in gone if isinstance(file, Snapshot))

    def _is_spare(self, entry: Entry, kept: list[Snapshot]) -> bool:
        if all(snapshot.holds(entry) for snapshot in kept):
            return True
        if entry.path in self._folder.being_written:
            return False
        # One that was torn as it was written was never acknowledged.
        is_behind = (entry.epoch, entry.sequence) <= (kept[-1].epoch, kept[-1].sequence + 1)
        is_torn = is_behind and not self._folder.seems_whole(entry)
        return is_torn and self._folder.age(entry.path) >= self._delay

    def _to_keep(self, listing: Listing) -> list[Snapshot]:
        """The newest first. None if it is too early to delete anything."""
        whole = [snapshot for snapshot in listing.snapshots if self._folder.seems_whole(snapshot)]
        age = {snapshot.path: self._folder.age(snapshot.path) for snapshot in whole}
        if self._holds_deleted_text(listing):
            clean = [snapshot for snapshot in whole if self._is_clean(snapshot)]
            settled = [snapshot for snapshot in clean if age[snapshot.path] >= self._delay]
            kept = clean if len(settled) >= 2 else []
        else:
            proven = [snapshot for snapshot in whole if age[snapshot.path] >= PROVEN_AFTER]
            # The oldest of the others is the next to be proven.
            maturing = [snapshot for snapshot in whole if snapshot not in proven]
            chosen = [*whole[:2], *proven[:1], *maturing[-1:], *self._of_earlier_release(listing, whole)]
            kept = [snapshot for snapshot in whole if snapshot in chosen]
        has_spare = len(kept) < len(listing.snapshots) or any(
            self._is_spare(e, kept) for e in listing.entries
        )
        return kept if len(kept) >= 2 and has_spare and all(map(self._folder.is_whole, kept)) else []

    def _of_earlier_release(self, listing: Listing, whole: list[Snapshot]) -> list[Snapshot]:
        earlier = [snapshot for snapshot in whole if snapshot.schema < self._db.schema]
        first = next((entry for entry in listing.entries if entry.schema == self._db.schema), None)
        is_recent = first is None or self._folder.age(first.path) < EARLIER_RELEASE_KEPT
        return earlier[:1] if is_recent else []

    def _holds_deleted_text(self, listing: Listing) -> bool:
        return not all(self._is_clean(snapshot) for snapshot in listing.snapshots if snapshot.checksum)

    def _is_clean(self, snapshot: Snapshot) -> bool:
        """A restore may have brought back a run that an earlier epoch had deleted."""
        deleted = deleted_runs(self._db)
        return not deleted or (deleted <= snapshot.deleted_runs and snapshot.epoch >= self._db.position.epoch)
