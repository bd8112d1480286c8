"""One job in progress.

Each model has a lane: a queue and its own workers, so that a slow judge holds up no other. The writer's lane
puts each complete output into every judge's queue. Results gather in memory, and are stored four times a
second; if the disk refuses them they stay there, and the workers wait.

A job ends when the queues are empty, when it is stopped, or when its cap is reached. A model that halts ends
only its own lane. Whatever was not stored is still in the run's backlog, for the next resume.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar

from medreview.errors import MedreviewError
from medreview.jobs.backlog import Backlog, ToJudge, ToWrite
from medreview.jobs.lane import JudgeLane, Lane
from medreview.jobs.progress import Progress
from medreview.judging.judge import judge
from medreview.models.base import Request, combined_usage
from medreview.records import Job, Judgment, Output, Run, RunRow, RunStatus, output_id
from medreview.store.changes import insert, put, update
from medreview.store.database import Database
from medreview.tasks.base import prompt_for
from medreview.tasks.catalogue import graded

L = TypeVar("L", bound=Lane)

STORE_EVERY = 0.25
RAMP_SECONDS = 0.4
# After Stop, calls that are already paid for get this long to come back.
GRACE_SECONDS = 3


def cap_reached(job: Job, spent: float) -> str | None:
    if job.max_cost is not None and spent >= job.max_cost:
        reached = f"The spending cap of ${job.max_cost:g} is reached: ${spent:.4g} is spent."
        return f"{reached} Resume with a higher one."
    return None


class JobWorker:
    def __init__(
        self, db: Database, run: Run, job: Job, writer: Lane | None, judges: list[JudgeLane], backlog: Backlog
    ) -> None:
        self.db, self.run, self.writer, self.judges = db, run, writer, judges
        self.job, self.run_ids = job, [run.id]
        self.lanes = [lane for lane in (writer, *judges) if lane]
        self._backlog = backlog
        self._stored_specs = {judge.id: judge.spec for judge in run.judges}
        self.spent, self._judgeable = backlog.spent, backlog.judgeable
        self._outputs: list[Output] = []
        self._judgments: list[Judgment] = []
        calls: list[ToWrite | ToJudge] = [*backlog.to_write, *chain(*backlog.to_judge.values())]
        # Replacing rows is three times as slow as adding them, so only a job that retries calls does it.
        self._save = put if any(call.earlier for call in calls) else insert
        self._pause_reason: str | None = None
        self._disk_fault: str | None = None
        self._stopped_at: float | None = None
        self._started = time.monotonic()

    def stop(self) -> None:
        self._stopped_at = self._stopped_at or time.monotonic()
        for lane in self.lanes:
            lane.model.winding_down = True

    def progress(self) -> Progress:
        planned, elapsed = self.run.items * self.run.rollouts, time.monotonic() - self._started
        lanes, waits = [], []
        for lane in self.lanes:
            judge_id = lane.judge.id if isinstance(lane, JudgeLane) else None
            total = self._judgeable if judge_id else planned
            state = lane.progress(self._backlog.done.get(judge_id, 0), total)
            lanes.append(state)
            # Until a whole wave of calls is back, their pace says little.
            if lane.calls > lane.in_flight and not lane.halted and state.done < total:
                waits.append((total - state.done) * elapsed / lane.calls)
        return Progress(
            job=self.job,
            done=sum(lane.done for lane in lanes),
            total=sum(lane.total for lane in lanes),
            per_second=sum(lane.calls for lane in self.lanes) / max(elapsed, 0.1),
            seconds_left=max(waits, default=None),
            lanes=lanes,
            notice=self._disk_fault or ("Stopping." if self._stopped_at else self._pause_reason),
        )

    async def carry_out(self) -> tuple[RunStatus, str | None]:
        self._started = time.monotonic()
        work = asyncio.create_task(self._work())
        try:
            while not work.done():
                await asyncio.wait([work], timeout=STORE_EVERY)
                if self._stopped_at:
                    calling = any(lane.in_flight > lane.model.unsent for lane in self.lanes)
                    if not calling or time.monotonic() - self._stopped_at > GRACE_SECONDS:
                        work.cancel()
                await self._store()
            with suppress(asyncio.CancelledError):
                await work
        finally:
            work.cancel()
            await self._store()
        # Paid work stays in memory until the disk takes it, or someone gives up.
        while self._disk_fault and not self._stopped_at:
            await asyncio.sleep(STORE_EVERY)
            await self._store()
        return self._outcome()

    def _outcome(self) -> tuple[RunStatus, str | None]:
        progress = self.progress()
        if self._disk_fault:
            return "paused", self._disk_fault
        if progress.done >= progress.total:
            return "finished", None
        reasons = [f"The {lane.title}: {lane.halted}" for lane in self.lanes if lane.halted]
        reason = " ".join(filter(None, [*reasons, self._pause_reason])) or None
        return "stopped" if self._stopped_at else "paused", reason

    async def _work(self) -> None:
        """Each lane has its own workers. A None in its queue ends one of them."""
        async with asyncio.TaskGroup() as group:
            for lane in self.judges:
                for call in self._backlog.to_judge[lane.judge.id]:
                    lane.queue.put_nowait(call)
                for worker in range(lane.width):
                    group.create_task(self._serve(lane, worker, self._judge))
            if writer := self.writer:
                for entry in (*self._backlog.to_write, *[None] * writer.width):
                    writer.queue.put_nowait(entry)
                await asyncio.wait(
                    [group.create_task(self._serve(writer, n, self._write)) for n in range(writer.width)]
                )
            for lane in self.judges:
                for _ in range(lane.width):
                    lane.queue.put_nowait(None)

    async def _serve(self, lane: L, worker: int, make: Callable[[L, Any], Awaitable[None]]) -> None:
        # Start the workers a little apart. Calls that leave together return together, and queue for the CPU.
        await asyncio.sleep(RAMP_SECONDS * worker / max(lane.width, 64))
        while (call := await lane.queue.get()) is not None:
            if lane.spec.kind == "baseline":  # Yield, since a baseline never waits and would block the loop.
                await asyncio.sleep(0)
            while self._disk_fault:
                await asyncio.sleep(STORE_EVERY)
            if lane.model.winding_down or self._pause_reason:
                return
            with lane.calling():
                await make(lane, call)

    async def _write(self, lane: Lane, call: ToWrite) -> None:
        item, rollout, earlier = call
        request = Request(
            prompt_for(self.run.task, item), item, earlier_error=earlier.error if earlier else None
        )
        reply = await lane.model.complete(request)
        identity = output_id(self.run.id, item.position, rollout)
        output = Output(
            id=identity,
            run=self.run.id,
            item=item.position,
            rollout=rollout,
            model=lane.name,
            **reply._asdict(),
        )
        output = graded(self.run.task, item, output)
        self._charge(lane, output)
        if earlier and earlier.status != "failed":
            # A failed call is left out of the scores, so it must not take the place of a result.
            output = earlier if output.status == "failed" else output.but(asked_again=True)
        self._outputs.append(output.but(**combined_usage(earlier, reply)) if earlier else output)
        if output.status == "ok":
            for judge_lane in self.judges:
                judge_lane.queue.put_nowait(ToJudge(item, output))
        else:
            self._judgeable -= 1

    async def _judge(self, lane: JudgeLane, call: ToJudge) -> None:
        item, output, earlier = call
        judgment = await judge(lane.model, lane.prompt, item, output, earlier.error if earlier else None)
        self._charge(lane, judgment)
        self._judgments.append(call.to_store(judgment))

    def _charge(self, lane: Lane, call: Output | Judgment) -> None:
        cost = lane.spec.cost_of(call)
        if self.job.max_cost is None or (lane.spec.kind != "endpoint" and lane.spec.price is None):
            return
        self.spent += cost or 0
        # A call that ended in an HTTP error comes with no usage, and none is expected.
        if cost is None and call.status != "failed" and call.raw is not None:
            self._pause_reason = (
                f"{lane.spec.name} reports no token counts, so the cap cannot hold. Resume without one."
            )
        elif reason := cap_reached(self.job, self.spent):
            self._pause_reason = reason

    async def _store(self) -> None:
        """Outputs and judgments go in one transaction, so no judgment is stored without its output."""
        outputs, judgments = list(self._outputs), list(self._judgments)
        changes = self._save(outputs) + self._save(judgments)
        # What the calls have shown about each model, such as a parameter that it refuses.
        writer = self.writer.current_spec if self.writer else self.run.writer
        if writer != self.run.writer:
            changes += update(RunRow, {"id": self.run.id}, writer=writer)
        specs = {lane.judge.id: lane.current_spec for lane in self.judges}
        for placed in self.run.judges:
            if placed.id in specs and specs[placed.id] != self._stored_specs[placed.id]:
                # A probe's judges have a table of their own.
                changes += update(type(placed), {"run": self.run.id, "id": placed.id}, spec=specs[placed.id])
        if not changes:
            return
        try:
            await asyncio.to_thread(self.db.write, changes, durable=False)
        except MedreviewError as error:
            self._disk_fault = str(error)
        else:
            self.run, self._stored_specs, self._disk_fault = self.run.but(writer=writer), specs, None
            del self._outputs[: len(outputs)], self._judgments[: len(judgments)]
