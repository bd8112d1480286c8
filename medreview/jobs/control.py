"""Starting, resuming and extending a run's job. Each is checked in full before anything is stored."""

from collections.abc import Mapping

from medreview.errors import MedreviewError
from medreview.jobs import backlog, checks
from medreview.jobs.backlog import ToJudge
from medreview.jobs.choosing import ChosenJudge, already_a_judge, find_judges, place
from medreview.jobs.engine import Engine
from medreview.jobs.lane import JudgeLane, Lane
from medreview.jobs.opening import check_cap, judges_with_prices, opening, restarted, with_prices
from medreview.jobs.plan import Launch, make_plan
from medreview.jobs.readiness import refuse_unless_judgeable
from medreview.jobs.worker import JobWorker
from medreview.models.credentials import Credentials
from medreview.models.providers import ModelChoice, ModelWithKey, ProviderRegistry, check_judge_key
from medreview.records import Job, Judge, Judgment, Run, TaskSpec
from medreview.settings import VERSION
from medreview.store import run_queries
from medreview.store.changes import insert, put
from medreview.store.database import Database
from medreview.store.output_queries import Case


def launch(engine: Engine, request: Launch, registry: ProviderRegistry) -> list[Run]:
    """A run for each model, all on the same items and with the same panel."""
    loaded, writers, judges = make_plan(engine.db, request, registry)
    task, writers, judges = loaded.spec, with_prices(engine, writers), judges_with_prices(engine, judges)
    limits = request.model_dump(include={"concurrency", "deadline", "max_cost"}, exclude_none=True)

    with opening(engine, Job(run="", **limits)) as lanes:
        writer_lanes = [lanes.for_writer(task, writer) for writer in writers]
        judge_lanes = [lanes.for_judge(task, judge.model, judge.recipe) for judge in judges]
        engine.wait_for(checks.check([*writer_lanes, *judge_lanes]))
        lanes.check_prices()

        workers, changes = list[JobWorker](), [change for judge in judges for change in judge.keeping()]
        for lane in writer_lanes:
            run = Run(
                name=f"{request.name} ({lane.name})" if request.name and len(writers) > 1 else request.name,
                task=task,
                writer=lane.current_spec,
                items=len(loaded.items),
                rollouts=request.rollouts,
                skipped=loaded.skipped,
                seed=request.task.seed,
                version=VERSION,
            )
            if workers:  # A lane belongs to one job.
                judge_lanes = [lanes.for_judge(task, used.as_checked, used.judge) for used in judge_lanes]
            job = Job(run=run.id, **limits)
            run = _with_judges(run.but(job=job), judge_lanes)
            items = [item.but(run=run.id, position=position) for position, item in enumerate(loaded.items)]
            workers.append(JobWorker(engine.db, run, job, lane, judge_lanes, backlog.of_new_run(run, items)))
            changes += run_queries.insert_run(run, []) + insert(items)
        with engine.lock:
            engine.db.write(changes)
            for worker in workers:
                engine.start(worker)
    return [worker.run for worker in workers]


def resume(
    engine: Engine,
    run_id: str,
    registry: ProviderRegistry,
    given: Mapping[str | None, Credentials],
    max_cost: float | None,
    unanswered: bool,
) -> None:
    """Make the calls in the run's backlog. `given` is by judge's name, with the writer's under None."""
    with engine.lock:
        run = run_queries.get_run(engine.db, run_id)
        engine.refuse_if_active(run)
        job = restarted(run.job or Job(run=run.id), max_cost)
        panel = [judge for judge in run.panel if not judge.is_imported]
        work = backlog.of_stored_run(
            engine.db,
            run,
            [judge.id for judge in panel],
            generate=run.writer.kind != "imported",
            unanswered=unanswered,
        )
        # A model with nothing left to do needs no key.
        busy = [judge for judge in panel if work.to_write or work.to_judge[judge.id]]
        recipes = run_queries.recipes_of(engine.db, run)
        if busy:
            refuse_unless_judgeable(engine.db, run)
        if work.to_write or busy:
            check_cap(job, work.spent)
        with opening(engine, job) as lanes:
            writer_lane = (
                lanes.for_writer(run.task, registry.unlock(run.writer, given[None]))
                if work.to_write
                else None
            )
            judge_lanes = [
                lanes.for_judge(run.task, registry.unlock(judge.spec, given[judge.name]), recipes[judge.id])
                for judge in busy
            ]
            lanes.check_prices()
            engine.db.write(put([job]))
            engine.start(JobWorker(engine.db, run, job, writer_lane, judge_lanes, work))


def add_judges(
    engine: Engine,
    run_id: str,
    choices: list[ModelChoice],
    registry: ProviderRegistry,
    max_cost: float | None,
) -> None:
    """Have judges score the outputs of a run that they have not yet, and put them on its panel."""
    run = run_queries.get_run(engine.db, run_id)
    job = restarted(run.job or Job(run=run.id), max_cost)
    engine.refuse_unless_ended(run)
    judges = judges_with_prices(engine, new_to_the_panel(engine.db, registry, choices, run))
    work = backlog.of_stored_run(engine.db, run, [judge.recipe.id for judge in judges], generate=False)
    if not any(work.to_judge.values()) and not any(work.done.values()):
        raise MedreviewError(f"{run.title} has no complete output with text, so there is nothing to judge.")
    if any(work.to_judge.values()):
        check_cap(job, work.spent)

    with opening(engine, job) as lanes:
        judge_lanes, judgments = lanes.for_backlog(run.task, judges, work)
        lanes.check_prices()
        with engine.lock:
            engine.refuse_if_changed(run)
            for judge in judges:
                run = run.with_judge(judge.recipe.id, judge.spec)
            run = _with_judges(run, judge_lanes)
            engine.db.write(
                *(judge.keeping() for judge in judges), put(run.judges), put([job]), put(judgments)
            )
            engine.start(JobWorker(engine.db, run, job, None, judge_lanes, work))


def new_to_the_panel(
    db: Database, registry: ProviderRegistry, choices: list[ModelChoice], run: Run
) -> list[ChosenJudge]:
    refuse_unless_judgeable(db, run)
    named = find_judges(db, registry, choices, run.judges)
    judges = place(named, run.task, run.judges)
    for asked, judge in zip(named, judges, strict=True):
        if any(member.id == judge.recipe.id for member in run.panel):
            raise already_a_judge(asked.model.spec.name, judge.spec.name)
    check_judge_key([run.writer, *(judge.spec for judge in run.panel), *(judge.spec for judge in judges)])
    return judges


def judge_once(engine: Engine, task: TaskSpec, model: ModelWithKey, recipe: Judge, case: Case) -> Judgment:
    with opening(engine, Job(run="")) as lanes:
        lane = lanes.for_judge(task, model, recipe)
        (judgment,) = engine.wait_for(checks.first_judgments([lane], [ToJudge(case.item, case.output)]))
    engine.wait_for(lane.model.aclose())
    return judgment


def try_model(engine: Engine, model: ModelWithKey) -> None:
    lane = Lane(model, engine.throttles, Job(run=""), system=[])
    try:
        engine.wait_for(checks.check([lane]))
    finally:
        engine.wait_for(lane.model.aclose())
    if lane.model.last_fault:
        raise checks.refusal(lane, f"{lane.model.last_fault.rstrip('.')}. Try again later.")


def _with_judges(run: Run, lanes: list[JudgeLane]) -> Run:
    for lane in lanes:
        run = run.with_judge(lane.judge.id, lane.current_spec)
    return run
