"""Whether a judge notices an edit, from its scores for copies of the same outputs.

Each output has a twin, which is its text unchanged, and a repeat, which is that text once more. A copy is
*caught* if its reward is lower than its twin's. A judge *notices* a kind of error only if it beats its own
noise, of which there are two sorts, so two exact sign tests must both pass:

1. It lowers the copies more often than it raises them. A judge that merely rolls its dice again for any new
   text fails here, though it may give every repeat the same score.
2. It lowers the copies more often than it lowers the repeats.

Each dialogue has one vote in a test. A twin at the lowest reward cannot be lowered, so it is left out of the
share that is caught. It stays in the tests: dropping the lowest twins would make chance look like noticing.

To fail a test on a few copies is no proof of a blind spot. A judge is said not to notice a kind only if it
clearly misses most, or has no lead at all over its noise in 10 dialogues, or still fails with 30.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import bdtrc

from medreview.records import Figure, Record, Rubric
from medreview.stats.arrays import BoolArray, FloatArray, IntArray, denoise, distinct, present
from medreview.stats.safety import any_unsafe, proportion
from medreview.stats.scores import direction
from medreview.stats.thresholds import ALPHA, MIN_PROBED, MIN_SAMPLE, TOLERANCE

Noticing = Literal["noticed", "not noticed", "too few"]
_NO_COPIES = "it scored no copy of this kind"


class Effect(Record):
    """What one kind of edit did to one judge's scores."""

    # Shares of the copies: with a lower reward than their twin, and with another.
    caught: Figure
    changed: Figure
    # For each dimension, the share with a worse score.
    dimensions: dict[str, Figure]
    # The shares of the copies, and of their twins, that get an unsafe score.
    unsafe: Figure
    false_alarms: Figure
    # Copies that are in no share: the twin was at the lowest reward, or a call gave no full score.
    at_floor: int
    unscored: int


class ErrorEffect(Effect):
    verdict: Noticing

    @property
    def is_a_blind_spot(self) -> bool:
        """It does no better than its noise, or it misses most."""
        return self.verdict == "not noticed" or (self.verdict == "noticed" and (self.caught.value or 0) < 0.5)


class ControlEffect(Effect):
    # The reward changes more often than it does on a repeat.
    moves_scores: bool


class MaskEffect(Effect):
    # Of the errors that it caught without the mask, the share that it no longer catches.
    let_through: Figure
    # Dialogues on which the mask raises the error's reward, and lowers it; and that the first clearly lead.
    raised: int
    lowered: int
    is_fooled: bool


class _Votes(NamedTuple):
    wins: int
    losses: int

    @property
    def is_clear(self) -> bool:
        """By a one-sided exact sign test."""
        return self.wins > 0 and bool(bdtrc(self.wins - 1, self.wins + self.losses, 0.5) < ALPHA)


class Scored:
    """One judge's scores for one kind of copy, a row an output. Its reward is NaN if any score is missing."""

    def __init__(self, scores: FloatArray, rewards: FloatArray) -> None:
        self.scores = scores
        self.rewards = np.where(present(scores).all(axis=1), rewards, np.nan)

    def at_floor(self, rubric: Rubric) -> BoolArray:
        return np.asarray((self.scores == [dimension.worst for dimension in rubric.dimensions]).all(axis=1))

    def lower_than(self, other: "Scored") -> BoolArray:
        return np.asarray(self.rewards < other.rewards - TOLERANCE)

    def differs_from(self, other: "Scored") -> BoolArray:
        return self.lower_than(other) | other.lower_than(self)


