"""The list of runs."""

from dataclasses import dataclass, field
from math import ceil

from medreview.analysis.summary import Summary
from medreview.api import results, runs, trials
from medreview.api.access import Caller
from medreview.jobs.progress import Progress
from medreview.records import Figure, Job, Run
from medreview.ui.views.base import Query, ViewReply, show, url, view, whole_number
from medreview.ui.views.pieces import (
    Button,
    Control,
    Link,
    Tag,
    can_be_rated,
    lacks_judges,
    launched_at,
    rate_button,
    status_tag,
)
from medreview.ui.views.side_jobs import notice_of

_RUNS_A_PAGE = 20


@dataclass(frozen=True)
class RunTotals:
    reward: Figure | None
    scored: int
    planned: int
    ratings: int


@dataclass(frozen=True)
class ListedRun:
    """A run has `progress` while it makes calls, and `totals` otherwise."""

    id: str
    title: str
    subtitle: str
    status: Tag
    next_step: Control
    progress: Progress | None = None
    totals: RunTotals | None = None
    side_jobs: list[Link] = field(default_factory=list)


@view("runs")
def all_runs(caller: Caller, query: Query) -> ViewReply:
    every = results.all_runs(caller)
    if not every:
        return show("nothing_yet", "Runs", purpose="A run is one model on a sample of one task.")
    pages = ceil(len(every) / _RUNS_A_PAGE)
    number = min(max(whole_number(query.get("number")), 1), pages)
    shown, side_jobs = (
        every[(number - 1) * _RUNS_A_PAGE : number * _RUNS_A_PAGE],
        trials.unfinished_jobs(caller),
    )
    under_way = {
        run.id: progress
        for run in shown
        if (progress := runs.progress(caller, run.id)) and progress.job.purpose == "run"
    }
    at_rest = results.summaries(
        caller, [run.id for run in shown if run.id not in under_way], with_dimensions=False
    )
    states = under_way | {summary.run: summary for summary in at_rest}
    rows = [_listed(run, states[run.id], side_jobs.get(run.id, [])) for run in shown]
    is_live = any(
        row.progress or run.status == "running" for run, row in zip(shown, rows, strict=True)
    ) or any(job.status == "running" for run in shown for job in side_jobs.get(run.id, []))
    return show("runs", "Runs", rows=rows, is_live=is_live, number=number, pages=pages)


def _listed(run: Run, state: Progress | Summary, side_jobs: list[Job]) -> ListedRun:
    subtitle = launched_at(run)
    if run.name:
        subtitle = f"{run.writer.name} on {run.task.title} · {subtitle}"
    if isinstance(state, Progress):
        stop = Button("Stop", "stop_run", {"id": run.id})
        return ListedRun(run.id, run.title, subtitle, status_tag("running"), stop, progress=state)
    summary = state
    if run.job:  # It may have ended since the list was read.
        run = run.but(job=run.job.but(status=summary.status))
    totals = RunTotals(
        reward=summary.metrics["reward"] if summary.scored else None,
        scored=summary.scored,
        planned=summary.planned,
        ratings=summary.ratings,
    )
    next_step, notices = _next_step(run, summary), [notice_of(job) for job in side_jobs]
    return ListedRun(
        run.id, run.title, subtitle, status_tag(run.status), next_step, totals=totals, side_jobs=notices
    )


def _next_step(run: Run, summary: Summary) -> Control:
    if run.status == "running":  # In another app, so it cannot be stopped or resumed here.
        return Link("Open", url("run", id=run.id))
    if not run.has_ended:
        return Link("Open to resume", url("run", id=run.id))
    if summary.ratings:
        return Link("See agreement", url("agreement", id=run.id))
    if can_be_rated(run, summary) and lacks_judges(run):
        return Link("Add judges", url("add-judges", id=run.id), "primary")
    if can_be_rated(run, summary):
        return rate_button(run.id, is_rated=False, is_primary=True)
    return Link("See what went wrong", url("run", id=run.id))
