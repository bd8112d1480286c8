"""Starting a job beside a run's own: a trial, a step of an improvement, or a probe.

Each judge's first call is made before anything is stored, and serves as its test. Then the job, its judges
and those first judgments are stored in one write, and the rest of the calls begin.
"""

from collections.abc import Callable
from dataclasses import dataclass

from medreview.jobs.backlog import Backlog
from medreview.jobs.choosing import ChosenJudge
from medreview.jobs.engine import Engine
from medreview.jobs.lane import Lane
from medreview.jobs.opening import LaneOpener, check_cap, judges_with_prices
from medreview.jobs.stages import LastStep, StagedWorker
from medreview.jobs.worker import JobWorker
from medreview.records import Job, Judgment, ModelSpec, Run
from medreview.store.changes import Change, put


@dataclass(frozen=True)
class SideJob:
    job: Job
    judges: list[ChosenJudge]
    work: list[tuple[Run, Backlog]]
    # Dollars that count towards the job's cap already.
    spent: float
    # Gives a run the judges that the job is to store and call, from how each was reached, by its id.
    with_judges: Callable[[Run, dict[str, ModelSpec]], Run]
    last_step: LastStep
    teacher: Lane | None = None
    # Changes that belong to the same write. It is called with the database locked.
    also_store: Callable[[], list[Change]] = list

    def start(self, engine: Engine, lanes: LaneOpener) -> Job:
        db, judges = engine.db, judges_with_prices(engine, self.judges)
        if self.teacher or any(calls for _, left in self.work for calls in left.to_judge.values()):
            check_cap(self.job, self.spent)

        parts, changes, first_judgments = list[JobWorker](), list[Change](), list[Judgment]()
        for run, left in self.work:
            its_lanes, judgments = lanes.for_backlog(run.task, judges, left)
            lanes.check_prices()
            first_judgments += judgments
            specs = {judge.recipe.id: judge.spec for judge in judges}
            judged = self.with_judges(run, specs | {lane.judge.id: lane.current_spec for lane in its_lanes})
            changes += put(judged.judges)
            parts.append(JobWorker(db, judged, self.job, None, its_lanes, left))

        runs, spent = [run for run, _ in self.work], self.spent + sum(left.spent for _, left in self.work)
        with engine.lock:
            for run in runs:
                engine.refuse_if_changed(run)
            with db.lock:
                changes += [change for judge in judges for change in judge.keeping()] + self.also_store()
                db.write(changes, put([self.job]), put(first_judgments))
            run_ids = [run.id for run in runs]
            engine.start(StagedWorker(self.job, run_ids, parts, spent, self.last_step, self.teacher))
        return self.job
