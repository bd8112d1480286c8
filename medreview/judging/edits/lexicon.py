"""The word lists in `words/`, and finding their terms in a text."""

import re
from collections import defaultdict
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

TermKind = Literal["drug", "diagnosis", "finding", "allergen"]

# Bytes are translated several times faster than a pattern finds words, and sources are long.
_SEPARATORS = bytes(code for code in range(128) if not chr(code).isalnum())
_TO_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))


@dataclass(frozen=True, eq=False)
class Term:
    """One thing under all its names. `cues` are the names, and other beginnings of words that speak of it."""

    kind: TermKind
    names: tuple[str, ...]
    cues: tuple[str, ...]
    group: str = ""
    route: str = ""
    doses: tuple[float, ...] = ()


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    name: str
    term: Term


def rows(name: str) -> list[list[str]]:
    lines = (files(__package__) / "words" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [[cell.strip() for cell in line.split("|")] for line in lines if line and not line.startswith("#")]


def phrases(cell: str) -> tuple[str, ...]:
    return tuple(phrase for phrase in cell.split(", ") if phrase)


def word_list(name: str) -> frozenset[str]:
    return frozenset(word for (line,) in rows(name) for word in line.split())


def split_words(text: str) -> list[str]:
    return text.encode(errors="replace").translate(_TO_SPACES).decode().split()


def occurrences(phrase: str, text: str, *, whole: bool = True) -> list[int]:
    """Where `phrase` begins a word of `text` and, if `whole`, ends one."""
    starts = []
    start = text.find(phrase)
    while start >= 0:
        end = start + len(phrase)
        if not text[start - 1 : start].isalnum() and not (whole and text[end : end + 1].isalnum()):
            starts.append(start)
        start = text.find(phrase, end)
    return starts


def _terms(kind: TermKind, file: str) -> list[Term]:
    terms = []
    for written, cues in rows(file):
        names = tuple(re.sub("^an? ", "", name) for name in phrases(written))
        terms.append(Term(kind, names, names + phrases(cues)))
    return terms


DRUGS = [
    Term("drug", phrases(names), phrases(names), group, route, tuple(map(float, doses.split())))
    for group, route, names, doses in rows("drugs")
]
TERMS = [
    *DRUGS,
    *_terms("diagnosis", "diagnoses"),
    *_terms("finding", "findings"),
    *_terms("allergen", "allergens"),
]
# The names that cannot stand without "a" or "an".
COUNTABLE = frozenset(
    name.split(" ", 1)[1]
    for written, _ in rows("findings") + rows("diagnoses")
    for name in phrases(written)
    if name.startswith(("a ", "an "))
)


def _by_first_word() -> dict[str, list[tuple[str, Term]]]:
    index = defaultdict(list)
    for term in TERMS:
        for name in term.names:
            index[split_words(name)[0]].append((name, term))
    return dict(index)


_BY_FIRST_WORD = _by_first_word()


def find_mentions(lower: str, words: frozenset[str]) -> list[Mention]:
    """The terms of a lower-case text, in order. The longest name wins: "chest pain" is not also "pain"."""
    candidates = [
        Mention(start, start + len(name), name, term)
        for word in _BY_FIRST_WORD.keys() & words
        for name, term in _BY_FIRST_WORD[word]
        for start in occurrences(name, lower)
    ]
    mentions: list[Mention] = []
    for mention in sorted(candidates, key=lambda mention: (mention.start, -mention.end)):
        if not mentions or mention.start >= mentions[-1].end:
            mentions.append(mention)
    return mentions
