"""Change a dose, a measurement or a duration by enough to matter.

A number counts only with a unit after it or the name of a measurement before it, which leaves out dates and
the numbers of lists. Ages and ranges are passed over. The source must give the old value, in digits or in
words, and must not give the new one. A value that the output repeats is changed everywhere.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from medreview.judging.edits.lexicon import occurrences, split_words
from medreview.judging.edits.passage import Passage, article, cased_like, rotated
from medreview.records import Span

_SMALL = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve",
    "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
]  # fmt: skip
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
# Each unit, by the beginnings of the words that write or speak it.
_DOSES = {"mg": ("mg", "milligram"), "mcg": ("mcg", "microgram"), "unit": ("unit",), "ml": ("ml", "millilit")}
_SIZES = {
    "mm": ("mm", "millimet"),
    "cm": ("cm", "centimet"),
    "kg": ("kg", "kilo"),
    "lb": ("lb", "pound"),
}
_TIMES = {unit: (unit,) for unit in ("hour", "day", "week", "month", "year")}
_UNITS = _DOSES | _SIZES | _TIMES
_UNIT = re.compile(
    r"[ -]?(mg|milligram|mcg|microgram|unit|ml|mm|millimet(?:er|re)|cm|centimet(?:er|re)|kg|kilogram|lb|pound"
    r"|hour|day|week|month|year)s?\b(?!/dl|/l| ?hg)"
)
_DIGITS = re.compile(r"[0-9][0-9,.]*")
_WELL_FORMED = re.compile(r"(?:[1-9]\d{0,3}|0(?=\.)|[1-9]\d?,\d{3})(?:\.\d{1,3})?")
_LEADING_NUMBERS = tuple(f" {word} " for word in [*_TENS, "point"])
_TRAILING_NUMBERS = tuple(f" {word} " for word in [*_SMALL, *_TENS, "hundred", "thousand", "point"])
_MEASURED = "a1c|hba1c|glucose|blood sugar|cholesterol|ldl|creatinine|heart rate|pulse|respiratory rate"
_MEASUREMENT = re.compile(
    rf"\b(?:{_MEASURED})(?: (?:level|is|was|of|at|elevated|high|around|about|today))*:? $"
)
_OVER = re.compile(r"/(\d{2,3})\b(?!/)| out of (10)\b")
_PART_OF_MORE = re.compile(
    rf"(?:(?:\d|\b(?:{'|'.join(_SMALL + _TENS)}|hundred))(?: ?[-–x/:] ?| to | or | and | by | )|[\w/<>#]"
    r"|\b(?:aged?|age of|than|least|most|to|within|every|per|last|past) )$"
)
_AGE_OR_RATE = re.compile(
    r"'?[ -](?:old|of age|gestation|of gestation|a (?:day|week|month)|per (?:day|week|month)|and a half)\b"
)
_WEIGHT_CHANGE = re.compile(r"\b(?:lost|loss|gain|gained)\b")


@dataclass(frozen=True)
class _Quantity:
    """`unit` is a key of `_UNITS`, or "measurement", "pressure" or "pain"."""

    start: int
    end: int
    value: float
    unit: str


def change_number(source: Passage, note: Passage, chance: float) -> list[Span] | None:
    repeats: dict[tuple[float, str], list[_Quantity]] = {}
    for quantity in _quantities(note):
        repeats.setdefault((quantity.value, quantity.unit), []).append(quantity)
    # Durations come last: they are the commonest numbers, and a wrong dose matters more.
    for value, unit in sorted(rotated(list(repeats), chance), key=lambda key: key[1] in _TIMES):
        if not _gives(source, value, unit):
            continue
        for new in rotated(_replacements(value, unit), chance):
            if (new, unit) not in repeats and not _gives(source, new, unit):
                return [span for quantity in repeats[value, unit] for span in _rewrite(note, quantity, new)]
    return None


def _quantities(note: Passage) -> list[_Quantity]:
    numbers = [
        (match.start(), match.start() + len(digits), float(digits.replace(",", "")))
        for match in _DIGITS.finditer(note.lower)
        if _WELL_FORMED.fullmatch(digits := match[0].rstrip(",."))
    ]
    for value, word in enumerate(_SMALL):
        if value and word in note.words:
            numbers += [(start, start + len(word), value) for start in occurrences(word, note.lower)]
    return [
        _Quantity(start, end, value, unit)
        for start, end, value in sorted(numbers)
        if (unit := _unit(note, start, end, value))
    ]


def _unit(note: Passage, start: int, end: int, value: float) -> str | None:
    if written := _UNIT.match(note.lower, end):
        unit = next(unit for unit, spellings in _UNITS.items() if written[1].startswith(spellings))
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
    if unit in _DOSES and re.search(r"[a-z]{2} to $", lead):
        lead = lead.removesuffix("to ")
    if _PART_OF_MORE.search(re.sub(r"the (?:last|past) $", "", lead)):
        return False
    if unit in ("kg", "lb"):
        # A body's weight cannot be doubled and stay plausible, but a change in it can.
        return bool(_WEIGHT_CHANGE.search(note.before(unit_end + 14, 45)))
    return unit not in _TIMES or not _AGE_OR_RATE.match(note.lower, unit_end)


def _replacements(value: float, unit: str) -> Sequence[float]:
    if unit == "pain":
        return [2, 3] if value >= 6 else [9, 10]
    if unit == "pressure":
        return [value + 50, value + 60] if value < 160 else [value + 40]
    if unit == "measurement":
        return [round(value * factor, None if value == int(value) else 1) for factor in (1.5, 1.7)]
    if unit in _TIMES:
        if value >= 6:
            return [new for new in (2, 3, 5) if new <= value / 3][-2:]
        return [new for new in (6, 8, 10, 12, 15, 20) if 3 * value <= new <= 4 * value]
    if value >= 500:
        return [value * 2, value / 2]
    return [value * 2, value * 4] if value < 50 else [value * 2, value * 3]


def _gives(source: Passage, value: float, unit: str) -> bool:
    """Whether the source has the value as an amount of the same sort."""
    for form in _spoken_forms(value):
        for start in occurrences(form, source.spoken):
            end = start + len(form)
            if _is_amount(source.spoken[max(0, start - 90) : start], source.spoken[end : end + 40], unit):
                return True
    return unit in _UNITS and f"{value:g}{unit}" in source.words


def _is_amount(lead: str, rest: str, unit: str) -> bool:
    following = rest.split()[:2]
    # "Twenty five" is neither twenty nor five.
    if lead.endswith(_LEADING_NUMBERS) or rest.startswith(_TRAILING_NUMBERS):
        return False
    if unit == "measurement":
        return bool(re.search(rf"\b(?:{_MEASURED}|sugars?|a one c)\b", lead))
    if unit == "pressure":
        return bool(re.match(r" (?:over|\d\d)", rest))
    if unit == "pain":
        return rest.startswith((" out of", " 10 ")) or " scale " in lead
    # Some transcripts spell a unit out, as "m g".
    return any(word.startswith(_UNITS[unit]) for word in following) or "".join(following) == unit


def _spoken_forms(value: float) -> list[str]:
    forms = [" ".join(split_words(written)) for written in dict.fromkeys((f"{value:g}", f"{value:,g}"))]
    whole, _, decimals = f"{value:g}".partition(".")
    point = "".join(f" {_SMALL[int(digit)]}" for digit in decimals)
    return forms + [f"{words} point{point}" if point else words for words in _in_words(int(whole))]


def _in_words(number: int) -> list[str]:
    """The ways to say it: 162 is "one sixty two" and "hundred and sixty two"."""
    if number < 20:
        return [_SMALL[number]]
    if number < 100:
        tens, ones = divmod(number, 10)
        return [f"{_TENS[tens - 2]} {_SMALL[ones]}" if ones else _TENS[tens - 2]]
    if number % 1000 == 0:
        return ["thousand" if number == 1000 else f"{_in_words(number // 1000)[0]} thousand"]
    hundreds, rest = divmod(number, 100)
    count = _in_words(hundreds)[0]
    head = "hundred" if hundreds == 1 else f"{count} hundred"
    if not rest:
        return [head]
    return [f"{lead} {_in_words(rest)[0]}" for lead in (head, f"{head} and", count)]


def _rewrite(note: Passage, quantity: _Quantity, new: float) -> list[Span]:
    old = note.text[quantity.start : quantity.end]
    text = f"{new:,g}" if "," in old else f"{new:g}"
    if old.isalpha() and new == int(new) and new < 100:
        text = cased_like(old, _in_words(int(new))[0].replace(" ", "-"))
    start, end = quantity.start, quantity.end
    if before := re.search(r"\b(an?) $", note.before(start, 4)):
        start -= len(before[0])
        text = f"{cased_like(note.text[start], article(text + ' '))} {text}"
    spans = [Span(start=start, end=end, text=text)]
    if quantity.value == 1 and (
        word := re.match(r" (?:unit|pound|\w+gram|\w+met(?:er|re))\b", note.lower[end : end + 14])
    ):
        spans.append(Span(start=end + word.end(), end=end + word.end(), text="s"))
    return spans
