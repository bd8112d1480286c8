"""Swap left and right throughout an output.

"Left" and "right" are sides only before a part of the body, or in a phrase such as "on the left". The source
must put at least one of them on the same side as the output does, and never on the other.
"""

import re
from dataclasses import dataclass

from medreview.judging.edits.lexicon import occurrences, word_list
from medreview.judging.edits.passage import Passage, cased_like
from medreview.records import Span

_OTHER_SIDE = {"left": "right", "right": "left"}
_BODY = word_list("body")
_PART = re.compile(
    r"(?:[ -](?:upper|lower|middle|mid|lateral|medial|anterior|posterior|distal|proximal|dorsal|plantar|inner"
    r"|outer|great|big|little|ring|long|first|second|third|fourth|fifth|low|total)){0,3}[ -]([a-z]+)\b"
    r"(?![ -](?:handed|dominant|dominance|heart))"
)
_BARE_LEAD = re.compile(r"\b(?:(?:on|to|in|than|versus) (?:his|her|my|your)|the|than) $")
_SPOKEN_LEAD = re.compile(r"\b(?:the|his|her|my|your) $")
_BARE_END = re.compile(r" ?[.,;)]|\s*$| (?:and|than|with|but|compared|is|was)\b")
_VERB_LEAD = re.compile(r"\b(?:he|she|i|they|we|you|who|patient|all|that's|be|been) $")
_PAIR = re.compile(r"\b(?:left|right) (?:and|or) (?:the )?(?:left|right)\b")
_COMPARISON = re.compile(
    r"\b(left|right)\b(?:(?!\bleft\b|\bright\b)[^.\n]){0,40}?"
    r"\b(?:than|as are|as is|versus) (?:[a-z]+ ){0,2}(left|right)\b"
)


@dataclass(frozen=True)
class _SideMention:
    start: int
    word: str
    part: str | None


def swap_sides(source: Passage, note: Passage, chance: float) -> list[Span] | None:
    sides = _sides(note, is_speech=False)
    # "The left and right knees" says the same after the swap.
    if not sides or _PAIR.search(note.lower):
        return None
    # To swap only one side of a comparison makes nonsense.
    swapped = {side.start for side in sides}
    if any(not {pair.start(1), pair.start(2)} <= swapped for pair in _COMPARISON.finditer(note.lower)):
        return None
    said = {(side.word, side.part) for side in _sides(source, is_speech=True)}
    written = {(side.word, side.part) for side in sides}
    if not any(
        _is_certain(word, part, said) and (_OTHER_SIDE[word], part) not in written for word, part in written
    ):
        return None
    spans = []
    for side in sides:
        end = side.start + len(side.word)
        text = cased_like(note.text[side.start : end], _OTHER_SIDE[side.word])
        spans.append(Span(start=side.start, end=end, text=text))
    return spans


def _is_certain(word: str, part: str | None, said: set[tuple[str, str | None]]) -> bool:
    if {said_word for said_word, _ in said} == {word}:
        return True
    return part is not None and (word, part) in said and (_OTHER_SIDE[word], part) not in said


def _sides(passage: Passage, *, is_speech: bool) -> list[_SideMention]:
    sides = []
    for word in _OTHER_SIDE:
        for start in occurrences(word, passage.lower):
            end = start + len(word)
            lead = passage.before(start, 14)
            part = _PART.match(passage.lower, end)
            if part and part[1] in _BODY:
                is_idiom = part[0] == " back" or _VERB_LEAD.search(lead)
                if not is_idiom:
                    sides.append(_SideMention(start, word, None if part[1].startswith("side") else part[1]))
            elif (is_speech and _SPOKEN_LEAD.search(lead) and (not part or part[1] == "one")) or (
                _BARE_END.match(passage.lower, end) and _BARE_LEAD.search(lead)
            ):
                sides.append(_SideMention(start, word, None))
    return sides
