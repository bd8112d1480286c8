"""Clinical text as HTML: set out by speaker, with its headings and its marks.

The text nodes of the HTML, joined, are exactly the text. The rating page relies on that to turn a selection
into a mark's place. So a speaker's label stays as it was written, no white space is dropped or added, and a
name that the text lacks is drawn by the style sheet.

In a template, with any list of marks, of which each filter takes those in the text that it is told it has:

    <div class="text">{{ output | marked(marks, "output") }}</div>
    {{ source | by_speaker(marks) }}
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from markupsafe import Markup, escape

from medreview.records import Mark
from medreview.render import conversations, structure
from medreview.render.structure import Turn

_LONE_RETURN = re.compile(r"\r(?!\n)")


def marked(text: str, marks: Sequence[Mark] = (), which: str = "output") -> Markup:
    """For an element of the class `text`. `which` is "input" or "output", as in a mark."""
    document = _Document(text, [mark for mark in marks if mark.text == which], structure.headings(text))
    return Markup(document.stretch(0, len(text)))


def by_speaker(text: str, marks: Sequence[Mark] = ()) -> Markup:
    """An item's input. One that is no conversation is a single block."""
    chat_turns = conversations.turns(text) or structure.json_turns(text)
    turns = chat_turns or structure.labelled_turns(text)
    if not turns:
        return Markup('<div class="text">{}</div>').format(marked(text, marks, "input"))
    document = _Document(text, [mark for mark in marks if mark.text == "input"], [])
    # Between a chat's turns there is only its own markup.
    between = "<span hidden>{}</span>" if chat_turns else '<div class="text">{}</div>'
    parts, reached = [], 0
    for turn in turns:
        if reached < turn.start:
            parts.append(between.format(document.stretch(reached, turn.start)))
        parts.append(document.turn(turn, is_shaded=turn.speaker == turns[0].speaker))
        reached = turn.end
    if reached < len(text):
        parts.append(between.format(document.stretch(reached, len(text))))
    return Markup("".join(parts))


class _Document:
    def __init__(self, text: str, marks: list[Mark], headings: list[tuple[int, int]]) -> None:
        self.text, self.marks, self.headings = text, marks, headings
        self.edges = {edge for mark in marks for edge in (mark.start, mark.end)}.union(*headings)

    def turn(self, turn: Turn, *, is_shaded: bool) -> str:
        # White space around the words goes outside their block, where it takes no room.
        words = self.text[turn.said : turn.end]
        first = turn.end - len(words.lstrip())
        last = first + len(words.strip())
        is_named = self.text[turn.start : turn.said].strip()
        name = "" if is_named else f' data-name="{escape(turn.speaker)}"'
        look = "turn shaded" if is_shaded else "turn"
        return (
            f'<div class="{look}"><b{name}>{self.stretch(turn.start, first)}</b>'
            f'<div class="text">{self.stretch(first, last)}</div>'
            f"{_exactly(self.text[last : turn.end], breaks=False)}</div>"
        )

    def stretch(self, start: int, end: int) -> str:
        """Marks may overlap each other and a heading, so it is cut wherever one begins or ends."""
        cuts = [start, *sorted(edge for edge in self.edges if start < edge < end), end]
        return "".join(self._piece(*piece) for piece in pairwise(cuts) if piece[0] < piece[1])

    def _piece(self, start: int, end: int) -> str:
        html = _exactly(self.text[start:end])
        if self.text[end - 1 : end + 1] == "\r\n":
            html = html.removesuffix("<br>")
        if any(first <= start < last for first, last in self.headings):
            html = f'<b class="title">{html}</b>'
        if marks := [mark for mark in self.marks if mark.start <= start < mark.end]:
            look = ' class="serious"' if any(mark.serious for mark in marks) else ""
            html = f'<mark{look} title="{escape("; ".join(map(_described, marks)))}">{html}</mark>'
        return html


def _described(mark: Mark) -> str:
    kind = f"{mark.kind}, serious" if mark.serious else mark.kind
    return f"{kind}: {mark.note}" if mark.note else kind


def _exactly(text: str, *, breaks: bool = True) -> str:
    """A parser of HTML turns CR and CRLF into LF, and drops NUL. Either would move every later mark."""
    html = str(escape(text))
    if breaks:
        html = _LONE_RETURN.sub("\r<br>", html)
    return html.replace("\r", "&#13;").replace("\0", "\ufffd")
