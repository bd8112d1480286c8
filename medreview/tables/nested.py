"""Reach into cells that hold JSON, by a dotted path such as `annotations.result.accuracy`.

A step of a path is a key of an object, or the name of an entry in a list. Through any other list the path
goes to every entry, and the row becomes a row for each. What it ends at is unwrapped, so that
`{"value": {"rating": 4}}` is 4.

Example. In `{"id": 7, "ratings": [{"by": "a", "tone": 4}, {"by": "b", "tone": 5}]}`, the paths `ratings.by`
and `ratings.tone` give the rows (7, a, 4) and (7, b, 5).
"""

import json
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from medreview.errors import MedreviewError
from medreview.tables import limits
from medreview.tables.cells import Numeral, cell_text
from medreview.tables.table import Table
from medreview.text import listing

SAMPLED_CELLS = 500
_MOST_PATHS = 300
_NAME_KEYS = ("from_name", "name", "key")
_VALUE_KEYS = ("value", "score", "rating", "number", "choices", "text")
_DECODER = json.JSONDecoder(parse_int=Numeral, parse_float=Numeral, strict=False)


def paths_in(table: Table) -> dict[str, list[str]]:
    """For each column of JSON, the paths in its first cells. A list of plain values is its own path."""
    nested = {}
    for column in table.columns:
        paths: dict[str, None] = {}
        for text in islice(filter(None, (row[column] for row in table.rows)), SAMPLED_CELLS):
            value = _parsed(text)
            if not isinstance(value, dict | list) or _is_conversation(value):
                paths = {}
                break
            paths |= dict.fromkeys(_paths(value, column, limits.NESTING))
        if paths:
            nested[column] = list(paths)[:_MOST_PATHS]
    return nested


def column_of(path: str, columns: Collection[str]) -> str | None:
    """The column in which a path starts."""
    return max((column for column in columns if _after(column, path) is not None), key=len, default=None)


def last_name(path: str) -> str:
    """What a path is about: `accuracy`, for `ratings.accuracy.value`."""
    steps = path.split(".")
    return next((step for step in reversed(steps) if step not in _VALUE_KEYS), steps[-1])


def last_message(text: str) -> str:
    """The text itself, unless it is a message or a list of them."""
    messages = _parsed(text)
    if isinstance(messages, dict) and messages.get("role") == "assistant" and messages.get("content"):
        messages = [messages]
    return cell_text(_unwrapped(_at(messages[-1], "content"))) if _is_conversation(messages) else text


def as_messages(text: str) -> str:
    """The text itself, unless it is a conversation as an annotation or tracing tool saves one."""
    value = _parsed(text)
    if isinstance(value, dict) and _is_conversation(value.get("messages")) and len(value) == 1:
        return cell_text(value["messages"])
    if speaker := _speaker_key(value):
        return cell_text([{"role": turn[speaker], "content": turn["text"]} for turn in value])
    return text


def with_paths(table: Table, paths: Collection[str], aligned: Collection[str] = ()) -> Table:
    """The table with a column for each path. The lists of the `aligned` paths must be equally long."""
    if not paths:
        return table
    starts = {path: column_of(path, table.columns) or path for path in paths}
    columns = list(dict.fromkeys([*table.columns, *paths]))
    rows, origins = [], []
    for index, row in enumerate(table.rows):
        cells = {column: _parsed(row[column]) for column in set(starts.values())}
        try:
            found = {path: _at(cells[start], _after(start, path) or "") for path, start in starts.items()}
            lengths = {path: len(value) for path, value in found.items() if _has_entries(value)}
            if len({lengths[path] for path in aligned if lengths.get(path)}) > 1:
                raise MedreviewError(
                    f"{table.where(index)}: the lists in {listing(aligned)} differ in length, so it is not "
                    "known who gave which score. Put null where a score is missing."
                )
            for place in range(max([1, *lengths.values()])):
                rows.append(row | {path: _text_at(value, place) for path, value in found.items()})
                origins.append(index)
        except RecursionError:
            raise limits.too_deep(table.where(index)) from None
        limits.check_shape(table.name, len(rows), len(columns))
    return table.rearranged(origins, rows, columns)


def _parsed(text: str) -> Any:
    if not text.lstrip().startswith(("[", "{")):
        return text
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return text


def _is_conversation(value: Any) -> bool:
    return isinstance(value, list) and any(
        isinstance(entry, dict) and "role" in entry and "content" in entry for entry in value
    )


def _has_entries(value: Any) -> bool:
    return isinstance(value, list) and not _is_conversation(value) and not _speaker_key(value)


def _speaker_key(value: Any) -> str | None:
    """Of a transcript: a list whose entries have only a speaker and a text, and perhaps their times."""
    if not isinstance(value, list) or not value or not all(isinstance(turn, dict) for turn in value):
        return None
    shapes = {frozenset(turn.keys() - {"start", "end", "duration"}) for turn in value}
    return next((key for key in ("author", "speaker") if shapes == {frozenset({key, "text"})}), None)


def _name_of(entry: Any) -> str | None:
    names = [entry.get(key) for key in _NAME_KEYS] if isinstance(entry, dict) else []
    return next((name for name in names if isinstance(name, str)), None)


def _after(step: str | None, path: str) -> str | None:
    """The rest of the path, if it begins with this step. A step may have dots in it, as `gpt-4.1` has."""
    if step is None or not f"{path}.".startswith(f"{step}."):
        return None
    return path[len(step) + 1 :]


def _paths(value: Any, path: str, depth: int) -> Iterator[str]:
    if value is None or not depth:
        return
    if isinstance(value, dict) and not (len(value) == 1 and value.keys() <= set(_VALUE_KEYS)):
        for key, inner in value.items():
            yield from _paths(inner, f"{path}.{cell_text(key)}", depth - 1)
    elif _has_entries(value):
        for entry in value:
            if (name := _name_of(entry)) and entry.keys() & _VALUE_KEYS:
                yield f"{path}.{cell_text(name)}"
            else:
                yield from _paths(entry, path, depth - 1)
    else:
        yield path


def _at(value: Any, path: str) -> Any:
    if not path:
        return value
    if isinstance(value, dict):
        key = column_of(path, value)
        return None if key is None else _at(value[key], _after(key, path) or "")
    if not isinstance(value, list):
        return None
    named = [(entry, rest) for entry in value if (rest := _after(_name_of(entry), path)) is not None]
    return [_at(entry, rest) for entry, rest in named or [(entry, path) for entry in value]]


def _text_at(value: Any, place: int) -> str:
    """A plain value is repeated in every row that its row becomes."""
    if _has_entries(value):
        value = value[place] if place < len(value) else None
    return cell_text(_unwrapped(value))


def _unwrapped(value: Any) -> Any:
    if isinstance(value, dict):
        return next((_unwrapped(value[key]) for key in _VALUE_KEYS if key in value), value)
    if not _has_entries(value):
        return value
    filled = [inner for inner in map(_unwrapped, value) if inner is not None]
    return filled if len(filled) > 1 else next(iter(filled), None)
