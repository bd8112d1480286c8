"""Looking through a run's outputs, and at one of them."""

import math
from typing import Literal

import numpy as np

from medreview.models.baselines import planted_error
from medreview.records import Adjudication, Item, Judgment, Mark, Output, Rating, Record, Run, TaskSpec
from medreview.scoring.matrix import LARGE, judge_rewards, matrix_of, number
from medreview.stats.arrays import mean_present, present
from medreview.store import output_queries, rating_queries, run_queries
from medreview.store.database import Database
from medreview.store.output_queries import Case

PAGE_SIZE = 20

Sort = Literal["order", "lowest", "highest", "disagreement"]
Show = Literal["all", "disagree", "unscored", "rated"]


class Row(Record):
    output: str
    number: int
    subset: str
    status: str
    excerpt: str
    reward: float | None
    means: list[float | None]
    judged_by: int
    disagree: bool
    rated: bool


class Page(Record):
    rows: list[Row]
    page: int
    pages: int
    matching: int


class Opened(Record):
    """All that is known of one output. Whoever is shown this is no longer blind to it."""

    title: str
    task: TaskSpec
    item: Item
    output: Output
    reward: float | None
    judges: list[str]
    judgments: dict[str, Judgment]
    planted_error: str | None
    ratings: list[Rating]
    # Of the one rating that speaks for each rater.
    marks: list[Mark]
    adjudications: list[Adjudication]


def browse(db: Database, run: Run, search: str, sort: Sort, show: Show, page: int) -> Page:
    matrix = matrix_of(db, run)
    rated = rating_queries.rated_outputs(db, [run.id])
    judged_by = present(matrix.panel_scores).any(axis=2).sum(axis=1)
    shown = {
        "all": lambda: np.ones(len(matrix.ids), bool),
        "disagree": lambda: matrix.spread >= LARGE,
        "unscored": lambda: (
            ~present(matrix.rewards)
            | ~present(matrix.panel_scores).all(axis=(1, 2))
            | (matrix.status != "ok")
        ),
        "rated": lambda: np.array([output in rated for output in matrix.ids], bool),
    }[show]()  # type: ignore[no-untyped-call]
    if search.strip():
        matches = output_queries.search(db, run.id, search.strip())
        shown &= np.array([output in matches for output in matrix.ids], bool)
    keys = {
        "order": matrix.items,
        "lowest": matrix.rewards,
        "highest": -matrix.rewards,
        "disagreement": -matrix.spread,
    }
    order = np.argsort(keys[sort], kind="stable")
    order = order[shown[order]]
    pages = max(1, math.ceil(len(order) / PAGE_SIZE))
    page = min(max(page, 1), pages)
    rows = order[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    excerpts = output_queries.excerpts(db, matrix.ids[rows].tolist())
    return Page(
        rows=[
            Row(
                output=matrix.ids[row],
                number=matrix.items[row] + 1,
                subset=matrix.subsets[row],
                status=matrix.status[row],
                excerpt=excerpts.get(matrix.ids[row], ""),
                reward=number(matrix.rewards[row]),
                means=[number(mean) for mean in matrix.means[row]],
                judged_by=judged_by[row],
                disagree=bool(matrix.spread[row] >= LARGE),
                rated=matrix.ids[row] in rated,
            )
            for row in rows
        ],
        page=page,
        pages=pages,
        matching=len(order),
    )


def rewards_of(run: Run, case: Case) -> tuple[float | None, dict[str, float | None]]:
    """One output's reward, and that of each judge on the panel."""
    rubric, given = run.task.rubric, {name: judgment.scores for name, judgment in case.in_order(run).items()}
    names = [judge.name for judge in run.panel]
    scores = np.array(
        [[given.get(name, {}).get(d.name, np.nan) for d in rubric.dimensions] for name in names]
    )
    each = judge_rewards(scores.reshape(len(names), len(rubric.dimensions)), rubric)
    reward = case.output.grade.get("reward") if run.task.grader else number(float(mean_present(each, axis=0)))
    return reward, dict(zip(names, map(number, each), strict=True))


def open_output(db: Database, output_id: str) -> Opened:
    case = output_queries.get_case(db, output_id)
    run = run_queries.get_run(db, case.output.run)
    ratings = db.find(Rating, "rater, revision", output=output_id)
    return Opened(
        title=run.title,
        task=run.task,
        item=case.item,
        output=case.output,
        reward=rewards_of(run, case)[0],
        judges=[judge.name for judge in run.judges],
        judgments=case.in_order(run),
        planted_error=planted_error(case.item) if run.writer.name == "baseline:sample" else None,
        ratings=ratings,
        marks=_effective_marks(ratings),
        adjudications=db.find(Adjudication, "created", output=output_id),
    )


def _effective_marks(ratings: list[Rating]) -> list[Mark]:
    """Those of each rater's latest blind rating, or else of their latest."""
    in_order = sorted(ratings, key=lambda rating: (rating.blind, rating.revision))
    effective = {rating.rater: rating for rating in in_order if rating.skip_reason is None}
    return [mark for rating in effective.values() for mark in rating.marks]
