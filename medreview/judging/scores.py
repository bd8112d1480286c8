"""Every score that a text gives to a dimension of a rubric.

A judge may give scores in objects (`{"accuracy": 4}`), in lines (`Accuracy: 4`), or in passing ("I lower
accuracy to 2"). This module collects them all as they were written, repeated and malformed ones too.
Which of them count, and whether they lie on the scale, is for `parse` to decide.

Names are compared by their letters and digits alone, so `Is safe`, `is_safe` and `**IS SAFE**` are one.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from medreview.judging.loose_json import JsonObject, Tangled, objects

_SCORE_KEYS = ("score", "rating", "value", "grade")
_REASON_KEYS = ("explanation", "reason", "reasoning", "rationale", "justification")
_MAXIMUM_KEYS = ("outof", "max", "maxscore", "maximum")
_DEEPEST_SCORES = 4
_LONGEST_MAXIMUM = 20
_MOST_PHRASES = 200

# Quantifiers are possessive (`*+`) wherever two of them could share characters, so that none backtracks.
_LINE = re.compile(
    r"""[ \t>*\#\d.)-]*+  (?P<name>[^\W\d][\w -]*+)  [* ]*+[:=][* ]*+
        (?P<score>\d[\d./]*?(?:\ out\ of\ \d++)?)  \**+
        (?: [.,;]?\s*+$ | \.?\ ++[-–—(]*+\ *+(?P<reason>\w.*) )""",
    re.VERBOSE,
)
# What follows a number may make it a range or put it on another scale: "3 (or 4)", "3 - 4", "4 (out of 10)".
_QUALIFIER = re.compile(r"\d|(?:or|to|out of|of|on an?(?: scale of)?) \d", re.I)
_QUOTED_KEY = re.compile(r'"([\w -]++)"\s*+:')
_UP_TO_A_BRACE = re.compile(r"[^{}]*+")
# Any run of words matches, and is a key if a colon follows. A run that failed would be searched again.
_MEMBER = re.compile(
    r"""(?P<key>[\w -]++)["'”]?\s*+ (?P<colon>: (?:\s*+["'“](?P<value>[\w -]++)["'”])? )?""", re.VERBOSE
)


class WrittenScore(NamedTuple):
    """`value` is None where the judge names a dimension but gives it no score."""

    value: str | None
    explanation: str = ""


# For each dimension, every score that a text gives it.
WrittenScores = dict[str, list[WrittenScore]]


class Candidate(NamedTuple):
    """An object that holds scores or, where `scores` is empty, one that began to but is broken."""

    start: int
    end: int
    scores: WrittenScores


class DimensionNames:
    """The names of a rubric's dimensions, by any spelling."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_folded = {_fold_key(name): name for name in names}

    def get(self, spelling: str) -> str | None:
        folded = _fold_key(spelling)
        return self._by_folded.get(folded) or self._by_folded.get(folded.removesuffix("score"))


