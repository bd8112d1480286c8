"""Make a table from the rows of a sheet or a CSV file."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from medreview.errors import MedreviewError
from medreview.priority import giving_way
from medreview.tables import limits
from medreview.tables.documents import empty_file
from medreview.tables.header import SEARCHED_ROWS, Row, header_index
from medreview.tables.numerals import is_number
from medreview.tables.table import Table, check_distinct, fold

_SPARE_COLUMNS = 20  # Beyond the last name. Excel may save thousands of empty ones.
_FAR_TOO_WIDE = 20_000  # More columns than Excel has.
_UNIT = re.compile(r"[-–—%]+|\([^()]{1,20}\)")
_TOTALS = {"total", "totals", "grandtotal", "sum", "average", "mean"}


def is_filled(cells: list[str]) -> bool:
    return bool("".join(cells).strip())


def first_rows(rows: Iterator[Row]) -> Iterator[Row]:
    """The rows in which the header is sought. They end at one that is far wider than a table may be."""
    for row in islice(rows, SEARCHED_ROWS):
        yield row
        if len(row[1]) > _FAR_TOO_WIDE:
            return


def split_header(
    name: str, rows: Iterator[Row], expect: Collection[str], total: int = 0
) -> tuple[list[str], Iterator[Row]]:
    """The header's cells, and the rows below it. A `total` of rows past a limit is refused at once."""
    head = list(first_rows(rows))
    if not head:
        raise empty_file(name)
    index = header_index(head, expect)
    header = [cell.strip() for cell in head[index][1]]
    if total:
        limits.check_shape(name, total - index - 1, _kept_width(header))
    return header, chain(head[index + 1 :], rows)


def _kept_width(header: list[str]) -> int:
    return min(len(header), max(place for place, cell in enumerate(header, 1) if cell) + _SPARE_COLUMNS)


def build_table(name: str, header: list[str], body: Iterable[Row]) -> Table:
    """Each row of `body` is as long as `header`. A column with no name is kept only if it holds something."""
    width = _kept_width(header)
    if len(header) > width:
        header, body = header[:width], _narrowed(name, body, width)
    names = _names(header)
    check_distinct(name, names)
    numbers, rows = [], []
    try:
        for number, cells in giving_way(islice(body, limits.most_rows(len(header)) + 1)):
            numbers.append(number)
            rows.append(dict(zip(names, cells)))  # noqa: B905 - `strict` slows the busiest loop by a fifth.
    except MemoryError:
        # Free the rows first. Python needs memory to leave a `with` block, and with none it tries for ever.
        rows.clear()
        raise
    limits.check_shape(name, len(rows), len(header))
    unused = [
        column
        for column, cell in zip(names, header, strict=True)
        if not cell and not any(row[column].strip() for row in rows)
    ]
    for column in unused:
        names.remove(column)
        for row in rows:
            del row[column]
    table = Table(name, names, rows, numbers)
    _refuse_units_and_totals(table)
    return table


def _names(header: list[str]) -> list[str]:
    """A distinct name for each column: repeated headers are numbered, and a blank one is named by its place.

    Forms repeat headers such as "Complete?". `Table.find` refuses to choose among the numbered ones.
    """
    times, seen = Counter(header), Counter[str]()
    names = []
    for place, cell in enumerate(header, 1):
        seen[cell] += 1
        if cell and times[cell] > 1:
            names.append(f"{cell} ({seen[cell]})")
        else:
            names.append(cell or f"column {place}")
    return names


def _narrowed(name: str, body: Iterable[Row], width: int) -> Iterator[Row]:
    for number, cells in body:
        if is_filled(cells[width:]):
            raise MedreviewError(
                f"{name}, row {number} has a value far to the right of the last column name. "
                "Name its column, or delete it."
            )
        yield number, cells[:width]


def _refuse_units_and_totals(table: Table) -> None:
    """Refuse a first row of units or a last row of totals, which would otherwise be read as ratings.

    Such a row is known by its words, and by an empty cell in a column that every other row fills.
    """
    if len(table.rows) < 3:
        return
    first, last = ([cell.strip() for cell in table.rows[i].values() if cell.strip()] for i in (0, -1))
    if all(map(_UNIT.fullmatch, first)) and _has_the_only_gap(table, 0):
        raise MedreviewError(f"{table.where(0)} holds units, not data. Delete that row.")
    label, *values = last
    if fold(label).rstrip(":") in _TOTALS and all(map(is_number, values)) and _has_the_only_gap(table, -1):
        raise MedreviewError(f'{table.where(-1)} is a summary ("{label}"), not data. Delete that row.')


def _has_the_only_gap(table: Table, i: int) -> bool:
    gaps = [column for column, cell in table.rows[i].items() if not cell]
    return any(sum(not row[column] for row in table.rows) == 1 for column in gaps)
