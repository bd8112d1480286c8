"""Exports: results, scores, marks and agreement figures, in any of four formats."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from medreview.analysis.evidence import find_scope
from medreview.analysis.tuned_scores import tuned_scores
from medreview.errors import MedreviewError
from medreview.exchange.exports import marks as export_marks
from medreview.exchange.exports import scores as export_scores
from medreview.exchange.exports.results import results, types_first
from medreview.records import Adjudication, Rating
from medreview.store.database import Database
from medreview.tables.write import Format, write_table
from medreview.text import listing

What = Literal["results", "scores", "agreement", "marks"]


def export(db: Database, scope: str, what: What, format: Format, path: Path, pseudonyms: bool) -> int:
    """Returns the number of rows. `scope` is a run or an audit."""
    db.refuse_own_file(path)
    if what == "agreement":
        # These bring in scipy, which is slow to import.
        from medreview.analysis.agreement import agreement
        from medreview.exchange.exports.figures import COLUMNS, figures

        assessed = agreement(db, scope)
        return write_table(path, format, COLUMNS, figures(assessed, aliases(db, assessed.runs, pseudonyms)))
    runs = find_scope(db, scope)[1]
    alias = aliases(db, [run.id for run in runs], pseudonyms)
    if what == "marks":
        marks = (row for run in runs for row in export_marks.marks(db, run, alias))
        return write_table(path, format, export_marks.COLUMNS, marks)
    tuned = tuned_scores(db, scope)
    if what == "scores":
        scores = (row for run in runs for row in export_scores.scores(db, run, alias, tuned))
        return write_table(path, format, export_scores.columns(runs[0].task.rubric), scores)
    if len(runs) > 1:
        raise MedreviewError(f"Results are of one run. Export each of {listing(run.id for run in runs)}.")
    columns, rows = results(db, runs[0], tuned)
    return write_table(path, format, columns, types_first(rows) if format == "jsonl" else rows)


def aliases(db: Database, run_ids: list[str], pseudonyms: bool) -> Callable[[str], str]:
    """People are numbered by their first rating, which says nothing of their names."""
    if not pseudonyms:
        return str
    people = [rating.rater for rating in db.find(Rating, "created, id", run=run_ids)]
    people += [decision.lead for decision in db.find(Adjudication, "created", run=run_ids)]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(people), 1)}
    # Someone's first rating may arrive while the export is being written.
    return lambda name: f"rater_{numbers.setdefault(name, len(numbers) + 1):02}"
