"""Where a text's turns and headings are. Places are counted in code points, and no text is changed."""

import re
from collections import Counter
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from medreview.records import Message

_LINE_START = r"(?:\A|(?<=[\r\n]))[ \t]*"
_LINE_END = r"(?=[ \t]*(?:[\r\n]|\Z))"

_TIME = r"[\[(]?\d{1,2}(?::\d\d){1,2}(?:\.\d+)?[\])]?"
_NUMBER = rf"(?:{_TIME}|(?i:turn) ?\d+[.:]?|[\[(#]?\d{{1,4}}[\]).:]?)[ \t]+(?:- )?"
_NAME = r"[^\W\d_][\w.'’-]{0,20}(?: [\w.'’-]{1,20}){0,2}"
_LABELS = (
    rf"\[(?P<square>{_NAME})\]:?",
    rf"<\|?(?P<angled>{_NAME})\|?>:?",
    rf"\((?P<round>{_NAME})\):",
    rf"(?:\*\*|#+ )?(?P<plain>{_NAME})(?: ?{_TIME}| \([^()\r\n]{{1,20}}\))?"
    r"(?:\*\*)?(?::(?!\d|//)|\uff1a)(?:\*\*)?",
)
# Any short label at the start of a line. Within a line, only those that data sets are known to run together.
_SPEAKER = re.compile(
    rf"{_LINE_START}(?:{_NUMBER})?(?:{'|'.join(_LABELS)})"
    r"|(?<=\s)(?:(?P<inline>Patient|Doctor):(?=\s)|\[(?P<inline_square>doctor|patient)\])"
)
_ROLE = re.compile(
    r"(?:doctor|dr|physician|clinician|provider|nurse|therapist|patient|pt|user|human|assistant|speaker|turn)"
    r"(?![a-z])",
    re.I,
)

_CAPITALS = r"[A-Z]{2,}(?:[ &/,-]{1,3}[A-Z]+){0,7}"
_HEADING = re.compile(
    rf"{_LINE_START}(?:#{{1,6}} \w[^\r\n]{{0,60}}|\*\*[^*\r\n]{{1,60}}\*\*:?|{_CAPITALS}"
    rf"|[A-Z][\w &/-]{{1,40}}:){_LINE_END}"
    rf"|{_LINE_START}(?:{_CAPITALS}|Subjective|Objective|Assessment|Plan):"
    rf"|\b(?=[A-Z ]{{5}}){_CAPITALS}:"
)

_CHAT = TypeAdapter(list[Message])
_JSON_CONTENT = re.compile(r'"content"\s*:\s*"((?:[^"\\]|\\.)*)"')


class Turn(NamedTuple):
    """`text[start:said]` is the speaker's label as it was written, and `text[said:end]` is what they said."""

    speaker: str
    start: int
    said: int
    end: int


def headings(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _HEADING.finditer(text)]


def labelled_turns(text: str) -> list[Turn]:
    """Empty unless the text is a conversation: a label names a role, or two speakers each speak again."""
    labels = list(_SPEAKER.finditer(text))
    speakers = [label[label.lastgroup or 0] for label in labels]
    regulars = [speaker for speaker, turns in Counter(speakers).items() if turns > 1]
    if len(labels) < 2 or not (len(regulars) > 1 or any(map(_ROLE.match, speakers))):
        return []
    ends = [label.start() for label in labels[1:]] + [len(text)]
    return [
        Turn(speaker, label.start(), label.end(), end)
        for speaker, label, end in zip(speakers, labels, ends, strict=True)
    ]


def json_turns(text: str) -> list[Turn]:
    """Of a list of chat messages in JSON that has nothing but roles and contents. They have no labels."""
    try:
        messages = _CHAT.validate_json(text, extra="forbid")
    except ValidationError:
        return []
    contents = list(_JSON_CONTENT.finditer(text))
    if len(contents) != len(messages):
        return []
    return [
        Turn(message.role, content.start(1), *content.span(1))
        for message, content in zip(messages, contents, strict=True)
    ]
