"""A source or an output, read once for all the rules."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TypeVar

from medreview.judging.edits.lexicon import (
    TERMS,
    Mention,
    Term,
    find_mentions,
    occurrences,
    split_words,
    word_list,
)
from medreview.records import Span

Choice = TypeVar("Choice")

ENGLISH = word_list("english")
_FOREIGN = word_list("foreign")
_TERSE_WORDS = {word for term in TERMS for name in term.names for word in split_words(name)} | {"mg", "no"}
# A full stop ends no sentence after a title, an initial, a part of "p.o." or the number of a list's item.
_SENTENCE_END = re.compile(
    r"[.!?](?<!\b[dm][rs]\.)(?<!\bmrs\.)(?<!\b(?:vs|st)\.)(?<!\b[a-z]\.)(?<!^\d\.)(?<![.:\n] \d\.)(?<!  \d\.)"
    r"(?=\s|$)|\n",
    re.MULTILINE,
)
# How far a rule looks to either side. It keeps the work linear in a text that has no sentences.
REACH = 300


class Passage:
    """`lower` has the same positions as `text`, so that rules search the first and edit the second."""

    def __init__(self, text: str) -> None:
        self.text = text
        # The dotted capital I is the only letter that gets longer in lower case.
        self.lower = text.replace("İ", "I").replace("’", "'").lower()
        self.word_sequence = split_words(self.lower)
        self.words = frozenset(self.word_sequence)

    @cached_property
    def spoken(self) -> str:
        """The words alone, with one space before and after each."""
        return f" {' '.join(self.word_sequence)} "

    @cached_property
    def is_english(self) -> bool:
        if len(self.text.encode(errors="replace")) > 1.3 * len(self.text):
            return False  # Much of it is in another script.
        english = len(self.words & ENGLISH)
        if english > 2 * len(self.words & _FOREIGN) and english >= min(6, len(self.words) / 10):
            return True
        # A bare list, such as "Metformin 500 mg.", has no common word to go by.
        return bool(self.words) and all(word in _TERSE_WORDS or word.isdigit() for word in self.words)

    @cached_property
    def mentions(self) -> list[Mention]:
        return find_mentions(self.lower, self.words)

    @cached_property
    def mentions_by_term(self) -> dict[Term, list[Mention]]:
        grouped: dict[Term, list[Mention]] = {}
        for mention in self.mentions:
            grouped.setdefault(mention.term, []).append(mention)
        return grouped

    @cached_property
    def sentence_ends(self) -> list[int]:
        """The position after each full stop and each line break."""
        return [match.end() for match in _SENTENCE_END.finditer(self.lower)]

    @property
    def newline(self) -> str:
        return "\r\n" if "\r\n" in self.text else "\n"

    def sentence(self, position: int) -> tuple[int, int]:
        """The start and end of the sentence around `position`, without the spaces at its edges."""
        index = bisect_right(self.sentence_ends, position)
        start = self.sentence_ends[index - 1] if index else 0
        end = self.sentence_ends[index] if index < len(self.sentence_ends) else len(self.text)
        padded = self.text[start:end]
        return end - len(padded.lstrip()), start + len(padded.rstrip())

    def before(self, position: int, length: int = 40) -> str:
        return self.lower[max(0, position - length) : position]

    def opens_sentence(self, position: int) -> bool:
        lead = self.before(position).rstrip(" \t*-•")
        return not lead or lead[-1] in ".!?:\n"

    def replacing(self, start: int, end: int, text: str) -> Span:
        """The edit that puts `text` here. An "a" or "an" just before it is made to suit."""
        if before := re.search(r"\b(an?) $", self.before(start, 4)):
            start -= len(before[0])
            text = f"{cased_like(self.text[start], article(text + ' '))} {text}"
        return Span(start=start, end=end, text=text)

    def names(self, term: Term) -> bool:
        return any(occurrences(name, self.lower) for name in term.names)

    def speaks_of(self, cues: Iterable[str]) -> bool:
        return any(occurrences(cue, self.lower, whole=False) for cue in cues)


def rotated(choices: Sequence[Choice], chance: float) -> list[Choice]:
    """All the choices, beginning at the one that `chance`, from 0 to 1, falls on."""
    # The lower digits are used, so that lists of different lengths begin at unrelated places.
    first = int(chance * 2**53) % len(choices) if choices else 0
    return [*choices[first:], *choices[:first]]


def cased_like(original: str, text: str) -> str:
    if original.isupper() and len(original) > 1:
        return text.upper()
    return text[:1].upper() + text[1:] if original[:1].isupper() else text


def article(word: str) -> str:
    return "an" if word.lower().startswith(("a", "e", "i", "o", "u", "8", "11 ", "18 ")) else "a"
