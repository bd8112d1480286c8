"""A probe: judges score edited copies of a run's outputs, and are told nothing of the edits.

The outputs are taken in a seeded order, passing over those in which no rule can plant an error. Each gets a
twin, which is scored afresh so that it and the edited copies come from the same judge on the same day.

Copies are stored once for a run. So a judge that is probed later gets the very same ones, and probing again
makes only the calls that are missing. A copy and its judgments belong to no run, and the probe's judges are
kept apart from the run's, so nothing here can reach a reward, an export or an audit.
"""

import asyncio
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial

from medreview.analysis.probes import judges_probed
from medreview.errors import MedreviewError
from medreview.jobs import backlog
from medreview.jobs.backlog import Backlog
from medreview.jobs.choosing import ChosenJudge, find_judges, of_run, place
from medreview.jobs.engine import Engine
from medreview.jobs.forecast import Forecast, forecast
from medreview.jobs.opening import opening, restarted
from medreview.jobs.readiness import refuse_unless_judgeable
from medreview.jobs.side_jobs import SideJob
from medreview.jobs.stages import refuse_if_none_scored
from medreview.judging import edits
from medreview.models.providers import ModelChoice, ProviderRegistry, check_judge_key
from medreview.records import (
    TWIN,
    Item,
    Job,
    Judgment,
    ModelSpec,
    Output,
    ProbeCopy,
    ProbeJudge,
    Run,
    RunJudge,
    RunRow,
    Span,
)
from medreview.store import output_queries, probe_queries, run_queries
from medreview.store.caching import kept_until_changed
from medreview.store.changes import put
from medreview.store.database import Database
from medreview.store.output_queries import Case
from medreview.text import count, digest, draw, joined

DEFAULT_OUTPUTS = 40
MOST_OUTPUTS = 1000
# At most this many outputs are looked at for each that is wanted, in case no rule fits the run.
_LOOKED_AT = 10
_BATCH = 200


@dataclass
class Sample:
    """The copies to score. `new` are those that are not stored yet."""

    items: list[Item] = field(default_factory=list)
    copies: list[Output] = field(default_factory=list)
    new: list[ProbeCopy] = field(default_factory=list)
    passed_over: int = 0


def preview(
    engine: Engine, registry: ProviderRegistry, run: Run, choices: list[ModelChoice], wanted: int
) -> Forecast:
    judges, sample = _choose(engine.db, registry, run, choices), _sample(engine.db, run.id, wanted)
    remarks = [f"The copies are of {count(len(sample.items), 'output')}."]
    if sample.passed_over:
        remarks.append(f"No rule could plant an error in {count(sample.passed_over, 'other')}.")
    if imported := [judge.name for judge in run.panel if judge.is_imported]:
        remarks.append(
            f"Imported scores have no model to call, so these cannot be probed: {joined(imported)}."
        )
    return forecast(engine, judges, [(run, _backlog(engine.db, judges, sample))]).but(remarks=remarks)


def start(
    engine: Engine,
    registry: ProviderRegistry,
    run: Run,
    choices: list[ModelChoice],
    wanted: int,
    max_cost: float | None,
) -> Job:
    """With no `choices`, the judges are those of the run's panel."""
    judges = _choose(engine.db, registry, run, choices)
    job = Job(
        run=run.id,
        purpose="probe",
        scope=run.id,
        judges=[judge.recipe.id for judge in judges],
        outputs=wanted,
    )
    return _probe(engine, run, restarted(job, max_cost).but(spent_before=_cost(engine.db, job)), judges)


def resume(engine: Engine, registry: ProviderRegistry, run: Run, job: Job, given: list[ModelChoice]) -> Job:
    """`given` has the key and headers for each of the job's judges."""
    refuse_unless_judgeable(engine.db, run)
    probed = {judge.id: judge for judge in judges_probed(engine.db, run)}
    named = [
        of_run(engine.db, registry, keys, probed[judge])
        for judge, keys in zip(job.judges, given, strict=True)
    ]
    return _probe(engine, run, job, place(named, run.task, list(probed.values())))


def default_judges(run: Run) -> list[RunJudge]:
    """Those that are probed when none is named."""
    if judges := [judge for judge in run.panel if not judge.is_imported]:
        return judges
    raise MedreviewError(
        f"{run.title} has no judge on its panel that can be called. Choose one to probe (--judge); "
        "baseline:source-overlap needs no key."
    )


def known_judges(db: Database, run: Run) -> list[RunJudge]:
    """The run's judges, and then those that have only been probed on it."""
    of_run_itself = {judge.id for judge in run.judges}
    return [*run.judges, *(judge for judge in judges_probed(db, run) if judge.id not in of_run_itself)]


def copies_of(case: Case, seed: int) -> list[tuple[ProbeCopy, Output]]:
    """How each copy is made, and the copy. Empty if no error can be planted: controls alone show nothing."""
    source, parent = case.item.input, case.output
    planted = {
        kind: edits.plant(kind, source, parent.text, seed) for kind in (*edits.ERRORS, *edits.CONTROLS)
    }
    errors = {kind: spans for kind in edits.ERRORS if (spans := planted[kind])}
    if not errors:
        return []

    def copy(kind: str, spans: list[Span], unmasked: str | None = None) -> ProbeCopy:
        identity = f"c{digest(parent.id, kind)}"
        return ProbeCopy(
            id=identity, run=parent.run, parent=parent.id, kind=kind, spans=spans, unmasked=unmasked
        )

    made = [copy(TWIN, []), *(copy(kind, spans) for kind, spans in planted.items() if spans is not None)]
    hidden = min(errors, key=lambda kind: draw("mask", seed, kind, parent.text))
    for kind in edits.MASKS:
        made.append(copy(kind, edits.mask(kind, parent.text, errors[hidden], seed), copy(hidden, []).id))
    template = Output(id="", run="", item=parent.item, model=parent.model, parent=parent.id)
    return [(how, template.but(id=how.id, text=edits.apply(parent.text, how.spans))) for how in made]


