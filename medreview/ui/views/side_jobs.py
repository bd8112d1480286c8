"""A job beside a run's own, as the page that it belongs to shows it: under way, or cut short."""

from dataclasses import dataclass

from medreview.api import providers, runs, trials
from medreview.api.access import Caller
from medreview.jobs.progress import Progress
from medreview.records import Job
from medreview.ui.views.base import Fields, ViewReply, action, optional_number, url
from medreview.ui.views.pieces import Link, Tag, status_tag

_STATES = {"running": "is under way", "failed": "has failed"}


@dataclass(frozen=True)
class JobState:
    id: str
    run: str
    activity: str
    progress: Progress | None
    # None for a job that has finished.
    status: Tag | None
    reason: str
    button: str
    addresses: list[str]
    asks_for_keys: bool
    max_cost: float | None


def progress_of(caller: Caller, job: Job) -> Progress | None:
    progress = runs.progress(caller, job.run)
    return progress if progress and progress.job.id == job.id else None


def job_state(caller: Caller, job: Job, activity: str) -> JobState:
    """Take this before reading what the job has made, which is complete only once it has no progress."""
    progress = progress_of(caller, job)
    job = trials.last_job(caller, job.id) or job
    return JobState(
        id=job.id,
        run=job.run,
        activity=activity,
        progress=progress,
        status=None if job.status == "finished" else status_tag(job.status),
        reason=job.reason or "All that it had done is kept.",
        button="Try again" if job.status == "failed" else "Resume",
        addresses=trials.addresses(caller, job.id),
        asks_for_keys=job.status == "paused" and job.max_cost is None,
        max_cost=job.max_cost,
    )


def notice_of(job: Job) -> Link:
    """What a run's row or page says of an unfinished job, and where that job can be followed or resumed."""
    state = _STATES.get(job.status, f"is {job.status}")
    if job.improvement:
        return Link(f"An attempt to improve a judge {state}", url("improvement", id=job.improvement))
    return Link(f"A {job.purpose} of judges {state}", url(job.purpose, id=job.scope))


def take_keys_and_cap(caller: Caller, fields: Fields) -> float | None:
    """Remember the keys that a resuming form holds, and return its spending cap."""
    for name, key in fields.items():
        if name.startswith("key "):
            address = name.removeprefix("key ")
            providers.remember_key(caller, address, key, fields.get(f"header {address}", ""))
    return optional_number(fields.get("max_cost"), "The spending cap")


@action
def resume_job(caller: Caller, fields: Fields) -> ViewReply:
    trials.go_on(caller, fields["id"], max_cost=take_keys_and_cap(caller, fields))
    return ViewReply()
