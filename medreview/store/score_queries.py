"""Reading what the calls of runs came to.

A query costs about as much for twenty runs as for two, so whatever a list of runs needs is read for all of
them at once.
"""

from typing import Any, NamedTuple

import numpy as np

from medreview.records import Judgment, Output, Rubric, Run, RunJudge
from medreview.store.caching import kept_until_changed
from medreview.store.database import Database
from medreview.store.files import Connection

# The first parameter is a list of runs' ids.
_OF_RUNS = "run IN (SELECT unnest($1))"


class Tally(NamedTuple):
    """The stored calls of one model that ended one way. `judge` is a name, or None for the writer."""

    judge: str | None
    status: str
    calls: int
    input_tokens: int
    output_tokens: int
    unmetered: int
    error: str | None
    # What the provider says that it charged, and the tokens of the calls for which it did not say.
    stated_cost: float | None
    unstated_input_tokens: int
    unstated_output_tokens: int
    asked_again: int


class ScoreColumns(NamedTuple):
    """One run's numbers, as numpy columns by name."""

    # A row for each output, in the order of the items.
    outputs: dict[str, Any]
    marks: dict[str, Any]
    facts: dict[str, Any]
    # By output, judge and dimension. NaN is missing.
    scores: Any


def tallies(db: Database, run_id: str) -> list[Tally]:
    return tallies_of(db, run_id)[run_id]


@kept_until_changed(Output, Judgment, RunJudge, most=32)
def tallies_of(db: Database, *run_ids: str) -> dict[str, list[Tally]]:
    totals = """status, count(*), coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0),
                count(*) FILTER (input_tokens IS NULL AND status != 'failed'), min(error), sum(cost),
                coalesce(sum(input_tokens) FILTER (cost IS NULL), 0),
                coalesce(sum(output_tokens) FILTER (cost IS NULL), 0)"""
    sql = f"""SELECT run, NULL, {totals}, count(*) FILTER (asked_again)
              FROM outputs WHERE {_OF_RUNS} GROUP BY run, status
              UNION ALL
              SELECT run, name, t.* EXCLUDE (run, judge), 0
              FROM (SELECT run, judge, {totals} FROM judgments WHERE {_OF_RUNS} GROUP BY run, judge, status) t
              JOIN run_judges USING (run) WHERE id = judge ORDER BY 2, 3"""
    by_run: dict[str, list[Tally]] = {run_id: [] for run_id in run_ids}
    for run_id, *row in db.rows(sql, list(run_ids)):
        by_run[run_id].append(Tally(*row))
    return by_run


def scored_in_full(db: Database, run_id: str, judge: str) -> set[str]:
    sql = "SELECT output FROM judgments WHERE run = ? AND judge = ? AND status = 'ok'"
    return {output for (output,) in db.rows(sql, run_id, judge)}


def never_asked(db: Database, run_id: str, judge: str) -> int:
    """How many outputs that could be judged this judge has not been sent."""
    sql = """SELECT count(*) FROM outputs WHERE run = $1 AND status = 'ok' AND text != ''
             AND id NOT IN (SELECT output FROM judgments WHERE run = $1 AND judge = $2)"""
    return int(db.rows(sql, run_id, judge)[0][0])


@kept_until_changed(Output, Judgment, most=32)
def checksums(db: Database, *run_ids: str) -> dict[str, list[int]]:
    """A run's change whenever one of its calls is added, retried or read again.

    Each row is hashed twice. With one round, the same change in two rows can cancel out.
    """
    sql = f"""SELECT run, count(*), sum(hash(hash(id, status, grade, length(text), model)))
              FROM outputs WHERE {_OF_RUNS} GROUP BY run
              UNION ALL
              SELECT run, count(*), sum(hash(hash(output, judge, scores)))
              FROM judgments WHERE {_OF_RUNS} GROUP BY run ORDER BY ALL"""
    by_run: dict[str, list[int]] = {run_id: [] for run_id in run_ids}
    for run_id, *sums in db.rows(sql, list(run_ids)):
        by_run[run_id] += sums
    return by_run


