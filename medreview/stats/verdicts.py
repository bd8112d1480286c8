"""From figures to a plain verdict on one judge, and what the next one up would take."""

from dataclasses import dataclass
from enum import IntEnum
from math import ceil

from medreview.records import Figure, Record
from medreview.stats.alt_test import AltTest
from medreview.stats.bootstrap import side
from medreview.stats.thresholds import ERROR_MARGIN, KAPPA_MARGIN, MAX_FAILURE_RATE, MIN_DIALOGUES, TOLERANCE
from medreview.text import count

# Past this multiple of the ratings so far, a projected number would be false precision.
MAX_PROJECTION = 20


class Tier(IntEnum):
    """In the order in which they are tried, which is not an order of merit."""

    TOO_FEW = 1
    WORSE = 2
    ON_A_PAR = 3
    CLOSE = 4
    FOLLOWS = 5
    NONE_SHOWN = 6


LABELS = {
    Tier.TOO_FEW: "Too few ratings",
    Tier.WORSE: "Worse than these clinicians",
    Tier.ON_A_PAR: "On a par with these clinicians",
    Tier.CLOSE: "Close to these clinicians",
    Tier.FOLLOWS: "Follows clinicians",
    Tier.NONE_SHOWN: "No agreement shown",
}


class Verdict(Record):
    tier: int
    label: str
    # What the next tier needs, as a sentence.
    next: str
    # Sentences without which the label could mislead.
    notes: list[str]


@dataclass(frozen=True)
class VerdictInputs:
    """What a verdict rests on. Dialogues count only if the judge scored them."""

    span: int
    dialogues: int
    overlapped_dialogues: int
    failure_rate: float
    qwk: Figure
    loo_mae_gap: Figure
    qwk_gap: Figure
    baseline_gap: Figure
    alt_test: AltTest
    exact: Figure
    clinicians_qwk: Figure
    ceiling: bool

    @property
    def error_margin(self) -> float:
        """What is left of the margin if every output that the judge failed on hid the worst error."""
        return self.span * (ERROR_MARGIN - self.failure_rate)

    @property
    def fails_often(self) -> bool:
        return self.failure_rate >= MAX_FAILURE_RATE


def verdict(inputs: VerdictInputs) -> Verdict:
    tier = _tier(inputs)
    return Verdict(tier=tier.value, label=LABELS[tier], next=_next(tier, inputs), notes=_notes(tier, inputs))


def _tier(inputs: VerdictInputs) -> Tier:
    if inputs.dialogues < MIN_DIALOGUES:
        return Tier.TOO_FEW
    if side(inputs.loo_mae_gap) > 0 or side(inputs.qwk_gap) < 0:
        return Tier.WORSE
    if side(inputs.qwk) <= 0:
        return Tier.NONE_SHOWN
    close = (
        side(inputs.loo_mae_gap, of=inputs.error_margin) < 0 and side(inputs.qwk_gap, of=-KAPPA_MARGIN) > 0
    )
    if not close or inputs.fails_often:
        return Tier.FOLLOWS
    return Tier.ON_A_PAR if inputs.alt_test.passed and side(inputs.baseline_gap) < 0 else Tier.CLOSE


def _next(tier: Tier, inputs: VerdictInputs) -> str:
    match tier:
        case Tier.TOO_FEW:
            more = count(MIN_DIALOGUES - inputs.dialogues, "more dialogue")
            return (
                f"A verdict needs ratings of {more}{' that the judge scored' if inputs.failure_rate else ''}."
            )
        case Tier.WORSE:
            return "More ratings are unlikely to change this; try another judge or another prompt."
        case Tier.NONE_SHOWN:
            return f"“{LABELS[Tier.FOLLOWS]}” needs {_to_follow(inputs)}."
        case Tier.FOLLOWS:
            return f"“{LABELS[Tier.CLOSE]}” needs {_to_be_close(inputs)}."
        case Tier.CLOSE:
            return f"“{LABELS[Tier.ON_A_PAR]}” {_to_be_on_a_par(inputs)}."
        case Tier.ON_A_PAR:
            return "This is the highest verdict."


