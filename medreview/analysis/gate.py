"""Whether a run is shown to reach some bars, and to be no worse than another run.

A check passes only if the unfavourable end of its 95% interval clears the bar, so whatever cannot be shown
fails. Only a request that makes no sense is refused. `gate_figures.py` says how the figures are made.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from medreview.analysis import likeness
from medreview.analysis.entrants import Entrant, Pairing, entrants_of
from medreview.analysis.evidence import shared_judges
from medreview.analysis.gate_figures import REWARD, Basis, Measured, lead_over, mean_of
from medreview.analysis.summary import summarise
from medreview.errors import MedreviewError
from medreview.records import Dimension, Figure, Record, Run, dimension_key
from medreview.render.words import number
from medreview.scoring.matrix import ScoreMatrix, Texts
from medreview.stats.scores import direction
from medreview.stats.thresholds import MIN_SAMPLE, TOLERANCE
from medreview.store import run_queries
from medreview.store.database import Database
from medreview.tasks.catalogue import grader_of
from medreview.text import count, listing

_BY: dict[Basis, str] = {
    "clinician-corrected": "by the clinician-corrected figure",
    "clinicians": "by clinicians, who rated every complete output",
    "panel": "by the panel, not confirmed by clinicians",
    "answer key": "by the answer key",
}


class GateRequest(Record):
    run: str
    # By a dimension's name, or "reward". Where lower is better, the bar is the most that is allowed.
    minimums: dict[str, float] = {}
    against: str | None = None
    # How far the reward may fall behind that of `against`.
    margin: float | None = None
    # For a run that holds several models.
    model: str | None = None
    against_model: str | None = None
    # The two runs' ids mean the same, so items without an input pair by them.
    same_ids: bool = False


class GateCheck(Record):
    name: str
    # The other run, where the figure is a paired difference from it.
    against: str | None
    passed: bool
    basis: Basis
    figure: Figure
    # The unfavourable end of the figure's interval, and what that has to reach.
    bound: float | None
    bar: float
    # Outputs that count against the run, since they failed, have no answer, were not written or lack a score.
    missing: int
    sentence: str


class Gate(Record):
    run: str
    name: str
    passed: bool
    checks: list[GateCheck]
    notes: list[str]

    def __bool__(self) -> bool:
        """So that `assert medreview.gate(...)` cannot let a failure through."""
        return self.passed


def gate(db: Database, request: GateRequest) -> Gate:
    _refuse_nonsense(request)
    entrant = _entrant(db, request.run, request.model, "--model")
    bars = [(_measure(entrant.run, name, bar), bar) for name, bar in request.minimums.items()]
    checks = [_check(measure, bar, _measured(db, entrant, measure)) for measure, bar in bars]
    summary = summarise(db, entrant.run, quote_errors=False)
    notes = list(summary.cautions)
    if request.against is not None:
        other = _entrant(db, request.against, request.against_model, "--against-model")
        if other.id == entrant.id:
            raise MedreviewError(f"{entrant.name} cannot be set against itself. Name another run.")
        pairing = Pairing(db, entrant, other, same_ids=request.same_ids)
        checks.append(_check(REWARD, 0 - (request.margin or 0.0), _measured_lead(db, pairing), other))
        notes += _pairing_notes(pairing)
    if summary.ratings and any(check.basis == "panel" for check in checks):
        notes.append(
            f"The panel's figures make no use of the run's {count(summary.ratings, 'rating')}. Correcting "
            f"them takes a random sample of {MIN_SAMPLE} and, for a comparison, one audit of both runs."
        )
    passed = all(check.passed for check in checks)
    return Gate(run=entrant.run.id, name=entrant.name, passed=passed, checks=checks, notes=notes)


def _refuse_nonsense(request: GateRequest) -> None:
    if request.against is None and (request.margin is not None or request.against_model is not None):
        raise MedreviewError("A margin or a second model needs a run to compare with (--against RUN).")
    if request.against is None and request.same_ids:
        raise MedreviewError("Pairing by ids needs a run to compare with (--against RUN).")
    if request.against is None and not request.minimums:
        raise MedreviewError(
            "A gate needs a bar. Give a least score (--min DIMENSION=VALUE), "
            "or a run to compare with (--against RUN)."
        )
    if not 0 <= (request.margin or 0) <= 1:
        raise MedreviewError("The margin is in reward, which runs from 0 to 1. Give one such as 0.02.")


def _measure(run: Run, name: str, bar: float) -> Dimension:
    measures = {"reward": REWARD}
    if task := grader_of(run.task):
        measures[task.headline] = REWARD
    measures |= {dimension.name: dimension for dimension in run.task.rubric.dimensions}
    measure = {dimension_key(known): measure for known, measure in measures.items()}.get(dimension_key(name))
    if measure is None:
        raise MedreviewError(f"{run.title} has no dimension {name!r}. Use one of {listing(measures)}.")
    low, high = measure.scale
    if not low <= bar <= high:
        raise MedreviewError(f"{bar:g} is not on the scale of {name}. Give a bar from {low} to {high}.")
    return measure


def _entrant(db: Database, run: str, model: str | None, flag: str) -> Entrant:
    """One model. In the mean of several, a good one could carry a bad one through."""
    entrants = entrants_of(db, [stored := run_queries.get_run(db, run)])
    chosen = [entrant for entrant in entrants if model in (None, entrant.model)]
    if len(chosen) != 1:
        fault = "holds several models" if model is None else f"has no model {model!r}"
        models = listing(entrant.model for entrant in entrants)
        raise MedreviewError(f"{stored.title} {fault}. Name one ({flag} NAME): {models}.")
    if stored.writer.kind == "imported":
        return replace(chosen[0], name=stored.title) if chosen[0].is_whole_run else chosen[0]
    planned = _with_unwritten(db, chosen[0].matrix)
    return replace(chosen[0], name=stored.title, matrix=planned, run_matrix=planned)


def _with_unwritten(db: Database, matrix: ScoreMatrix) -> ScoreMatrix:
    """With an empty row for each output that was planned and has not been written."""
    written = Counter(matrix.items.tolist())
    unwritten = [
        (position, key, dialogue)
        for position, key, dialogue in run_queries.item_keys(db, matrix.run.id)
        for _ in range(matrix.run.rollouts - written[position])
    ]
    if not unwritten:
        return matrix

    def padded(column: Texts, filler: object) -> Texts:
        return np.concatenate([column, np.full((len(unwritten), *column.shape[1:]), filler)])

    positions, keys, dialogues = zip(*unwritten, strict=True)
    return ScoreMatrix(
        run=matrix.run,
        ids=padded(matrix.ids, ""),
        items=padded(matrix.items, positions),
        status=padded(matrix.status, "unwritten"),
        lengths=padded(matrix.lengths, 0),
        keys=padded(matrix.keys, keys),
        dialogues=padded(matrix.dialogues, dialogues),
        subsets=padded(matrix.subsets, ""),
        models=padded(matrix.models, matrix.run.writer.name),
        facts={name: padded(column, "") for name, column in matrix.facts.items()},
        marks={name: padded(column, np.nan) for name, column in matrix.marks.items()},
        scores=padded(matrix.scores, np.nan),
    )


def _measured(db: Database, entrant: Entrant, measure: Dimension) -> Measured:
    if measure is REWARD and (obstacle := _unbounded(entrant)):
        return Measured(Figure(reason=obstacle), "answer key")
    return mean_of(db, entrant, measure)


def _measured_lead(db: Database, pairing: Pairing) -> Measured:
    entrant, other = pairing.first, pairing.second
    is_graded, unlike = bool(entrant.run.task.grader), likeness.unlike(entrant.run, other.run)
    obstacle = _unbounded(entrant) or _unbounded(other)
    if "source of the reward" in unlike:
        obstacle = "one run's reward is from judges, and the other's from an answer key"
    elif "rubric" in unlike and not is_graded:
        obstacle = "the runs have different rubrics, so their rewards mean different things"
    if obstacle:
        return Measured(Figure(reason=obstacle), "answer key" if is_graded else "panel")
    return lead_over(db, pairing)


def _unbounded(entrant: Entrant) -> str | None:
    """An import's own rewards may be on any scale, and then nothing says what the worst one is."""
    rewards = entrant.matrix.rewards
    return f"{entrant.name} has rewards outside 0 to 1" if np.any((rewards < 0) | (rewards > 1)) else None


