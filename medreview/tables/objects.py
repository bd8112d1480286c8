"""Read JSON and JSONL, in which each row is an object."""

from collections.abc import Collection
from typing import Any, TextIO

from medreview.errors import MedreviewError
from medreview.tables.documents import JsonParser, has_json_lines
from medreview.tables.header import choose_part, count_expected, named_part
from medreview.tables.json_limits import check_json_limits
from medreview.tables.table import Table
from medreview.text import storable

LINE_SUFFIXES = (".jsonl", ".ndjson")


def read_objects(text: TextIO, name: str, expect: Collection[str], key: str | None) -> Table:
    parser = JsonParser(name, for_cells=True)
    total = check_json_limits(text, name)
    if has_json_lines(text):
        table = Table.of_numbered(name, parser.lines(text), total)
    else:
        table = Table.of(name, _records(parser.document(text), name, expect, key))
    if not table.columns:
        raise MedreviewError(f"{name} has no rows. Check that it was exported in full.")
    return table


def _records(document: Any, name: str, expect: Collection[str], key: str | None) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = {
        storable(part): value
        for part, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    if key is not None:
        return lists[named_part(name, "list", lists, key)]
    if _is_one_row(document, lists, name, expect):
        return [document]
    if not lists:
        raise MedreviewError(
            f'{name} has no list of rows. Save it like [{{"id": 1, "text": "…"}}, …] '
            '(in pandas, with orient="records").'
        )
    columns = {part: rows[0] for part, rows in lists.items()}
    if "data" in lists and not any(count_expected(names, expect) for names in columns.values()):
        return lists["data"]
    return lists[choose_part(name, "list", columns, expect)]


def _is_one_row(
    document: dict[str, Any], lists: dict[str, list[Any]], name: str, expect: Collection[str]
) -> bool:
    """Whether a lone object is a row, as in JSONL of one line, rather than a wrapper around the rows."""
    inside = max((count_expected(rows[0], expect) for rows in lists.values()), default=0)
    outside = count_expected(document, expect)
    if name.lower().endswith(LINE_SUFFIXES):
        return outside >= inside
    plain = [not isinstance(value, list | dict) for value in document.values()]
    return all(plain) or (any(plain) and outside > max(inside, 1))
