"""The errors that clinicians marked in texts: their words, and how many serious ones an output has.

Two raters seldom select exactly the same words for one error. So an output is given the fewest errors that
would explain all of its serious marks: marks that share a character can be one error, whatever their kind.

    Ann marks "20 mg"; Bo marks "takes 20 mg daily"          one error
    Ann marks "left" and "20 mg"; Bo the whole sentence      two errors

Marking is optional, and no mark is not always no error. A rating is evidence of errors only if it was made on
a page that offered marks, in an audit in which someone has made one.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from medreview.records import Figure, Mark, Rating, RatingForm, Record
from medreview.scoring.matrix import ScoreMatrix
from medreview.stats.arrays import present
from medreview.stats.means import clustered_means
from medreview.store import rating_queries
from medreview.store.database import Database

_NOT_MARKED = "not assessed: these outputs were not rated in an audit in which anyone marked an error"


class QuotedMark(Mark):
    words: str


class SeriousErrors(Record):
    # The mean over the outputs assessed, which are its `n`.
    per_output: Figure
    count: int | None = None


def quoted(form: RatingForm, source: str, output: str) -> list[QuotedMark]:
    texts = {"input": source, "output": output}
    return [QuotedMark(**dict(mark), words=texts[mark.text][mark.start : mark.end]) for mark in form.marks]


def serious_errors(db: Database, matrix: ScoreMatrix, ratings: dict[str, list[Rating]]) -> SeriousErrors:
    """`ratings` has the outputs that the figure rests on, each with the ratings that count."""
    marking = rating_queries.audits_with_marks(db)
    errors = np.full(len(matrix.ids), np.nan)
    for row, output in enumerate(matrix.ids):
        given = ratings.get(output, [])
        if any(rating.could_mark and rating.audit in marking for rating in given):
            errors[row] = fewest_errors(mark for rating in given for mark in rating.marks if mark.serious)
    if not present(errors).any():
        return SeriousErrors(per_output=Figure(reason=_NOT_MARKED))
    means = clustered_means({"errors": errors}, matrix.groups, on_scale=["errors"])
    return SeriousErrors(per_output=means["errors"], count=int(np.nansum(errors)))


def fewest_errors(marks: Iterable[Mark]) -> int:
    """Put an error at the end of the mark that ends first. It explains every mark that has begun by then."""
    errors, explained_up_to = 0, defaultdict[str, int](int)
    for mark in sorted(marks, key=lambda mark: mark.end):
        if mark.start >= explained_up_to[mark.text]:
            errors += 1
            explained_up_to[mark.text] = mark.end
    return errors
