"""How far a job in progress has come."""

from medreview.records import Job, Record
from medreview.render.words import duration
from medreview.text import count

# Seconds without a reply, after which progress says so.
LONG_SILENCE = 30


class LaneProgress(Record):
    name: str
    done: int
    total: int
    retries: int
    retrying: int
    last_fault: str
    throttled_to: int | None
    silent_for: float
    halted: str | None

    @property
    def trouble(self) -> str:
        if self.halted:
            return f"halted: {self.halted}"
        parts = [
            f"retrying {count(self.retrying, 'call')}" if self.retrying else "",
            f"{self.retries:,} retried so far ({self.last_fault[:120]})" if self.retries else "",
            f"slowed to {self.throttled_to} at once" if self.throttled_to else "",
            f"no reply for {duration(self.silent_for)}" if self.silent_for > LONG_SILENCE else "",
        ]
        return ", ".join(filter(None, parts))


class Progress(Record):
    job: Job
    done: int
    total: int
    per_second: float
    seconds_left: float | None
    lanes: list[LaneProgress]
    notice: str | None

    @property
    def pace(self) -> str:
        if self.done >= self.total:
            return "finishing"
        if not self.per_second:
            return "waiting for the first replies"
        rate, unit = (self.per_second, "second") if self.per_second >= 1 else (self.per_second * 60, "minute")
        left = "" if self.seconds_left is None else f", about {duration(self.seconds_left)} left"
        return f"{rate:.1f} calls a {unit}{left}"
