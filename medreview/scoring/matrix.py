"""A run's numbers as arrays, a row an output, and the rewards that follow from them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medreview.records import Rubric, Run
from medreview.stats.arrays import FloatArray, IntArray, mean_present
from medreview.store import score_queries
from medreview.store.caching import Recent
from medreview.store.database import Database
from medreview.tasks.catalogue import grader_of

Texts = NDArray[Any]

# Scores this share of the scale apart, or more, are a large disagreement.
LARGE = 0.5


@dataclass(frozen=True, eq=False)
class ScoreMatrix:
    run: Run
    ids: Texts
    items: IntArray
    status: Texts
    lengths: FloatArray
    keys: Texts
    dialogues: Texts
    subsets: Texts
    models: Texts
    facts: dict[str, Texts]
    marks: dict[str, FloatArray]
    # By output, judge and dimension. NaN is missing.
    scores: FloatArray

    @cached_property
    def groups(self) -> IntArray:
        return codes(self.dialogues)

    @cached_property
    def panel_scores(self) -> FloatArray:
        """`scores`, of the judges that the reward rests on."""
        return self.scores[:, [column for column, judge in enumerate(self.run.judges) if judge.on_panel]]

    @cached_property
    def judge_rewards(self) -> FloatArray:
        rewards = judge_rewards(self.scores, self.run.task.rubric)
        for column, judge in enumerate(self.run.judges):
            if judge.earlier_rubric:  # It may have been told that the other end of a scale is the good one.
                rewards[:, column] = judge_rewards(self.scores[:, column], judge.earlier_rubric)
        return rewards

    @cached_property
    def rewards(self) -> FloatArray:
        if self.run.task.grader:
            return self.marks.get("reward", np.full(len(self.ids), np.nan))
        return mean_present(judge_rewards(self.panel_scores, self.run.task.rubric), axis=1)

    @cached_property
    def means(self) -> FloatArray:
        """By output and dimension, over the panel's judges that gave a score."""
        return mean_present(self.panel_scores, axis=1)

    @cached_property
    def spread(self) -> FloatArray:
        """The widest gap between two of the panel on any dimension, as a share of its scale."""
        highest = np.fmax.reduce(self.panel_scores, axis=1, initial=-np.inf)
        lowest = np.fmin.reduce(self.panel_scores, axis=1, initial=np.inf)
        spans = np.array([dimension.span for dimension in self.run.task.rubric.dimensions])
        return np.asarray(((highest - lowest) / spans).max(axis=1, initial=0))


def judge_rewards(scores: FloatArray, rubric: Rubric) -> FloatArray:
    """The mean of score / top of the scale over the last axis, turned round where lower is better."""
    low, high = np.array([dimension.scale for dimension in rubric.dimensions]).T
    upright = np.where([d.higher_is_better for d in rubric.dimensions], scores, low + high - scores)
    return mean_present(upright / high, axis=-1)


def number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def codes(labels: Iterable[str]) -> IntArray:
    """Numbered in order of appearance, so that an export that is imported again resamples alike."""
    seen: dict[str, int] = {}
    return np.array([seen.setdefault(label, len(seen)) for label in labels], dtype=np.int64)


@dataclass(frozen=True)
class Revision:
    """One run as it stands. It differs whenever the run or any of its scores does."""

    db: Database
    content: str
    # The matrix is made from this very record. Read again, the run could differ from `content`.
    run: Run = field(compare=False)


def revisions_of(db: Database, runs: list[Run]) -> list[Revision]:
    checksums = score_queries.checksums(db, *(run.id for run in runs))
    return [
        Revision(db, repr((db.position.identity, db.position.epoch, run, checksums[run.id])), run)
        for run in runs
    ]


def matrix_of(db: Database, run: Run) -> ScoreMatrix:
    return matrices_at(revisions_of(db, [run]))[0]


def matrices_at(revisions: list[Revision]) -> list[ScoreMatrix]:
    return _recent.of(revisions)


def _read(revisions: list[Revision]) -> list[ScoreMatrix]:
    db = revisions[0].db
    # Runs can be read together where they need the same columns.
    alike = defaultdict(list)
    for run in {revision.run.id: revision.run for revision in revisions}.values():
        facts = tuple(task.breakdowns) if (task := grader_of(run.task)) else ()
        alike[facts, tuple(dimension.name for dimension in run.task.rubric.dimensions)].append(run)
    matrices = {}
    for (facts, _), runs in alike.items():
        for run, columns in zip(runs, score_queries.score_columns(db, runs, list(facts)), strict=True):
            matrices[run.id] = _matrix(run, columns)
    return [matrices[revision.run.id] for revision in revisions]


_recent = Recent(_read, most=20)


def _matrix(run: Run, columns: score_queries.ScoreColumns) -> ScoreMatrix:
    outputs = columns.outputs
    return ScoreMatrix(
        run=run,
        ids=outputs["id"],
        items=outputs["item"],
        status=outputs["status"],
        lengths=outputs["length"].astype(float),
        keys=outputs["key"],
        dialogues=outputs["dialogue"],
        models=outputs["model"],
        subsets=outputs["subset"],
        facts=columns.facts,
        marks=columns.marks,
        scores=columns.scores,
    )
