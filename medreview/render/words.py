"""Numbers in words."""

from medreview.records import Figure
from medreview.stats.thresholds import ALPHA, TOLERANCE

NOTHING = "–"


def number(value: float | None, signed: bool = False, digits: int = 2) -> str:
    if value is None:
        return NOTHING
    # What rounds to zero gets no sign, since a plus would be wrong for half of such values.
    sign = "+" if signed and round(value, digits) else ""
    return f"{value:{sign}z.{digits}f}".replace("-", "−")


def score(value: float | None) -> str:
    """A point of a scale, or a mean of some."""
    return NOTHING if value is None else f"{round(value, 2):g}".replace("-", "−")


def percent(value: float | None) -> str:
    if value is None:
        return NOTHING
    # Rounding must not turn "nearly all" into "all", or "a few" into "none".
    if 0.995 <= value < 1:
        return ">99%"
    return "<1%" if 0 < value <= 0.005 else f"{value:.0%}"


def estimate(figure: Figure, signed: bool = False) -> str:
    """A figure's value, to as many digits as its interval."""
    return number(figure.value, signed, _digits(figure))


def interval(figure: Figure, signed: bool = False) -> str:
    if figure.low is None:
        return ""
    return " to ".join(number(end, signed, _digits(figure)) for end in (figure.low, figure.high))


def _digits(figure: Figure) -> int:
    """Two, or as many more as show on which side of 0 each end of the interval lies."""
    ends = [end for end in (figure.low, figure.high) if end and abs(end) > TOLERANCE]
    digits = 2
    while any(round(end, digits) == 0 for end in ends):
        digits += 1
    return digits


def figure(shown: Figure, signed: bool = False) -> str:
    return estimate(shown, signed) + (f" ({interval(shown, signed)})" if shown.low is not None else "")


def stated(shown: Figure, signed: bool = False) -> str:
    """With its n, and the reason for whatever is missing."""
    if shown.value is None:
        return shown.reason or "undefined"
    about = [
        f"95% interval {interval(shown, signed)}" if shown.low is not None else shown.reason,
        f"n = {shown.n:,}",
    ]
    return f"{estimate(shown, signed)} ({'; '.join(filter(None, about))})"


def p_value(p: float | None) -> str:
    if p is None:
        return NOTHING
    if p < 0.001:
        return "<0.001"
    # Rounding must not hide on which side of the threshold it lies.
    digits = 3
    while p != ALPHA and round(p, digits) == ALPHA:
        digits += 1
    return f"{p:.{digits}f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def dollars(amount: float | None) -> str:
    return NOTHING if amount is None else f"${amount:,.{4 if amount < 1 else 2}f}"
