"""Which runs belong on one leaderboard, and how each model stands there."""

from collections import Counter, defaultdict
from collections.abc import Collection

from medreview.analysis.by_clinicians import ByClinicians, by_clinicians, complete_outputs
from medreview.analysis.entrants import Entrant, has_same_items
from medreview.analysis.likeness import unlike
from medreview.analysis.summary import Summary, figures_of, metric_titles, summaries
from medreview.audits.counting import RatedRuns, Selection
from medreview.records import Record, Run
from medreview.store import rating_queries, score_queries
from medreview.store.database import Database
from medreview.tasks.catalogue import grader_of
from medreview.text import listing

_NAMELESS_TASK = "imported"


class LeaderboardEntry(Record):
    # What a `Pair` calls it. For a run of one model, that is the run's id.
    id: str
    name: str
    # False for one of several models in a run. Its summary is then of its own outputs.
    is_whole_run: bool
    summary: Summary
    titles: dict[str, str]
    # The share of outputs that failed, or came back empty or cut off.
    failure_rate: float | None
    # None where its run has no rating.
    clinicians: ByClinicians | None
    own_judges: list[str]
    ranking_caution: str | None
    # How it differs, other than in its model, from the one named in `set_against`.
    unlike: list[str]
    set_against: str


def boards(runs: list[Run]) -> dict[str, list[str]]:
    """The ids of each leaderboard's runs, in the order given.

    There is a board for each task. Imports that name no task share one only where they share a dimension.
    """
    nameless: dict[str, set[str]] = {}
    members: dict[str, list[str]] = {}
    for run in runs:
        board = run.task.title if grader_of(run.task) else run.task.name
        if board == _NAMELESS_TASK:
            names = [dimension.name.casefold() for dimension in run.task.rubric.dimensions]
            keys = run.task.rubric.by_key.keys()
            related = [title for title, known in nameless.items() if known.intersection(keys)]
            if related:
                board = related[0]
            elif nameless:
                board = f"{board} ({listing(names, 3)})"
            nameless.setdefault(board, set()).update(keys)
        members.setdefault(board, []).append(run.id)
    return members


def best_first(db: Database, runs: list[Run]) -> list[str]:
    """The runs' ids, by the reward of each one's best model. Those with none come last."""
    # Runs can be read together where their rewards have one formula.
    alike = defaultdict(list)
    for run in runs:
        scales = tuple((d.name, d.scale, d.higher_is_better) for d in run.task.rubric.dimensions)
        alike[None if run.task.grader else scales].append(run)
    best = dict.fromkeys((run.id for run in runs), float("-inf"))
    for formula, group in alike.items():
        rubric = None if formula is None else group[0].task.rubric
        for run_id, reward in score_queries.mean_rewards(db, [run.id for run in group], rubric):
            # Rounded, so that runs which tie keep their order, and none slips between two pages.
            best[run_id] = max(best[run_id], round(reward, 9))
    return sorted(best, key=lambda run_id: -best[run_id])


def leaderboard(
    db: Database, entrants: list[Entrant], same_ids: Collection[str] = ()
) -> list[LeaderboardEntry]:
    """The best first, each set against the first of `entrants`.

    `same_ids` has the ids of the entrants whose items may be paired with the first's by their ids.
    """
    matrices = {entrant.run.id: entrant.run_matrix for entrant in entrants}
    of_runs = {summary.run: summary for summary in summaries(db, [m.run for m in matrices.values()])}
    rated = RatedRuns(db, list(matrices))
    selections = {run: rated.select([run], complete_outputs(matrix)) for run, matrix in matrices.items()}
    entries = [
        _entry(db, entrant, of_runs[entrant.run.id], selections[entrant.run.id], entrants[0], same_ids)
        for entrant in entrants
    ]
    return sorted(entries, key=_merit, reverse=True)


def _merit(entry: LeaderboardEntry) -> tuple[float, float]:
    """The reward. The clinicians' scores order the models that have none."""
    reward = entry.summary.metrics["reward"].value
    rated = entry.clinicians.reward.value if entry.clinicians else None
    return (float("-inf") if reward is None else reward, rated or 0)


def _entry(
    db: Database,
    entrant: Entrant,
    of_run: Summary,
    selection: Selection,
    reference: Entrant,
    same_ids: Collection[str],
) -> LeaderboardEntry:
    run, task = entrant.run, grader_of(entrant.run.task)
    summary = of_run if entrant.is_whole_run else _summary_of_model(db, entrant, of_run, selection)
    differences = unlike(reference.run, run)
    if not has_same_items(db, entrant, reference, same_ids=entrant.id in same_ids):
        differences.append("items")
    return LeaderboardEntry(
        id=entrant.id,
        name=entrant.name,
        is_whole_run=entrant.is_whole_run,
        summary=summary,
        titles=metric_titles(run),
        failure_rate=1 - summary.statuses.get("ok", 0) / summary.outputs if summary.outputs else None,
        clinicians=by_clinicians(db, entrant, selection) if of_run.ratings else None,
        own_judges=entrant.own_judges,
        ranking_caution=task.caution(run.task) if task else None,
        unlike=differences,
        set_against=reference.name,
    )


def _summary_of_model(db: Database, entrant: Entrant, of_run: Summary, selection: Selection) -> Summary:
    matrix, run = entrant.matrix, entrant.run
    scored, metrics, dimensions = figures_of(matrix, rating_queries.disputed_items(db, [run.id])[run.id])
    outputs = set(matrix.ids)
    return of_run.but(
        name=entrant.name,
        model=entrant.model,
        outputs=len(outputs),
        planned=len(outputs),
        scored=scored,
        statuses=dict(Counter(matrix.status.tolist())),
        ratings=sum(rating.output in outputs for rating in (*selection.ratings, *selection.set_apart)),
        metrics=metrics,
        dimensions=dimensions,
    )
