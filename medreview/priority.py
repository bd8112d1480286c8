"""Long work gives way to people's saves.

Python runs one thread at a time. A save makes many short queries, and after each must win its turn back from
whatever else is running. An import or an export would make it many times slower, so those wait instead.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

# Long work runs for a stint, and then waits while a save is under way. It waits only so long, since with
# enough raters one always is.
_STINT, _LONGEST_WAIT = 0.01, 0.1

_changed = threading.Condition()
_urgent_threads: set[int] = set()


def is_urgent() -> bool:
    return threading.get_ident() in _urgent_threads


@contextmanager
def urgent() -> Iterator[None]:
    with _changed:
        _urgent_threads.add(threading.get_ident())
    try:
        yield
    finally:
        with _changed:
            _urgent_threads.discard(threading.get_ident())
            _changed.notify_all()


@contextmanager
def idle() -> Iterator[None]:
    """A save that only waits for an upload needs no turn, so long work goes on meanwhile."""
    thread, was_urgent = threading.get_ident(), is_urgent()
    with _changed:
        _urgent_threads.discard(thread)
        _changed.notify_all()
    try:
        yield
    finally:
        if was_urgent:
            with _changed:
                _urgent_threads.add(thread)


def giving_way(steps: Iterable[T]) -> Iterator[T]:
    """The same steps. Do not hold the database's lock meanwhile, since the saves need it."""
    stint_ends = time.monotonic() + _STINT
    for step in steps:
        yield step
        if _urgent_threads and time.monotonic() > stint_ends and not is_urgent():
            with _changed:
                _changed.wait_for(lambda: not _urgent_threads, _LONGEST_WAIT)
            stint_ends = time.monotonic() + _STINT
