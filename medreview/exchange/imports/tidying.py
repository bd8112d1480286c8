"""General means to bring a table into shape. Each says in `notices` what it has left out or changed."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from medreview.errors import MedreviewError
from medreview.exchange.imports import hints
from medreview.exchange.imports.request import ImportRequest
from medreview.exchange.imports.score_columns import split_at_column
from medreview.tables.numerals import is_number
from medreview.tables.table import Table, fold
from medreview.text import count, listing, storable

# The column that says which of several files a row is from.
FILE = "file"
EVERY_SCORE = "*"
_FURTHER_HEADER_ROWS = 2


def without_further_headers(table: Table, request: ImportRequest, notices: list[str]) -> Table:
    """Drop the rows that belong to the header: a survey's wording below it, and repeats of it lower down."""
    if request.header_rows:
        dropped = set(range(min(request.header_rows - 1, len(table.rows))))
    else:
        top = enumerate(table.rows[:_FURTHER_HEADER_ROWS])
        dropped = set(range(max((at + 1 for at, row in top if _is_a_header(row)), default=0)))
    if dropped and not request.columns.get("harm"):
        notices += _questions_about_harm(table.rows[0])
    again = {column: column for column in table.columns}
    if len(again) > 1:
        dropped |= {at for at, row in enumerate(table.rows) if row == again}
    if not dropped:
        return table
    rows = listing((f"row {table.numbers[at]}" for at in sorted(dropped)), 8)
    notices.append(f"Read as part of the header of {table.name}, and not as data: {rows}.")
    return table.rearranged([at for at in range(len(table.rows)) if at not in dropped])


def _questions_about_harm(wording: dict[str, str]) -> list[str]:
    """A survey's column is called Q3, and only the row below the header says what it asked."""
    return [
        f'{column} asks "{question[:120]}", so it may be the flag for harm (--column harm={column}).'
        for column, question in wording.items()
        if hints.mentions_harm(question) and not hints.mentions_harm(column)
    ]


def _is_a_header(row: dict[str, str]) -> bool:
    cells = [cell for cell in row.values() if cell]
    # Most, since a column may have been added by hand.
    if 2 * sum(cell.startswith('{"ImportId"') for cell in cells) > len(cells):
        return True
    repeats = sum(len(cell) < 200 and fold(cell) == fold(column) for column, cell in row.items())
    return repeats > 1 and len(cells) == len(row) and not any(map(is_number, cells))


def file_names(request: ImportRequest) -> list[str]:
    """The shortest names that tell the files apart, since each may become a rater or a model."""
    paths = [path.absolute() for path in request.paths]
    choices = [[path.stem for path in paths], [path.name for path in paths]]
    if not request.is_upload:
        shared = os.path.commonpath(paths)
        choices.append([path.relative_to(shared).as_posix() for path in paths])
    numbered = [f"{path.name} (file {number})" for number, path in enumerate(paths, 1)]
    distinct = (names for names in choices if len(set(map(fold, names))) == len(paths))
    return list(map(storable, next(distinct, numbered)))


def joined(tables: Sequence[Table], request: ImportRequest) -> Table:
    """One table from files that have the same columns, in any order and case."""
    first = tables[0]
    if len(tables) == 1:
        return first
    rows, numbers, files = [], list[int](), list[str]()
    has_file = first.find(FILE) is not None
    origins = file_names(request)
    if len(origins) != len(tables):  # A folder or a zip has held several.
        origins = [f"{table.name} (file {number})" for number, table in enumerate(tables, 1)]
    has_namesakes = len({table.name for table in tables}) < len(tables)
    for table, file in zip(tables, origins, strict=True):
        names = {column: first.find(column) or "" for column in table.columns}
        odd = [c for c in names if not names[c]] + [c for c in first.columns if c not in names.values()]
        if odd:
            raise MedreviewError(
                f"Only one of {first.name} and {table.name} has {listing(odd)}. "
                "Files that are imported together need the same columns. Import them one by one."
            )
        origin = {} if has_file else {FILE: file}
        rows += [{names[column]: cell for column, cell in row.items()} | origin for row in table.rows]
        numbers += table.numbers
        files += [file if has_namesakes else table.name] * len(table.rows)
    name = f"{first.name} and {count(len(tables) - 1, 'other file')}"
    return Table(name, first.columns + ([] if has_file else [FILE]), rows, numbers, files)


