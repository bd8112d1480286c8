"""The input to the statistics: one run's scores on one dimension.

A judge may have been taught from some dialogues' ratings. It would agree with those ratings even if it had
only memorised them, so they never count for it, nor for a panel that it is on. Whatever sets a scorer against
the clinicians starts from `Scores.counting_for`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medreview.records import PANEL, TUNED, Dimension
from medreview.stats.arrays import BoolArray, FloatArray, IntArray, present
from medreview.stats.thresholds import TOLERANCE


@dataclass(frozen=True)
class Scores:
    """A row for each output of the run, rated or not. NaN is a missing score."""

    dimension: Dimension
    # Each output's dialogue.
    groups: IntArray
    raters: list[str]
    # A column for each rater.
    humans: FloatArray
    judge_names: list[str]
    # A column for each judge.
    judges: FloatArray
    # Whether any clinician flagged the output as harmful.
    harm: BoolArray
    lengths: FloatArray | None = None
    # The random sample; None where nobody knows how the rated outputs were chosen.
    sample: BoolArray | None = None
    # Whether the sample was drawn as dialogues, not as single outputs.
    whole_dialogues: bool = False
    # The judges that are assessed, but are no part of the panel.
    off_panel: frozenset[str] = frozenset()
    # The model that wrote each output; None where one wrote them all.
    models: NDArray[Any] | None = None
    # The rubric's other dimensions, each with the panel's mean for every output.
    other_dimensions: Sequence[tuple[Dimension, FloatArray]] = ()
    # By the name of each judge that was taught, the outputs whose dialogues taught it.
    taught: Mapping[str, BoolArray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for table, names in ((self.humans, self.raters), (self.judges, self.judge_names)):
            if table.shape != (len(self.groups), len(set(names))):
                raise ValueError("scores need a row for each output and a column for each distinct name")
        if PANEL in self.judge_names:
            raise ValueError(f"no judge may be called {PANEL}, which is the name of their mean")

    @property
    def is_all_rated(self) -> bool:
        """Whether every output has a score from at least one clinician."""
        return bool(present(self.humans).any(axis=1).all())

    @property
    def sampled_ratings(self) -> FloatArray:
        """`humans`, with NaN outside the random sample, which must be known."""
        assert self.sample is not None
        return np.where(self.sample[:, None], self.humans, np.nan)

    @property
    def panel_names(self) -> list[str]:
        return [name for name in self.judge_names if name not in self.off_panel]

    @property
    def panel(self) -> FloatArray:
        """A column for each judge on the panel."""
        return self.judges[:, [name not in self.off_panel for name in self.judge_names]]

    def panels(self) -> dict[str, FloatArray]:
        """The columns behind each name that gets results: a judge's own, and its members' for the panel."""
        alone = {name: self.judges[:, [column]] for column, name in enumerate(self.judge_names)}
        return {**alone, PANEL: self.panel} if alone else {}

    def taught_any(self, judges: Iterable[str]) -> BoolArray:
        """The outputs whose dialogues taught any of these judges."""
        rows = np.zeros(len(self.groups), bool)
        for judge in judges:
            rows |= self.taught.get(judge, False)
        return rows

    def taught_scorer(self, scorer: str) -> BoolArray:
        """The outputs that do not count for a judge, the panel or the tuned panel."""
        return self.taught_any(self.panel_names if scorer in (PANEL, TUNED) else [scorer])

    def counting_for(self, scorer: str) -> "Scores":
        """These scores without the ratings of the dialogues that taught `scorer`.

        The ratings are blanked, and not the scorer's own scores, since those would then count as failures.
        """
        taught = self.taught_scorer(scorer)
        if not taught.any():
            return self
        return replace(self, humans=np.where(taught[:, None], np.nan, self.humans), harm=self.harm & ~taught)


def panel_mean(members: FloatArray) -> FloatArray:
    """Unrounded, and missing wherever any member is."""
    if not members.size:
        return np.full(len(members), np.nan)
    return np.asarray(members.mean(axis=1))


def direction(dimension: Dimension) -> int:
    """What to multiply a difference in scores by, so that positive is better."""
    return 1 if dimension.higher_is_better else -1


def nearest_point(scores: FloatArray, dimension: Dimension) -> FloatArray:
    """Round to the scale's points. A half goes towards the better end."""
    sign = direction(dimension)
    per_unit = round(1 / dimension.step)
    points: FloatArray = sign * np.floor(sign * scores * per_unit + 0.5 + TOLERANCE) / per_unit
    return points.clip(*dimension.scale)


def nearest_score(scores: FloatArray, dimension: Dimension) -> FloatArray:
    """The nearest that a judge could have given. On a continuous scale, that is the score itself."""
    return scores if dimension.continuous else nearest_point(scores, dimension)
