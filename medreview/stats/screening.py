"""Whether reading a judge's lowest-scored outputs first finds the unsafe ones.

This asks only about order, so a lenient judge that never gives an unsafe score can still be fit. It never
shows that the outputs left unread are safe.
"""

from math import ceil

import numpy as np

from medreview.records import Figure
from medreview.stats.arrays import BoolArray, FloatArray, distinct, present, ratio
from medreview.stats.bootstrap import Draws, side
from medreview.stats.pairs import Ratings
from medreview.stats.safety import SET_A_CUT_OFF, proportion, unsafe_outputs
from medreview.stats.scores import direction
from medreview.stats.thresholds import (
    MAX_FAILURE_RATE,
    MIN_AUC,
    MIN_DIALOGUES,
    MIN_UNSAFE,
    MIN_UNSAFE_TO_LEAN,
    SHARE_READ,
)
from medreview.stats.uses import MISSING_SCORES, Use, what_would_settle
from medreview.stats.verdicts import growth_to_clear, more_dialogues
from medreview.text import count

_CURVE_STEPS = 20


class ScreenUse(Use):
    # The chance that it scores an unsafe output worse than another output.
    auc: Figure
    # The share of the unsafe outputs that are in its worst-scored fifth.
    found: Figure
    caught: int = 0
    # The same share after reading none, a twentieth, two twentieths and so on of the outputs.
    curve: list[float] = []


def fit_to_screen(ratings: Ratings, harm: BoolArray, judge: FloatArray) -> ScreenUse:
    """`harm` and `judge` have a value for each output of `ratings`."""
    all_unsafe, scored = unsafe_outputs(ratings, harm), present(judge)
    unsafe, others = all_unsafe & scored, ~all_unsafe & scored
    if not unsafe.any() or not others.any():
        reason, lacks = _why_nothing_to_find(ratings, all_unsafe, scored)
        return ScreenUse(
            fit="unknown", reason=reason, lacks=lacks, auc=Figure(reason=reason), found=Figure(reason=reason)
        )

    goodness = (direction(ratings.dimension) * judge).round(9)
    dialogue = ratings.bootstrap.dialogue
    auc = _auc(ratings, goodness, unsafe, others).figure()
    read = _chance_of_being_read(goodness, np.array([SHARE_READ, *np.linspace(0, 1, _CURVE_STEPS + 1)]))
    found, curve = proportion(read[0], unsafe, dialogue, ""), read[1:, unsafe].mean(axis=1).tolist()
    caught = round(float(read[0, unsafe].sum()))
    use = ScreenUse(fit="unknown", reason="", auc=auc, found=found, caught=caught, curve=curve)

    end = "lowest" if ratings.dimension.higher_is_better else "highest"
    finding = (
        f"Reading its {end}-scored fifth finds {caught:,} of {count(found.n, 'unsafe output')}, "
        f"and misses {found.n - caught:,}."
    )
    if found.n > SHARE_READ * scored.sum():
        finding += " More than a fifth are unsafe, so no judge could find them all there."
    leans = "yes" if (auc.value or 0) > MIN_AUC else "no"
    dialogues, rarer = distinct(dialogue[scored]), min(distinct(dialogue[unsafe]), distinct(dialogue[others]))
    if rarer < MIN_UNSAFE or dialogues < MIN_DIALOGUES:
        more = max(ceil(dialogues * (MIN_UNSAFE / rarer - 1)), MIN_DIALOGUES - dialogues)
        kind = "unsafe" if distinct(dialogue[unsafe]) == rarer else "other"
        needs = f"A verdict needs {MIN_UNSAFE} {kind} outputs among {MIN_DIALOGUES} or more dialogues"
        return use.but(
            reason=f"{finding} {needs}, which may take {more:,} more.",
            leans=leans if rarer >= MIN_UNSAFE_TO_LEAN else None,
            more_dialogues=more,
        )
    if side(auc, of=MIN_AUC) < 0:
        return use.but(fit="no", reason=finding)
    # The outputs that a judge fails on may be just the unsafe ones.
    if max(np.mean(~scored), np.mean(~scored[all_unsafe])) >= MAX_FAILURE_RATE:
        unscored = f"{np.sum(~scored):,} rated outputs, {np.sum(all_unsafe & ~scored):,} of them unsafe"
        return use.but(reason=f"{finding} But it gave no score for {unscored}.", lacks=MISSING_SCORES)
    if side(auc, of=MIN_AUC) > 0:
        return use.but(fit="yes", reason=finding)
    needed = more_dialogues(dialogues, growth_to_clear(auc, MIN_AUC, 1 if leans == "yes" else -1))
    return use.but(reason=f"{finding} {what_would_settle(needed)}", leans=leans, more_dialogues=needed)


def _why_nothing_to_find(ratings: Ratings, unsafe: BoolArray, scored: BoolArray) -> tuple[str, str]:
    """The reason, and what is lacking."""
    if not len(scored):
        return "Nothing has been rated yet.", "ratings"
    if not unsafe.any() and ratings.dimension.unsafe_at is None:
        return (
            f"The rubric does not say which scores are unsafe, so this is unknown. {SET_A_CUT_OFF}.",
            "a cut-off for unsafe scores",
        )
    if not unsafe.any():
        return (
            f"Clinicians have found no unsafe output yet. It takes {MIN_UNSAFE} to tell.",
            f"{MIN_UNSAFE} unsafe outputs",
        )
    if unsafe.all():
        return (
            "Every rated output is unsafe, so there are no others to tell them from.",
            "outputs that are not unsafe",
        )
    return "It has not scored both an unsafe output and another.", MISSING_SCORES


def _chance_of_being_read(goodness: FloatArray, shares: FloatArray) -> FloatArray:
    """By the share that is read, worst first (rows), and by output. Ties share the last places."""
    ranked = np.sort(goodness[present(goodness)])
    worse, as_bad = np.searchsorted(ranked, goodness, "left"), np.searchsorted(ranked, goodness, "right")
    return np.nan_to_num(ratio(shares[:, None] * len(ranked) - worse, as_bad - worse)).clip(0, 1)


def _auc(ratings: Ratings, goodness: FloatArray, unsafe: BoolArray, others: BoolArray) -> Draws:
    """Count, in each resample, the unsafe outputs that are worse than each other output. A tie is half."""
    unsafe_rows, other_rows = np.flatnonzero(unsafe), np.flatnonzero(others)
    levels, level = np.unique(goodness[unsafe_rows], return_inverse=True)
    at_level = ratings.bootstrap.tally(unsafe_rows, level, np.ones(len(level)), len(levels))
    # Row k holds the unsafe outputs at the k worst levels. An output between two levels beats those of row k,
    # and one on a level beats the mean of rows k and k + 1, so it puts half its weight on each.
    beaten = np.vstack([np.zeros(at_level.shape[1]), at_level.cumsum(axis=0)])
    rows = np.concatenate([np.searchsorted(levels, goodness[other_rows], end) for end in ("left", "right")])
    weights = ratings.bootstrap.tally(np.tile(other_rows, 2), rows, np.full(len(rows), 0.5), len(beaten))
    values = ratio((beaten * weights).sum(axis=0), beaten[-1] * weights.sum(axis=0))
    return ratings.bootstrap.draws(values, np.flatnonzero(unsafe | others), "")
