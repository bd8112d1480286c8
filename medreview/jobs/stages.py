"""A job beside a run's own, in progress: judges score some outputs of each run in turn, and then a last step.

The last step is what the scores were for, such as asking a teacher. It is taken only once every call has been
tried. One spending cap covers the whole job.
"""

import asyncio
from collections.abc import Awaitable, Callable

from medreview.errors import MedreviewError
from medreview.jobs.choosing import ChosenJudge
from medreview.jobs.lane import Lane
from medreview.jobs.progress import LaneProgress, Progress
from medreview.jobs.worker import JobWorker, cap_reached
from medreview.records import Job, Judgment, Output, RunStatus
from medreview.store.database import Database

LastStep = Callable[[], Awaitable[None]]


def refuse_if_none_scored(db: Database, judges: list[ChosenJudge], outputs: list[Output]) -> None:
    """As a last step, this keeps a job from being called finished when a judge gave nothing."""
    for judge in judges:
        made = db.find(Judgment, judge=judge.recipe.id, output=[output.id for output in outputs])
        if made and not any(judgment.scores for judgment in made):
            raise MedreviewError(f"{judge.spec.name} gave no score that could be used. {made[0].error}")


class StagedWorker:
    def __init__(
        self,
        job: Job,
        run_ids: list[str],
        parts: list[JobWorker],
        spent: float,
        last_step: LastStep,
        teacher: Lane | None = None,
    ) -> None:
        """`last_step` fails the job by raising `MedreviewError`.

        `teacher` is the lane that it calls, if any.
        """
        self.job, self.run_ids = job, run_ids
        self.lanes = [*(lane for part in parts for lane in part.lanes), *filter(None, [teacher])]
        self._parts, self._spent, self._last_step, self._teacher = parts, spent, last_step, teacher
        self._is_stopped = False
        self._teaching: asyncio.Future[None] | None = None

    def stop(self) -> None:
        self._is_stopped = True
        for part in self._parts:
            part.stop()
        if self._teaching:
            self._teaching.cancel()

    def progress(self) -> Progress:
        """A judge has a lane in each run, and one line here."""
        parts = [part.progress() for part in self._parts]
        lanes: dict[str, LaneProgress] = {}
        for lane in (lane for part in parts for lane in part.lanes):
            if earlier := lanes.get(lane.name):
                shown = lane if lane.trouble else earlier
                lane = shown.but(done=earlier.done + lane.done, total=earlier.total + lane.total)
            lanes[lane.name] = lane
        if self._teacher:
            lanes[self._teacher.title] = self._teacher.progress(0, 1)
        done, total = sum(lane.done for lane in lanes.values()), sum(lane.total for lane in lanes.values())
        pace = next((part.per_second for part in parts if part.done < part.total), 0.0)
        return Progress(
            job=self.job,
            done=done,
            total=total,
            per_second=pace,
            seconds_left=(total - done) / pace if pace and not self._teacher else None,
            lanes=list(lanes.values()),
            notice=next((part.notice for part in parts if part.notice), None),
        )

    async def carry_out(self) -> tuple[RunStatus, str | None]:
        for part in self._parts:
            if self._is_stopped:
                return "stopped", None
            progress = part.progress()
            if progress.done < progress.total and (reason := cap_reached(self.job, self._spent)):
                return "paused", reason
            part.spent = self._spent
            status, reason = await part.carry_out()
            self._spent = part.spent
            if status != "finished":
                return status, reason
        if self._teacher and self._is_stopped:
            return "stopped", None
        if self._teacher and (reason := cap_reached(self.job, self._spent)):
            return "paused", reason
        return await self._take_last_step()

    async def _take_last_step(self) -> tuple[RunStatus, str | None]:
        step = asyncio.ensure_future(self._last_step())
        # Only a call is worth stopping. Any other last step is brief, and stores what was paid for.
        self._teaching = step if self._teacher else None
        await asyncio.wait([step])
        if step.cancelled():
            return "stopped", None
        try:
            step.result()
        except MedreviewError as error:
            return "failed", str(error)
        if self._teacher and self._teacher.halted:
            return "paused", f"The {self._teacher.title}: {self._teacher.halted}"
        return "finished", None
