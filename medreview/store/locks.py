"""Who waits for whom at the live database."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class WriteLock:
    """Held for each write. Hold it also to keep what was just read true until the write.

    Whoever made a durable write waits for the durable folder as they let go. Waiting while they held the
    lock would make every rater wait for each upload before their own.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._depth = 0
        self._wait: Callable[[], None] | None = None

    def wait_afterwards(self, wait: Callable[[], None]) -> None:
        self._wait = wait

    def __enter__(self) -> None:
        self._lock.acquire()
        self._depth += 1

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._depth -= 1
        wait = None
        if not self._depth:
            wait, self._wait = self._wait, None
        self._lock.release()
        if wait and not error:
            wait()


class Readers:
    """Counts the cursors in use, so that the file is exchanged only when there are none."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._count = 0
        self._held_back = False

    @contextmanager
    def one_more(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._held_back)
            self._count += 1
        try:
            yield
        finally:
            with self._changed:
                self._count -= 1
                self._changed.notify_all()

    @contextmanager
    def held_back(self, patience: float) -> Iterator[bool]:
        """Whether those at work ended within `patience` seconds. No other begins until the block ends."""
        with self._changed:
            self._held_back = True
            are_gone = self._changed.wait_for(lambda: not self._count, patience)
        try:
            yield are_gone
        finally:
            with self._changed:
                self._held_back = False
                self._changed.notify_all()
