"""Judges side by side on the same rated outputs, with what each costs.

The Agreement page takes each judge on all that it scored. To choose between judges, they must be on the same
outputs: those that every one of them scored. A judge that lacks most of the rated outputs is set aside, or it
would leave the others too few. A judge is set against the reference only on dialogues that taught neither.
"""

import numpy as np

from medreview.analysis.agreement import costs_of
from medreview.analysis.evidence import Evidence, evidence_of
from medreview.models.services import destination
from medreview.records import PANEL, Dimension, Figure, Record
from medreview.stats.agreement import mae, qwk
from medreview.stats.arrays import present
from medreview.stats.pairs import Ratings
from medreview.stats.scores import panel_mean
from medreview.stats.thresholds import MAX_UNSCORED
from medreview.store import score_queries
from medreview.store.database import Database

_NO_SHARED = "no rated output counts for every judge"


class PairedFigures(Record):
    qwk: Figure
    mae: Figure
    # Its kappa minus the reference's. None for the reference itself.
    qwk_gap: Figure | None


class Contender(Record):
    on_panel: bool
    # Dollars for one output, where that is known.
    cost: float | None
    # Rated outputs for which it lacks a score.
    unscored: int
    # Outputs of the whole run or runs that it has not been sent.
    unasked: int
    hosts: list[str]
    dimensions: dict[str, PairedFigures]


class TrialResult(Record):
    scope: str
    title: str
    runs: list[str]
    rated: int
    # Rated outputs that are left out for a judge, since their dialogues taught it.
    taught: int
    # What the others are set against: the panel, its only judge, or else the first judge.
    reference: str | None
    judges: dict[str, Contender]


def trial_result(db: Database, scope: str) -> TrialResult:
    audit, evidence = evidence_of(db, scope)
    runs, costs = evidence.runs, costs_of(db, evidence)
    names = [*evidence.judge_names, *([PANEL] if len(evidence.panel_names) > 1 else [])]
    reference = PANEL if PANEL in names else next(iter(evidence.panel_names or names), None)
    dimensions = runs[0].task.rubric.dimensions
    figures = {d.name: _paired(evidence, d, names, reference) for d in dimensions if reference}
    rated = sorted({evidence.row_of[rating.output] for rating in evidence.ratings})

    def contender(name: str) -> Contender:
        members = evidence.panel_names if name == PANEL else [name]
        scores = np.hstack([evidence.judged(dimension, members)[rated] for dimension in dimensions])
        callable_here = [j for run in runs for j in run.judges if j.name == name and j.can_be_called]
        return Contender(
            on_panel=name == PANEL or name in evidence.panel_names,
            cost=costs.get(name),
            unscored=np.isnan(scores).any(axis=1).sum(),
            unasked=sum(score_queries.never_asked(db, judge.run, judge.id) for judge in callable_here),
            hosts=sorted({destination(judge.spec) for judge in callable_here if judge.spec.base_url}),
            dimensions={dimension: of_all[name] for dimension, of_all in figures.items()},
        )

    return TrialResult(
        scope=audit.id if audit else runs[0].id,
        title=audit.name if audit else runs[0].title,
        runs=[run.id for run in runs],
        rated=len(rated),
        taught=evidence.scores(dimensions[0]).taught_any(evidence.judge_names)[rated].sum(),
        reference=reference,
        judges={name: contender(name) for name in names},
    )


def _paired(
    evidence: Evidence, dimension: Dimension, names: list[str], reference: str
) -> dict[str, PairedFigures]:
    scores = evidence.scores(dimension)
    ratings, panels = Ratings(scores), scores.panels()
    given = {name: panel_mean(panels[name])[ratings.rows] for name in names}
    compared = [name for name in names if np.sum(~present(given[name])) <= MAX_UNSCORED * len(ratings.rows)]
    scored_by_all = np.ones(len(ratings.rows), bool)
    for name in compared:
        scored_by_all &= present(given[name])

    lacking = Figure(reason="it lacks most of the rated outputs")
    figures = dict.fromkeys(names, PairedFigures(qwk=lacking, mae=lacking, qwk_gap=None))
    for name in compared:
        taught = scores.taught_scorer(name) | scores.taught_scorer(reference)
        shared = scored_by_all & ~taught[ratings.rows]
        kappa, to_beat = (
            qwk(ratings.against_each(given[n]).within(shared, _NO_SHARED)) for n in (name, reference)
        )
        figures[name] = PairedFigures(
            qwk=kappa.figure(),
            mae=mae(ratings.against_mean(given[name]).within(shared, _NO_SHARED)).figure(),
            qwk_gap=(kappa - to_beat).figure() if name != reference and reference in compared else None,
        )
    return figures
