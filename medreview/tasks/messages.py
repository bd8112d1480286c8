"""Lists of messages in users' data, and the items that they become."""

import ast
import json
import re
from collections.abc import Sequence
from typing import Any, TypedDict

from medreview.records import Message
from medreview.render import conversations
from medreview.tables.cells import cell_text
from medreview.tasks.base import Unusable
from medreview.text import storable

_CHAT_ROLES = {"system", "developer", "user", "assistant"}
_LIST_OF_OBJECTS = re.compile(r"\s*\[\s*\{")
_ROLE_KEY = re.compile(r"""["']role["']\s*:""")
_CONTENT_KEY = re.compile(r"""["']content["']\s*:""")
_UNREADABLE = (ValueError, SyntaxError, TypeError, LookupError, AttributeError, RecursionError, MemoryError)


class ItemInput(TypedDict):
    """Two fields of an `Item`."""

    input: str
    messages: list[Message]


def input_of(cell: str) -> ItemInput:
    """What a table's input cell gives an item. A cell that is no list of messages stays as it is."""
    if messages := _messages_in(cell):
        return _conversation(messages)
    return {"input": cell, "messages": conversations.from_text(cell)}


def _conversation(messages: list[Message]) -> ItemInput:
    """A lone question is its own text, and so the same item as that question in a plain cell."""
    if [message.role for message in messages] == ["user"]:
        return {"input": messages[0].content, "messages": []}
    return {"input": conversations.as_text(messages), "messages": messages}


def to_answer(cell: str) -> list[Message]:
    """The messages to send for a cell that is a task's whole prompt. Empty if it is to go as one text."""
    if not _looks_like_messages(cell):
        return []
    messages = _messages_in(cell)
    if not messages:
        raise Unusable("Its list of messages is cut off, or has one without a role or a content.")
    if any(has_other_parts(turn) or turn.get("tool_calls") for turn in _parsed(cell)):
        raise Unusable("Its messages hold an image, a tool call or another part that is not text.")
    if not {message.role for message in messages} <= _CHAT_ROLES:
        return []  # No model takes turns as "doctor" or "patient".
    if messages[-1].role != "user" or not messages[-1].content.strip():
        raise Unusable("Its messages do not end with the user's words, so there is nothing to answer.")
    return _conversation(messages)["messages"]


def read_messages(turns: Sequence[dict[str, Any]]) -> list[Message]:
    """From the objects of a chat. What is not text is named, so that a reader knows that it was there."""
    return [Message(role=_role(turn), content=storable(_content(turn))) for turn in turns]


def has_other_parts(turn: dict[str, Any]) -> bool:
    """Whether a message holds more than text, such as an image."""
    return isinstance(turn.get("content"), list) and not all("text" in part for part in turn["content"])


def _looks_like_messages(cell: str) -> bool:
    return bool(_LIST_OF_OBJECTS.match(cell) and _ROLE_KEY.search(cell) and _CONTENT_KEY.search(cell))


def _messages_in(cell: str) -> list[Message]:
    try:
        return read_messages(_parsed(cell)) if _looks_like_messages(cell) else []
    except _UNREADABLE:
        return []


def _parsed(cell: str) -> Any:
    try:
        return json.loads(cell, strict=False)
    except ValueError:
        return ast.literal_eval(cell.strip())  # pandas writes a list into a CSV cell as Python does.


def _role(turn: dict[str, Any]) -> str:
    role = str(turn["role"].strip())
    if not re.fullmatch(conversations.ROLE, role):
        raise ValueError("a message's role is no name")
    return role.lower() if role.lower() in _CHAT_ROLES else role


def _content(turn: dict[str, Any]) -> str:
    calls = turn.get("tool_calls")
    content = turn.get("content") if calls else turn["content"]
    if isinstance(content, list):
        parts = [part.get("text", f"({part.get('type', 'a part')}: not shown)") for part in content]
    else:
        parts = [cell_text(content)]
    if calls:
        parts.append(f"(tool calls: {cell_text(calls)})")
    return "\n".join(filter(None, parts))
