"""Trials: judges score the outputs that clinicians have rated, beside the run's panel and not on it.

A trial never changes a reward. So a judge that is on a run's panel gets no calls in that run, even where it
lacks a score. Any other judge is asked only for what it has not scored in full, which is why trying it again
resumes its trial, and covers the ratings that have come since.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from medreview.analysis.evidence import find_scope
from medreview.analysis.halves import rated_cases
from medreview.analysis.summary import usage_of
from medreview.errors import MedreviewError
from medreview.jobs import backlog
from medreview.jobs.backlog import Backlog
from medreview.jobs.choosing import ChosenJudge, find_judges, of_run, place
from medreview.jobs.engine import Engine
from medreview.jobs.forecast import Forecast, forecast
from medreview.jobs.lane import Lane
from medreview.jobs.opening import LaneOpener, opening, restarted
from medreview.jobs.readiness import refuse_unless_judgeable
from medreview.jobs.side_jobs import SideJob
from medreview.jobs.stages import LastStep, refuse_if_none_scored
from medreview.models.providers import ModelChoice, ProviderRegistry, check_judge_key
from medreview.records import Improvement, Job, ModelSpec, Output, Run, RunJudge, TaskSpec
from medreview.store import score_queries
from medreview.store.changes import Change
from medreview.store.database import Database


@dataclass(frozen=True)
class Scope:
    """A run, or the runs of an audit."""

    id: str
    runs: list[Run]

    @staticmethod
    def named(db: Database, reference: str) -> "Scope":
        audit, runs = find_scope(db, reference)
        return Scope(audit.id if audit else runs[0].id, runs)

    @property
    def task(self) -> TaskSpec:
        return self.runs[0].task

    @property
    def judges(self) -> list[RunJudge]:
        return [judge for run in self.runs for judge in run.judges]

    def judge(self, judge_id: str) -> RunJudge:
        for judge in self.judges:
            if judge.id == judge_id:
                return judge
        raise MedreviewError("The run that this judge scored has been deleted. Start again.")

    def choose(
        self, db: Database, registry: ProviderRegistry, choices: list[ModelChoice]
    ) -> list[ChosenJudge]:
        self._refuse_unless_judgeable(db)
        judges = place(find_judges(db, registry, choices, self.judges), self.task, self.judges)
        for judge in judges:
            self._refuse_namesakes(judge)
        check_judge_key(judge.spec for judge in judges)
        return judges

    def _refuse_unless_judgeable(self, db: Database) -> None:
        for run in self.runs:
            refuse_unless_judgeable(db, run)

    def _refuse_namesakes(self, judge: ChosenJudge) -> None:
        """Figures find a run's judges by name, so two of one name would be taken for each other."""
        for run in self.runs:
            id_named = {present.name: present.id for present in run.judges}
            if id_named.get(judge.spec.name, judge.recipe.id) != judge.recipe.id:
                raise MedreviewError(
                    f"{judge.spec.name} is not the same judge in all of these runs: {run.title} has another "
                    "of that name. Use each run by itself, or choose another judge."
                )

    def judge_again(
        self,
        db: Database,
        registry: ProviderRegistry,
        judge_id: str,
        given: ModelChoice,
        spec: ModelSpec | None = None,
    ) -> ChosenJudge:
        """A judge that an earlier step brought here. `given` has its key and headers, if they were typed.

        `spec` is how that step reached it, where the run may reach it in another way.
        """
        self._refuse_unless_judgeable(db)
        judge = self.judge(judge_id)
        named = of_run(db, registry, given, judge.but(spec=spec or judge.spec))
        return place([named], self.task, self.judges)[0]

    def cost_of(self, db: Database, judge_ids: Sequence[str]) -> float:
        """All that these judges have cost here."""
        total = 0.0
        for run in self.runs:
            _, *usage = usage_of(run, score_queries.tallies(db, run.id))
            total += sum(
                use.cost or 0 for judge, use in zip(run.judges, usage, strict=True) if judge.id in judge_ids
            )
        return total

    def backlogs(
        self, db: Database, judges: list[ChosenJudge], outputs: list[Output]
    ) -> list[tuple[Run, Backlog]]:
        work = []
        for run in self.runs:
            its_own = [output.id for output in outputs if output.run == run.id]
            left = backlog.of_some_outputs(db, run, [judge.recipe.id for judge in judges], its_own)
            left.to_judge.update({judge.id: [] for judge in run.panel})
            work.append((run, left))
        return work


