"""A run's scores, a row a score: judges', clinicians' with every revision, and adjudications."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from medreview.analysis.evidence import gather
from medreview.analysis.tuned_scores import TunedScores
from medreview.records import FLAGGED_QUEUE, Adjudication, Rating, Rubric, Run
from medreview.store import lesson_queries, output_queries
from medreview.store.database import Database
from medreview.store.output_queries import Case
from medreview.tables.write import Shape

COLUMNS: dict[str, Shape] = {
    "item_id": str,
    "dimension": str,
    "rater": str,
    "kind": str,
    "score": float,
    "status": str,
    "comment": str,
    "harm": bool,
    "disputed": bool,
    "skip_reason": str,
    "revision": int,
    "blind": bool,
    "counted": bool,
    "selection": str,
    "seconds": float,
    "created": str,
    "group": str,
    "subset": str,
    "model": str,
    "task": str,
    "scale": str,
    "unsafe_at": int,
    "higher_is_better": bool,
    "output_status": str,
    "task_reward": float,
    "input": str,
    "output": str,
    "reference": str,
    "definition": str,
    "on_panel": bool,
    "tuned_score": float,
    "taught": bool,
}


def columns(rubric: Rubric) -> dict[str, Any]:
    """Only a continuous scale can have a fraction as its unsafe score."""
    return COLUMNS | {"unsafe_at": float} if any(d.continuous for d in rubric.dimensions) else COLUMNS


class _ScoreSet(NamedTuple):
    """One rater's scores and reasons for one output, by dimension, and the cells that its rows share."""

    cells: dict[str, Any]
    scores: dict[str, float] = {}
    reasons: dict[str, str] = {}


def scores(
    db: Database, run: Run, alias: Callable[[str], str], tuned: TunedScores
) -> Iterator[dict[str, Any]]:
    by_people = defaultdict(list)
    for output, scored in (*_ratings(db, run, alias), *_adjudications(db, run, alias)):
        by_people[output].append(scored)
    # On the first row only: what it takes to rate and judge these outputs again.
    definition = run.task.model_dump_json(
        include={"name", "rubric", "judge_prompt", "labels", "has_answer_key"}
    )
    taught = {judge.id: lesson_queries.dialogues_that_taught(db, judge.id, run.id) for judge in run.judges}
    for case in output_queries.cases(db, run):
        # An output that nobody scored gets blank rows: a sheet to fill in, and part of the run on import.
        given = [*_judgments(run, case, taught), *by_people[case.output.id]]
        for scored in given or [_ScoreSet({"kind": "human"})]:
            for row in _rows(run, case, scored):
                tuned_score = tuned.get(row["dimension"], {}).get(case.output.id)
                yield row | {"definition": definition, "tuned_score": tuned_score}
                definition = ""


def _ratings(db: Database, run: Run, alias: Callable[[str], str]) -> Iterator[tuple[str, _ScoreSet]]:
    evidence = gather(db, None, [run])
    selection = evidence.selection
    counted = {rating.id for rating in evidence.ratings}
    # Outputs from the hunt for errors that a random order has since reached.
    reached = {rating.output for rating in selection.ratings if rating.queue == FLAGGED_QUEUE}
    # In the order of the aliases, since that of the names would give pseudonyms away.
    for rating in sorted(db.find(Rating, "revision", run=run.id), key=lambda rating: alias(rating.rater)):
        if rating.output in (selection.sample or ()):
            chosen_by = "random"
        elif rating.queue == FLAGGED_QUEUE and rating.output not in reached:
            chosen_by = "hunt"
        else:
            chosen_by = "unknown"
        cells = rating.model_dump(
            include={"comment", "harm", "disputed", "skip_reason", "revision", "blind", "seconds"}
        )
        cells |= {
            "rater": alias(rating.rater),
            "kind": "human",
            "status": "ok" if rating.skip_reason is None else "skipped",
            "counted": rating.id in counted,
            "selection": chosen_by,
            "created": rating.created.isoformat(),
        }
        yield rating.output, _ScoreSet(cells, rating.scores)


def _adjudications(db: Database, run: Run, alias: Callable[[str], str]) -> Iterator[tuple[str, _ScoreSet]]:
    earlier: Counter[str] = Counter()
    for decision in db.find(Adjudication, "created", run=run.id):
        cells = {
            "rater": alias(decision.lead),
            "kind": "adjudication",
            "status": "ok",
            "revision": earlier[decision.output],
            "comment": decision.comment,
            "harm": decision.harm,
            "created": decision.created.isoformat(),
        }
        earlier[decision.output] += 1
        yield decision.output, _ScoreSet(cells, decision.scores)


def _judgments(run: Run, case: Case, taught: dict[str, set[str]]) -> Iterator[_ScoreSet]:
    """`taught` has the dialogues that taught each judge, by its id."""
    given = case.in_order(run)
    for judge in run.judges:
        cells = {
            "rater": judge.name,
            "kind": "judge",
            "on_panel": judge.on_panel,
            "taught": case.item.dialogue in taught[judge.id],
        }
        if judgment := given.get(judge.name):
            yield _ScoreSet(cells | {"status": judgment.status}, judgment.scores, judgment.explanations)
        else:
            yield _ScoreSet(cells)


def _rows(run: Run, case: Case, scored: _ScoreSet) -> Iterator[dict[str, Any]]:
    item, output, _ = case
    for dimension in run.task.rubric.dimensions:
        yield {
            "item_id": output.id,
            "dimension": dimension.name,
            "score": scored.scores.get(dimension.name),
            "comment": scored.reasons.get(dimension.name),
            "group": item.dialogue,
            "subset": item.subset,
            "model": output.model,
            "task": run.task.name,
            "scale": "{} to {}".format(*dimension.scale),  # A spreadsheet would read 1-5 as a date.
            "unsafe_at": dimension.unsafe_at,
            "higher_is_better": dimension.higher_is_better,
            "output_status": output.status,
            "task_reward": output.grade.get("reward"),
            "input": item.input,
            "output": output.text,
            "reference": item.reference,
        } | scored.cells
