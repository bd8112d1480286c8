"""`try` and `improve`."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from medreview.cli.options import (
    AsJson,
    DryRun,
    JobMaxCost,
    JudgeHeaders,
    JudgeKeys,
    JudgeModels,
    Judges,
    JudgeSampling,
    JudgeUrls,
    Prices,
    Scope,
    TeacherHeaders,
    TeacherKey,
    Texts,
    Verbose,
    http_headers,
    json_object,
    judges_named,
    priced,
)

if TYPE_CHECKING:
    from medreview.api.trials import Keys
    from medreview.client.sessions import Session
    from medreview.jobs.forecast import Forecast
    from medreview.records import Job


def try_(
    run: Scope,
    judge: Judges = None,
    judge_model: JudgeModels = None,
    judge_base_url: JudgeUrls = None,
    judge_api_key: JudgeKeys = None,
    judge_header: JudgeHeaders = None,
    judge_sampling_args: JudgeSampling = None,
    price: Prices = None,
    max_cost: JobMaxCost = None,
    dry_run: DryRun = False,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Have judges score the outputs that clinicians rated. The run's panel and reward stay as they are."""
    from medreview.api import trials
    from medreview.api.trials import Keys
    from medreview.cli.display import waiting
    from medreview.client.scripting import share_judges_keys
    from medreview.client.sessions import connect

    judges = judges_named(
        judge, judge_model, judge_base_url, judge_api_key, judge_header, judge_sampling_args, price
    )
    with connect() as session:
        share_judges_keys(session, judges)
        show_forecast(session.interruptible(trials.preview, run, judges), dry_run, as_json)
        with waiting("Trying each judge"):
            job = session.interruptible(trials.start, run, judges, max_cost)
        follow_job_to_the_end(session, job, Keys(), as_json, verbose)


def improve(
    run: Scope,
    judge: Annotated[Texts, Option(help="The judge to improve: saved, a file, or one of the run's.")] = None,
    judge_model: Annotated[Texts, Option(help="Or a model as that judge.")] = None,
    teacher: Annotated[str | None, Option(metavar="MODEL", help="The model that writes guidelines.")] = None,
    teacher_base_url: Annotated[str | None, Option(metavar="URL", help="Its address.")] = None,
    teacher_api_key: TeacherKey = None,
    teacher_header: TeacherHeaders = None,
    teacher_sampling_args: Annotated[str | None, Option(metavar="JSON", help="Sent to the teacher.")] = None,
    examples: Annotated[
        int, Option(min=0, max=4, help="Rated outputs to show the judge. They put patients' text into it.")
    ] = 0,
    candidate: Annotated[
        str | None, Option(metavar="JUDGE", help="Test this version, made by hand, and teach nothing.")
    ] = None,
    judge_base_url: JudgeUrls = None,
    judge_api_key: JudgeKeys = None,
    judge_header: JudgeHeaders = None,
    judge_sampling_args: JudgeSampling = None,
    price: Prices = None,
    max_cost: JobMaxCost = None,
    dry_run: DryRun = False,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Teach a judge from half of the clinicians' ratings, and test the new version on the other half."""
    from medreview.api import trials
    from medreview.cli.display import waiting
    from medreview.client.improving import improve_request, keys_in
    from medreview.client.scripting import share_judges_keys
    from medreview.client.sessions import connect
    from medreview.models.providers import ModelChoice

    judges = judges_named(
        judge, judge_model, judge_base_url, judge_api_key, judge_header, judge_sampling_args, None
    )
    if len(judges) != 1:
        raise typer.BadParameter("name the one judge that is to be improved.", param_hint="--judge")
    teachers_settings = {
        "base_url": teacher_base_url,
        "key": teacher_api_key,
        "headers": http_headers(teacher_header, "--teacher-header"),
        "sampling": json_object(teacher_sampling_args, "--teacher-sampling-args"),
    }
    if not teacher and any(teachers_settings.values()):
        raise typer.BadParameter(
            "there are settings for a teacher, but none is named.", param_hint="--teacher"
        )
    teachers = [ModelChoice.model_validate({"name": teacher} | teachers_settings)] if teacher else []
    request = improve_request(run, priced(price, *judges, *teachers), candidate, examples, max_cost)
    with connect() as session:
        share_judges_keys(session, list(filter(None, [request.judge, request.candidate])))
        show_forecast(session.interruptible(trials.preview_improving, request), dry_run, as_json)
        with waiting("Trying each model"):
            job = session.interruptible(trials.improve, request)
        follow_job_to_the_end(session, job, keys_in(request), as_json, verbose)


def show_forecast(forecast: "Forecast", dry_run: bool, as_json: bool) -> None:
    """Say what a job will take before its first call. A dry run ends there."""
    from medreview.cli.display import print_json, say, warn

    if dry_run and as_json:
        print_json(forecast)
    elif dry_run:
        say(" ".join(forecast.sentences))
    else:
        warn(" ".join(forecast.sentences))
    if dry_run:
        raise typer.Exit


def follow_job_to_the_end(session: "Session", job: "Job", keys: "Keys", as_json: bool, verbose: bool) -> None:
    """Follow a trial, an improvement or a probe, and print its result.

    The exit code is 1 unless it finished.
    """
    from medreview import interrupts
    from medreview.api import probes, trials
    from medreview.cli.display import progress_display, warn
    from medreview.cli.trial_results import print_improvement, print_probe, print_trial
    from medreview.client.improving import follow_job, why_unfinished

    warn(f"Ctrl-C stops it, and `medreview resume {job.id}` goes on.")
    with progress_display(verbose) as show:
        job = follow_job(session, job, keys, show)
    interrupts.mark_answered(*interrupts.SIGNALS)
    if job.status != "finished":
        warn(why_unfinished(job))
        raise typer.Exit(1)
    if job.improvement:
        print_improvement(session(trials.improvement, job.improvement), as_json)
    elif job.purpose == "probe":
        print_probe(session(probes.result, job.run, job.judges), as_json)
    else:
        print_trial(session(trials.result, job.scope), as_json)
