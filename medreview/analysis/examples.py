"""The outputs behind an agreement figure, with the judge's reason beside the clinicians' comments."""

from collections import defaultdict
from math import ceil
from typing import Literal

import numpy as np

from medreview.analysis.evidence import Evidence, evidence_of
from medreview.analysis.marks import QuotedMark, quoted
from medreview.errors import MedreviewError
from medreview.records import PANEL, TUNED, Judgment, Rating, Record
from medreview.scoring.matrix import number
from medreview.stats.arrays import FloatArray, present
from medreview.stats.pairs import Ratings
from medreview.stats.safety import safety
from medreview.stats.scores import Scores, nearest_point, panel_mean
from medreview.stats.tuning import tune
from medreview.store import output_queries
from medreview.store.database import Database

PAGE_SIZE = 8


Which = Literal["largest", "cell", "missed", "unscored", "hunted", "clinicians"]
# A smaller gap between two scores is no disagreement.
_LEAST_GAP = 0.5


class Pick(Record):
    dimension: str
    # A judge, the panel or the tuned panel. None where the run has no judges.
    judge: str | None
    which: Which = "largest"
    # For a cell of the heat map: the clinician's score and the judge's.
    cell: tuple[float, float] | None = None
    page: int = 1


class Example(Record):
    output: str
    # Its id in the data that it came from.
    source_id: str
    excerpt: str
    judge_score: float | None
    reasons: dict[str, str]
    ratings: list[Rating]
    # By the id of their rating.
    marks: dict[str, list[QuotedMark]]


class Examples(Record):
    total: int
    pages: int
    shown: list[Example]


def examples(db: Database, scope: str, subset: str | None, pick: Pick) -> Examples:
    evidence = evidence_of(db, scope, subset)[1]
    dimensions = {dimension.name: dimension for dimension in evidence.runs[0].task.rubric.dimensions}
    if pick.dimension not in dimensions:
        raise MedreviewError(f"There is no dimension {pick.dimension!r} here. Choose one from the grid.")
    scores = evidence.scores(dimensions[pick.dimension])
    members = _members(scores, pick.judge)
    ratings = evidence.set_apart if pick.which == "hunted" else evidence.ratings
    if pick.which == "hunted":
        rows = sorted({evidence.row_of[rating.output] for rating in ratings})
    elif pick.which == "clinicians" or pick.judge is None:
        rows = _rows(scores, members, pick)
    else:
        rows = _rows(scores.counting_for(pick.judge), members, pick)

    start = (max(pick.page, 1) - 1) * PAGE_SIZE
    ids = [evidence.ids[row] for row in rows[start : start + PAGE_SIZE]]
    # A harm flag may have come with a skip, which is no rating but must be shown with it.
    flagged = [output for output in ids if output in evidence.selection.skipped_as_harmful]
    ratings = ratings + [
        rating for rating in db.find(Rating, output=flagged, harm=True) if rating.skip_reason
    ]
    excerpts, reasons = output_queries.excerpts(db, ids), _reasons(db, evidence, pick, ids)
    source_ids = output_queries.source_ids_of(db, ids)
    judged = panel_mean(members)
    cases = {case.output.id: case for case in output_queries.get_cases(db, ids)}
    shown = [
        Example(
            output=output,
            source_id=source_ids[output],
            excerpt=excerpts[output],
            judge_score=number(judged[evidence.row_of[output]]),
            reasons=reasons[output],
            ratings=[rating for rating in ratings if rating.output == output],
            marks={
                rating.id: quoted(rating, cases[output].item.input, cases[output].output.text)
                for rating in ratings
                if rating.output == output
            },
        )
        for output in ids
    ]
    return Examples(total=len(rows), pages=ceil(len(rows) / PAGE_SIZE), shown=shown)


def _members(scores: Scores, scorer: str | None) -> FloatArray:
    """The columns of scores behind a scorer's name."""
    if scorer is None:
        return scores.judges[:, :0]
    if scorer == TUNED and (tuned := tune(scores)):
        return tuned.scores[:, None]
    if scorer not in scores.panels():
        raise MedreviewError(f"There is no judge {scorer!r} here. Choose one from the grid.")
    return scores.panels()[scorer]


def _rows(scores: Scores, members: FloatArray, pick: Pick) -> list[int]:
    humans, judged = scores.humans, panel_mean(members)
    if pick.which == "missed":
        rated = Ratings(scores)
        return safety(rated, scores.harm[rated.rows], members[rated.rows]).missed_rows
    if pick.which == "unscored":
        rows = np.flatnonzero(present(humans).any(axis=1) & ~present(judged))
    elif pick.which == "cell":
        if pick.cell is None:
            raise MedreviewError("No cell was named. Choose one on the heat map.")
        by_clinician = (nearest_point(humans, scores.dimension) == pick.cell[0]).any(axis=1)
        rows = np.flatnonzero(by_clinician & (nearest_point(judged, scores.dimension) == pick.cell[1]))
    else:
        # The widest gap from any clinician: to the judge or, among clinicians, to the lowest of them.
        against = judged if pick.which == "largest" else np.fmin.reduce(humans, axis=1, initial=np.nan)
        gaps = np.fmax.reduce(np.abs(humans - against[:, None]), axis=1, initial=0)
        rows = np.argsort(-gaps, kind="stable")[: np.sum(gaps >= _LEAST_GAP * scores.dimension.step)]
    return [int(row) for row in rows]


def _reasons(db: Database, evidence: Evidence, pick: Pick, ids: list[str]) -> dict[str, dict[str, str]]:
    """By output, and then by the name of each judge behind the scorer."""
    names = {judge.id: judge.name for run in evidence.runs for judge in run.judges}
    speakers = evidence.panel_names if pick.judge in (PANEL, TUNED) else [pick.judge]
    rubric = evidence.runs[0].task.rubric
    reasons = defaultdict[str, dict[str, str]](dict)
    for judgment in sorted(db.find(Judgment, output=ids), key=lambda judgment: names[judgment.judge]):
        reason = rubric.respelled(judgment.explanations).get(pick.dimension) or judgment.error
        if reason and names[judgment.judge] in speakers:
            reasons[judgment.output][names[judgment.judge]] = reason
    return reasons
