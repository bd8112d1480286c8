"""The figures that a gate tests: a run's mean, and its paired lead over another run.

Elsewhere a missing score is left out of a mean. Here that would let a model pass by failing on its hardest
items. So whatever is missing counts against the run under test: each score that it lacks is the worst on the
scale, and each that the other run lacks is the best. With nothing missing, a figure is the one that the run's
page, Agreement or Compare shows.

Clinicians rate only complete outputs, and a judge's gaps do not bias their corrected figure. So that figure
is taken over what is complete, and then averaged with the worst case for the rest.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from medreview.analysis.by_clinicians import complete_outputs
from medreview.analysis.entrants import Entrant, Pairing, Side
from medreview.analysis.evidence import Evidence, lessons_in, shared_judges
from medreview.audits.counting import select_for_runs
from medreview.records import Dimension, Figure, Rubric
from medreview.scoring.matrix import ScoreMatrix, judge_rewards
from medreview.stats.arrays import BoolArray, FloatArray, IntArray, present, row_means
from medreview.stats.bootstrap import wilson
from medreview.stats.comparison import compare, contrast_of_means
from medreview.stats.estimate import whole_run
from medreview.stats.means import clustered_means
from medreview.stats.scores import Scores
from medreview.stats.thresholds import MIN_DIALOGUES
from medreview.store.database import Database

# What is measured is a dimension of the rubric, or this.
REWARD = Dimension(name="reward", scale=(0, 1))

Basis = Literal["clinician-corrected", "clinicians", "panel", "answer key"]


@dataclass(frozen=True)
class Measured:
    figure: Figure
    basis: Basis
    # Outputs that count against the run for what they lack.
    missing: int = 0
    # False where a rating behind the figure came after seeing the judges or the key.
    blind: bool = True


def mean_of(db: Database, entrant: Entrant, measure: Dimension) -> Measured:
    matrix, panel = entrant.matrix, [judge.name for judge in entrant.run.panel]
    is_graded = measure is REWARD and bool(entrant.run.task.grader)
    if not is_graded and (rated := _mean_by_clinicians(db, entrant, measure)):
        return rated
    if not is_graded and not panel:
        return Measured(
            Figure(reason="no judge has scored it, and clinicians have rated too little"), "panel"
        )
    values, missing = _filled(matrix, measure, panel, at_best=False)
    figure = _mean(values, missing, matrix.groups, _ends(measure, matrix))
    return Measured(figure, "answer key" if is_graded else "panel", int(missing.sum()))


def lead_over(db: Database, pairing: Pairing) -> Measured:
    """The first's reward minus the second's, dialogue by dialogue. They must get rewards in the same way."""
    entrant, other, sides = pairing.first, pairing.second, pairing.sides
    rows, other_rows = (side.shared for side in sides)
    judges = shared_judges([entrant.run, other.run], panel_only=True)
    basis: Basis = "answer key" if entrant.run.task.grader else "panel"
    if pairing.unpaired_ids and not rows.any():
        return Measured(Figure(reason="without inputs, nothing shows that the runs share an item"), basis)
    if not rows.any():
        return Measured(Figure(reason="the runs share no item; use the same data and seed for both"), basis)
    if basis == "panel" and (rated := _lead_by_clinicians(db, sides, judges)):
        return rated
    if basis == "panel" and not judges:
        return Measured(Figure(reason="their panels share no judge; have the same judge score both"), basis)

    values, missing = _filled(entrant.matrix, REWARD, judges, at_best=False)
    other_values, other_missing = _filled(other.matrix, REWARD, judges, at_best=True)
    groups, other_groups = (side.dialogues for side in sides)
    contrast = contrast_of_means(
        values[rows], groups[rows], other_values[other_rows], other_groups[other_rows]
    )
    scored = np.intersect1d(groups[rows & ~missing], other_groups[other_rows & ~other_missing])
    figure = (
        _too_few(contrast.difference, len(scored)) if len(scored) < MIN_DIALOGUES else contrast.difference
    )
    return Measured(figure, basis, int(missing[rows].sum() + other_missing[other_rows].sum()))


def _mean_by_clinicians(db: Database, entrant: Entrant, measure: Dimension) -> Measured | None:
    matrix, run = entrant.matrix, entrant.run
    complete, (worst, best) = matrix.status == "ok", _ends(measure, matrix)
    selection = select_for_runs(db, [run.id], complete_outputs(entrant.run_matrix))
    evidence = Evidence(
        [matrix], [complete], selection, [judge.name for judge in run.panel], lessons_in(db, [run])
    )
    if not evidence.ratings:
        return None
    scores, blind = _scores(evidence, measure), all(rating.blind for rating in evidence.ratings)
    if scores.is_all_rated:
        values = np.full(len(complete), worst)
        values[complete] = row_means(scores.humans)
        figure = _mean(values, ~complete, matrix.groups, (worst, best))
        return Measured(figure, "clinicians", int(np.sum(~complete)), blind)
    estimate = whole_run(scores, half_width=measure.span)
    # Ratings that taught a judge may leave too few to correct it by. They still speak for themselves.
    is_corrected = estimate.corrected.value is not None
    mean = estimate.corrected if is_corrected else estimate.clinicians_only
    if mean.value is None:
        return None
    figure = _averaged_with(mean, worst, share=float(np.mean(~complete)))
    return Measured(
        figure, "clinician-corrected" if is_corrected else "clinicians", int(np.sum(~complete)), blind
    )


def _lead_by_clinicians(db: Database, sides: tuple[Side, Side], judges: list[str]) -> Measured | None:
    """A dialogue for which either run lacks an output counts as the largest possible loss."""
    runs = [side.entrant.run for side in sides]
    if runs[0].id == runs[1].id:
        outputs = complete_outputs(sides[0].entrant.run_matrix)
    else:
        outputs = {output for side in sides for output in side.entrant.matrix.ids[side.complete]}
    selection, lessons = select_for_runs(db, [run.id for run in runs], outputs), lessons_in(db, runs)
    spoilt = np.union1d(*(side.dialogues[side.incomplete] for side in sides))
    kept = [side.complete & ~np.isin(side.dialogues, spoilt) for side in sides]
    evidence = [
        Evidence([side.entrant.matrix], [rows], selection, judges, lessons)
        for side, rows in zip(sides, kept, strict=True)
    ]
    if not all(of_side.ratings for of_side in evidence):
        return None
    scores = [
        replace(_scores(of_side, REWARD), groups=side.dialogues[rows])
        for side, of_side, rows in zip(sides, evidence, kept, strict=True)
    ]
    is_all_rated = all(of_side.is_all_rated for of_side in scores)
    if is_all_rated:
        # Nothing was left out, so it cannot matter how the ratings were selected.
        scores = [replace(of_side, sample=np.ones(len(of_side.groups), bool)) for of_side in scores]
    difference = compare(*scores)
    lead = difference.clinicians.difference
    if lead.value is None:
        # As for a mean, the ratings that taught a judge count where no judge has a part.
        return _lead_by_clinicians(db, sides, []) if any(of_side.taught for of_side in evidence) else None
    worst, best = _ends(REWARD, sides[0].entrant.matrix)
    return Measured(
        _averaged_with(lead, worst - best, share=len(spoilt) / (len(spoilt) + difference.dialogues)),
        "clinicians" if is_all_rated or not judges else "clinician-corrected",
        sum(int(side.incomplete.sum()) for side in sides),
        all(rating.blind for of_side in evidence for rating in of_side.ratings),
    )


def _scores(evidence: Evidence, measure: Dimension) -> Scores:
    if measure is not REWARD:
        return evidence.scores(measure)
    rubric = evidence.runs[0].task.rubric
    by_dimension = [evidence.scores(dimension) for dimension in rubric.dimensions]

    def rewards(tables: list[FloatArray]) -> FloatArray:
        """Only of those who scored every dimension, since the one that is left out may be the worst."""
        scores = np.stack(tables, axis=-1)
        return np.where(present(scores).all(axis=-1), judge_rewards(scores, rubric), np.nan)

    return replace(
        by_dimension[0],
        dimension=REWARD,
        humans=rewards([scores.humans for scores in by_dimension]),
        judges=rewards([scores.judges for scores in by_dimension]),
    )


def _filled(
    matrix: ScoreMatrix, measure: Dimension, judges: list[str], *, at_best: bool
) -> tuple[FloatArray, BoolArray]:
    """A value for every output, with each missing score at one end of its scale; and which lacked any."""
    run, rubric, complete = matrix.run, matrix.run.task.rubric, matrix.status == "ok"
    if measure is REWARD and run.task.grader:
        known = complete & present(matrix.rewards)
        return np.where(known, matrix.rewards, float(at_best)), ~known
    scores = matrix.scores[:, [judge.name in judges for judge in run.judges]]
    lacking = ~present(scores) | ~complete[:, None, None]
    filled = np.where(lacking, _extremes(rubric, at_best=at_best), scores)
    if measure is REWARD:
        return judge_rewards(filled, rubric).mean(axis=1), np.asarray(lacking.any(axis=(1, 2)))
    index = rubric.dimensions.index(measure)
    return filled[:, :, index].mean(axis=1), np.asarray(lacking[:, :, index].any(axis=1))


def _extremes(rubric: Rubric, *, at_best: bool) -> FloatArray:
    worst = np.array([dimension.worst for dimension in rubric.dimensions], float)
    return np.array([sum(dimension.scale) for dimension in rubric.dimensions]) - worst if at_best else worst


def _ends(measure: Dimension, matrix: ScoreMatrix) -> tuple[float, float]:
    """The worst value that an output can have, and the best."""
    task = matrix.run.task
    if measure is REWARD and not task.grader:
        return float(judge_rewards(_extremes(task.rubric, at_best=False), task.rubric)), 1.0
    return float(measure.worst), float(sum(measure.scale) - measure.worst)


def _mean(values: FloatArray, missing: BoolArray, groups: IntArray, ends: tuple[float, float]) -> Figure:
    figure = clustered_means({"mean": values}, groups, on_scale=["mean"])["mean"]
    if (scored := len(np.unique(groups[~missing]))) < MIN_DIALOGUES:
        return _too_few(figure, scored)
    if figure.low is not None and not missing.any():
        return figure
    # Identical scores give no interval. So allow for the share of dialogues, at either end of the scale,
    # that a sample of this size can miss. A run with gaps gets that too, lest one gap among identical
    # scores buy it a narrower interval.
    mean, unseen = float(values.mean()), wilson(0, len(np.unique(groups)))[1]
    reach = [mean + unseen * (end - mean) for end in ends]
    reach += [end for end in (figure.low, figure.high) if end is not None]
    return figure.but(low=min(reach), high=max(reach), reason=None)


def _too_few(figure: Figure, scored: int) -> Figure:
    reason = f"an interval needs {MIN_DIALOGUES} dialogues with scores, and there are {scored}"
    return figure.but(low=None, high=None, reason=reason)


def _averaged_with(figure: Figure, worst: float, share: float) -> Figure:
    """For a whole of which `share` is at `worst`, and the figure is about the rest."""
    parts = {"value": figure.value, "low": figure.low, "high": figure.high}
    return figure.but(
        **{name: part + share * (worst - part) for name, part in parts.items() if part is not None}
    )