def preview(engine: Engine, registry: ProviderRegistry, scope: Scope, choices: list[ModelChoice]) -> Forecast:
    judges, outputs = scope.choose(engine.db, registry, choices), _rated_outputs(engine.db, scope)
    on_panel = {judge.id for judge in scope.judges if judge.on_panel}
    remarks = [
        f"{judge.spec.name} is on the panel already." for judge in judges if judge.recipe.id in on_panel
    ]
    return forecast(engine, judges, scope.backlogs(engine.db, judges, outputs)).but(remarks=remarks)


def start(
    engine: Engine,
    registry: ProviderRegistry,
    scope: Scope,
    choices: list[ModelChoice],
    max_cost: float | None,
) -> Job:
    job = restarted(Job(run=scope.runs[0].id, purpose="trial", scope=scope.id), max_cost)
    return _try(engine, scope, job, scope.choose(engine.db, registry, choices))


def resume(
    engine: Engine, registry: ProviderRegistry, job: Job, given: list[ModelChoice], max_cost: float | None
) -> Job:
    """`given` has an entry for each of the job's judges."""
    scope = Scope.named(engine.db, job.scope)
    judges = [scope.judge_again(engine.db, registry, *pair) for pair in zip(job.judges, given, strict=True)]
    return _try(engine, scope, restarted(job, max_cost), judges)


def _try(engine: Engine, scope: Scope, job: Job, judges: list[ChosenJudge]) -> Job:
    outputs = _rated_outputs(engine.db, scope)
    last_step = partial(asyncio.to_thread, refuse_if_none_scored, engine.db, judges, outputs)
    with opening(engine, job) as lanes:
        return score(engine, lanes, scope, job, judges, outputs, last_step)


def score(
    engine: Engine,
    lanes: LaneOpener,
    scope: Scope,
    job: Job,
    judges: list[ChosenJudge],
    outputs: list[Output],
    last_step: LastStep,
    *,
    teacher: Lane | None = None,
    also_store: Callable[[], list[Change]] = list,
) -> Job:
    """Start a job in which these judges score these outputs. Nothing is stored unless their first calls pass.

    `also_store` gives the changes that belong to the same write. It is called with the database locked.
    """
    db = engine.db
    for run in scope.runs:
        engine.refuse_unless_ended(run)
    joining = [judge.recipe.id for judge in judges if judge.recipe.id not in job.judges]
    job = job.but(judges=[*job.judges, *joining], spent_before=job.spent_before + scope.cost_of(db, joining))
    return SideJob(
        job,
        judges,
        work=scope.backlogs(db, judges, outputs),
        spent=_spent_by(db, scope, job),
        with_judges=_beside_the_panel,
        last_step=last_step,
        teacher=teacher,
        also_store=also_store,
    ).start(engine, lanes)


def _spent_by(db: Database, scope: Scope, job: Job) -> float:
    improvement = db.get(Improvement, id=job.improvement or "")
    teaching = improvement.teacher_cost if improvement else None
    return scope.cost_of(db, job.judges) - job.spent_before + (teaching or 0)


def _beside_the_panel(run: Run, specs: dict[str, ModelSpec]) -> Run:
    for judge_id, spec in specs.items():
        if all(member.id != judge_id for member in run.panel):
            run = run.with_judge(judge_id, spec, on_panel=False)
    return run


def _rated_outputs(db: Database, scope: Scope) -> list[Output]:
    return [case.output for case in rated_cases(db, scope.id)]