def only_wanted_rows(table: Table, entries: list[str], notices: list[str]) -> Table:
    """Several values for one column are alternatives."""
    wanted = defaultdict(set)
    for entry in entries:
        if "=" not in entry:
            raise MedreviewError(f'Write the rows to keep as COLUMN=VALUE, not as "{entry}".')
        column, value = split_at_column(table, entry, "=")
        if _as_typed(value) not in table.values(column, _as_typed):
            held = listing(dict.fromkeys(row[column][:40] for row in table.rows), 8)
            raise MedreviewError(f'No row has "{value}" in {column}. Choose one of its values: {held}.')
        wanted[column].add(_as_typed(value))
    if not wanted:
        return table
    kept = [at for at, row in enumerate(table.rows) if all(_as_typed(row[c]) in wanted[c] for c in wanted)]
    if not kept:
        raise MedreviewError(f"No row has all of {listing(entries)}. Ask for less.")
    notices.append(f"Left out as asked: {count(len(table.rows) - len(kept), 'row')}.")
    return table.rearranged(kept)


def map_values(table: Table, entries: list[str], score_columns: Collection[str], notices: list[str]) -> None:
    """All at once, so that 1=5 and 5=1 turn a scale round. A column's own entry wins over one for all."""
    changes = defaultdict[str, dict[str, str]](dict)
    given: dict[tuple[str, str], str] = {}
    for entry in sorted(entries, key=lambda entry: not entry.startswith(f"{EVERY_SCORE}:")):
        if "=" not in entry.partition(":")[2]:
            raise MedreviewError(f'Write a value to replace as COLUMN:FROM=TO, not as "{entry}".')
        subject, _, new = entry.rpartition("=")
        if subject.startswith(f"{EVERY_SCORE}:"):
            column, columns, old = EVERY_SCORE, list(score_columns), subject.partition(":")[2]
        else:
            column, old = split_at_column(table, subject, ":")
            columns = [column]
        if given.setdefault((column, _as_typed(old)), _as_typed(new)) != _as_typed(new):
            raise MedreviewError(f"{subject} is given two values. Give it one.")
        if not any(_as_typed(old) in table.values(column, _as_typed) for column in columns):
            notices.append(f'No cell is changed by "{entry}", since none holds "{old}".')
        for column in columns:
            changes[column][_as_typed(old)] = new.strip()
    for column, by_old in changes.items():
        for row, old in zip(table.rows, table.values(column, _as_typed), strict=True):
            row[column] = by_old.get(old, row[column])


def _as_typed(text: str) -> str:
    """The form in which a value is matched: without case or extra spaces, and 9.0 as 9."""
    words = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return words.removesuffix(".0") if is_number(words) else words


def settle_spellings(
    table: Table,
    column: str,
    request: ImportRequest,
    notices: list[str],
    beside: Sequence[str] | None = None,
) -> None:
    """Names that differ only in case, spacing or Unicode form may be one name or two, so the user must say.

    With `beside`, the table may show that they are two: both occur with the same values in those columns,
    as when one rater has scored both `aB` and `Ab`.
    """
    spellings = defaultdict(list)
    for name, _ in Counter(row[column].strip() for row in table.rows).most_common():
        spellings["".join(unicodedata.normalize("NFKC", name).casefold().split())].append(name)
    groups = [names for names in spellings.values() if len(names) > 1]
    if not groups:
        return
    shown = listing((" and ".join(f'"{name[:40]}"' for name in names) for names in groups), 3)
    finding = f"In {column}, these differ only in case, spacing or Unicode form: {shown}."
    usual = {name: names[0] for names in groups for name in names}
    if request.alike == "same":
        for row in table.rows:
            row[column] = usual.get(row[column].strip(), row[column])
        notices.append(f"{finding} Each is read as its most common spelling.")
    elif request.alike == "apart" or (beside is not None and _occur_together(table, column, usual, beside)):
        notices.append(f"{finding} They are kept apart.")
    else:
        raise MedreviewError(f"{finding} Say whether they are the same (--alike same, or --alike apart).")


def _occur_together(table: Table, column: str, usual: dict[str, str], beside: Sequence[str]) -> bool:
    """Whether every group of alike names has two spellings with the same values in the columns `beside`."""
    seen = defaultdict(set)
    for row in table.rows:
        if (name := row[column].strip()) in usual:
            seen[usual[name], *(row[other] for other in beside)].add(name)
    return {key[0] for key, names in seen.items() if len(names) > 1} == set(usual.values())
