"""What raters have entered and not yet saved.

A page sends a draft after every few keys, and the database takes one writer at a time. Written one by one, a
large team's drafts would keep their saves waiting. So drafts are written at most once a second, and those
that arrive in between wait in memory for the next write. A crash can lose that second of typing, but no
rating: a save never waits here.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from medreview.errors import MedreviewError
from medreview.records import Draft
from medreview.store import audit_queries
from medreview.store.changes import Change, delete, put
from medreview.store.database import Database

log = logging.getLogger(__name__)

WRITE_EVERY = 1.0


class Drafts:
    def __init__(self, db: Database) -> None:
        self._db = db
        # Guards the three below. Whoever needs the database's lock too takes that first.
        self._lock = threading.Lock()
        self._waiting: dict[tuple[str, str, int], Draft] = {}
        self._written_at = -WRITE_EVERY
        self._timer: threading.Timer | None = None

    def of(self, audit: str, rater: str) -> dict[int, Draft]:
        """By position."""
        with self._lock:  # First, since a draft leaves here only once the database has it.
            waiting = [draft for key, draft in self._waiting.items() if key[:2] == (audit, rater)]
        return {
            draft.position: draft for draft in (*self._db.find(Draft, audit=audit, rater=rater), *waiting)
        }

    def keep(self, draft: Draft) -> None:
        with self._lock:
            self._waiting[draft.audit, draft.rater, draft.position] = draft
            if self._timer:
                return
            if (wait := self._written_at + WRITE_EVERY - time.monotonic()) > 0:
                self._timer = threading.Timer(wait, self._write_later)
                self._timer.start()
                return
            # Take the turn now. Else every draft that came while the database is busy would queue for it.
            self._written_at = time.monotonic()
        self.write()

    @contextmanager
    def dropping(self, audit: str, rater: str, position: int) -> Iterator[list[Change]]:
        """Write the deletion that this yields, together with whatever takes the draft's place."""
        with self._db.lock:
            yield delete(Draft, audit=audit, rater=rater, position=position)
            with self._lock:
                self._waiting.pop((audit, rater, position), None)

    def close(self) -> None:
        if timer := self._timer:
            timer.cancel()
        self._write_later()

    def write(self) -> None:
        """Write all that are waiting."""
        with self._db.lock:
            with self._lock:
                batch, self._written_at = dict(self._waiting), time.monotonic()
            # An entry may have been deleted while its draft waited.
            if drafts := [
                d for d in batch.values() if audit_queries.find_entry(self._db, d.audit, d.position)
            ]:
                self._db.write(put(drafts), durable=False)
            with self._lock:
                self._waiting = {key: new for key, new in self._waiting.items() if new is not batch.get(key)}

    def _write_later(self) -> None:
        """No request is there to be told of a fault. The drafts stay waiting, and the next tries again."""
        with self._lock:
            self._timer, self._written_at = None, time.monotonic()
        try:
            self.write()
        except MedreviewError as error:
            log.warning("Drafts could not be written. %s", error)
