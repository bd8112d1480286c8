"""What clinicians' ratings have shown about one judge, wherever it has been used.

A judge's id is the hash of its recipe, so one with another prompt or model has a record of its own. An
imported judge has none: it is known only by a name, which two files may give to different things.
"""

from datetime import datetime
from typing import Literal

from medreview.analysis.agreement import Agreement, agreement
from medreview.analysis.summary import usage_of
from medreview.records import Audit, Figure, Record, Rubric, Run, RunJudge
from medreview.stats.assessment import Uses
from medreview.store import rating_queries, run_queries, score_queries
from medreview.store.database import Database


class DimensionRecord(Record):
    qwk: Figure
    uses: Uses
    # Most ratings are one score, so kappa can be low for a good judge.
    ceiling: bool


class Showing(Record):
    """How a judge did against the clinicians of one run or audit."""

    scope: str
    kind: Literal["run", "audit"]
    title: str
    created: datetime
    rubric: Rubric
    # Rated outputs that it scored and that count for it; and those that do not, since they taught it.
    rated: int
    taught: int
    # Dollars for one output, where that is known.
    cost: float | None
    dimensions: dict[str, DimensionRecord]


class TrackRecord(Record):
    judge: str
    # Dollars for one output in the latest run where that is known, rated or not.
    cost: float | None
    # The newest first.
    showings: list[Showing]


def track_record(db: Database, judge_id: str) -> TrackRecord:
    runs = runs_judged_by(db, judge_id)
    showings = [showing(db, judge_id, place) for place in rated_places(db, runs)]
    costs = (_cost(db, run, judge_id) for run in runs)
    return TrackRecord(
        judge=judge_id,
        cost=next((cost for cost in costs if cost is not None), None),
        showings=sorted(filter(None, showings), key=lambda shown: shown.created, reverse=True),
    )


def runs_judged_by(db: Database, judge_id: str) -> list[Run]:
    """The newest first."""
    ids = [judge.run for judge in db.find(RunJudge, id=judge_id) if not judge.is_imported]
    return run_queries.find_runs(db, id=ids) if ids else []


def rated_places(db: Database, runs: list[Run]) -> list[Run | Audit]:
    """Those of the runs that have ratings, and the audits of several of them. The most rated come first.

    An audit of one run would only repeat that run's ratings. One of several also shows how models are ranked.
    """
    ratings, ids = rating_queries.rated_counts(db), {run.id for run in runs}
    audits = [audit for audit in db.find(Audit, "created") if len(audit.runs) > 1 and ids >= set(audit.runs)]

    def size(place: Run | Audit) -> int:
        return sum(ratings.get(run, 0) for run in _run_ids(place))

    places: list[Run | Audit] = [*runs, *audits]
    return sorted(filter(size, places), key=size, reverse=True)


def showing(db: Database, judge_id: str, place: Run | Audit) -> Showing | None:
    """None where no rating counts for the judge."""
    assessed = agreement(db, place.id)
    (judge,) = db.find(RunJudge, run=_run_ids(place)[0], id=judge_id)
    # An audit assesses only the judges that scored all of its runs.
    if judge.name not in assessed.judges:
        return None
    shown = _showing(assessed, judge.name, place)
    return shown if shown.rated else None


def _showing(assessed: Agreement, name: str, place: Run | Audit) -> Showing:
    figures = {dimension: result.judges[name] for dimension, result in assessed.dimensions.items()}
    return Showing(
        scope=place.id,
        kind="audit" if isinstance(place, Audit) else "run",
        title=assessed.title,
        created=place.created,
        rubric=assessed.rubric,
        rated=max((judge.mae.n for judge in figures.values()), default=0),
        taught=max((judge.taught for judge in figures.values()), default=0),
        cost=assessed.costs.get(name),
        dimensions={
            dimension: DimensionRecord(
                qwk=judge.qwk, uses=judge.uses, ceiling=assessed.dimensions[dimension].ceiling
            )
            for dimension, judge in figures.items()
        },
    )


def _run_ids(place: Run | Audit) -> list[str]:
    return place.runs if isinstance(place, Audit) else [place.id]


def _cost(db: Database, run: Run, judge_id: str) -> float | None:
    _, *uses = usage_of(run, score_queries.tallies(db, run.id))
    use = uses[[judge.id for judge in run.judges].index(judge_id)]
    return use.cost / use.calls if use.cost is not None and use.calls else None
