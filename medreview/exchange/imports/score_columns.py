"""The score columns of a wide table: whose scores each holds, and on which dimension."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from medreview.errors import MedreviewError
from medreview.exchange.imports import hints
from medreview.exchange.imports.request import ImportRequest
from medreview.tables.nested import last_name
from medreview.tables.table import Table, fold
from medreview.text import listing

_EDGES = " _-.:()[]"


class ScoreColumn(NamedTuple):
    column: str
    is_judge: bool
    # Empty where each row names its own.
    rater: str = ""
    dimension: str = ""


def split_at_column(table: Table, entry: str, mark: str) -> tuple[str, str]:
    """The column and the rest of COLUMN=REST. The column's name may hold the mark, as "1=poor" does."""
    cuts = [len(entry), *(at for at in reversed(range(len(entry))) if entry[at] == mark)]
    cut = next((at for at in cuts if table.find(entry[:at])), cuts[-1])
    return table.require(entry[:cut]), entry[cut + 1 :]


def chosen_columns(table: Table, request: ImportRequest) -> list[ScoreColumn]:
    """As far as the user has spelled them out."""
    chosen = list[ScoreColumn]()
    for is_judge, entries in ((False, request.clinician_scores), (True, request.judge_scores)):
        for entry in entries:
            column, meaning = split_at_column(table, entry, "=")
            if is_judge and any(column == other.column for other in chosen):
                raise MedreviewError(
                    f"The column {column} is chosen twice. It holds a clinician's scores or a judge's."
                )
            rater, _, dimension = meaning.rpartition(":")
            chosen.append(ScoreColumn(column, is_judge, rater.strip(), dimension.strip()))
    return chosen


def completed(
    chosen: list[ScoreColumn], known: Collection[str], paths: Collection[str], *, has_rater: bool
) -> list[ScoreColumn]:
    """With what the user left unsaid taken from the headers. `known` are the rubric's dimensions."""
    unsaid = [score.column for score in chosen if not score.is_judge and not score.dimension]
    raters = {hints.rater_in(column) for column in unsaid}
    has_raters_in_headers = not has_rater and len(raters) > 1 and None not in raters
    clinicians = []
    for score in (score for score in chosen if not score.is_judge):
        if score.dimension:
            clinicians.append(score)
        elif has_raters_in_headers and (rater := hints.rater_in(score.column)):
            clinicians.append(score._replace(rater=rater, dimension=without(score.column, rater) or "score"))
        else:
            name = last_name(score.column) if score.column in paths else score.column
            clinicians.append(score._replace(dimension=name))
    dimensions = list({fold(name): name for name in (*(c.dimension for c in clinicians), *known)}.values())
    return clinicians + [_of_a_judge(score, dimensions, paths) for score in chosen if score.is_judge]


def suggested(table: Table, free: list[str], *, has_rater: bool) -> tuple[list[str], list[str]]:
    """Entries for the clinicians' and the judges' scores, from the `free` columns that clearly hold some."""
    candidates = [column for column in free if hints.may_be_scores(table, column)]
    judges = [column for column in candidates if hints.names_a_judge(column)]
    clinicians = [
        column
        for column in candidates
        if column not in judges
        and (
            hints.dimension_in(column)
            or (hints.is_named_as_scores(column) and hints.holds_points(table, column))
            or hints.rater_in(column)
            or hints.has_labelled_points(table, column)
            or any(fold(column) in fold(judge) for judge in judges)
        )
    ]
    if len(clinicians) == len(judges) == 1 and fold(last_name(clinicians[0])) not in fold(judges[0]):
        dimension = hints.dimension_in(judges[0])
        return [f"{clinicians[0]}={dimension}" if dimension else clinicians[0]], judges
    # Beside a judge's columns that name their dimension, one that does not may be its confidence.
    of_a_dimension = [j for j in judges if any(fold(last_name(c)) in fold(j) for c in clinicians)]
    judges = [j for j in judges if j in of_a_dimension or hints.dimension_in(j) or not of_a_dimension]
    shared = shared_dimensions(clinicians)
    return [_entry(column, shared, has_rater) for column in clinicians], judges


def shared_dimensions(columns: Collection[str]) -> set[str]:
    """The well-known dimensions that several of these headers name, in lower case."""
    times = Counter(dimension.lower() for dimension in map(hints.dimension_in, columns) if dimension)
    return {dimension for dimension in times if times[dimension] > 1}


def without(header: str, part: str) -> str:
    return header.replace(part, "", 1).strip(_EDGES)


def _entry(column: str, shared: set[str], has_rater: bool) -> str:
    dimension = hints.dimension_in(column)
    if not dimension or hints.rater_in(column):
        return column
    if dimension.lower() in shared:
        return column if has_rater else f"{column}={without(column, dimension)}:{dimension}"
    # A form's header is a whole question, which is too long for a dimension's name.
    return f"{column}={dimension}" if len(column.split()) > 3 else column


def _of_a_judge(score: ScoreColumn, dimensions: list[str], paths: Collection[str]) -> ScoreColumn:
    """`llm_accuracy` is the judge `llm` on `accuracy`, where that is a dimension."""
    if score.dimension:
        return score._replace(rater=score.rater or "judge")
    column = score.column
    for dimension in sorted(dimensions, key=len, reverse=True):
        words = r"[\s_-]*".join(map(re.escape, re.split(r"[\s_-]+", dimension)))
        parts = re.split(rf"(?<![^\W_]){words}(?![^\W_])", column, maxsplit=1, flags=re.I)
        if len(parts) == 2:
            judge = parts[0] if column in paths else "".join(parts)
            return score._replace(rater=judge.strip(" _-.:()") or "judge", dimension=dimension)
    if dimensions:
        raise MedreviewError(
            f"The name of the judge's column {column} holds none of the dimensions ({listing(dimensions)}). "
            f"Say which it scores, as {column}=JUDGE:DIMENSION; or name a clinician's column, "
            "as COLUMN=DIMENSION or COLUMN=RATER:DIMENSION."
        )
    return score._replace(rater="judge", dimension=last_name(column) if column in paths else column)
