"""Finding JSON-like objects in prose.

Judges write JSON loosely: bare keys, single or curly quotes, comments, trailing commas, and quotation
marks that are not escaped. This reader accepts such spellings, but adds nothing to a text. Libraries
that repair JSON also complete what was cut off and keep the last of two equal keys, and both are guesses.

Any `{` may begin an object, so after a failure the reader tries the next one, and may go over the same
text again. It counts the characters that it passes, and gives up with `Tangled` at a few times the length
of the text. That keeps the time linear whatever a looping model writes.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_DEEPEST = 20
_MOST_PASSES = 6
_SPARE_CHARACTERS = 10_000

# Comments and strings match even when they are never closed, so that the search is counted.
_GAP = re.compile(r"(?>(?:\s|//[^\n]*+|/\*.*?(?:\*/|\Z))*)", re.S)
_STRINGS = {
    '"': re.compile(r'"(?P<body>(?>(?:[^"\\]++|\\.)*))(?P<closed>")?', re.S),
    # An apostrophe ends a single-quoted string only where the string could end.
    "'": re.compile(r"'(?P<body>(?>(?:[^'\\]++|\\.|'(?!\s*+[,:}\]]))*))(?P<closed>')?", re.S),
    "“": re.compile(r"“(?P<body>[^”]*+)(?P<closed>”)?"),
}
_KEYS = _STRINGS | {
    "'": re.compile(r"'(?P<body>(?>(?:[^'{]++|'(?!\s*+:))*))(?P<closed>')?"),
    "“": re.compile(r"“(?P<body>[^”{]*+)(?P<closed>”)?"),
}
# A value that may hold unescaped quotes ends at the first quote that the object can go on from. It is
# left unclosed at anything that may be structure, since a missing quote or comma would look the same,
# and reading on could give one dimension the score of the next.
_STRING_WITH_QUOTES = re.compile(
    r"""
    "(?P<body>(?>(?:
        [^"\\{}]++ | \\.
        | \{[^{}:"]*+\}                  # a placeholder, such as {name}
        | "(?! \s*+(?:,\s*+)?\}          # a quote, unless the object ends,
             | \s*+,\s*+"[^"\n]*+"\s*+:  # or the next key follows,
             | \s*+:\s*+["\d{\[] )       # or the quote itself seems to end a key
    )*))
    (?P<closed>"(?!\s*+:))?
    """,
    re.VERBOSE | re.S,
)
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\.")
_BARE_KEY = re.compile(r"[^\W\d][\w -]*+")
_BARE_VALUE = re.compile(r"(?>(?:[^,{}\[\]\n/]++|/(?![/*]))+)")


class JsonObject(list[tuple[str, Any]]):
    """An object, with every one of its keys, repeated or not."""


class ObjectSpan(NamedTuple):
    """An object and its place in the text. Where a `{` opens no valid one, `pairs` is None."""

    start: int
    end: int
    pairs: JsonObject | None


class Tangled(Exception):
    """A text cannot be read in time that is linear in its length."""


class _Malformed(Exception):
    """What stands at the reader's position is not what an object needs there."""


def objects(text: str) -> Iterator[ObjectSpan]:
    """Each outermost object, and each `{` that opens no valid one."""
    try:
        whole = json.loads(text, object_pairs_hook=JsonObject)
    except (ValueError, RecursionError):
        whole = None
    if isinstance(whole, JsonObject):
        yield ObjectSpan(0, len(text), whole)
        return
    reader = _Reader(text)
    start = text.find("{")
    while start >= 0:
        span = reader.object_at(start)
        yield span
        start = text.find("{", span.end)


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._allowance = _MOST_PASSES * len(text) + _SPARE_CHARACTERS
        # The starts of objects that were begun and never finished. They would only fail again.
        self._unfinished: set[int] = set()

    def object_at(self, start: int) -> ObjectSpan:
        if start in self._unfinished:
            return ObjectSpan(start, start + 1, None)
        self._position = start
        try:
            pairs = self._object(depth=0)
        except _Malformed:
            return ObjectSpan(start, start + 1, None)
        return ObjectSpan(start, self._position, pairs)

    def _object(self, depth: int) -> JsonObject:
        start, pairs = self._position, JsonObject()
        self._unfinished.add(start)
        self._expect("{")
        while not self._take("}"):
            is_json_key = self._next() == '"'
            key = self._scalar(_KEYS, _BARE_KEY)
            self._expect(":")
            pairs.append((key, self._value(depth + 1, may_hold_quotes=is_json_key)))
            if self._next() != "}":
                self._expect(",")
        self._unfinished.remove(start)
        return pairs

    def _array(self, depth: int) -> list[Any]:
        members = []
        self._expect("[")
        while not self._take("]"):
            members.append(self._value(depth + 1, may_hold_quotes=False))
            if self._next() != "]":
                self._expect(",")
        return members

    def _value(self, depth: int, may_hold_quotes: bool) -> Any:
        if depth > _DEEPEST:
            raise _Malformed
        opener = self._next()
        if opener == "{":
            return self._object(depth)
        if opener == "[":
            return self._array(depth)
        if opener == '"' and may_hold_quotes:
            start = self._position
            string = self._match(_STRING_WITH_QUOTES)
            if string["closed"]:
                return _unescaped(string["body"])
            self._position = start
        return self._scalar(_STRINGS, _BARE_VALUE)

    def _scalar(self, strings: dict[str, re.Pattern[str]], bare: re.Pattern[str]) -> str:
        quoted = strings.get(self._next())
        if quoted is None:
            return self._match(bare)[0].strip()
        string = self._match(quoted)
        if not string["closed"]:
            raise _Malformed
        return _unescaped(string["body"])

    def _next(self) -> str:
        """The next character that is neither white space nor comment, or "" at the end."""
        character = self._text[self._position : self._position + 1]
        if character != "/" and not character.isspace():
            return character
        self._match(_GAP)
        return self._text[self._position : self._position + 1]

    def _take(self, mark: str) -> bool:
        if self._next() != mark:
            return False
        self._advance(self._position + 1)
        return True

    def _expect(self, mark: str) -> None:
        if not self._take(mark):
            raise _Malformed

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str]:
        match = pattern.match(self._text, self._position)
        if match is None:
            raise _Malformed
        self._advance(match.end())
        return match

    def _advance(self, position: int) -> None:
        self._allowance -= position - self._position
        if self._allowance < 0:
            raise Tangled
        self._position = position


def _unescaped(body: str) -> str:
    return _ESCAPE.sub(_unescape, body)


def _unescape(escape: re.Match[str]) -> str:
    """An escape that JSON does not know stays as it was written, except for an escaped apostrophe."""
    try:
        return str(json.loads(f'"{escape[0]}"'))
    except ValueError:
        return "'" if escape[0] == "\\'" else escape[0]
