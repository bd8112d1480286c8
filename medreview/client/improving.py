"""`medreview.try_judges`, `improve` and `probe`, and what the shell shares with them."""

import os
from collections.abc import Callable, Sequence

from medreview import interrupts
from medreview.analysis.probes import ProbeResult
from medreview.analysis.trial import TrialResult
from medreview.api import probes, runs, trials
from medreview.api.trials import ImprovementState, Keys
from medreview.client.scripting import judge_choice, pair_judges, refuse_bare_text, share_judges_keys
from medreview.client.sessions import Session, connect
from medreview.errors import MedreviewError, plain_errors
from medreview.jobs.attempt import ImproveRequest
from medreview.jobs.probing import DEFAULT_OUTPUTS
from medreview.jobs.progress import Progress
from medreview.models.providers import ModelChoice
from medreview.records import DimensionGain, Figure, Job, Outcome, Record

Show = Callable[[dict[str, Progress]], None]


class Improved(Record):
    """What `improve` prints and returns."""

    judge: str
    result: Outcome
    # Dialogues.
    development: int
    held_out: int
    guidelines: list[str]
    dimensions: dict[str, DimensionGain]
    # The mean of the dimensions' gains, each as a share of its scale.
    gain: Figure
    before: str
    # How many tests there have been against these held-out dialogues, with this one.
    tests: int
    notes: list[str]


def improve_request(
    scope: str, models: list[ModelChoice], candidate: str | None, examples: int, max_cost: float | None
) -> ImproveRequest:
    """`models` are the judge, and then the teacher if there is one."""
    return ImproveRequest(
        scope=scope,
        judge=models[0],
        teacher=next(iter(models[1:]), None),
        candidate=judge_choice(candidate, look_first="saved judges") if candidate else None,
        examples=examples,
        max_cost=max_cost,
    )


def follow_job(session: Session, job: Job, keys: Keys, show: Show = lambda _: None) -> Job:
    """The job as it ended. An interrupt stops it, and its work is kept.

    An improvement goes through both of its steps, with the guidelines as the teacher wrote them.
    """
    while (progress := session(runs.progress, job.run, 0.25)) and progress.job.id == job.id:
        show({job.id: progress})
        if interrupts.requested():
            session(runs.stop, job.run)
    job = session(trials.last_job, job.id) or job
    if job.improvement and session(trials.improvement, job.improvement).step == "edit":
        if interrupts.requested():
            return job.but(status="stopped")
        try:
            session.interruptible(trials.go_on, job.id, keys)
        except MedreviewError as error:
            return job.but(status="paused", reason=str(error))
        return follow_job(session, job, keys, show)
    return job


def keys_in(request: ImproveRequest) -> Keys:
    return Keys(judges=list(filter(None, [request.judge.key])), judge_headers=request.judge.headers)


def improved(state: ImprovementState) -> Improved:
    attempt = state.improvement
    assert attempt.test is not None and attempt.new_name is not None
    return Improved(
        judge=attempt.new_name,
        result=attempt.test.result,
        development=len(attempt.development),
        held_out=len(attempt.held_out),
        guidelines=attempt.guidelines,
        dimensions=attempt.test.dimensions,
        gain=attempt.test.gain,
        before=attempt.old_name,
        tests=attempt.test.number,
        notes=[state.books, *attempt.dropped],
    )


def why_unfinished(job: Job) -> str:
    state = "has failed" if job.status == "failed" else f"is {job.status}"
    cap = " [--max-cost DOLLARS]" if job.max_cost else ""
    return " ".join(
        filter(None, [f"The job {state}.", job.reason, f"Go on with: medreview resume {job.id}{cap}"])
    )


def try_judges(
    run: str,
    judges: Sequence[str | os.PathLike[str]] = (),
    *,
    judge_models: Sequence[str] = (),
    judge_base_urls: Sequence[str] = (),
    judge_api_keys: Sequence[str] = (),
) -> TrialResult:
    """Have judges score the rated outputs of a run or an audit, as `medreview try` does."""
    refuse_bare_text(judges, judge_models, judge_base_urls, judge_api_keys)
    with plain_errors():
        named = pair_judges(judge_models, judge_base_urls, judge_api_keys, {}, judges=list(map(str, judges)))
    with connect() as session:
        share_judges_keys(session, named)
        job = finished(follow_job(session, session.interruptible(trials.start, run, named), Keys()))
        return session(trials.result, job.scope)


def improve(
    run: str,
    judge: str | os.PathLike[str],
    teacher: str | None = None,
    *,
    teacher_base_url: str | None = None,
    teacher_api_key: str | None = None,
    judge_api_key: str | None = None,
    examples: int = 0,
    candidate: str | os.PathLike[str] | None = None,
) -> Improved:
    """Teach a judge, or take a `candidate` made by hand, and test it, as `medreview improve` does."""
    with plain_errors():
        models = [judge_choice(str(judge), look_first="saved judges").but(key=judge_api_key)]
        if teacher:
            models.append(ModelChoice(name=teacher, base_url=teacher_base_url, key=teacher_api_key))
        request = improve_request(run, models, str(candidate or ""), examples, None)
    with connect() as session:
        share_judges_keys(session, list(filter(None, [request.judge, request.candidate])))
        job = finished(follow_job(session, session.interruptible(trials.improve, request), keys_in(request)))
        return improved(session(trials.improvement, job.improvement or ""))


def probe(
    run: str,
    judges: Sequence[str | os.PathLike[str]] = (),
    *,
    num_outputs: int = DEFAULT_OUTPUTS,
    judge_models: Sequence[str] = (),
    judge_base_urls: Sequence[str] = (),
    judge_api_keys: Sequence[str] = (),
) -> ProbeResult:
    """Have judges, by default the panel, score copies with planted errors, as `medreview probe` does."""
    refuse_bare_text(judges, judge_models, judge_base_urls, judge_api_keys)
    with plain_errors():
        named = pair_judges(judge_models, judge_base_urls, judge_api_keys, {}, judges=list(map(str, judges)))
    with connect() as session:
        share_judges_keys(session, named)
        job = finished(
            follow_job(session, session.interruptible(probes.start, run, named, num_outputs), Keys())
        )
        result = session(probes.result, job.run, job.judges)
    assert result is not None
    return result


def finished(job: Job) -> Job:
    if job.status != "finished":
        raise MedreviewError(why_unfinished(job))
    return job