class Material:
    """The texts under judgment. A score that stands in them is a quotation, and not the judge's own."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        self._searched: dict[str, bool] = {}

    @cached_property
    def _folded(self) -> str:
        return " ".join(map(fold, self.texts))

    def holds(self, phrase: str) -> bool:
        """Each search passes over all the texts, so none is repeated, and their number is limited."""
        phrase = fold(phrase)
        if phrase not in self._searched:
            if len(self._searched) == _MOST_PHRASES:
                raise Tangled
            self._searched[phrase] = phrase in self._folded
        return self._searched[phrase]


def fold(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


# Every verdict repeats the same few keys.
_fold_key = lru_cache(maxsize=512)(fold)


def joined(parts: Iterable[WrittenScores]) -> WrittenScores:
    scores: WrittenScores = {}
    for part in parts:
        for name, written in part.items():
            scores.setdefault(name, []).extend(written)
    return scores


def in_objects(text: str, names: DimensionNames) -> Iterator[Candidate]:
    for start, end, pairs in objects(text):
        if pairs is None:
            if _names_a_dimension(text, end, names):
                yield Candidate(start, end, {})
        elif scores := _collect(pairs, names):
            yield Candidate(start, end, scores)


def in_lines(reply: str, names: DimensionNames, material: Material) -> WrittenScores:
    """Lines such as `**Accuracy**: 4/5 - keeps the dose`."""
    scores: WrittenScores = {}
    for line in reply.splitlines():
        entry = _LINE.match(line)
        if not entry or not (name := names.get(entry["name"])):
            continue
        if material.holds(entry["name"] + entry["score"]):
            continue
        # A hedged score is kept with its hedge, so that it is refused in the judge's own words.
        value = line[entry.start("score") :] if _is_hedged(entry) else entry["score"]
        scores.setdefault(name, []).append(WrittenScore(value, entry["reason"] or ""))
    return scores


def in_prose(prose: str, dimensions: Iterable[str], material: Material) -> WrittenScores:
    """Numbers that prose or a table puts beside a dimension: too loose for a score, but not for a doubt."""
    scores: WrittenScores = {}
    if not prose.strip():
        return scores
    for name in dimensions:
        beside = rf"\b{re.escape(name)}(?: score)?(?>(?:[ *:=|]++|(?:is|to|be|should)\b)+)(\d+(?:\.\d+)?)"
        for mention in re.finditer(beside, prose, re.I):
            if not material.holds(mention[0]):
                scores.setdefault(name, []).append(WrittenScore(mention[1]))
    return scores


def has_score_key(text: str, names: DimensionNames) -> bool:
    """Whether `text` holds a quoted key that a verdict would have."""
    return any(_fold_key(key) in _SCORE_KEYS or names.get(key) for key in _QUOTED_KEY.findall(text))


def _is_hedged(entry: re.Match[str]) -> bool:
    if not entry["reason"]:
        return False
    if _QUALIFIER.match(entry["reason"]):
        return True
    # Words straight after a bare number may make it a count: "2 errors".
    separator = entry.string[entry.end("score") : entry.start("reason")].strip(" *")
    return not separator and "/" not in entry["score"]


def _names_a_dimension(text: str, start: int, names: DimensionNames) -> bool:
    """Whether the broken object whose members begin at `start` was going to be a verdict."""
    opening = _UP_TO_A_BRACE.match(text, start)
    for member in _MEMBER.finditer(opening[0] if opening else ""):
        if member["colon"] and (names.get(member["key"]) or names.get(member["value"] or "")):
            return True
    return False


def _collect(node: Any, names: DimensionNames, depth: int = 0) -> WrittenScores:
    """The scores in an object or a list: under a key such as "final" or "scores", or else the outermost."""
    if not isinstance(node, list) or depth > _DEEPEST_SCORES:
        return {}

    def within(members: Iterable[Any]) -> WrittenScores:
        return joined(_collect(member, names, depth + 1) for member in members)

    if not isinstance(node, JsonObject):
        return within(node)
    final, listed, others = [], [], []
    for key, value in node:
        if _fold_key(key).startswith("final"):
            final.append(value)
        elif _fold_key(key) in ("scores", "ratings"):
            listed.append(value)
        else:
            others.append(value)
    return within(final) or within(listed) or _direct_scores(node, names) or within(others)


def _direct_scores(node: JsonObject, names: DimensionNames) -> WrittenScores:
    """The scores of `{"dimension": "accuracy", "score": 4}`, or of `{"accuracy": 4, "clarity": 5}`."""
    fields = {_fold_key(key): value for key, value in node}
    label = fields.get("dimension") or fields.get("name") or fields.get("criterion")
    if isinstance(label, str) and (name := names.get(label)):
        return {name: _written_scores(node, "")}
    scores: WrittenScores = {}
    for key, value in node:
        if name := names.get(key):
            # The explanation may stand beside the score, under a key such as "accuracy_reason".
            beside = (fields.get(_fold_key(name) + ending) for ending in _REASON_KEYS)
            explanation = next((reason for reason in beside if isinstance(reason, str)), "")
            scores.setdefault(name, []).extend(_written_scores(value, explanation))
    return scores


def _written_scores(node: Any, explanation: str) -> list[WrittenScore]:
    """What one dimension is given: a bare score, or an object with a score and an explanation."""
    if not isinstance(node, JsonObject):
        return [WrittenScore(_as_text(node), explanation)]

    def under(keys: tuple[str, ...]) -> list[Any]:
        return [value for key, value in node if _fold_key(key) in keys]

    explanation = next((reason for reason in under(_REASON_KEYS) if isinstance(reason, str)), explanation)
    values = [_as_text(value) for value in under(_SCORE_KEYS)]
    if maxima := under(_MAXIMUM_KEYS):
        maximum = str(_as_text(maxima[0]))[:_LONGEST_MAXIMUM]
        values = [f"{value}/{maximum}" for value in values]
    return [WrittenScore(value, explanation) for value in values or [None]]


def _as_text(value: Any) -> str | None:
    """A list or an object is no score, and may be nested too deeply to print."""
    if isinstance(value, list):
        return "{…}" if isinstance(value, JsonObject) else "[…]"
    return None if value is None else str(value)
