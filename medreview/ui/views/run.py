"""A run's page: its progress while it makes calls, and its results afterwards.

The page is made of sections, each with its own view model: run_scores.py, run_outputs.py and run_settings.py.
"""

from dataclasses import dataclass

from medreview.analysis.summary import Detail
from medreview.api import results, runs, trials
from medreview.api.access import Caller
from medreview.records import Run
from medreview.text import count
from medreview.ui.views.base import Choices, Query, ViewReply, show, url, view
from medreview.ui.views.pieces import (
    Control,
    Link,
    Tag,
    can_be_rated,
    lacks_judges,
    launched_at,
    primary_if,
    rate_button,
    status_tag,
)
from medreview.ui.views.run_outputs import output_list
from medreview.ui.views.run_scores import run_scores
from medreview.ui.views.run_settings import run_settings
from medreview.ui.views.side_jobs import notice_of
from medreview.ui.views.track_record import inherited_address

_EXPORTS = [
    ("results", "Results, a row an output"),
    ("scores", "Scores, a row a score"),
    ("agreement", "Agreement figures"),
    ("marks", "Marked errors, a row a mark"),
]


@dataclass(frozen=True)
class ResumeForm:
    status: Tag
    sentence: str
    # Each address that can be given a key, and whether a key is likely to be what the run needs.
    addresses: list[str]
    asks_for_keys: bool
    max_cost: float | None
    button: str
    is_primary: bool
    has_unanswered: bool
    # All that is left is to ask the model again where it gave no answer.
    only_unanswered: bool


@view("run")
def one_run(caller: Caller, query: Query) -> ViewReply:
    run = runs.settings(caller, query.get("id", ""))
    progress = runs.progress(caller, run.id)
    if progress and progress.job.purpose == "run":
        return show("run_live", run.title, run=run, progress=progress)
    if not progress and _runs_elsewhere(caller, run.id):
        return show("run_elsewhere", run.title, run=run)
    detail, choices = results.detail(caller, run.id), Choices(query)
    run = detail.settings
    return show(
        "run",
        run.title,
        run=run,
        lead=_lead(run),
        next_steps=_next_steps(detail),
        side_jobs=[notice_of(job) for job in trials.unfinished_jobs(caller).get(run.id, [])],
        resume=_resume_form(caller, detail),
        scores=run_scores(detail),
        inherited=inherited_address(caller, run.id),
        outputs=output_list(caller, detail, choices),
        exports=_EXPORTS,
        settings=run_settings(detail),
    ).but(refusals=choices.refusals)


@view("progress")
def progress(caller: Caller, query: Query) -> ViewReply:
    live = runs.progress(caller, query.get("id", ""))
    if live:
        return show("progress", progress=live)
    return show("progress_elsewhere") if _runs_elsewhere(caller, query.get("id", "")) else ViewReply()


def _runs_elsewhere(caller: Caller, run: str) -> bool:
    """For a run that makes no calls here. Only an app that shares the durable folder can be making them."""
    return caller.workspace.durability is not None and runs.settings(caller, run).status == "running"


def _lead(run: Run) -> str:
    origin = f"{run.writer.name} on {run.task.title}, from" if run.name else "From"
    return f"{origin} {run.task.source} · {launched_at(run)} · {run.id}"


def _next_steps(detail: Detail) -> list[Control]:
    run, is_rated = detail.settings, detail.summary.ratings > 0
    if not can_be_rated(run, detail.summary):
        return []
    # The page has one primary button. On a run that failed, it is Resume.
    finished = run.status == "finished"
    judges_first = finished and not is_rated and lacks_judges(run)
    trial_page = url("trial" if len(run.judges) > len(run.panel) else "try-judges", id=run.id)
    return [
        Link("Probe the judges", url("probe", id=run.id)),
        rate_button(run.id, is_rated=is_rated, is_primary=finished and not is_rated and not judges_first),
        Link("Set up an audit", url("new-audit", runs=run.id)),
        Link("See agreement", url("agreement", id=run.id), primary_if(finished and is_rated)),
        Link("Add judges", url("add-judges", id=run.id), primary_if(judges_first)),
        *([Link("Try judges", trial_page)] if is_rated else []),
    ]


def _resume_form(caller: Caller, detail: Detail) -> ResumeForm | None:
    run = detail.settings
    finished = run.status == "finished"
    if not finished:
        sentence = run.reason or "All that it had done is kept."
    elif detail.retriable:
        sentence = f"{count(detail.retriable, 'call')} failed or gave no full score, and can be tried again."
    elif detail.unanswered:
        sentence = f"The model gave no answer for {count(detail.unanswered, 'output')}."
    else:
        return None
    return ResumeForm(
        status=status_tag(run.status),
        sentence=sentence,
        addresses=detail.addresses,
        asks_for_keys=run.status == "paused" or runs.lacks_keys(caller, run.id),
        max_cost=run.job.max_cost if run.job else None,
        button="Retry what is unscored" if finished else "Resume",
        is_primary=not finished,
        has_unanswered=detail.unanswered > 0,
        only_unanswered=detail.unanswered > 0 and run.has_ended and not detail.retriable,
    )
