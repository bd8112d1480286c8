"""Change how an output is laid out, and none of its words."""

import re

from medreview.judging.edits.passage import Passage, rotated
from medreview.records import Span

_HEADING = re.compile(r"^[ \t]*([A-Z][A-Z &/]{3,40}[A-Z]:?)(?=[ \t]*\r?$|(?<=:) )", re.MULTILINE)
_BULLET = re.compile(r"^[ \t]*([-*•]) ", re.MULTILINE)
_GAP = re.compile(r" +(?=[A-Z])")
# In JSON, tags, code and tables, layout has a meaning.
_STRUCTURED = re.compile(r"\A\s*(?:\{|\[\s*[{\"])|</\w+>|```|\|\s*:?--")
_FEWEST_WORDS = 3
_LINE_WIDTH = 60


def change_layout(note: Passage, chance: float) -> list[Span] | None:
    if len(note.word_sequence) < _FEWEST_WORDS or _STRUCTURED.search(note.text):
        return None
    for change in rotated([_bold_headings, _other_bullets, _sentence_on_each_line], chance):
        if spans := change(note):
            return spans
    return _wrapped(note) or _as_bullet(note) or None


def _bold_headings(note: Passage) -> list[Span]:
    return [
        Span(start=heading.start(1), end=heading.end(1), text=f"**{heading[1]}**")
        for heading in _HEADING.finditer(note.text)
    ]


def _other_bullets(note: Passage) -> list[Span]:
    # Beside "+ cough", the dash of "- fever" says that there is none.
    if re.search(r"^[ \t]*\(?\+", note.text, re.M):
        return []
    return [
        Span(start=bullet.start(1), end=bullet.end(1), text="*" if bullet[1] == "-" else "-")
        for bullet in _BULLET.finditer(note.text)
    ]


def _sentence_on_each_line(note: Passage) -> list[Span]:
    newline = note.newline
    return [
        Span(start=end, end=gap.end(), text=newline)
        for end in note.sentence_ends
        if note.text[end - 1] != "\n" and (gap := _GAP.match(note.text, end))
    ]


def _wrapped(note: Passage) -> list[Span]:
    """Break long lines between two words."""
    spans = []
    line_start = 0
    for gap in re.finditer(r"\n|(?<=[a-z,]) (?=[a-z])", note.text):
        if gap[0] == "\n":
            line_start = gap.end()
        elif gap.start() - line_start >= _LINE_WIDTH:
            spans.append(Span(start=gap.start(), end=gap.end(), text=note.newline))
            line_start = gap.end()
    return spans


def _as_bullet(note: Passage) -> list[Span]:
    # Before a number, a hyphen could be read as a minus sign.
    return [Span(start=0, end=0, text="- ")] if note.text[0].isalpha() else []