def mean_rewards(db: Database, run_ids: list[str], rubric: Rubric | None) -> list[tuple[str, float]]:
    """A run's id and a mean reward, for each model that has one. With no rubric, a grader gave the rewards.

    It repeats the formula of `scoring.matrix`, to put many runs in order without reading their scores out.
    """
    if rubric is None:
        sql = f"""SELECT run, avg(grade['reward']) AS mean FROM outputs WHERE {_OF_RUNS}
                  GROUP BY run, model HAVING mean IS NOT NULL"""
        return db.rows(sql, run_ids)
    shares = []
    for number, dimension in enumerate(rubric.dimensions, 2):
        score, (low, high) = f"scores[${number}]", dimension.scale
        upright = score if dimension.higher_is_better else f"({low + high} - {score})"
        shares.append(f"{upright} / {high}")
    sql = f"""SELECT o.run, avg(reward) AS mean
              FROM (SELECT output, avg(list_avg([{", ".join(shares)}])) AS reward
                    FROM judgments j JOIN run_judges known ON (known.run, known.id) = (j.run, j.judge)
                    WHERE on_panel AND known.{_OF_RUNS} GROUP BY output)
              JOIN outputs o ON o.id = output GROUP BY o.run, o.model HAVING mean IS NOT NULL"""
    return db.rows(sql, run_ids, *(dimension.name for dimension in rubric.dimensions))


def score_columns(db: Database, runs: list[Run], facts: list[str]) -> list[ScoreColumns]:
    """For different runs whose rubrics name the same dimensions, in the same order."""
    run_ids = [run.id for run in runs]
    with db.cursor() as cursor:
        cursor.begin()  # All reads see one moment of a live run.
        sql = f"SELECT DISTINCT run, unnest(map_keys(grade)) FROM outputs WHERE {_OF_RUNS} ORDER BY 2"
        named = cursor.execute(sql, [run_ids]).fetchall()
        marks = list(dict.fromkeys(name for _, name in named))
        outputs = _output_columns(cursor, run_ids, marks, facts)
        scores = _scores(cursor, runs, len(outputs["id"]))
    columns = []
    for number, run in enumerate(runs):
        rows = outputs["run_number"] == number
        columns.append(
            ScoreColumns(
                outputs={name: column[rows] for name, column in outputs.items()},
                marks={name: outputs[f"mark{marks.index(name)}"][rows] for of, name in named if of == run.id},
                facts={name: outputs[f"fact{index}"][rows] for index, name in enumerate(facts)},
                scores=scores[rows, : len(run.judges)],
            )
        )
    return columns


def _output_columns(
    cursor: Connection, run_ids: list[str], marks: list[str], facts: list[str]
) -> dict[str, Any]:
    grades = "".join(f", coalesce(o.grade[${2 + i}], 'NaN') AS mark{i}" for i in range(len(marks)))
    infos = "".join(f", coalesce(i.info ->> ${2 + len(marks) + i}, '') AS fact{i}" for i in range(len(facts)))
    sql = f"""SELECT list_position($1, o.run) - 1 AS run_number, o.id, o.item, o.status,
                     length(o.text) AS length, o.model, i.key, i.dialogue, i.subset {grades} {infos}
              FROM (FROM outputs WHERE {_OF_RUNS}) o
              JOIN (FROM items WHERE {_OF_RUNS}) i ON i.run = o.run AND i.position = o.item
              ORDER BY o.run, o.item, o.rollout"""
    return cursor.execute(sql, [run_ids, *marks, *facts]).fetchnumpy()


def _scores(cursor: Connection, runs: list[Run], outputs: int) -> Any:
    """By output, in the order of `_output_columns`, then by judge's place in the run, and by dimension."""
    dimensions = [dimension.name for dimension in runs[0].task.rubric.dimensions]
    judges = [
        {"run": run.id, "judge": judge.id, "place": place}
        for run in runs
        for place, judge in enumerate(run.judges)
    ]
    scores = np.full((outputs, max(len(run.judges) for run in runs), len(dimensions)), np.nan)
    if not judges:
        return scores
    values = "".join(f", coalesce(j.scores[${3 + i}], 'NaN') AS score{i}" for i in range(len(dimensions)))
    sql = f"""SELECT o.row, known.place {values}
              FROM (FROM judgments WHERE {_OF_RUNS}) j
              JOIN (SELECT unnest($2, recursive := true)) known USING (run, judge)
              JOIN (SELECT id, row_number() OVER (ORDER BY run, item, rollout) - 1 AS row
                    FROM outputs WHERE {_OF_RUNS}) o ON o.id = j.output"""
    judgments = cursor.execute(sql, [[run.id for run in runs], judges, *dimensions]).fetchnumpy()
    for index in range(len(dimensions)):
        scores[judgments["row"], judgments["place"], index] = judgments[f"score{index}"]
    return scores
