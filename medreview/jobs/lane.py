"""One model's share of a run's work. Lanes never wait for each other."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from medreview.jobs.progress import LaneProgress
from medreview.judging.prompt import JudgePrompt
from medreview.models.base import Halt, Request
from medreview.models.connect import connect
from medreview.models.providers import ModelWithKey
from medreview.models.throttle import Throttles
from medreview.records import Item, Job, Message, ModelSpec

_TEST_ITEM = Item(key="", dialogue="", input="This is a connection test. Reply with OK.")


class Lane:
    """A model with its queue of calls. A plain `Lane` is the writer's, and `system` its system prompt."""

    role = "model"

    def __init__(self, model: ModelWithKey, throttles: Throttles, job: Job, system: list[Message]) -> None:
        self.spec, self._credentials = model
        self.name = self.spec.name
        self.title = f"{self.role} {self.name}"
        # How many calls go out at once.
        self.width = min(job.concurrency, self.spec.concurrency or job.concurrency)
        self.model = connect(model, judge=self.role == "judge", deadline=job.deadline, throttles=throttles)
        self.test_request = Request([*system, Message(role="user", content=_TEST_ITEM.input)])
        self.queue: asyncio.Queue[Any] = asyncio.Queue()
        # Calls made since the lane was opened.
        self.calls = 0
        self.in_flight = 0
        self.halted: str | None = None
        self._waiting_since = 0.0

    @property
    def current_spec(self) -> ModelSpec:
        return self.model.updated(self.spec)

    @property
    def as_checked(self) -> ModelWithKey:
        """The model with what its calls have shown, for opening another lane to it."""
        return ModelWithKey(self.current_spec, self._credentials)

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Around one call. If the model halts, so does the lane."""
        if not self.in_flight:
            self._waiting_since = time.monotonic()
        self.in_flight += 1
        try:
            yield
            self.calls += 1
        except Halt as halt:
            self._halt(str(halt))
        finally:
            self.in_flight -= 1
            self._waiting_since = time.monotonic()

    def _halt(self, reason: str) -> None:
        """Keep only the first reason. Later calls halt merely because the lane is winding down."""
        if not self.model.winding_down:
            self.halted, self.model.winding_down = reason, True

    def progress(self, done_before: int, total: int) -> LaneProgress:
        throttled_to = self.model.throttled_to
        return LaneProgress(
            name=self.title,
            done=done_before + self.calls,
            total=total,
            retries=self.model.retries,
            retrying=self.model.retrying,
            last_fault=self.model.last_fault,
            throttled_to=throttled_to if throttled_to and throttled_to < self.width else None,
            silent_for=time.monotonic() - self._waiting_since if self.in_flight else 0,
            halted=self.halted,
        )


class TeacherLane(Lane):
    role = "teacher"


class JudgeLane(Lane):
    role = "judge"

    def __init__(self, model: ModelWithKey, throttles: Throttles, job: Job, prompt: JudgePrompt) -> None:
        super().__init__(model, throttles, job, system=[])
        self.prompt, self.judge = prompt, prompt.judge
        self.test_request = prompt.request(_TEST_ITEM, "OK")
