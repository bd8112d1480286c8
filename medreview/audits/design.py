"""Setting up an audit: its size, and its random order.

All of the runs' outputs are put in one seeded order, which is stored and never changes. The audit's size
says how many units at its start are to be rated, so enlarging an audit only goes further along the same
order. With one run a unit is an output. With several it is a dialogue, whose outputs are shuffled too.
The runs' dialogues are matched by their inputs (`scoring/pairing.py`), and the order stores the result.

Each unit also gets an `overlap_draw` from 0 to 1. It goes to more than one rater if that is below the audit's
`overlap`, so neither a rater nor a score has any say in which outputs are rated twice.

Example. Two runs of 500 dialogues, with a size of 40 and an overlap of 0.25, store 1,000 entries in 500
units. The first 80 entries are to be rated, and about 20 of them by a second rater: 100 ratings in all.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pydantic import Field

from medreview.errors import MedreviewError
from medreview.records import Audit, Goal, Name, Record, Run, SampleEntry, now, output_id
from medreview.scoring.pairing import shared_dialogues
from medreview.stats.planning import out_of_reach
from medreview.stats.thresholds import MIN_ALT_TEST_OUTPUTS, MIN_DIALOGUES, MIN_SAMPLE, MIN_TUNING_OUTPUTS
from medreview.store import audit_queries, output_queries, run_queries
from medreview.store.changes import insert
from medreview.store.database import Database
from medreview.text import draw

SOLO_SIZE = 100
SHORT_SIZE = 30
_SHORT_NAME = "Short check of the judges"
# Rough guides for the proposal: careful reading, and the time to weigh one dimension.
CHARACTERS_A_SECOND = 25
SECONDS_A_DIMENSION = 7
# A proposal that comes to this share of what a result needs is raised to it.
_NEARLY = 0.85
_GOLDEN_STEP = (math.sqrt(5) - 1) / 2


class PlannedOutput(NamedTuple):
    run: str
    output: str
    dialogue: str
    # Where it comes in an order of single outputs.
    order_draw: float


# The units in their random order. A unit's outputs are all of one dialogue.
Order = list[list[PlannedOutput]]


class Setup(Record):
    runs: list[str] = Field(min_length=1, max_length=8)
    raters: list[Name] = Field(default=[], max_length=500)
    minutes: float = Field(default=60, gt=0, le=10_000)
    goal: Goal = "judges"
    # None takes the proposal.
    size: int | None = Field(default=None, ge=1)
    overlap: float | None = Field(default=None, ge=0, le=1)
    overlap_raters: int = Field(default=2, ge=2, le=3)
    name: str = Field(default="", max_length=200)
    instructions: str = Field(default="", max_length=10_000)
    show_reference: bool = True
    show_judges: bool = False


class Proposal(Record):
    unit: str
    available: int
    size: int
    overlap: float
    ratings: int
    minutes_each: float
    out_of_reach: list[str]


def propose(db: Database, setup: Setup) -> Proposal:
    runs = _runs(db, setup)
    return _proposal(db, setup, runs, _order(db, runs, setup.goal))


def create(db: Database, setup: Setup) -> Audit:
    with db.lock:
        runs = _runs(db, setup)
        order = _order(db, runs, setup.goal)
        proposal = _proposal(db, setup, runs, order)
        audit = Audit(
            **setup.model_dump(include={"raters", "goal", "instructions", "show_reference", "show_judges"}),
            # Raters see the name, so the default says nothing of the models.
            name=setup.name.strip() or f"{runs[0].task.title}, {now():%d %B %Y, %H:%M}",
            runs=[run.id for run in runs],
            size=proposal.size,
            overlap=proposal.overlap,
            overlap_raters=_overlap_raters(setup),
            seed=runs[0].seed,
        )
        entries = _entries(audit, order)
        db.write(insert([audit]), insert(entries))
    return audit


def solo(db: Database, run: Run) -> Audit:
    """The open audit of this run alone that anyone may rate, made if there is none."""
    with db.lock:
        for audit in db.find(Audit, "created", closed=False):
            if audit.runs == [run.id] and not audit.raters and not audit.name.startswith(_SHORT_NAME):
                return audit
        return create(db, Setup(runs=[run.id], size=SOLO_SIZE, overlap=1, overlap_raters=3, show_judges=True))


def short(db: Database, run: Run, useful: set[str]) -> Audit:
    """The open short audit of this run, made if there is none.

    It goes far enough along the random order to reach `SHORT_SIZE` of the `useful` outputs. Leaving the
    others out of the order would make its sample no longer one of the whole run.
    """
    with db.lock:
        for audit in db.find(Audit, "created", closed=False):
            if audit.runs == [run.id] and audit.name.startswith(_SHORT_NAME):
                return audit
        order = _order(db, [run], "judges")
        reached = [size for size, (planned,) in enumerate(order, 1) if planned.output in useful][:SHORT_SIZE]
        if not reached:
            raise MedreviewError(
                "Every complete output's dialogue taught one of these judges, so no rating could check them "
                "all. Launch a run on other items."
            )
        name = f"{_SHORT_NAME}, {now():%d %B %Y, %H:%M}"
        return create(db, Setup(runs=[run.id], name=name, size=reached[-1], overlap=0))


def _overlap_raters(setup: Setup) -> int:
    """A pair's audit stays one of two raters an output, as proposed, when someone replaces one of them."""
    return 2 if len(setup.raters) == 2 else setup.overlap_raters


