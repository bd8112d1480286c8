"""Opening the lanes of a job, and the checks of prices and caps that every kind of job makes first."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from medreview.errors import MedreviewError
from medreview.jobs import checks
from medreview.jobs.backlog import Backlog
from medreview.jobs.choosing import ChosenJudge
from medreview.jobs.engine import Engine
from medreview.jobs.lane import JudgeLane, Lane, TeacherLane
from medreview.jobs.plan import for_task
from medreview.judging.prompt import JudgePrompt
from medreview.models.base import Halt
from medreview.models.providers import ModelWithKey
from medreview.records import Job, Judge, Judgment, TaskSpec
from medreview.text import listing


class LaneOpener:
    """Opens lanes under one job's limits."""

    def __init__(self, engine: Engine, job: Job) -> None:
        self._engine, self._job = engine, job
        self.opened: list[Lane] = []

    def for_writer(self, task: TaskSpec, model: ModelWithKey) -> Lane:
        system = [message for message in task.preamble if message.role == "system"]
        lane = Lane(for_task(model, task), self._engine.throttles, self._job, system)
        self.opened.append(lane)
        return lane

    def for_judge(self, task: TaskSpec, model: ModelWithKey, recipe: Judge) -> JudgeLane:
        lane = JudgeLane(for_task(model, task), self._engine.throttles, self._job, JudgePrompt(task, recipe))
        self.opened.append(lane)
        return lane

    def for_teacher(self, task: TaskSpec, model: ModelWithKey) -> TeacherLane:
        lane = TeacherLane(for_task(model, task), self._engine.throttles, self._job, system=[])
        self.opened.append(lane)
        return lane

    def for_backlog(
        self, task: TaskSpec, judges: list[ChosenJudge], work: Backlog
    ) -> tuple[list[JudgeLane], list[Judgment]]:
        """A lane for each judge that has work, and the judgments of the first calls, which test them."""
        busy = [judge for judge in judges if work.to_judge[judge.recipe.id]]
        lanes = [self.for_judge(task, judge.model, judge.recipe) for judge in busy]
        calls = [work.to_judge[judge.recipe.id][0] for judge in busy]
        judgments = self._engine.wait_for(checks.first_judgments(lanes, calls))
        return lanes, [work.take_first(made, lane.spec) for lane, made in zip(lanes, judgments, strict=True)]

    def check_prices(self) -> None:
        """Under a cap, each model needs a price, unless its replies say what they cost."""
        specs = [lane.current_spec for lane in self.opened if lane.spec.kind == "endpoint"]
        unpriced = dict.fromkeys(spec.name for spec in specs if spec.price is None and not spec.reports_cost)
        if self._job.max_cost is not None and unpriced:
            raise MedreviewError(
                f"A spending cap needs a price for {listing(unpriced)}. Enter one, or go without the cap."
            )


@contextmanager
def opening(engine: Engine, job: Job) -> Iterator[LaneOpener]:
    """The lanes are closed again if their job never starts."""
    opener = LaneOpener(engine, job)
    try:
        yield opener
    except BaseException:
        for lane in opener.opened:
            engine.wait_for(lane.model.aclose())
        raise


def with_prices(engine: Engine, models: list[ModelWithKey]) -> list[ModelWithKey]:
    """Fill in the prices that OpenRouter lists, where none was entered."""
    unpriced = [model for model in models if model.spec.provider == "openrouter" and model.spec.price is None]
    prices = {}
    if unpriced:
        from medreview.models.endpoint import list_models  # Importing openai takes a second.

        with suppress(Halt):
            prices = engine.wait_for(list_models(unpriced[0]))
    return [model.but(price=prices.get(model.spec.model)) if model in unpriced else model for model in models]


def judges_with_prices(engine: Engine, judges: list[ChosenJudge]) -> list[ChosenJudge]:
    models = with_prices(engine, [judge.model for judge in judges])
    return [judge._replace(model=model) for judge, model in zip(judges, models, strict=True)]


def restarted(job: Job, max_cost: float | None) -> Job:
    """A `max_cost` of None keeps the job's spending cap, and 0 lifts it."""
    if max_cost is not None and not 0 <= max_cost < math.inf:
        raise MedreviewError("A spending cap is a number of dollars. Give 0 for none.")
    job = job.but(status="running", reason=None)
    return job if max_cost is None else job.but(max_cost=max_cost or None)


def check_cap(job: Job, spent: float) -> None:
    if job.max_cost is not None and spent >= job.max_cost:
        raise MedreviewError(f"${spent:.4g} is spent, and the cap is ${job.max_cost:g}. Give a higher cap.")
