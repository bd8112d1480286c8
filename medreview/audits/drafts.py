"""What raters have entered and not yet saved.

A page sends a draft after every few keys, and the database takes one writer at a time. Written one by one, a
large team's drafts would keep their saves waiting. So drafts wait in memory, and are written together in
the background, at most once a second. A crash can lose that second of typing, but no
rating: a save never waits here.
"""

import logging
import threading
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
        # Guards the two below. Whoever needs the database's lock too takes that first.
        self._lock = threading.Lock()
        self._waiting: dict[tuple[str, str, int], Draft] = {}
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
            if not self._timer:
                self._timer = threading.Timer(WRITE_EVERY, self._write_later)
                self._timer.start()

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
                batch = dict(self._waiting)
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
            self._timer = None
        try:
            self.write()
        except MedreviewError as error:
            log.warning("Drafts could not be written. %s", error)