def unit_name(runs: int) -> str:
    return "output" if runs == 1 else "dialogue"


def _runs(db: Database, setup: Setup) -> list[Run]:
    runs = list({run.id: run for run in (run_queries.get_run(db, name) for name in setup.runs)}.values())
    for run in runs:
        task, first = run.task, runs[0].task
        if not task.rubric.asks_the_same_as(first.rubric) or task.has_answer_key != first.has_answer_key:
            raise MedreviewError(
                f"{run.title} has another rubric than {runs[0].title}. Audit them separately."
            )
        if run.status != "running" and not output_queries.typical_length(db, [run.id])[1]:
            raise MedreviewError(f"{run.title} has no output with text, so there is nothing to rate.")
    if setup.goal == "models" and len(runs) < 2:
        raise MedreviewError("Choosing between models takes at least two runs. Add one, or change the goal.")
    return runs


def _order(db: Database, runs: list[Run], goal: Goal) -> Order:
    seed = runs[0].seed
    if len(runs) == 1:
        planned = list(_planned_outputs(db, runs[0], seed, {}))
        planned.sort(key=lambda output: (output.order_draw, output.dialogue, output.output))
        return [[output] for output in planned]

    by_dialogue: dict[str, list[PlannedOutput]] = defaultdict(list)
    dialogues = shared_dialogues(db, runs)
    for run in runs:
        for output in _planned_outputs(db, run, seed, dialogues[run.id]):
            by_dialogue[output.dialogue].append(output)
    order = []
    for dialogue in sorted(by_dialogue, key=lambda dialogue: draw("order", seed, dialogue)):
        outputs = by_dialogue[dialogue]
        # Models can be compared only on a dialogue that all of them were given.
        if goal != "models" or len({output.run for output in outputs}) == len(runs):
            order.append(sorted(outputs, key=lambda output: draw("turn", seed, output.output)))
    if not order:
        raise MedreviewError(
            "These runs share no item. Items pair by their input, so launch the models with the same data "
            "and seed, or import their outputs with the inputs."
        )
    return order


def _planned_outputs(db: Database, run: Run, seed: int, renamed: dict[int, str]) -> Iterator[PlannedOutput]:
    """Those not written yet too, so that resuming a run leaves the order as it is. An import has no more.

    `renamed` has the audit's name for each item's dialogue, by the item's position.
    """
    imported = output_queries.source_ids(db, run.id) if run.writer.kind == "imported" else None
    for position, key, own_name in run_queries.item_keys(db, run.id):
        dialogue = renamed.get(position, own_name)
        for rollout in range(run.rollouts):
            output = output_id(run.id, position, rollout)
            if imported is None or output in imported:
                yield PlannedOutput(run.id, output, dialogue, draw("order", seed, key, rollout))


def _overlap_draws(seed: int, units: int) -> list[float]:
    # Steps of the golden ratio spread the draws evenly, so that any start of the order has the overlap that
    # was asked for. Since the order is random, so is the choice of units. The word "lot" is part of the seed.
    first_draw = draw("lot", seed)
    return [(first_draw + unit * _GOLDEN_STEP) % 1 for unit in range(units)]


def _entries(audit: Audit, order: Order) -> list[SampleEntry]:
    draws = _overlap_draws(audit.seed, len(order))
    entries: list[SampleEntry] = []
    for unit, outputs in enumerate(order):
        for output in outputs:
            entries.append(
                SampleEntry(
                    audit=audit.id,
                    position=len(entries),
                    unit=unit,
                    run=output.run,
                    output=output.output,
                    dialogue=output.dialogue,
                    overlap_draw=draws[unit],
                )
            )
    return entries


