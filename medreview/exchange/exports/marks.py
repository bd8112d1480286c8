"""The errors that clinicians marked in a run, a row a mark, from every revision of each rating."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from medreview.analysis.evidence import gather
from medreview.analysis.marks import quoted
from medreview.records import Rating, Run
from medreview.store import output_queries
from medreview.store.database import Database
from medreview.tables.write import Shape

# A column that the export of scores also has means the same in both.
COLUMNS: dict[str, Shape] = {
    "item_id": str,
    "model": str,
    "rater": str,
    "text": str,
    "start": int,
    "end": int,
    "words": str,
    "kind": str,
    "serious": bool,
    "note": str,
    "counted": bool,
    "revision": int,
    "blind": bool,
    "created": str,
    "group": str,
    "subset": str,
    "task": str,
}


def marks(db: Database, run: Run, alias: Callable[[str], str]) -> Iterator[dict[str, Any]]:
    counted = {rating.id for rating in gather(db, None, [run]).ratings}
    with_marks = defaultdict(list)
    for rating in db.find(Rating, "created, id", run=run.id):
        if rating.marks:
            with_marks[rating.output].append(rating)
    for item, output, _ in output_queries.get_cases(db, list(with_marks)):
        for rating in with_marks[output.id]:
            about = {
                "item_id": output.id,
                "model": output.model,
                "rater": alias(rating.rater),
                "counted": rating.id in counted,
                "revision": rating.revision,
                "blind": rating.blind,
                "created": rating.created.isoformat(),
                "group": item.dialogue,
                "subset": item.subset,
                "task": run.task.name,
            }
            for mark in quoted(rating, item.input, output.text):
                yield about | mark.model_dump()