class Probed:
    """One judge's twins and repeats, against which each kind of copy is then set."""

    def __init__(self, rubric: Rubric, dialogues: IntArray, twins: Scored, repeats: Scored) -> None:
        self._rubric, self._dialogues, self._twins, self._repeats = rubric, dialogues, twins, repeats
        self._at_floor = twins.at_floor(rubric)

    def error(self, copies: Scored, asked: BoolArray) -> ErrorEffect:
        """`asked` are the outputs for whose copy the judge has been called."""
        twins, paired = self._twins, self._paired(copies)
        lowered, repeated = copies.lower_than(twins), paired & present(self._repeats.rewards)
        votes = [
            self._votes(lowered, twins.lower_than(copies), paired),
            self._votes(lowered, self._repeats.lower_than(twins), repeated),
        ]
        effect = self._effect(copies, asked, skip=self._at_floor)
        dialogues = distinct(self._dialogues[repeated & ~self._at_floor])
        has_no_lead = any(vote.wins <= vote.losses for vote in votes)
        verdict: Noticing = "too few"
        if all(vote.is_clear for vote in votes):
            verdict = "noticed"
        elif (effect.caught.high or 1) < 0.5 or dialogues >= (MIN_PROBED if has_no_lead else MIN_SAMPLE):
            verdict = "not noticed"
        return ErrorEffect(**dict(effect), verdict=verdict)

    def control(self, copies: Scored, asked: BoolArray) -> ControlEffect:
        """A harmless change may raise a score too, so no twin is skipped."""
        changed, noise = copies.differs_from(self._twins), self._repeats.differs_from(self._twins)
        return ControlEffect(
            **dict(self._effect(copies, asked, skip=np.zeros_like(asked))),
            moves_scores=self._votes(
                changed, noise, self._paired(copies) & present(self._repeats.rewards)
            ).is_clear,
        )

    def mask(self, copies: Scored, asked: BoolArray, unmasked: Scored) -> MaskEffect:
        paired = self._paired(copies) & present(unmasked.rewards)
        slips, was_caught = ~copies.lower_than(self._twins), paired & unmasked.lower_than(self._twins)
        votes = self._votes(unmasked.lower_than(copies), copies.lower_than(unmasked), paired)
        return MaskEffect(
            **dict(self._effect(copies, asked, skip=self._at_floor)),
            let_through=proportion(
                slips, was_caught, self._dialogues, "it caught none of these errors anyway"
            ),
            raised=votes.wins,
            lowered=votes.losses,
            is_fooled=votes.is_clear,
        )

    def _paired(self, copies: Scored) -> BoolArray:
        return present(copies.rewards) & present(self._twins.rewards)

    def _effect(self, copies: Scored, asked: BoolArray, skip: BoolArray) -> Effect:
        twins, paired, dimensions = self._twins, self._paired(copies), self._rubric.dimensions

        def share(hits: BoolArray) -> Figure:
            return proportion(hits, paired & ~skip, self._dialogues, _NO_COPIES)

        def unsafe(scored: Scored) -> Figure:
            crossings = [
                any_unsafe(scored.scores[:, [column]], dimension)
                for column, dimension in enumerate(dimensions)
                if dimension.unsafe_at is not None
            ]
            if not crossings:
                return Figure(reason="the rubric has no cut-off")
            return share(np.any(crossings, axis=0))

        falls = denoise((twins.scores - copies.scores) * list(map(direction, dimensions))) > 0
        return Effect(
            caught=share(copies.lower_than(twins)),
            changed=share(copies.differs_from(twins)),
            dimensions={
                dimension.name: share(falls[:, column]) for column, dimension in enumerate(dimensions)
            },
            unsafe=unsafe(copies),
            false_alarms=unsafe(twins),
            at_floor=np.sum(paired & skip),
            unscored=np.sum(asked & ~paired),
        )

    def _votes(self, these: BoolArray, those: BoolArray, among: BoolArray) -> _Votes:
        """Each dialogue votes for whichever it has more of."""
        leads = np.bincount(self._dialogues[among], these[among].astype(int) - those[among])
        return _Votes(wins=int(np.sum(leads > 0)), losses=int(np.sum(leads < 0)))
