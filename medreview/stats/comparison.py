"""One model against another, on the dialogues that both answered."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr, stdtrit

from medreview.records import Dimension, Figure, Record
from medreview.stats import ppi
from medreview.stats.arrays import BoolArray, FloatArray, IntArray, denoise, group_means, present, row_means
from medreview.stats.bootstrap import clustered_error
from medreview.stats.scores import Scores, direction, panel_mean
from medreview.stats.thresholds import ALPHA, MIN_DIALOGUES, MIN_SAMPLE, TOLERANCE

_SHARE = Dimension(name="share", scale=(0, 1))


class Contrast(Record):
    # The first run's score minus the second's, as a mean over dialogues.
    difference: Figure
    # Two-sided, and missing where the interval is. Whoever makes several tests adjusts it, with `holm`.
    p: float | None = None
    # Of this test alone. It is below 0.05 just when the interval excludes 0.
    unadjusted_p: float | None = None
    # Dialogues on which the first run did better, the same and worse.
    wins: int = 0
    ties: int = 0
    losses: int = 0
    # Rated dialogues that are left out because they taught one of the judges.
    taught: int = 0

    def reversed(self) -> "Contrast":
        """The second minus the first."""

        def negated(value: float | None) -> float | None:
            return None if value is None else -value

        gap = self.difference
        turned = gap.but(value=negated(gap.value), low=negated(gap.high), high=negated(gap.low))
        return self.but(difference=turned, wins=self.losses, losses=self.wins)


class Difference(Record):
    higher_is_better: bool
    dialogues: int
    # Dialogues that only one of the runs answered.
    left_out: int
    # The judges of both runs. Others play no part.
    judge_names: list[str]
    # Not confirmed by clinicians.
    judges: Contrast
    clinicians: Contrast


def compare(a: Scores, b: Scores) -> Difference:
    """`a` and `b` must give the same dialogue the same code."""
    shared = np.intersect1d(a.groups, b.groups)
    names = [name for name in a.judge_names if name in b.judge_names]
    judges_a, judges_b = (run.judges[:, [run.judge_names.index(name) for name in names]] for run in (a, b))

    def gap(of_a: FloatArray, of_b: FloatArray) -> FloatArray:
        return _by_dialogue(of_a, a.groups, shared) - _by_dialogue(of_b, b.groups, shared)

    if (a.dimension.scale, direction(a.dimension)) == (b.dimension.scale, direction(b.dimension)):
        judges = _by_judges(gap(panel_mean(judges_a), panel_mean(judges_b)), a.dimension)
        taught = np.union1d(a.groups[a.taught_any(names)], b.groups[b.taught_any(names)])
        predicted = gap(
            ppi.prediction(judges_a, np.isin(a.groups, taught)),
            ppi.prediction(judges_b, np.isin(b.groups, taught)),
        )
        clinicians = _by_clinicians(a, b, shared, predicted, np.isin(shared, taught))
    else:
        judges = clinicians = Contrast(difference=Figure(reason="the runs use different scales"))
    return Difference(
        higher_is_better=a.dimension.higher_is_better,
        dialogues=len(shared),
        left_out=len(np.setxor1d(a.groups, b.groups)),
        judge_names=names,
        judges=judges,
        clinicians=clinicians,
    )


def contrast_of_means(a: FloatArray, a_groups: IntArray, b: FloatArray, b_groups: IntArray) -> Contrast:
    """For a value from 0 to 1 of each output, such as its reward. The groups are the outputs' dialogues."""
    shared = np.intersect1d(a_groups, b_groups)
    return _by_judges(_by_dialogue(a, a_groups, shared) - _by_dialogue(b, b_groups, shared), _SHARE)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjust for testing many differences at once. A test that could not be made does not count."""
    ranked = sorted((p, position) for position, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    floor = 0.0
    for rank, (p, position) in enumerate(ranked):
        floor = max(floor, min(1.0, p * (len(ranked) - rank)))
        adjusted[position] = floor
    return adjusted


def _by_dialogue(values: FloatArray, groups: IntArray, shared: IntArray) -> FloatArray:
    kept = np.isin(groups, shared)
    return group_means(values[kept], np.searchsorted(shared, groups[kept]), len(shared))


def _by_judges(gaps: FloatArray, dimension: Dimension) -> Contrast:
    """A paired t-test with its own interval. One from a bootstrap could contradict its p."""
    gaps = gaps[present(gaps)]
    n = len(gaps)
    if not n:
        return Contrast(difference=Figure(reason="no dialogue was scored in both runs by the same judges"))
    mean = float(denoise(np.asarray(gaps.mean())))
    if n < MIN_DIALOGUES:
        reason = f"no interval: needs {MIN_DIALOGUES} dialogues, has {n}"
        return _contrast(gaps, dimension, Figure(value=mean, n=n, reason=reason))
    error = clustered_error(gaps, np.arange(n))
    if error <= TOLERANCE:
        # With no spread to test against, only the signs are evidence.
        reach, p = 0.0, 0.5 ** (n - 1) if mean else 1.0
    else:
        reach = error * float(stdtrit(n - 1, 1 - ALPHA / 2))
        p = float(2 * stdtr(n - 1, -abs(mean) / error))
    low, high = np.clip([mean - reach, mean + reach], -dimension.span, dimension.span)
    return _contrast(gaps, dimension, Figure(value=mean, low=low, high=high, n=n), p)


def _by_clinicians(
    a: Scores, b: Scores, shared: IntArray, predicted: FloatArray, taught: BoolArray
) -> Contrast:
    """`predicted` and `taught` have a value for each of the `shared` dialogues."""
    if a.sample is None or b.sample is None:
        are_rated = present(a.humans).any() and present(b.humans).any()
        reason = ppi.UNKNOWN_SELECTION if are_rated else "clinicians have not rated both"
        return Contrast(difference=Figure(reason=reason))
    # Each clinician is set against themselves, so that their own leniency cancels.
    raters = [name for name in a.raters if name in b.raters]
    given_a, given_b = (run.sampled_ratings[:, [run.raters.index(name) for name in raters]] for run in (a, b))
    by_rater = np.empty((len(shared), len(raters)))
    for column in range(len(raters)):
        by_rater[:, column] = _by_dialogue(given_a[:, column], a.groups, shared)
        by_rater[:, column] -= _by_dialogue(given_b[:, column], b.groups, shared)
    gaps = row_means(by_rater)

    def who_rated(dialogues: IntArray) -> BoolArray:
        """Which clinician (columns) rated which output of these dialogues (rows)."""
        return present(
            np.vstack([given_a[np.isin(a.groups, dialogues)], given_b[np.isin(b.groups, dialogues)]])
        )

    is_all_rated = bool(present(gaps).all() and who_rated(shared).any(axis=1).all())
    # Unless everything is rated, the judges correct the ratings, so those that taught them are left out.
    left_out = present(gaps) & taught & (not is_all_rated)
    gaps[left_out] = np.nan
    if is_all_rated and len(shared) >= MIN_SAMPLE:
        # Nothing is left to predict, but whether the lead holds on dialogues like these is still in doubt.
        predicted = np.zeros(len(shared))
    elif plain := ppi.without_fit(gaps, "shared dialogue", everything_rated=is_all_rated):
        if left_out.any():
            plain = plain.but(reason=f"{plain.reason} {ppi.BESIDES_TAUGHT}")
        return _contrast(gaps, a.dimension, plain).but(taught=int(left_out.sum()))
    given = who_rated(shared[present(gaps)])
    span = a.dimension.span
    fit = ppi.fit(gaps, predicted, (-span, span), complete=bool(given[:, given.any(axis=0)].all()))
    return _contrast(gaps, a.dimension, fit.figure(), fit.p_value()).but(taught=int(left_out.sum()))


def _contrast(gaps: FloatArray, dimension: Dimension, figure: Figure, p: float | None = None) -> Contrast:
    lead = denoise(direction(dimension) * gaps)
    return Contrast(
        difference=figure,
        p=p,
        unadjusted_p=p,
        wins=np.sum(lead > 0),
        ties=np.sum(lead == 0),
        losses=np.sum(lead < 0),
    )