def _to_follow(inputs: VerdictInputs) -> str:
    if inputs.qwk.low is None or (inputs.ceiling and not inputs.qwk.value):
        return "more rated outputs that differ in quality"
    if more := _more_in_words(inputs.dialogues, growth_to_clear(inputs.qwk, 0, 1)):
        return f"ratings of roughly {more}, if agreement stays as it is"
    return "better agreement than the ratings so far show"


def _to_be_close(inputs: VerdictInputs) -> str:
    if inputs.fails_often:
        return f"a judge that fails on under {MAX_FAILURE_RATE:.0%} of the rated outputs"
    if inputs.overlapped_dialogues < MIN_DIALOGUES:
        lacking = MIN_DIALOGUES - inputs.overlapped_dialogues
        return f"a second clinician on at least {count(lacking, 'more dialogue')}"
    if inputs.qwk_gap.low is None:
        return "a second clinician on more outputs that differ in quality"
    growth = max(
        growth_to_clear(inputs.loo_mae_gap, inputs.error_margin, -1),
        growth_to_clear(inputs.qwk_gap, -KAPPA_MARGIN, 1),
    )
    if more := _more_in_words(inputs.overlapped_dialogues, growth):
        return f"two clinicians on roughly {more}, if agreement stays as it is"
    return "closer agreement than the ratings so far show"


def _to_be_on_a_par(inputs: VerdictInputs) -> str:
    if inputs.alt_test.reason:
        return inputs.alt_test.reason
    if not inputs.alt_test.passed:
        return "needs the judge to pass the alt-test, which more outputs with two clinicians may show"
    if more := _more_in_words(inputs.dialogues, growth_to_clear(inputs.baseline_gap, 0, -1)):
        return f"needs ratings of roughly {more}, to show that the judge beats a constant score"
    return "needs a judge whose error is smaller than that of a constant score"


def growth_to_clear(figure: Figure, bar: float, wanted_side: int) -> float:
    """The multiple of today's data at which the figure's whole interval would lie past `bar`.

    `wanted_side` is 1 for above the bar and -1 for below. An interval shrinks with the square root of the
    data. If the value itself is not on that side, no amount is enough, and the result is infinite.
    """
    bound = figure.low if wanted_side > 0 else figure.high
    if figure.value is None or bound is None or wanted_side * (figure.value - bar) <= TOLERANCE:
        return float("inf")
    return ((figure.value - bound) / (figure.value - bar)) ** 2


def more_dialogues(so_far: int, growth: float) -> int | None:
    """Rounded up to tens. None where the figure is too near its bar for a number to mean anything."""
    if growth > MAX_PROJECTION:
        return None
    return 10 * max(1, ceil(so_far * (growth - 1) / 10))


def _more_in_words(dialogues: int, growth: float) -> str | None:
    more = more_dialogues(dialogues, growth)
    return count(more, "more dialogue") if more else None


def _notes(tier: Tier, inputs: VerdictInputs) -> list[str]:
    notes = []
    if inputs.ceiling and inputs.exact.value is not None:
        notes.append(
            "The ratings are skewed: most are the same score, so kappa can be low for a good judge. "
            f"This one matches {inputs.exact.value:.0%} of them exactly."
        )
    if inputs.clinicians_qwk.low is not None and side(inputs.clinicians_qwk) <= 0:
        notes.append("The clinicians have not been shown to agree with each other better than chance.")
    if inputs.fails_often:
        notes.append(f"The judge gave no score for {inputs.failure_rate:.0%} of the rated outputs.")
    if tier is Tier.ON_A_PAR and inputs.alt_test.provisional:
        notes.append(
            f"Provisional: the alt-test covers only {count(len(inputs.alt_test.p_values), 'clinician')}."
        )
    if tier is Tier.FOLLOWS:
        notes.append("This means better than chance, which may still be far from accurate.")
    if tier is Tier.NONE_SHOWN:
        notes.append("This does not show that the judge is of no use.")
    return notes
