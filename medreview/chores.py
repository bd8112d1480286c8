"""Work that repeats in the background."""

import logging
import threading
from collections.abc import Callable

from medreview.errors import log_safely

log = logging.getLogger(__name__)


class Chore:
    def __init__(self, work: Callable[[], None], seconds: float) -> None:
        self._work, self._seconds = work, seconds
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._repeat, name=work.__name__, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._ending.set()
        self._thread.join()

    def _repeat(self) -> None:
        while not self._ending.wait(self._seconds):
            try:
                self._work()
            except Exception as error:
                log_safely(log, error)
