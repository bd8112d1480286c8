"""Reading outputs, with their items and judgments."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from medreview.errors import MedreviewError
from medreview.records import Item, Judgment, Output, Run
from medreview.store.database import Database

ITEM_OF_OUTPUT = "outputs o JOIN items i ON i.run = o.run AND i.position = o.item"
# A phrase in straight or curly quotes, or else a word.
_SEARCH_TERM = re.compile(r'["“]([^"“”]+)["”]|([^\s"“”]+)')


class Case(NamedTuple):
    """An output with its item and its judgments."""

    item: Item
    output: Output
    judgments: list[Judgment]

    def in_order(self, run: Run) -> dict[str, Judgment]:
        """The judgments by their judges' names, in the run's order."""
        given = {judgment.judge: judgment for judgment in self.judgments}
        return {judge.name: given[judge.id] for judge in run.judges if judge.id in given}


def get_case(db: Database, output_id: str) -> Case:
    output = db.get(Output, id=output_id)
    if output is None:
        raise MedreviewError("That output is not there; its run may have been deleted. Reload the page.")
    (item,) = db.find(Item, run=output.run, position=output.item)
    return Case(item, output, db.find(Judgment, output=output_id))


def id_at(db: Database, run_id: str, position: int) -> str:
    """Of the output at this position in a run's order, counted from 0."""
    sql = "SELECT id FROM outputs WHERE run = ? ORDER BY item, rollout LIMIT 1 OFFSET ?"
    return str(db.rows(sql, run_id, position)[0][0])


def get_cases(db: Database, output_ids: list[str]) -> list[Case]:
    """Outputs of any runs, in the order of their items."""
    outputs, judgments = db.find(Output, "item, rollout, run", id=output_ids), defaultdict(list)
    runs, positions = sorted({output.run for output in outputs}), sorted({output.item for output in outputs})
    items = {(item.run, item.position): item for item in db.find(Item, run=runs, position=positions)}
    for judgment in db.find(Judgment, output=output_ids):
        judgments[judgment.output].append(judgment)
    return [Case(items[output.run, output.item], output, judgments[output.id]) for output in outputs]


def cases(db: Database, run: Run, chunk: int = 1000) -> Iterator[Case]:
    """Every output of a run in order, with only `chunk` items in memory at a time."""
    for start in range(0, run.items, chunk):
        span = range(start, start + chunk)
        items = {item.position: item for item in db.find(Item, run=run.id, position=span)}
        outputs = db.find(Output, "item, rollout", run=run.id, item=span)
        judgments = defaultdict(list)
        for judgment in db.find(Judgment, output=[output.id for output in outputs]):
            judgments[judgment.output].append(judgment)
        for output in outputs:
            yield Case(items[output.item], output, judgments[output.id])


def copies_of(db: Database, run_id: str) -> list[str]:
    """The ids of the edited copies of a run's outputs."""
    sql = "SELECT id FROM outputs WHERE parent IN (SELECT id FROM outputs WHERE run = ?)"
    return [copy for (copy,) in db.rows(sql, run_id)]


def texts(db: Database, output_id: str) -> tuple[str, str, str]:
    """An output's input, its own text and its reference."""
    (row,) = db.rows(f"SELECT i.input, o.text, i.reference FROM {ITEM_OF_OUTPUT} WHERE o.id = ?", output_id)
    return row


def with_texts(db: Database, source: str, text: str) -> list[str]:
    """The ids of the outputs, in any run, that have this input and this text."""
    sql = f"SELECT o.id FROM {ITEM_OF_OUTPUT} WHERE o.text = ? AND i.input = ?"
    return [output for (output,) in db.rows(sql, text, source)]


def source_ids(db: Database, run_id: str) -> dict[str, str]:
    """For each output, its item's id in the data that it came from."""
    return dict(db.rows(f"SELECT o.id, i.source_id FROM {ITEM_OF_OUTPUT} WHERE o.run = ?", run_id))


def source_ids_of(db: Database, output_ids: list[str]) -> dict[str, str]:
    """As `source_ids`, for a few outputs of any runs."""
    sql = f"SELECT o.id, i.source_id FROM {ITEM_OF_OUTPUT} WHERE o.id IN (SELECT unnest(?))"
    return dict(db.rows(sql, output_ids))


def typical_length(db: Database, run_ids: list[str]) -> tuple[float, float]:
    """The mean number of characters in an input, and in an output."""
    sql = f"""SELECT coalesce(avg(length(i.input)), 0), coalesce(avg(length(o.text)), 0)
              FROM {ITEM_OF_OUTPUT} WHERE o.run IN (SELECT unnest(?))"""
    ((of_input, of_output),) = db.rows(sql, run_ids)
    return of_input, of_output


def search(db: Database, run_id: str, query: str) -> set[str]:
    """Outputs whose texts or ids hold every word, in any order and case. Words in quotes are one phrase."""
    terms = [phrase or word for phrase, word in _SEARCH_TERM.findall(query)] or [query]
    sql = f"""WITH searched AS (
                SELECT o.id,
                       lower(concat_ws(chr(10), o.id, i.source_id, o.text, i.input, i.reference)) AS texts
                FROM {ITEM_OF_OUTPUT} WHERE o.run = ?
              )
              SELECT id FROM searched, (SELECT unnest(?) AS term)
              GROUP BY id HAVING bool_and(contains(texts, lower(term)))"""
    return {output for (output,) in db.rows(sql, run_id, terms)}


def excerpts(db: Database, output_ids: list[str]) -> dict[str, str]:
    sql = """SELECT id, if(length(text) > 240, left(text, 240) || '…', text) FROM outputs
             WHERE id IN (SELECT unnest(?))"""
    return dict(db.rows(sql, output_ids))