def _choose(
    db: Database, registry: ProviderRegistry, run: Run, choices: list[ModelChoice]
) -> list[ChosenJudge]:
    refuse_unless_judgeable(db, run)
    known = known_judges(db, run)
    if not choices:
        choices = [ModelChoice(name=judge.name, look_first="run's judges") for judge in default_judges(run)]
    judges = place(find_judges(db, registry, choices, known), run.task, known)
    check_judge_key(judge.spec for judge in judges)
    return judges


@kept_until_changed(RunRow, Item, Output, ProbeCopy, most=1)
def _sample(db: Database, run_id: str, wanted: int) -> Sample:
    """The last one is kept, since planting errors takes seconds and a start follows its forecast."""
    run = run_queries.get_run(db, run_id)
    complete = probe_queries.complete_outputs(db, run.id)
    if not complete:
        raise MedreviewError(f"{run.title} has no complete output with text, so there is nothing to copy.")
    order = _seeded_order(complete, run.seed)[: max(wanted * _LOOKED_AT, _BATCH)]

    sample, stored = Sample(), defaultdict(list)
    for copy in db.find(Output, id=output_queries.copies_of(db, run.id)):
        stored[copy.parent].append(copy)
    for at in range(0, len(order), _BATCH):
        batch = order[at : at + _BATCH]
        cases = {case.output.id: case for case in output_queries.get_cases(db, batch)}
        for output_id in batch:
            case = cases[output_id]
            if output_id in stored:
                copies = stored[output_id]
            else:
                made = copies_of(case, run.seed)
                copies = [copy for _, copy in made]
                sample.new += [how for how, _ in made]
            if not copies:
                sample.passed_over += 1
                continue
            sample.items.append(case.item)
            sample.copies += copies
            if len(sample.items) == wanted:
                return sample
    if not sample.items:
        raise MedreviewError(
            f"No rule could plant an error in any of {count(len(order), 'output')}, so no call was made. "
            "The rules are for English clinical text that comes with its source."
        )
    return sample


def _seeded_order(outputs: list[tuple[str, str, str, int]], seed: int) -> list[str]:
    """The ids, with every item's first output before any item's second: a dialogue votes once in a test."""
    chances = {
        (output_id, item_key): draw("probe", seed, item_key, model, rollout)
        for output_id, item_key, model, rollout in outputs
    }
    outputs_so_far = Counter[str]()
    turn_of = {}
    for output_id, item_key in sorted(chances, key=lambda output: chances[output]):
        turn_of[output_id] = outputs_so_far[item_key]
        outputs_so_far[item_key] += 1
    return sorted(turn_of, key=lambda output_id: turn_of[output_id])


def _backlog(db: Database, judges: list[ChosenJudge], sample: Sample) -> Backlog:
    """The calls go output by output, so that a probe that is cut short has whole sets of copies.

    One output's copies go in the order of their ids, which are digests, so no kind always comes first.
    """
    turn = {parent: at for at, parent in enumerate(dict.fromkeys(copy.parent for copy in sample.copies))}
    copies = sorted(sample.copies, key=lambda copy: (turn[copy.parent], copy.id))
    return backlog.of_copies(db, [judge.recipe.id for judge in judges], sample.items, copies)


def _cost(db: Database, job: Job) -> float:
    """All that the job's judges have cost in this run's probe."""
    copies = output_queries.copies_of(db, job.run)
    return sum(
        judge.spec.cost_of(judgment) or 0
        for judge in db.find(ProbeJudge, run=job.run, id=job.judges)
        for judgment in db.find(Judgment, judge=judge.id, output=copies)
    )


def _probe(engine: Engine, run: Run, job: Job, judges: list[ChosenJudge]) -> Job:
    db = engine.db
    engine.refuse_unless_ended(run)
    sample = _sample(db, run.id, job.outputs)
    new = {how.id for how in sample.new}
    side_job = SideJob(
        job,
        judges,
        work=[(run, _backlog(db, judges, sample))],
        spent=_cost(db, job) - job.spent_before,
        with_judges=partial(_with_only_these_judges, db),
        last_step=partial(asyncio.to_thread, refuse_if_none_scored, db, judges, sample.copies),
        also_store=lambda: put(sample.new) + put([copy for copy in sample.copies if copy.id in new]),
    )
    with opening(engine, job) as lanes:
        return side_job.start(engine, lanes)


def _with_only_these_judges(db: Database, run: Run, specs: dict[str, ModelSpec]) -> Run:
    """The run with these as its only judges. They are `ProbeJudge`s, so are stored apart from its own."""
    places = {judge.id: judge.position for judge in judges_probed(db, run)}
    probed = [
        ProbeJudge(
            run=run.id,
            id=judge_id,
            position=places.setdefault(judge_id, len(places)),
            name=spec.name,
            on_panel=False,
            spec=spec,
        )
        for judge_id, spec in specs.items()
    ]
    return run.but(judges=probed)
