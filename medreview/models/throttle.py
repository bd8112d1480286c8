"""Keeping to an endpoint's rate limit, across all the runs of a process.

All calls to one model at one address pass through one `Throttle`. A 429 holds them all for a while, and
halves how many go out at once; each success then widens that a little. Waiting uses up no attempt.
Only when the address has answered nothing at all for some minutes is the limit taken for a spent quota.
"""

import asyncio
import math
import time
from collections import Counter

from medreview.models.faults import Fault

# In seconds: the first hold, which doubles while the 429s go on.
FIRST_HOLD = 0.5
# As multiples of the first hold. Most limits are by the minute, so give up only well after a minute.
_LONGEST_HOLD = 16
_HOPELESS_AFTER = 300


class Throttle:
    def __init__(self, address: str, replies: Counter[str]) -> None:
        """`replies` counts the replies from each address, whichever its model."""
        # How many calls may be out at once.
        self.width = math.inf
        self._address, self._replies = address, replies
        self._in_flight = 0
        self._freed = asyncio.Event()
        self._held_until = 0.0
        # A round ends with each hold.
        self._round = 0
        self._holds_in_a_row = 0
        self._replies_at_last_hold = 0
        # Seconds of holds since the address last answered anything.
        self._held_in_vain = 0.0

    @property
    def is_hopeless(self) -> bool:
        return self._held_in_vain > _HOPELESS_AFTER * FIRST_HOLD

    async def enter(self) -> int:
        """Wait for a turn. Returns its round, for `leave`."""
        while True:
            if (hold := self._held_until - time.monotonic()) > 0:
                await asyncio.sleep(hold)
            elif self._in_flight + 1 > self.width:
                self._freed.clear()
                await self._freed.wait()
            else:
                self._in_flight += 1
                return self._round

    def leave(self, round_: int, fault: Fault | None, *, answered: bool) -> None:
        if answered:
            self._replies[self._address] += 1
            self._holds_in_a_row, self._held_in_vain = 0, 0
            self.width += 1 / self.width
        elif fault and fault.kind == "rate":
            self._hold(round_, fault.wait or 0)
        self._in_flight -= 1
        self._freed.set()

    def start_afresh(self) -> None:
        """Someone has asked for another try, so an earlier try's wait does not count against it."""
        self._holds_in_a_row, self._held_in_vain = 0, 0

    def _hold(self, round_: int, asked_for: float) -> None:
        now = time.monotonic()
        self._held_until = max(self._held_until, now + asked_for)
        # A burst of refusals is one signal, so only the first of each round narrows the throttle.
        if round_ != self._round:
            return
        self._round += 1
        self.width = max(1, min(self.width, self._in_flight) / 2)
        hold = max(asked_for, FIRST_HOLD * min(2**self._holds_in_a_row, _LONGEST_HOLD))
        self._held_until = max(self._held_until, now + hold)
        self._holds_in_a_row += 1
        if self._replies[self._address] != self._replies_at_last_hold:
            self._replies_at_last_hold, self._held_in_vain = self._replies[self._address], 0
        self._held_in_vain += hold


class Throttles:
    """The throttles of one event loop."""

    def __init__(self) -> None:
        self._by_model: dict[tuple[str, str], Throttle] = {}
        self._replies: Counter[str] = Counter()

    def of(self, address: str, model: str) -> Throttle:
        return self._by_model.setdefault((address, model), Throttle(address, self._replies))
