"""What a run inherits from the ratings of other runs, and whether its own ratings bear that out.

Evidence carries over only to the same judge with the very same rubric. It is about other outputs, so it never
enters this run's own figures or verdicts.
"""

import numpy as np

from medreview.analysis.evidence import Evidence, evidence_of
from medreview.analysis.track_record import Showing, rated_places, runs_judged_by, showing
from medreview.audits.design import SHORT_SIZE
from medreview.records import Record, Run, RunJudge
from medreview.scoring.matrix import number
from medreview.stats.arrays import row_means
from medreview.stats.recheck import Recheck, recheck
from medreview.stats.scores import panel_mean
from medreview.stats.thresholds import MIN_TUNING_OUTPUTS
from medreview.stats.tuning import carried_over
from medreview.store import rating_queries
from medreview.store.database import Database

# For each judge. Every one takes a whole analysis, and the saved judge's page has them all.
MOST_SHOWINGS = 3


class InheritedJudge(Record):
    name: str
    # From other runs, the most rated first.
    showings: list[Showing]
    # The rated outputs of this run that count for it.
    rated_here: int
    # By dimension, its kappa here against that in the first of `showings`. Empty until a rating counts.
    rechecks: dict[str, Recheck]


class TunedMean(Record):
    panel: float | None
    # None where the other run gives no fit for this dimension.
    tuned: float | None


class InheritedTuning(Record):
    """This run's mean scores, by the tuned panel that was fitted to another run's ratings."""

    run: str
    title: str
    dimensions: dict[str, TunedMean]


class Inheritance(Record):
    run: str
    judges: list[InheritedJudge]
    tuning: InheritedTuning | None
    # Its outputs can be rated, and fewer have been than a short audit would reach.
    wants_short_audit: bool


def may_inherit(db: Database, run: Run) -> bool:
    """Whether `inheritance` is worth asking for. This computes no figure, so it is quick."""
    if not (rated := rating_queries.rated_counts(db).keys() - {run.id}):
        return False
    return any(other.id in rated for judge in run.judges for other in _relatives(db, run, judge))


def inheritance(db: Database, run: Run) -> Inheritance:
    judges = [_inherited(db, run, judge) for judge in run.judges]
    return Inheritance(
        run=run.id,
        judges=[judge for judge in judges if judge],
        tuning=_tuning(db, run),
        wants_short_audit=_wants_short_audit(db, run),
    )


def outputs_that_count(db: Database, run: Run) -> set[str]:
    """The complete outputs whose ratings would count for every judge of the run."""
    evidence = evidence_of(db, run.id)[1]
    taught = {evidence.ids[row] for rows in evidence.taught.values() for row in np.flatnonzero(rows)}
    return set(evidence.ids) - taught


def _wants_short_audit(db: Database, run: Run) -> bool:
    evidence, useful = evidence_of(db, run.id)[1], outputs_that_count(db, run)
    rated = useful & {rating.output for rating in evidence.ratings}
    has_texts = bool(evidence.column("lengths").any())
    return run.has_ended and has_texts and len(rated) < min(SHORT_SIZE, len(useful))


def _relatives(db: Database, run: Run, judge: RunJudge) -> list[Run]:
    """The other runs in which the same judge was asked the same questions."""
    others = runs_judged_by(db, judge.id) if judge.can_be_called else []
    return [other for other in others if other.id != run.id and other.task.rubric == run.task.rubric]


def _inherited(db: Database, run: Run, judge: RunJudge) -> InheritedJudge | None:
    showings: list[Showing] = []
    for place in rated_places(db, _relatives(db, run, judge)):
        if len(showings) < MOST_SHOWINGS and (shown := showing(db, judge.id, place)):
            showings.append(shown)
    if not showings:
        return None
    showings.sort(key=lambda shown: shown.rated, reverse=True)
    here = showing(db, judge.id, run) if run.id in rating_queries.rated_counts(db) else None
    rechecks = {
        name: recheck(record.qwk, showings[0].dimensions[name].qwk, at_ceiling=record.ceiling)
        for name, record in (here.dimensions if here else {}).items()
    }
    return InheritedJudge(
        name=judge.name, showings=showings, rated_here=here.rated if here else 0, rechecks=rechecks
    )


def _tuning(db: Database, run: Run) -> InheritedTuning | None:
    """From the most rated of the runs with this panel that has a tuned panel."""
    if not run.panel or any(judge.is_imported for judge in run.panel):
        return None
    panel, ratings = {judge.id for judge in run.panel}, rating_queries.rated_counts(db)
    sources = [
        other
        for other in _relatives(db, run, run.panel[0])
        if {judge.id for judge in other.panel} == panel and ratings.get(other.id, 0) >= MIN_TUNING_OUTPUTS
    ]
    for source in sorted(sources, key=lambda other: ratings[other.id], reverse=True):
        there, here = _of_panel(db, source), _of_panel(db, run)
        means = {}
        for dimension in run.task.rubric.dimensions:
            scores = here.scores(dimension)
            tuned = carried_over(there.scores(dimension), scores)
            means[dimension.name] = TunedMean(
                panel=number(row_means(panel_mean(scores.panel)[None])[0]),
                tuned=None if tuned is None else number(row_means(tuned[None])[0]),
            )
        if any(mean.tuned is not None for mean in means.values()):
            return InheritedTuning(run=source.id, title=source.title, dimensions=means)
    return None


def _of_panel(db: Database, run: Run) -> Evidence:
    """With the panel in the order of its ids, since two runs may name and order it differently."""
    evidence = evidence_of(db, run.id)[1]
    names = [judge.name for judge in sorted(run.panel, key=lambda judge: judge.id)]
    return Evidence(evidence.matrices, evidence.kept, evidence.selection, names, evidence.lessons)
