"""Reach into cells that hold JSON, by a dotted path such as `annotations.result.accuracy`.

A step of a path is a key of an object, or the name of an entry in a list. Through any other list the path
goes to every entry. Whether the row then becomes a row for each depends on what the path is used for.

Example. In `{"id": 7, "ratings": [{"by": "a", "tone": 4}, {"by": "b", "tone": 5}]}`, the paths `ratings.by`
and `ratings.tone` give the rows (7, a, 4) and (7, b, 5).
"""

import json
from collections.abc import Collection, Iterator, Mapping
from enum import Enum, auto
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


class ColumnUse(Enum):
    """What a path is read for. Only ratings and outputs make rows, or any list would multiply the outputs."""

    # A score of the row's rater. Its list makes rows, and one score never stands for several.
    SCORE = auto()
    # A score of someone whom the header names. Its list makes rows, and may have any length.
    NAMED_SCORE = auto()
    # The rater, the flag and the like. Its list makes rows, and one value holds for all of them.
    RATING = auto()
    # It makes rows only through a list of objects. A list of texts is one output's paragraphs.
    OUTPUT = auto()
    # As OTHER, but it is also shared out beside a plain list of scores that is as long.
    COMMENT = auto()
    # It is shared out if it goes through the very list that makes the rows, and is otherwise kept whole.
    OTHER = auto()


_OF_A_RATING = (ColumnUse.SCORE, ColumnUse.NAMED_SCORE, ColumnUse.RATING)


class _FromEachEntry(list[Any]):
    """What a path has found in each entry of the list `source`."""

    def __init__(self, found: list[Any], source: list[Any]) -> None:
        super().__init__(found)
        self.source = source


def paths_in(table: Table) -> dict[str, list[str]]:
    """For each column of JSON, the paths in its first cells. A list of plain values is its own path."""
    nested = {}
    for column in table.columns:
        paths: dict[str, None] = {}
        for text in islice(filter(None, (row[column] for row in table.rows)), SAMPLED_CELLS):
            value = _parsed(text)
            if not isinstance(value, dict | list) or _is_message_list(value):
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


def last_reply(text: str) -> tuple[str, int]:
    """The assistant's last message, and how many precede it. A text that ends otherwise stays whole."""
    value = _parsed(text)
    *earlier, last = value if _is_message_list(value) else [value]
    if not isinstance(last, dict) or last.get("role") != "assistant" or not last.get("content"):
        return text, 0
    content = last["content"]
    return cell_text(_unwrapped(content, drop_other_keys=isinstance(content, list))), len(earlier)


def as_messages(text: str) -> str:
    """The text itself, unless it is a conversation as an annotation or tracing tool saves one."""
    value = _parsed(text)
    if isinstance(value, dict) and _is_message_list(value.get("messages")) and len(value) == 1:
        return cell_text(value["messages"])
    if speaker := _speaker_key(value):
        return cell_text([{"role": turn[speaker], "content": turn["text"]} for turn in value])
    return text


def with_paths(table: Table, uses: Mapping[str, ColumnUse]) -> Table:
    """The table with a column for each path."""
    if not uses:
        return table
    starts = {path: column_of(path, table.columns) or path for path in uses}
    columns = list(dict.fromkeys([*table.columns, *uses]))
    rows, origins = [], []
    for index, row in enumerate(table.rows):
        cells = {column: _parsed(row[column]) for column in set(starts.values())}
        try:
            found = {path: _at(cells[start], _after(start, path) or "") for path, start in starts.items()}
            made = _rows_of(row, found, uses, table.where(index))
        except RecursionError:
            raise limits.too_deep(table.where(index)) from None
        rows += made
        origins += [index] * len(made)
        limits.check_shape(table.name, len(rows), len(columns))
    return table.rearranged(origins, rows, columns)


