"""Watching runs to their end in a terminal, and saying how each ended."""

import json

import typer

from medreview import interrupts
from medreview.analysis.summary import Detail
from medreview.api import results, runs
from medreview.cli.display import print_json, print_summary, print_usage, progress_display, warn
from medreview.client.scripting import follow
from medreview.client.sessions import Session
from medreview.records import Run


def follow_runs_to_the_end(
    session: Session, run_ids: list[str], as_json: bool, verbose: bool = False
) -> None:
    """The exit code is 1 unless every run finished."""
    for run_id in run_ids:
        warn(f"Run {run_id} is under way. Ctrl-C stops it, and `medreview resume {run_id}` goes on.")
        if verbose:
            _print_settings(session(runs.settings, run_id))
    with progress_display(verbose) as show:
        summaries = follow(session, run_ids, show)
    interrupts.mark_answered(*interrupts.SIGNALS)
    if as_json:
        print_json(summaries if len(summaries) > 1 else summaries[0])
    else:
        for summary in summaries:
            print_summary(summary)
            print_usage(session(runs.usage, summary.run))
    unfinished = [summary for summary in summaries if summary.status != "finished"]
    for summary in unfinished:
        subject = f"Run {summary.run}" if len(summaries) > 1 else "The run"
        warn(f"{subject} {_how_to_go_on(session(results.detail, summary.run))}")
    if unfinished:
        raise typer.Exit(1)


def _how_to_go_on(detail: Detail) -> str:
    run = detail.settings
    state = "has failed" if run.status == "failed" else f"is {run.status}"
    ending = f"{state}. {run.reason}" if run.reason else f"{state}."
    if run.has_ended and detail.unanswered and not detail.retriable:
        return f"{ending} To ask the model again as it is: medreview resume {run.id} --unanswered"
    cap = " [--max-cost DOLLARS]" if run.job and run.job.max_cost else ""
    return f"{ending} Go on with: medreview resume {run.id}{cap}"


def _print_settings(run: Run) -> None:
    warn(f"  {run.items:,} items from {run.task.source}, seed {run.seed}.")
    if run.job:
        warn(f"  {run.job.deadline:g} s for a call.")
    for role, spec in [("model", run.writer), *(("judge", judge.spec) for judge in run.judges)]:
        warn(f"  {role} {spec.name} at {spec.base_url or 'this machine'}, with {json.dumps(spec.sampling)}")