def _proposal(db: Database, setup: Setup, runs: list[Run], order: Order) -> Proposal:
    """Divide the raters' time between new units and further ratings of the same units."""
    raters = max(len(setup.raters), 1)
    further_raters = min(setup.overlap_raters, raters) - 1
    outputs_a_unit = sum(map(len, order)) / len(order)
    seconds_a_unit = _seconds_a_unit(db, runs, outputs_a_unit)
    # How many times the team can rate a unit, in the time that it has.
    budget = max(1, int(raters * setup.minutes * 60 / seconds_a_unit))

    to_overlap = _units_to_overlap(setup.goal, budget, raters, further_raters, outputs_a_unit)
    affordable = min(budget - to_overlap * further_raters, len(order))
    size = min(setup.size or _raised_to_a_need(affordable, outputs_a_unit, len(order)), len(order))
    if setup.overlap is not None:
        overlap = setup.overlap
    elif further_raters:
        # To choose a model, a raised size is paid for with overlap. To check judges, it takes a little
        # longer.
        keeps_overlap = setup.goal == "judges" and not setup.size
        spare = max(0, budget - (affordable if keeps_overlap else size))
        overlap = round(min(1, spare / further_raters / size), 2)
    else:
        overlap = 0

    # Count the very outputs that the audit will ask for, so that its page gives the same number.
    to_rate = _ratable(db, runs, order[:size])
    draws = _overlap_draws(runs[0].seed, size)
    overlapped = [unit for unit, drawn in zip(to_rate, draws, strict=True) if drawn < overlap]
    outputs, overlapped_outputs = sum(map(len, to_rate)), sum(map(len, overlapped))
    unit_ratings = size + len(overlapped) * further_raters
    return Proposal(
        unit=unit_name(len(runs)),
        available=len(order),
        size=size,
        overlap=overlap,
        ratings=outputs + overlapped_outputs * further_raters,
        minutes_each=unit_ratings * seconds_a_unit / 60 / raters,
        out_of_reach=out_of_reach(
            dialogues=len({outputs[0].dialogue for outputs in order[:size]}),
            outputs=outputs,
            overlapped=overlapped_outputs,
            overlap_raters=setup.overlap_raters,
            raters=raters,
            comparing=len(runs) > 1,
        ),
    )


def _raised_to_a_need(size: int, outputs_a_unit: float, available: int) -> int:
    """A few minutes more are better than an audit that ends just short of a result."""
    for needed in sorted([MIN_DIALOGUES, MIN_SAMPLE, math.ceil(MIN_TUNING_OUTPUTS / outputs_a_unit)]):
        if _NEARLY * needed <= size < needed <= available:
            size = needed
    return size


def _ratable(db: Database, runs: list[Run], order: Order) -> Order:
    """Each unit with only its outputs that are complete, or that a run is yet to write."""
    statuses = audit_queries.output_statuses(db, [run.id for run in runs])
    if_unwritten = {run.id: "ok" if run.status == "running" else "unwritten" for run in runs}
    return [
        [planned for planned in unit if statuses.get(planned.output, if_unwritten[planned.run]) == "ok"]
        for unit in order
    ]


def _seconds_a_unit(db: Database, runs: list[Run], outputs_a_unit: float) -> float:
    """A rater reads the dialogue once, then reads and scores each output."""
    input_length, output_length = output_queries.typical_length(db, [run.id for run in runs])
    scoring = SECONDS_A_DIMENSION * len(runs[0].task.rubric.dimensions)
    seconds_an_output = output_length / CHARACTERS_A_SECOND + scoring
    return input_length / CHARACTERS_A_SECOND + outputs_a_unit * seconds_an_output


def _units_to_overlap(
    goal: Goal, budget: int, raters: int, further_raters: int, outputs_a_unit: float
) -> int:
    """Checking judges needs clinicians to compare with each other; choosing a model needs many dialogues."""
    if not further_raters:
        return 0
    affordable = budget // (further_raters + 1)
    if goal != "judges" or affordable < MIN_DIALOGUES:
        return budget // 10
    # Enough for the alt-test of every rater and for a verdict, with a little to spare for skips.
    for_alt_test = math.ceil(1.1 * MIN_ALT_TEST_OUTPUTS * raters / (further_raters + 1) / outputs_a_unit)
    return min(max(for_alt_test, MIN_DIALOGUES + 2), affordable)
