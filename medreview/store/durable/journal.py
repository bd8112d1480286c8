"""Sending committed writes to the durable folder, in order.

Writes gather while one entry is being uploaded, and all go in the next. So a slow folder costs each rater at
most two uploads, however many of them are saving.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from medreview.errors import MedreviewError
from medreview.store.durable.folder import DurableFolder
from medreview.store.history import Write


class Journal:
    def __init__(self, folder: DurableFolder, check_folder: Callable[[], None]) -> None:
        self._folder, self._check_folder = folder, check_folder
        self._changed = threading.Condition()
        self._waiting: list[Write] = []
        self._added = self._sent = 0
        self._is_sending = False
        # The last upload failed, and its writes are still waiting.
        self.is_stuck = False
        # Writers whose entry is in the folder before it is in the database.
        self.writing_ahead: set[str] = set()

    def add(self, write: Write) -> int:
        """Returns its ticket, for `send`."""
        with self._changed:
            self._waiting.append(write)
            self._added += 1
            return self._added

    def send(self, ticket: int | None = None) -> None:
        """Return once the folder has that write, or else all so far. After a failure they are kept."""
        with self._changed:
            wanted = self._added if ticket is None else ticket
            self._changed.wait_for(lambda: self._sent >= wanted or not self._is_sending)
            if self._sent >= wanted:
                return
            self._is_sending, writes = True, list(self._waiting)
        try:
            for _, of_one_writer in groupby(writes, lambda write: write.writer):
                self._write(batch := list(of_one_writer))
                with self._changed:
                    del self._waiting[: len(batch)]
                    self._sent += len(batch)
            self.is_stuck = False
        except MedreviewError:
            self.is_stuck = True
            raise
        finally:
            with self._changed:
                self._is_sending = False
                self._changed.notify_all()

    @contextmanager
    def ahead(self, write: Write) -> Iterator[None]:
        """A large write has an entry of its own, so that no rater's waits behind it."""
        self.send()
        self.writing_ahead.add(write.writer)
        try:
            path = self._write([write])
            try:
                yield
            except BaseException:
                self._folder.discard([path])
                raise
        finally:
            self.writing_ahead.discard(write.writer)

    def _write(self, writes: list[Write]) -> Path:
        self._check_folder()
        path = self._folder.add_entry(writes)
        try:
            # The mount may have dropped out meanwhile, and left the entry in the bare mount point.
            self._check_folder()
        except MedreviewError:
            self._folder.discard([path])
            raise
        return path
