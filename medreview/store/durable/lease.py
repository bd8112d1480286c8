"""Which app saves, when two share a durable folder.

The app that saves keeps a file there, and writes it again every few seconds. Another app waits until that
file has gone, or has not been written for `LAPSE` seconds. Two apps that could not see each other yet both
begin to save. Then the earlier gives way as soon as it sees the later, and what both wrote is kept.
"""

import re
import secrets
import tempfile
import threading
from contextlib import suppress
from datetime import datetime
from io import BytesIO
from pathlib import Path

from filelock import FileLock, Timeout

from medreview.store.durable.folder import DurableFolder

RENEWAL = 5
# A view that is 30 s stale, one renewal, and 10 s for slow uploads and clocks that differ.
LAPSE = 45
_NAME = re.compile(r"saving-\d{20}-(\w+)")


class Lease:
    def __init__(self, folder: DurableFolder) -> None:
        self._folder = folder
        self._app = secrets.token_hex(8)
        self._name: str | None = None
        self._changing = threading.Lock()
        self._alive = FileLock(_sign_of_life(self._app), thread_local=False)
        # When each rival's file was first seen as it is now, by this app's own clock.
        self._unchanged_since: dict[tuple[str, float], datetime] = {}

    @property
    def is_taken(self) -> bool:
        return self._name is not None

    def is_in_folder(self) -> bool:
        """False if the folder is no longer the one in which it was taken."""
        return self._name is not None and (self._folder.path / self._name).exists()

    def take(self) -> None:
        with suppress(OSError):
            self._alive.acquire()
        self._folder.discard(self._folder.path / name for name in self._others() if not self._is_alive(name))
        name = f"saving-{self._folder.clock():%Y%m%d%H%M%S%f}-{self._app}"
        self._write(name)
        self._name = name

    def renew(self) -> None:
        with self._changing:
            if self._name and self.is_in_folder():
                self._write(self._name)

    def give_up(self) -> None:
        with self._changing:
            if self._name:
                self._folder.discard([self._folder.path / self._name])
            self._name = None
        self._alive.release(force=True)
        with suppress(OSError):
            _sign_of_life(self._app).unlink()

    def has_rival(self) -> bool:
        """Whether a living app took its lease later than this one. With no lease here, any counts."""
        return any(self._is_alive(name) for name in self._others() if name > (self._name or ""))

    def _others(self) -> list[str]:
        return [name for name in self._folder.names() if _NAME.fullmatch(name) and self._app not in name]

    def _is_alive(self, name: str) -> bool:
        path, moment = self._folder.path / name, self._folder.clock()
        try:
            since = self._unchanged_since.setdefault((name, path.stat().st_mtime), moment)
        except FileNotFoundError:
            return False
        # The file's own time may be from a clock that runs ahead, so this app also counts for itself.
        silence = max(self._folder.age(path), (moment - since).total_seconds())
        return silence < LAPSE and not _has_ended_here(name.rpartition("-")[2])

    def _write(self, name: str) -> None:
        self._folder.write(name, BytesIO(b"A medreview app is saving to this folder.\n"))


def _sign_of_life(app: str) -> Path:
    return Path(tempfile.gettempdir()) / f"medreview-{app}.lock"


def _has_ended_here(app: str) -> bool:
    """An app that was killed on this machine has left its lock unheld, so nobody need wait for it."""
    if not _sign_of_life(app).exists():
        return False
    try:
        with FileLock(_sign_of_life(app), blocking=False):
            return True
    except (Timeout, OSError):
        return False
