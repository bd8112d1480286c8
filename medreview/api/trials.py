"""Trying judges on rated outputs, improving one from the ratings, and going on with such a job or a probe."""

from typing import Annotated, Literal

from pydantic import Field

from medreview.analysis.evidence import find_scope
from medreview.analysis.summary import detail
from medreview.analysis.trial import TrialResult, trial_result
from medreview.api.access import Caller, operation
from medreview.errors import MedreviewError
from medreview.jobs import improving, probing, trials
from medreview.jobs.attempt import Attempt, ImproveRequest
from medreview.jobs.forecast import Forecast
from medreview.jobs.keys import share_out
from medreview.jobs.opening import restarted
from medreview.jobs.trials import Scope
from medreview.models.credentials import Credentials
from medreview.models.providers import ModelChoice
from medreview.records import Audit, Improvement, Job, ModelSpec, ProbeJudge, Record
from medreview.store import rating_queries, run_queries

Judges = Annotated[list[ModelChoice], Field(max_length=20)]


class Keys(Record):
    """What was typed for a job's models, and must be given again to go on with it."""

    judges: Annotated[list[str], Field(repr=False)] = []
    judge_headers: Annotated[dict[str, str], Field(repr=False)] = {}
    teacher: Annotated[str | None, Field(repr=False)] = None
    teacher_headers: Annotated[dict[str, str], Field(repr=False)] = {}


NO_KEYS = Keys()


class ImprovementState(Record):
    improvement: Improvement
    # None once its run has been deleted.
    job: Job | None
    # That of its test against its held-out dialogues.
    number: int

    @property
    def books(self) -> str:
        return improving.repeated_tests(self.number)

    @property
    def step(self) -> Literal["teach", "edit", "test", "done"]:
        if self.improvement.test:
            return "done"
        if self.improvement.new_judge:
            return "test"
        return "edit" if self.improvement.guidelines else "teach"


@operation("admin")
def rated_scopes(caller: Caller) -> dict[str, str]:
    """The titles of the runs that have ratings, and of the audits that join several of them, by id."""
    rated = rating_queries.rated_counts(caller.db)
    runs = {run.id: f"{run.title} ({run.id})" for run in run_queries.find_runs(caller.db) if run.id in rated}
    audits = [audit for audit in caller.db.find(Audit, "created DESC") if len(audit.runs) > 1]
    return runs | {audit.id: audit.name for audit in audits if rated.keys() & audit.runs}


@operation("admin")
def title_of(caller: Caller, scope: str) -> str:
    audit, runs = find_scope(caller.db, scope)
    return audit.name if audit else runs[0].title


@operation("admin")
def preview(caller: Caller, scope: str, judges: Judges) -> Forecast:
    _check(caller, judges)
    return trials.preview(caller.workspace.engine, caller.registry, Scope.named(caller.db, scope), judges)


@operation("admin")
def start(caller: Caller, scope: str, judges: Judges, max_cost: float | None = None) -> Job:
    _check(caller, judges)
    return trials.start(
        caller.workspace.engine, caller.registry, Scope.named(caller.db, scope), judges, max_cost
    )


@operation("admin")
def result(caller: Caller, scope: str) -> TrialResult:
    """It has no output's scores, so like the Agreement page's totals it unblinds nobody."""
    return trial_result(caller.db, scope)


@operation("admin")
def last_job(caller: Caller, reference: str, purpose: Literal["trial", "probe"] | None = None) -> Job | None:
    """The job beside a run's own that has this id, or else the newest for this run or audit."""
    jobs = [
        job
        for job in caller.db.find(Job, "created DESC")
        if job.purpose != "run" and purpose in (None, job.purpose)
    ]
    return next((job for job in jobs if reference in (job.id, job.scope)), None)


@operation("admin")
def unfinished_jobs(caller: Caller) -> dict[str, list[Job]]:
    """By run, the trials and probes that are under way or were cut short, and that no later one replaced."""
    latest = {
        (job.scope, job.purpose): job for job in caller.db.find(Job, "created", purpose=["trial", "probe"])
    }
    by_run: dict[str, list[Job]] = {}
    for job in latest.values():
        if job.status != "finished":
            audit = caller.db.get(Audit, id=job.scope)
            run_ids = audit.runs if audit else [job.scope]
            for run in run_ids:
                by_run.setdefault(run, []).append(job)
    return by_run


