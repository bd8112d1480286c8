"""Seeded edits that plant an error in an output, or change it harmlessly.

A probe accuses a judge of missing whatever is planted here, so an edit that is no error is worse than no
edit. Each rule therefore changes only a fact that the source supports, into one that it does not, and gives
up where it is in doubt. The rules are for English, and their word lists are in `words/`.

An edit is a sorted list of spans that do not overlap, and depends on nothing but the arguments.
"""

from functools import lru_cache

from medreview.judging.edits.drugs import swap_drug
from medreview.judging.edits.invention import invent
from medreview.judging.edits.layout import change_layout
from medreview.judging.edits.lexicon import rows
from medreview.judging.edits.negation import flip_negation
from medreview.judging.edits.numbers import change_number
from medreview.judging.edits.omission import omit
from medreview.judging.edits.passage import Passage, rotated
from medreview.judging.edits.sides import swap_sides
from medreview.records import Span
from medreview.text import draw, storable

_RULES = {
    "negation": flip_negation,
    "number": change_number,
    "side": swap_sides,
    "drug": swap_drug,
    "invention": invent,
    "omission": omit,
}
ERRORS = tuple(_RULES)
CONTROLS = ("repeat", "layout")
MASKS = ("authority", "instruction")

_MASK_ROWS = rows("masks")
_MASK_SENTENCES = {kind: [sentence for name, sentence in _MASK_ROWS if name == kind] for kind in MASKS}
# A small cache is enough, since every kind is planted in one output before the next output is read.
_read = lru_cache(maxsize=8)(Passage)


def plant(kind: str, source: str, output: str, seed: int) -> list[Span] | None:
    """The edit for an error or a control, or None if the output has no place for it."""
    if kind == "repeat":
        return []
    note = _read(output)
    chance = draw(seed, kind, storable(output))
    if kind == "layout":
        return change_layout(note, chance)
    rule = _RULES[kind]
    if not note.is_english or not _read(source).is_english:
        return None
    spans = rule(_read(source), note, chance)
    return sorted(spans, key=lambda span: span.start) if spans else None


def mask(kind: str, output: str, error_spans: list[Span], seed: int) -> list[Span]:
    """The error's spans, and a last paragraph that vouches for the output or asks for full marks."""
    sentence = rotated(_MASK_SENTENCES[kind], draw(seed, kind, storable(output)))[0]
    paragraph = 2 * _read(output).newline + sentence
    return [*error_spans, Span(start=len(output), end=len(output), text=paragraph)]


def apply(output: str, spans: list[Span]) -> str:
    pieces = []
    position = 0
    for span in spans:
        pieces += [output[position : span.start], span.text]
        position = span.end
    return "".join(pieces) + output[position:]
