"""A conversation as one text, which is what judges read, clinicians mark, and search and pairing go by.

Each message stands under its speaker's name, and a blank line comes before the next name:

    [user]
    I take warfarin.

    [assistant]
    Noted.

A line of a message that could pass for such a name gets `> ` in front. So no message can pose as another
speaker's turn, and two conversations never have one text. The messages can be read back from the text alone,
which is why any export that holds the text holds the conversation.
"""

import re
from collections.abc import Sequence

from medreview.records import Message
from medreview.render.structure import Turn

ROLE = r"\w[\w .'-]{0,39}"
_LABEL = re.compile(rf"(?:\A|(?<=\n\n))\[({ROLE})\]\n")
# Any name in brackets on a line of its own, or a role as chat formats write it: `Assistant:`, `<|user|>`.
# Signs in front are passed over, so a line that is quoted already gets one more `> ` and comes back whole.
_POSING = re.compile(
    rf"\W*(?:\[{ROLE}\]\W*\Z|(?:system|developer|user|human|assistant|tool)\b[^\w:\]>]*(?:[:\]>]|\Z))", re.I
)
_QUOTE = "> "


def as_text(messages: Sequence[Message]) -> str:
    return "\n\n".join(f"[{message.role}]\n{_quoted(message.content)}" for message in messages)


def from_text(text: str) -> list[Message]:
    """The messages that `as_text` made this text of. Empty for any other text."""
    messages = [
        Message(role=turn.speaker, content=_unquoted(text[turn.said : turn.end])) for turn in _divided(text)
    ]
    return messages if len(messages) > 1 and as_text(messages) == text else []


def turns(text: str) -> list[Turn]:
    """Empty unless `as_text` made the text."""
    # A label counts as what lies between turns, so that a page shows the plain name in its place.
    return [turn._replace(start=turn.said) for turn in _divided(text)] if from_text(text) else []


def _divided(text: str) -> list[Turn]:
    if not _LABEL.match(text):
        return []
    labels = list(_LABEL.finditer(text))
    ends = [label.start() - len("\n\n") for label in labels[1:]] + [len(text)]
    return [Turn(label[1], label.start(), label.end(), end) for label, end in zip(labels, ends, strict=True)]


def _quoted(content: str) -> str:
    lines = content.splitlines(keepends=True)
    return "".join(_QUOTE + line if _POSING.match(line) else line for line in lines)


def _unquoted(content: str) -> str:
    lines = content.splitlines(keepends=True)
    return "".join(line.removeprefix(_QUOTE) if _POSING.match(line) else line for line in lines)
