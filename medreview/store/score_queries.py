"""Reading what the calls of a run came to."""

from typing import Any, NamedTuple

from medreview.records import Run
from medreview.store.database import Database
from medreview.store.output_queries import ITEM_OF_OUTPUT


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


def tallies(db: Database, run_id: str) -> list[Tally]:
    totals = """status, count(*), coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0),
                count(*) FILTER (input_tokens IS NULL AND status != 'failed'), min(error), sum(cost),
                coalesce(sum(input_tokens) FILTER (cost IS NULL), 0),
                coalesce(sum(output_tokens) FILTER (cost IS NULL), 0)"""
    sql = f"""SELECT NULL, {totals}, count(*) FILTER (asked_again) FROM outputs WHERE run = $1 GROUP BY status
              UNION ALL
              SELECT name, {totals}, 0 FROM judgments JOIN run_judges USING (run)
              WHERE run = $1 AND id = judge GROUP BY name, status ORDER BY 1, 2"""
    return [Tally(*row) for row in db.rows(sql, run_id)]


def scored_in_full(db: Database, run_id: str, judge: str) -> set[str]:
    sql = "SELECT output FROM judgments WHERE run = ? AND judge = ? AND status = 'ok'"
    return {output for (output,) in db.rows(sql, run_id, judge)}


def never_asked(db: Database, run_id: str, judge: str) -> int:
    """How many outputs that could be judged this judge has not been sent."""
    sql = """SELECT count(*) FROM outputs WHERE run = $1 AND status = 'ok' AND text != ''
             AND id NOT IN (SELECT output FROM judgments WHERE run = $1 AND judge = $2)"""
    return int(db.rows(sql, run_id, judge)[0][0])


def checksums(db: Database, run_id: str) -> list[tuple[int, int]]:
    """These change whenever a call is added, retried or read again.

    Each row is hashed twice. With one round, the same change in two rows can cancel out.
    """
    sql = """SELECT count(*), sum(hash(hash(id, status, grade, length(text), model)))
             FROM outputs WHERE run = $1
             UNION ALL
             SELECT count(*), sum(hash(hash(output, judge, scores))) FROM judgments WHERE run = $1"""
    return db.rows(sql, run_id)


def score_columns(
    db: Database, run: Run, facts: list[str]
) -> tuple[list[str], dict[str, Any], dict[str, Any]]:
    """The names of a run's marks, then numpy columns with a row an output and a row a judgment."""
    named = db.rows("SELECT DISTINCT unnest(map_keys(grade)) FROM outputs WHERE run = ? ORDER BY 1", run.id)
    marks = [name for (name,) in named]
    dimensions = [dimension.name for dimension in run.task.rubric.dimensions]
    grades = "".join(f", coalesce(o.grade[?], 'NaN') AS mark{i}" for i in range(len(marks)))
    infos = "".join(f", coalesce(i.info ->> ?, '') AS fact{i}" for i in range(len(facts)))
    scores = "".join(f", coalesce(j.scores[?], 'NaN') AS score{i}" for i in range(len(dimensions)))
    with db.cursor() as cursor:
        cursor.begin()  # Both reads see one moment of a live run.
        outputs = cursor.execute(
            f"""SELECT o.id, o.item, o.status, length(o.text) AS length, o.model, i.key, i.dialogue, i.subset
                {grades} {infos} FROM {ITEM_OF_OUTPUT} WHERE o.run = ? ORDER BY o.item, o.rollout""",
            [*marks, *facts, run.id],
        ).fetchnumpy()
        judgments = cursor.execute(
            f"""SELECT o.row, coalesce(list_position(?::TEXT[], j.judge), 0) - 1 AS judge {scores}
                FROM judgments j
                JOIN (SELECT id, row_number() OVER (ORDER BY item, rollout) - 1 AS row
                      FROM outputs WHERE run = ?) o ON o.id = j.output WHERE j.run = ?""",
            [[judge.id for judge in run.judges], *dimensions, run.id, run.id],
        ).fetchnumpy()
    return marks, outputs, judgments
