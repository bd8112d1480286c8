"""Launching and managing runs."""

from medreview.analysis.summary import Usage, usage_of
from medreview.api.access import Caller, operation
from medreview.errors import MedreviewError
from medreview.jobs import backlog, control, panel, plan, rereading, rewording
from medreview.jobs.forecast import Forecast, forecast
from medreview.jobs.keys import share_out
from medreview.jobs.plan import Launch, Preview
from medreview.jobs.progress import Progress
from medreview.jobs.rereading import Rereading
from medreview.jobs.rewording import RunRubric
from medreview.models.credentials import Credentials
from medreview.models.providers import ModelChoice
from medreview.records import Audit, Record, Rubric, Run, RunRow
from medreview.store import rating_queries, run_queries, score_queries
from medreview.store.changes import update
from medreview.store.removal import without_run
from medreview.tasks import catalogue
from medreview.tasks.base import SAMPLE, TaskChoice
from medreview.text import count, storable


class Loss(Record):
    """What goes with a run that is deleted."""

    ratings: int
    audits: list[str]


@operation("admin")
def preview(caller: Caller, request: Launch) -> Preview:
    _check_launch(caller, request)
    return plan.preview(request, plan.make_plan(caller.db, request, caller.registry))


@operation("admin")
def launch(caller: Caller, request: Launch) -> list[str]:
    _check_launch(caller, request)
    return [run.id for run in control.launch(caller.workspace.engine, request, caller.registry)]


@operation("admin")
def progress(caller: Caller, run: str, patience: float = 0) -> Progress | None:
    """None once the run has ended, for which this waits up to `patience` seconds."""
    return caller.workspace.engine.progress(run, patience)


@operation("admin")
def stop(caller: Caller, run: str) -> None:
    caller.workspace.engine.stop(run)


@operation("admin")
def settings(caller: Caller, run: str) -> Run:
    return run_queries.get_run(caller.db, run)


@operation("admin")
def usage(caller: Caller, run: str) -> list[Usage]:
    stored = run_queries.get_run(caller.db, run)
    return usage_of(stored, score_queries.tallies(caller.db, stored.id))


@operation("admin")
def lacks_keys(caller: Caller, run: str) -> bool:
    """Whether some model of the run needs a key or a header that the app does not have."""
    stored, registry = run_queries.get_run(caller.db, run), caller.registry
    try:
        for spec in (stored.writer, *(judge.spec for judge in stored.panel)):
            registry.unlock(spec)
    except MedreviewError:
        return True
    return False


@operation("admin")
def resume(
    caller: Caller,
    run: str,
    key: str | None = None,
    judge_keys: list[str] | None = None,
    max_cost: float | None = None,
    headers: dict[str, str] | None = None,
    judge_headers: dict[str, str] | None = None,
    unanswered: bool = False,
) -> None:
    """`max_cost` is a new spending cap, or 0 for none. With `unanswered`, the model is asked again too."""
    stored = run_queries.get_run(caller.db, run)
    of_judges = share_out([judge.spec for judge in stored.panel], judge_keys or [], judge_headers or {})
    given: dict[str | None, Credentials] = {None: Credentials(key, headers or {})}
    given.update(zip((judge.name for judge in stored.panel), of_judges, strict=True))
    control.resume(caller.workspace.engine, stored.id, caller.registry, given, max_cost, unanswered)


@operation("admin")
def preview_judges(caller: Caller, run: str, judges: list[ModelChoice]) -> Forecast:
    """What adding these judges would take."""
    caller.check_models(judges)
    stored = run_queries.get_run(caller.db, run)
    chosen = control.new_to_the_panel(caller.db, caller.registry, judges, stored)
    work = backlog.of_stored_run(caller.db, stored, [judge.recipe.id for judge in chosen], generate=False)
    return forecast(caller.workspace.engine, chosen, [(stored, work)])


@operation("admin")
def add_judges(caller: Caller, run: str, judges: list[ModelChoice], max_cost: float | None = None) -> None:
    if not judges:
        raise MedreviewError("No judge was named. Name at least one.")
    caller.check_models(judges)
    control.add_judges(caller.workspace.engine, run, judges, caller.registry, max_cost)


@operation("admin")
def set_panel(caller: Caller, run: str, names: list[str]) -> str:
    """Returns the run's id."""
    return panel.set_panel(caller.workspace.engine, run, names).id


@operation("admin")
def set_rubric(caller: Caller, run: str, rubric: Rubric) -> RunRubric:
    return rewording.set_rubric(caller.workspace.engine, run, rubric)


@operation("admin")
def sharing_rubric(caller: Caller, run: str) -> list[str]:
    """The titles of the other runs that a change of this one's rubric reaches."""
    _, *others = rewording.audited_together(caller.db, run_queries.get_run(caller.db, run))
    return [other.title for other in others]


@operation("admin")
def preview_rereading(caller: Caller, run: str) -> Rereading:
    stored = run_queries.get_run(caller.db, run)
    caller.workspace.engine.refuse_if_active(stored)
    return rereading.preview(caller.db, stored)


@operation("admin")
def reread(caller: Caller, run: str, token: str) -> Rereading:
    """`token` is that of the preview. If the changes would differ from it, none is made."""
    return rereading.apply(caller.workspace.engine, caller.workspace.drafts, run, token)


@operation("admin")
def rename(caller: Caller, run: str, name: str) -> None:
    if len(name) > 200:
        raise MedreviewError("A name may have up to 200 characters. Shorten it.")
    caller.db.write(
        update(RunRow, {"id": run_queries.get_run(caller.db, run).id}, name=storable(name.strip()))
    )


@operation("admin")
def loss(caller: Caller, run: str) -> Loss:
    audits = [audit.name for audit in caller.db.find(Audit) if run in audit.runs]
    return Loss(ratings=rating_queries.rated_counts(caller.db).get(run, 0), audits=audits)


@operation("admin")
def remove(caller: Caller, run: str, ratings: int) -> None:
    """`ratings` is the number that the user was told would go. If more have come since, nothing does."""
    db, engine = caller.db, caller.workspace.engine
    with engine.lock, db.lock:
        stored = run_queries.get_run(db, run)
        engine.refuse_if_active(stored)
        if (now := loss(caller, stored.id).ratings) != ratings:
            raise MedreviewError(
                f"The run now has {count(now, 'rating')}, so it was not deleted. Confirm again."
            )
        db.write(without_run(db, stored.id))


def _check_task(caller: Caller, choice: TaskChoice) -> None:
    """Every path in a task's choice must be one that this caller may name."""
    paths = [choice.name] if catalogue.is_task_file(choice.name) else []
    paths += [choice.data] if choice.data not in (None, SAMPLE) else []
    paths += [value for name, value in choice.options.items() if name in catalogue.path_options() and value]
    for path in paths:
        caller.check_path(str(path))


def _check_launch(caller: Caller, request: Launch) -> None:
    _check_task(caller, request.task)
    caller.check_models([*request.models, *(request.judges or [])])