def _rows_of(
    row: dict[str, str], found: dict[str, Any], uses: Mapping[str, ColumnUse], where: str
) -> list[dict[str, str]]:
    """The rows that one row becomes. `found` has the value at each path."""
    lists = {path: value for path, value in found.items() if _makes_rows(value, uses[path])}
    _check_lengths(found, lists, uses, where)
    rows = [dict(row) for _ in range(max([1, *map(len, lists.values())]))]
    for path, value in found.items():
        use = uses[path]
        if path in lists or any(_goes_with(value, other, use) for other in lists.values()):
            entries = value  # An entry for each row.
        elif use is ColumnUse.SCORE or (lists and value == []):
            entries = [value]  # In the first row only.
        elif path in row and use not in _OF_A_RATING:
            continue  # The cell stays as it was typed.
        else:
            entries = [value] * len(rows)  # The same in every row.
        texts = [cell_text(_unwrapped(entry, drop_other_keys=use in _OF_A_RATING)) for entry in entries]
        for place, made in enumerate(rows):
            made[path] = texts[place] if place < len(texts) else ""
    return rows


def _makes_rows(value: Any, use: ColumnUse) -> bool:
    return _has_entries(value) and (
        use in _OF_A_RATING or (use is ColumnUse.OUTPUT and isinstance(value, _FromEachEntry))
    )


def _goes_with(value: Any, other: list[Any], use: ColumnUse) -> bool:
    """Whether the entries of `value` belong, one for one, to those of a list that makes rows."""
    if not _has_entries(value) or len(value) != len(other):
        return False
    if isinstance(value, _FromEachEntry) and isinstance(other, _FromEachEntry):
        return value.source is other.source
    return (
        use is ColumnUse.COMMENT
        and not isinstance(value, _FromEachEntry)
        and not isinstance(other, _FromEachEntry)
    )


def _check_lengths(
    found: dict[str, Any], lists: dict[str, list[Any]], uses: Mapping[str, ColumnUse], where: str
) -> None:
    lengths = {
        path: len(value) for path, value in lists.items() if value and uses[path] is not ColumnUse.NAMED_SCORE
    }
    lengths |= {
        path: 1
        for path, value in found.items()
        if uses[path] is ColumnUse.SCORE and path not in lists and value not in (None, "")
    }
    if len(set(lengths.values())) > 1:
        counts = listing(f"{length} in {path}" for path, length in lengths.items())
        raise MedreviewError(
            f"{where}: the lists differ in length ({counts}), so it is not known who gave what. "
            "Give each an entry for every rating, with null where one is missing."
        )


def _parsed(text: str) -> Any:
    if not text.lstrip().startswith(("[", "{")):
        return text
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return text


def _is_message_list(value: Any) -> bool:
    return isinstance(value, list) and any(
        isinstance(entry, dict) and "role" in entry and "content" in entry for entry in value
    )


def _has_entries(value: Any) -> bool:
    return isinstance(value, list) and not _is_message_list(value) and not _speaker_key(value)


def _speaker_key(value: Any) -> str | None:
    """The key that names the speaker, if `value` is a transcript: only speakers, texts and any times."""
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
    if named:
        return _FromEachEntry([_at(entry if rest else _unnamed(entry), rest) for entry, rest in named], value)
    return _FromEachEntry([_at(entry, path) for entry in value], value)


def _unnamed(entry: dict[str, Any]) -> Any:
    """What a list's entry holds beside its name."""
    return entry.get("value", {key: inner for key, inner in entry.items() if key not in _NAME_KEYS})


def _unwrapped(value: Any, *, drop_other_keys: bool) -> Any:
    """The value inside its wrappers: `{"value": {"rating": [4]}}` is 4.

    An object with further keys is unwrapped only if `drop_other_keys`. That suits a score, but would lose
    parts of a text.
    """
    if isinstance(value, dict):
        keys = [key for key in _VALUE_KEYS if key in value and (drop_other_keys or len(value) == 1)]
        return _unwrapped(value[keys[0]], drop_other_keys=drop_other_keys) if keys else value
    if not _has_entries(value):
        return value
    filled = [
        inner for entry in value if (inner := _unwrapped(entry, drop_other_keys=drop_other_keys)) is not None
    ]
    return filled if len(filled) > 1 else next(iter(filled), None)
