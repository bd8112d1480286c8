"""Read a number, a score or a yes as people type it, and never guess."""

import math
import re

_MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "none", "null", ".", "-", "–", "—"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?|\d*[.,]\d+)([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?(?!0)\d{1,3},\d{3}")
# "4 - Good", "4 = Good", "4 (Good)" and "Good (4)". A label has no digit, so "3 - 4" is no point.
_LABELLED = (
    re.compile(r"(?P<point>\d+)(\s*[-–—=:,)(]|\.\s)\s*(?P<label>[^\W\d]\D*)"),
    re.compile(r"(?P<label>[^\W\d]\D*)\((?P<point>\d+)\)"),
)
_NO_ANSWER = re.compile(
    r"\b(n/?a|not (applicable|rated|assess\w*|sure)|unable|can\W?t|cannot|don\W?t know|unknown|unsure)\b"
    r"|(\bnot|n\W?t) (review|rate|score|assess|evaluate)(e?d)?\b|\b(unrated|unscored|prefer not)\b"
    # These only as the whole label, since "Missing key facts" is a point of a scale.
    r"|^(missing( data| value)?|skip(ped)?|blank|declined|no (answer|data|opinion|rating|response|score)"
    r"|(did ?)?no?\W?t (answer(ed)?|asked|available|done|read|seen?))\W*$",
    re.I,
)
_YES = ("true", "yes", "y", "x", "1", "checked")
_NO = ("false", "no", "n", "0", "unchecked")


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text.strip()) is not None


def parse_number(text: str) -> float | None:
    """The number, or None if it is marked as missing. A ValueError says what is wrong and what to do."""
    text = text.strip().replace("\N{MINUS SIGN}", "-").replace("\N{FULLWIDTH FULL STOP}", ".")
    if text.lower() in _MISSING:
        return None
    if _MAYBE_THOUSANDS.fullmatch(text):
        whole, fraction = text.replace(",", ""), text.replace(",", ".")
        raise ValueError(f'"{text}" could mean {whole} or {fraction}. Write it as one of those.')
    if _NUMBER.fullmatch(text) and math.isfinite(number := float(text.replace(",", "."))):
        return number
    shown = text if len(text) <= 40 else text[:40] + "…"
    raise ValueError(f'"{shown}" is not a plain number. Write one such as 4 or 3.5, or leave the cell empty.')


def parse_score(text: str) -> float | None:
    """A number, or a point of a scale with its label."""
    labelled = next(filter(None, (pattern.fullmatch(text.strip()) for pattern in _LABELLED)), None)
    if labelled is None:
        return parse_number(text)
    if _NO_ANSWER.search(labelled["label"]):
        raise ValueError(f'"{text[:40]}" may be a score, or may say that there is none.')
    return float(labelled["point"])


def parse_flag(text: str) -> bool | None:
    """Yes, no, or None if it is marked as missing. "None" is refused, since it may mean no or missing."""
    word = text.strip().casefold()
    if word in _YES:
        return True
    if word in _NO:
        return False
    if word in _MISSING and word != "none":
        return None
    raise ValueError(f'"{text[:40]}" is neither yes nor no. Write one of those, or leave the cell empty.')
