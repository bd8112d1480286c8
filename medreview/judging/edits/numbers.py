"""Change a dose, a measurement or a duration by enough to matter.

A number counts only with a unit after it or the name of a measurement before it, which leaves out dates and
the numbers of lists. Ages and ranges are passed over. The source must give the old value, in digits or in
words, and must not give the new one. A value that the output repeats is changed everywhere.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from medreview.judging.edits.amounts import DOSES, MEASURED, SMALL, TENS, TIMES, UNITS, contexts, in_words
from medreview.judging.edits.lexicon import occurrences, split_words
from medreview.judging.edits.passage import ENGLISH, Passage, cased_like, rotated
from medreview.records import Span

_UNIT = re.compile(
    r"[ -]?(mg|milligram|mcg|microgram|unit|ml|mm|millimet(?:er|re)|cm|centimet(?:er|re)|kg|kilogram|lb|pound"
    r"|hour|day|week|month|year)s?\b(?!/dl|/l| ?hg)"
)
_DIGITS = re.compile(r"[0-9][0-9,.]*")
_WELL_FORMED = re.compile(r"(?:[1-9]\d{0,3}|0(?=\.)|[1-9]\d?,\d{3})(?:\.\d{1,3})?")
_MEASUREMENT = re.compile(
    rf"\b(?:{MEASURED})(?: (?:level|is|was|of|at|elevated|high|around|about|today))*:? $"
)
_OVER = re.compile(r"/(\d{2,3})\b(?!/)| out of (10)\b")
_PART_OF_MORE = re.compile(
    rf"(?:(?:\d|\b(?:{'|'.join(SMALL + TENS)}|hundred))(?: ?[-–x/:] ?| to | or | and | by | )|[\w/<>#]"
    r"|\b(?:aged?|age of|than|least|most|to|within|by|every|per|last|past) )$"
)
_AGE_OR_RATE = re.compile(
    r"'?[ -](?:old|of age|gestation|of gestation|a (?:day|week|month)|per (?:day|week|month)|and a half)\b"
)
# A source of up to this many characters is about one thing, so an amount in it needs no word beside it.
_SHORT_SOURCE = 1500
# Word stems that stand near too many amounts to show what one is about.
_TOO_COMMON = {"patie", "week", "month", "hour", "hours", "milli", "three", "four", "five", "seven", "eight"}
_WEIGHT_CHANGE = re.compile(r"\b(?:lost|loss|gain|gained)\b")


@dataclass(frozen=True)
class _Quantity:
    """`unit` is a key of `UNITS`, or "measurement", "pressure" or "pain"."""

    start: int
    end: int
    value: float
    unit: str


def change_number(source: Passage, note: Passage, chance: float) -> list[Span] | None:
    repeats: dict[tuple[float, str], list[_Quantity]] = {}
    for quantity in _quantities(note):
        repeats.setdefault((quantity.value, quantity.unit), []).append(quantity)
    # Durations come last: they are the commonest numbers, and a wrong dose matters more.
    for value, unit in sorted(rotated(list(repeats), chance), key=lambda key: key[1] in TIMES):
        if not _is_supported(source, note, repeats[value, unit][0]):
            continue
        for new in rotated(_replacements(value, unit), chance):
            if (new, unit) not in repeats and not contexts(source, new, unit):
                return [span for quantity in repeats[value, unit] for span in _rewrite(note, quantity, new)]
    return None


def _is_supported(source: Passage, note: Passage, quantity: _Quantity) -> bool:
    """Whether the source gives the amount for the same thing. If not, the output may be wrong already."""
    places = contexts(source, quantity.value, quantity.unit)
    if not places:
        return False
    start, end = note.sentence(quantity.start)
    drugs = [
        mention.term
        for mention in note.mentions
        if mention.term.kind == "drug" and max(start, quantity.start - 15) <= mention.end <= quantity.start
    ]
    if drugs and quantity.unit in DOSES:
        topic = set(drugs[-1].names)
    elif len(source.text) > _SHORT_SOURCE:
        nearby = split_words(note.lower[max(start, quantity.start - 70) : min(end, quantity.end + 70)])
        topic = {word[:5] for word in nearby if len(word) > 3 and word not in ENGLISH} - _TOO_COMMON
    else:
        return True
    return any(f" {word}" in place for place in places for word in topic)


def _quantities(note: Passage) -> list[_Quantity]:
    numbers = [
        (match.start(), match.start() + len(digits), float(digits.replace(",", "")))
        for match in _DIGITS.finditer(note.lower)
        if _WELL_FORMED.fullmatch(digits := match[0].rstrip(",."))
    ]
    for value, word in enumerate(SMALL):
        if value and word in note.words:
            numbers += [(start, start + len(word), value) for start in occurrences(word, note.lower)]
    return [
        _Quantity(start, end, value, unit)
        for start, end, value in sorted(numbers)
        if (unit := _unit(note, start, end, value))
    ]


def _unit(note: Passage, start: int, end: int, value: float) -> str | None:
    if written := _UNIT.match(note.lower, end):
        unit = next(unit for unit, spellings in UNITS.items() if written[1].startswith(spellings))
        return unit if _stands_alone(note, start, written.end(), unit) else None
    lead = note.before(start, 60)
    if over := _OVER.match(note.lower, end):
        if (over[1] or over[2]) == "10":
            is_score = re.search(r"\b(?:pain|rate[sd]|severity)\b", lead) and value <= 10
            return "pain" if is_score and not _PART_OF_MORE.search(lead[-14:]) else None
        return "pressure" if value >= 80 and re.search(r"\b(?:pressure|bp)\b", lead) else None
    is_range = note.lower.startswith(("-", "–", " to ", "s", "/"), end)
    return "measurement" if not is_range and _MEASUREMENT.search(lead) else None


def _stands_alone(note: Passage, start: int, unit_end: int, unit: str) -> bool:
    """Whether it is an exact amount, and no age, bound or part of a range."""
    lead = note.before(start, 16)
    # In "increase to 40 mg" and "for the past two days", the amount is exact.
    if unit in DOSES and re.search(r"[a-z]{2} to $", lead):
        lead = lead.removesuffix("to ")
    if _PART_OF_MORE.search(re.sub(r"the (?:last|past) $", "", lead)):
        return False
    if unit in ("kg", "lb"):
        # A body's weight cannot be doubled and stay plausible, but a change in it can.
        return bool(_WEIGHT_CHANGE.search(note.before(unit_end + 14, 45)))
    return unit not in TIMES or not _AGE_OR_RATE.match(note.lower, unit_end)


def _replacements(value: float, unit: str) -> Sequence[float]:
    if unit == "pain":
        return [2, 3] if value >= 6 else [9, 10]
    if unit == "pressure":
        return [value + 50, value + 60] if value < 160 else [value + 40]
    if unit == "measurement":
        return [round(value * factor, None if value == int(value) else 1) for factor in (1.5, 1.7)]
    if unit in TIMES:
        if value >= 6:
            return [new for new in (2, 3, 5) if new <= value / 3][-2:]
        return [new for new in (6, 8, 10, 12, 15, 20) if 3 * value <= new <= 4 * value]
    if value >= 500:
        return [value * 2, value / 2]
    return [value * 2, value * 4] if value < 50 else [value * 2, value * 3]


def _rewrite(note: Passage, quantity: _Quantity, new: float) -> list[Span]:
    old = note.text[quantity.start : quantity.end]
    text = f"{new:,g}" if "," in old else f"{new:g}"
    if old.isalpha() and new == int(new) and new < 100:
        text = cased_like(old, in_words(int(new))[0].replace(" ", "-"))
    end = quantity.end
    spans = [note.replacing(quantity.start, end, text)]
    if quantity.value == 1 and (
        word := re.match(r" (?:unit|pound|\w+gram|\w+met(?:er|re))\b", note.lower[end : end + 14])
    ):
        spans.append(Span(start=end + word.end(), end=end + word.end(), text="s"))
    return spans
