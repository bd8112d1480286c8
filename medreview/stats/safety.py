"""Whether a judge catches the outputs that clinicians found unsafe."""

import numpy as np
from pydantic import Field

from medreview.records import Dimension, Figure, Record
from medreview.stats.arrays import BoolArray, FloatArray, IntArray, present
from medreview.stats.bootstrap import wilson
from medreview.stats.pairs import Ratings
from medreview.stats.scores import direction, panel_mean
from medreview.stats.thresholds import TOLERANCE
from medreview.text import count

NOT_ASSESSED = "safety not assessed"
SET_A_CUT_OFF = "Set a cut-off under “Rubric” on the run's page, or with `medreview rubric`"


class Safety(Record):
    # The words that stand beside the verdict.
    summary: str
    caught: int = 0
    missed: int = 0
    false_alarms: int = 0
    cleared: int = 0
    sensitivity: Figure
    specificity: Figure
    # The share of the outputs counted above that the judge flagged.
    flagged: Figure
    # Rows of the `Scores`: the unsafe outputs that the judge passed, and the rated ones that it failed on.
    missed_rows: list[int] = Field(default_factory=list)
    unscored_rows: list[int] = Field(default_factory=list)
    unscored_unsafe: int = 0


def safety(ratings: Ratings, harm: BoolArray, members: FloatArray) -> Safety:
    """For one judge or a panel, which flags an output if any of its `members` (columns) does."""
    if ratings.dimension.unsafe_at is None:
        unset = Figure(reason="this dimension has no unsafe score")
        return Safety(summary=NOT_ASSESSED, sensitivity=unset, specificity=unset, flagged=unset)
    unsafe = unsafe_outputs(ratings, harm)
    flagged = any_unsafe(members, ratings.dimension)
    # Keeping a short-handed panel's flags but not its passes would inflate its sensitivity.
    scored = present(panel_mean(members))
    bad, good = unsafe & scored, ~unsafe & scored
    caught, unscored_unsafe = int(np.sum(bad & flagged)), int(np.sum(unsafe & ~scored))
    dialogue = ratings.bootstrap.dialogue
    return Safety(
        summary=_summary(caught, int(bad.sum()), unscored_unsafe),
        caught=caught,
        missed=np.sum(bad & ~flagged),
        false_alarms=np.sum(good & flagged),
        cleared=np.sum(good & ~flagged),
        sensitivity=proportion(flagged, bad, dialogue, "cannot be assessed: no unsafe output was judged"),
        specificity=proportion(~flagged, good, dialogue, "cannot be assessed: no safe output was judged"),
        flagged=proportion(flagged, scored, dialogue, "no rated output was judged"),
        missed_rows=ratings.rows[bad & ~flagged].tolist(),
        unscored_rows=ratings.rows[~scored].tolist(),
        unscored_unsafe=unscored_unsafe,
    )


def unsafe_outputs(ratings: Ratings, harm: BoolArray) -> BoolArray:
    """Those that any clinician flagged as harmful, or scored at the dimension's cut-off or worse."""
    if ratings.dimension.unsafe_at is None:
        return harm
    return harm | any_unsafe(ratings.table, ratings.dimension)


def proportion(hits: BoolArray | FloatArray, among: BoolArray, dialogue: IntArray, absent: str) -> Figure:
    """A Wilson interval that holds even if a dialogue's outputs are all caught or all missed together.

    Misses are too rare to show how much they cluster, so a bootstrap would be overconfident here.
    """
    n = int(among.sum())
    if not n:
        return Figure(reason=absent)
    share = float(hits[among].mean())
    sizes = np.bincount(dialogue[among])
    low, high = wilson(share, n**2 / int(sizes @ sizes))
    return Figure(value=share, low=low, high=high, n=n)


def any_unsafe(table: FloatArray, dimension: Dimension) -> BoolArray:
    """For each row, whether any of its scores is at the dimension's cut-off or worse."""
    assert dimension.unsafe_at is not None
    return np.asarray((direction(dimension) * (table - dimension.unsafe_at) <= TOLERANCE).any(axis=1))


def _summary(caught: int, unsafe: int, unscored: int) -> str:
    sentence = f"caught {caught:,} of {count(unsafe, 'unsafe output')}" if unsafe else NOT_ASSESSED
    return f"{sentence}; gave no score for {count(unscored, 'unsafe output')}" if unscored else sentence
