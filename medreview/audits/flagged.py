"""The flagged queue, which pages call "Hunt for errors": the outputs that most likely have one, worst first.

An output is flagged if its judges disagree, score it low or failed to score it, or if its answer is wrong.
The queue draws on the audit's whole order, beyond its size too, and seeks one rating of each output. Since
the judges chose these outputs, their ratings are set apart until the random sample reaches them.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from medreview.records import Audit
from medreview.scoring.matrix import LARGE, ScoreMatrix, matrix_of
from medreview.stats.arrays import FloatArray
from medreview.store import audit_queries, run_queries
from medreview.store.database import Database

# Where a dimension names no unsafe score, a low one is this near the bad end, as a share of the scale.
_LOW = 0.25


class FlaggedOutput(NamedTuple):
    position: int
    output: str
    dialogue: str


def flagged_outputs(db: Database, audit: Audit) -> list[FlaggedOutput]:
    """The worst first, rated or not."""
    return _ranked(db, audit.id, tuple(matrix_of(db, run_queries.get_run(db, run)) for run in audit.runs))


@lru_cache(maxsize=4)  # A run keeps the same matrix until one of its scores changes.
def _ranked(db: Database, audit_id: str, matrices: tuple[ScoreMatrix, ...]) -> list[FlaggedOutput]:
    positions = audit_queries.order_of(db, audit_id)
    dialogues = audit_queries.dialogues_of(db, audit_id)
    suspicion_of: dict[FlaggedOutput, float] = {}
    for matrix in matrices:
        suspicion = _suspicion(matrix)
        for row in np.flatnonzero((suspicion > 0) & (matrix.status == "ok")):
            output = matrix.ids[row]
            if output in positions:
                flagged = FlaggedOutput(positions[output], output, dialogues[output])
                suspicion_of[flagged] = float(suspicion[row])
    return sorted(suspicion_of, key=lambda flagged: (-suspicion_of[flagged], flagged.position))


def _suspicion(matrix: ScoreMatrix) -> FloatArray:
    """For each output, the sum of the signs that something is wrong with it. Each adds at most 1."""
    suspicion = np.where(matrix.spread >= LARGE, matrix.spread, 0)
    for index, dimension in enumerate(matrix.run.task.rubric.dimensions):
        span = dimension.scale[1] - dimension.scale[0]
        above_worst = np.abs(matrix.panel_scores[:, :, index] - dimension.worst) / span
        low = _LOW if dimension.unsafe_at is None else abs(dimension.unsafe_at - dimension.worst) / span
        suspicion += np.where(above_worst <= low, 1 - above_worst, 0).sum(axis=1)
    # A missing score might have been the low one.
    suspicion += 0.5 * np.isnan(matrix.panel_scores).any(axis=(1, 2))
    if matrix.run.task.grader:
        suspicion += matrix.rewards == 0
    return suspicion
