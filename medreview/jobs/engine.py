"""The background event loop on which all jobs of a process execute."""

import asyncio
import concurrent.futures
import logging
import sys
import threading
from collections.abc import Coroutine
from contextlib import closing
from typing import Any, Protocol, TypeVar

from medreview import interrupts
from medreview.analysis.shortfalls import failure_of
from medreview.analysis.summary import count_scored
from medreview.errors import MedreviewError, log_safely
from medreview.jobs.lane import Lane
from medreview.jobs.progress import Progress
from medreview.models.throttle import Throttles
from medreview.records import Job, Run, RunStatus
from medreview.store import run_queries, score_queries
from medreview.store.changes import put, update
from medreview.store.database import Database

T = TypeVar("T")
log = logging.getLogger(__name__)


class Worker(Protocol):
    """A job in progress. While it lasts, no other job can be started for any of its runs."""

    job: Job
    run_ids: list[str]
    lanes: list[Lane]

    def stop(self) -> None: ...
    def progress(self) -> Progress: ...
    async def carry_out(self) -> tuple[RunStatus, str | None]: ...


class Engine:
    def __init__(self, db: Database) -> None:
        self.db = db
        # By run: a run has one job under way at a time.
        self._workers: dict[str, tuple[Worker, threading.Event]] = {}
        # Held while a run is being started, changed or deleted.
        self.lock = threading.RLock()
        self.throttles = Throttles()
        self._loop = _start_loop()

    def mark_interrupted(self) -> None:
        """A job that is stored as running, and is not running here, was cut short."""
        with self.lock:
            here = {worker.job.id for worker, _ in list(self._workers.values())}
            if cut_short := [job.id for job in self.db.find(Job, status="running") if job.id not in here]:
                reason = "The program ended before this did. Resume it to go on."
                self.db.write(update(Job, {"id": cut_short}, status="stopped", reason=reason), durable=False)

    def reconsider(self, run_id: str) -> None:
        """Decide again whether an ended run has failed. Call it when its scores change without a job."""
        run = run_queries.get_run(self.db, run_id)
        if run.job and run.has_ended and (reason := self._failure_of(run_id)) != run.reason:
            self.db.write(put([run.job.but(status="failed" if reason else "finished", reason=reason)]))

    def wait_for(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """The coroutine's result. An interrupt cancels it."""
        try:
            interrupts.check()
        except interrupts.Interrupted:
            coroutine.close()
            raise
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        try:
            while not concurrent.futures.wait([future], interrupts.POLL_SECONDS).done:
                interrupts.check()
            return future.result()
        finally:
            future.cancel()

    def start(self, worker: Worker) -> None:
        if interrupts.requested():  # Whoever asked for this run may not be there to stop it.
            worker.stop()
        with self.lock:
            ended = threading.Event()
            self._workers.update(dict.fromkeys(worker.run_ids, (worker, ended)))

            def forget(_: object) -> None:
                for run_id in worker.run_ids:
                    del self._workers[run_id]
                ended.set()

            asyncio.run_coroutine_threadsafe(self._carry_out(worker), self._loop).add_done_callback(forget)

    def active(self) -> list[str]:
        return list(self._workers)

    def refuse_if_active(self, run: Run) -> None:
        if entry := self._workers.get(run.id):
            purpose = entry[0].job.purpose
            subject = run.title if purpose == "run" else f"A {purpose} of judges on {run.title}"
            raise MedreviewError(f"{subject} is still running. Stop it, or wait for it to end.")

    def refuse_unless_ended(self, run: Run) -> None:
        self.refuse_if_active(run)
        if not run.has_ended:
            raise MedreviewError(f"{run.title} is {run.status}, not finished. Resume it first.")

    def refuse_if_changed(self, run: Run) -> None:
        """For after the test calls, which are made without `lock`. Hold it from here to the job's start."""
        self.refuse_if_active(run)
        if run_queries.get_run(self.db, run.id).but(name=run.name) != run:
            raise MedreviewError(f"{run.title} changed while the judges were tested. Try again.")

    def progress(self, run_id: str, patience: float = 0) -> Progress | None:
        """None once the run has ended, for which this waits up to `patience` seconds."""
        if (entry := self._workers.get(run_id)) is None:
            return None
        worker, ended = entry
        return None if ended.wait(patience) else worker.progress()

    def stop(self, run_id: str) -> None:
        if entry := self._workers.get(run_id):
            self._loop.call_soon_threadsafe(entry[0].stop)

    def close(self) -> None:
        workers = list(self._workers.values())
        for worker, _ in workers:
            self._loop.call_soon_threadsafe(worker.stop)
        for _, ended in workers:
            ended.wait()
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _carry_out(self, worker: Worker) -> None:
        try:
            status, reason = await worker.carry_out()
        except Exception as error:
            status, reason = "failed", log_safely(log, error)
        for lane in worker.lanes:
            await lane.model.aclose()
        await asyncio.to_thread(self._finish, worker, status, reason)

    def _finish(self, worker: Worker, status: RunStatus, reason: str | None) -> None:
        try:
            is_runs_own = worker.job.purpose == "run"
            if is_runs_own and status == "finished" and (reason := self._failure_of(worker.job.run)):
                status = "failed"
            self.db.write(update(Job, {"id": worker.job.id}, status=status, reason=reason), durable=False)
        except MedreviewError as error:
            log.error("Run %s: %s", worker.job.run, error)

    def _failure_of(self, run_id: str) -> str | None:
        run = run_queries.get_run(self.db, run_id)
        return failure_of(run, score_queries.tallies(self.db, run.id), count_scored(self.db, run))


def _start_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        loop = asyncio.new_event_loop()
    else:
        import uvloop

        loop = uvloop.new_event_loop()

    def spin() -> None:
        with closing(loop):
            loop.run_forever()

    threading.Thread(target=spin, name="runs", daemon=True).start()
    return loop