def _check(measure: Dimension, bar: float, measured: Measured, other: Entrant | None = None) -> GateCheck:
    figure = measured.figure
    bound = figure.low if measure.higher_is_better else figure.high
    passed = bound is not None and direction(measure) * (bound - bar) >= -TOLERANCE
    subject = f"reward minus that of {other.name}" if other else measure.name
    if bound is None:
        sentence = f"{subject} cannot be tested: {figure.reason}."
    else:
        sentence = f"{subject} is {_finding(measure, measured, bound, bar, passed)}"
    if measured.missing:
        sentence += (
            f" Missing or not fully scored, and so counted against it: {count(measured.missing, 'output')}."
        )
    if not measured.blind:
        sentence += " Some of the ratings were not blind."
    return GateCheck(
        name=measure.name,
        against=other.run.id if other else None,
        passed=passed,
        basis=measured.basis,
        figure=figure,
        bound=bound,
        bar=bar,
        missing=measured.missing,
        sentence=sentence,
    )


def _finding(measure: Dimension, measured: Measured, bound: float, bar: float, passed: bool) -> str:
    # Rounding must not hide on which side of the bar the bound lies.
    digits = 3 if measure is REWARD else 2
    while abs(bound - bar) > TOLERANCE and (round(bound, digits) - bar) * (bound - bar) <= 0:
        digits += 1
    figure = measured.figure
    value, low, high = (number(part, digits=digits) for part in (figure.value, figure.low, figure.high))
    end, wanted = ("low", "at least") if measure.higher_is_better else ("high", "at most")
    return (
        f"{value} (95% interval {low} to {high}), {_BY[measured.basis]}. "
        f"The {end} end {'is' if passed else 'must be'} {wanted} {f'{bar:g}'.replace('-', '−')}."
    )


def _pairing_notes(pairing: Pairing) -> list[str]:
    notes, entrant, other = [], pairing.first, pairing.second
    if unlike := likeness.unlike(entrant.run, other.run):
        notes.append(f"Not like for like: the runs differ in {listing(unlike)}.")
    if "judges" in unlike and (shared := shared_judges([entrant.run, other.run], panel_only=True)):
        notes.append(f"The comparison uses only the judges that are on both panels: {listing(shared)}.")
    if pairing.unshared_items and not pairing.unpaired_ids:
        unshared = count(pairing.unshared_items, "item")
        notes.append(f"The comparison leaves out {unshared} that only one of the two was given.")
    return notes + likeness.pairing_cautions(
        pairing.paired_by_id, pairing.unpaired_ids, pairing.other_references
    )