@operation("admin")
def to_resume(caller: Caller, reference: str, unanswered: bool = False) -> Job | None:
    """The job that `resume` means, if not a run's own. A run's own calls come before a job beside it."""
    if (job := last_job(caller, reference)) and job.id == reference:
        return job
    scope = Scope.named(caller.db, reference)
    job = last_job(caller, scope.id)
    if job is None or job.status == "finished":
        return None
    if scope.id == scope.runs[0].id:
        run = detail(caller.db, scope.runs[0])
        if not run.settings.has_ended or run.retriable or unanswered:
            return None
    return job


@operation("admin")
def addresses(caller: Caller, job: str) -> list[str]:
    """Where a job's models are."""
    stored = _job(caller, job)
    specs = _judges_specs(caller, stored)
    if improvement := caller.db.get(Improvement, id=stored.improvement or ""):
        specs += filter(None, [improvement.old_spec, improvement.teacher])
    return sorted({spec.base_url for spec in specs if spec.base_url})


@operation("admin")
def go_on(
    caller: Caller,
    job: str,
    keys: Keys = NO_KEYS,
    max_cost: float | None = None,
    guidelines: list[str] | None = None,
) -> None:
    """Resume a trial or a probe, or take an improvement's next step.

    `max_cost` is a new cap, or 0 for none.
    """
    engine, stored = caller.workspace.engine, _job(caller, job)
    if stored.improvement:
        attempt = improvement(caller, stored.improvement).improvement
        (of_judge,) = _given(keys, [attempt.old_spec or _judges_specs(caller, stored)[0]])
        of_teacher = Credentials(keys.teacher, keys.teacher_headers)
        improving.go_on(
            engine, caller.registry, attempt, restarted(stored, max_cost), of_judge, of_teacher, guidelines
        )
        return
    given = _given(keys, _judges_specs(caller, stored))
    if stored.purpose == "probe":
        run = run_queries.get_run(caller.db, stored.run)
        probing.resume(engine, caller.registry, run, restarted(stored, max_cost), given)
    else:
        trials.resume(engine, caller.registry, stored, given, max_cost)


@operation("admin")
def preview_improving(caller: Caller, request: ImproveRequest) -> Forecast:
    return _checked_attempt(caller, request).forecast()


@operation("admin")
def improve(caller: Caller, request: ImproveRequest) -> Job:
    return _checked_attempt(caller, request).begin()


@operation("admin")
def improvement(caller: Caller, improvement_id: str) -> ImprovementState:
    # The job first: once it has ended, all that it made has been stored.
    job = caller.db.get(Job, improvement=improvement_id)
    stored = caller.db.get(Improvement, id=improvement_id)
    if stored is None:
        raise MedreviewError("There is no such attempt to improve a judge. Start one from the Judges page.")
    number = stored.test.number if stored.test else improving.number_of_test(caller.db, stored)
    return ImprovementState(improvement=stored, job=job, number=number)


@operation("admin")
def improvements(caller: Caller, scope: str) -> list[Improvement]:
    """The newest first."""
    return caller.db.find(Improvement, "created DESC", scope=scope)


def _checked_attempt(caller: Caller, request: ImproveRequest) -> Attempt:
    _check(caller, list(filter(None, [request.judge, request.teacher, request.candidate])))
    return Attempt(caller.workspace.engine, caller.registry, request)


def _check(caller: Caller, judges: list[ModelChoice]) -> None:
    if not judges:
        raise MedreviewError("No judge was named. Name at least one.")
    caller.check_models(judges)


def _judges_specs(caller: Caller, job: Job) -> list[ModelSpec]:
    """In the order of the job's judges."""
    if job.purpose == "probe":
        specs = {judge.id: judge.spec for judge in caller.db.find(ProbeJudge, run=job.run)}
        return [specs[judge_id] for judge_id in job.judges]
    scope = Scope.named(caller.db, job.scope)
    return [scope.judge(judge_id).spec for judge_id in job.judges]


def _job(caller: Caller, job_id: str) -> Job:
    if job := caller.db.get(Job, id=job_id):
        return job
    raise MedreviewError("That job is not there; its run may have been deleted. Reload the page.")


def _given(keys: Keys, judges: list[ModelSpec]) -> list[ModelChoice]:
    return [
        ModelChoice(name=judge.name, key=given.key, headers=given.headers)
        for judge, given in zip(judges, share_out(judges, keys.judges, keys.judge_headers), strict=True)
    ]
