"""Whether a source gives an amount, in digits or as it is spoken."""

import re

from medreview.judging.edits.lexicon import occurrences, split_words
from medreview.judging.edits.passage import Passage

SMALL = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve",
    "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
]  # fmt: skip
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
# Each unit, by the beginnings of the words that write or speak it.
DOSES = {"mg": ("mg", "milligram"), "mcg": ("mcg", "microgram"), "unit": ("unit",), "ml": ("ml", "millilit")}
_SIZES = {
    "mm": ("mm", "millimet"),
    "cm": ("cm", "centimet"),
    "kg": ("kg", "kilo"),
    "lb": ("lb", "pound"),
}
TIMES = {unit: (unit,) for unit in ("hour", "day", "week", "month", "year")}
UNITS = DOSES | _SIZES | TIMES
_LEADING_NUMBERS = tuple(f" {word} " for word in [*TENS, "point"])
_TRAILING_NUMBERS = tuple(f" {word} " for word in [*SMALL, *TENS, "hundred", "thousand", "point"])
MEASURED = "a1c|hba1c|glucose|blood sugar|cholesterol|ldl|creatinine|heart rate|pulse|respiratory rate"


def contexts(source: Passage, value: float, unit: str) -> list[str]:
    """The words around each place where the source has the value as an amount of the same sort."""
    spoken = source.spoken
    starts = [
        start
        for form in _spoken_forms(value)
        for start in occurrences(form, spoken)
        if _is_amount(spoken[max(0, start - 90) : start], spoken[start + len(form) : start + 70], unit)
    ]
    starts += occurrences(f"{value:g}{unit}", spoken)
    return [spoken[max(0, start - 300) : start + 150] for start in starts]


def _is_amount(lead: str, rest: str, unit: str) -> bool:
    following = rest.split()[:2]
    # "Twenty five" is neither twenty nor five.
    if lead.endswith(_LEADING_NUMBERS) or rest.startswith(_TRAILING_NUMBERS):
        return False
    if unit == "measurement":
        return bool(re.search(rf"\b(?:{MEASURED}|sugars?|a one c)\b", lead))
    if unit == "pressure":
        return bool(re.match(r" (?:over|\d\d)", rest))
    if unit == "pain":
        return rest.startswith((" out of", " 10 ")) or " scale " in lead
    # Some transcripts spell a unit out, as "m g".
    return any(word.startswith(UNITS[unit]) for word in following) or "".join(following) == unit


def _spoken_forms(value: float) -> list[str]:
    forms = [" ".join(split_words(written)) for written in dict.fromkeys((f"{value:g}", f"{value:,g}"))]
    whole, _, decimals = f"{value:g}".partition(".")
    point = "".join(f" {SMALL[int(digit)]}" for digit in decimals)
    return forms + [f"{words} point{point}" if point else words for words in in_words(int(whole))]


def in_words(number: int) -> list[str]:
    """The ways to say it: 162 is "one sixty two" and "hundred and sixty two"."""
    if number < 20:
        return [SMALL[number]]
    if number < 100:
        tens, ones = divmod(number, 10)
        return [f"{TENS[tens - 2]} {SMALL[ones]}" if ones else TENS[tens - 2]]
    if number % 1000 == 0:
        return ["thousand" if number == 1000 else f"{in_words(number // 1000)[0]} thousand"]
    hundreds, rest = divmod(number, 100)
    count = in_words(hundreds)[0]
    head = "hundred" if hundreds == 1 else f"{count} hundred"
    if not rest:
        return [head]
    return [f"{lead} {in_words(rest)[0]}" for lead in (head, f"{head} and", count)]
