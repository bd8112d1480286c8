"""Find the row of column names below any titles, and the part of a file that holds the table.

Two kinds of evidence point to the header. By shape, it is the lowest row with only titles above it. By name,
it is the row that holds most of the column names which the caller expects. Names win, and shape breaks a tie.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from medreview.errors import MedreviewError
from medreview.tables.numerals import is_number
from medreview.tables.table import fold
from medreview.text import listing

Row = tuple[int, list[str]]
"""A row's number as a spreadsheet shows it, and its cells."""

SEARCHED_ROWS = 50
_LONGEST_NAME = 500


def count_expected(names: Iterable[str], expect: Collection[str]) -> int:
    """How many of the expected names are among `names`."""
    return len({fold(name) for name in names if 0 < len(name) <= _LONGEST_NAME} & set(map(fold, expect)))


def header_index(head: Sequence[Row], expect: Collection[str]) -> int:
    """Which of a table's first filled rows names its columns."""
    widths = [_width(cells) for _, cells in head]
    widest = widths.index(max(widths))
    # Below a row of full width there is only data, whatever words it holds.
    candidates = [0] + [i for i in range(1, widest + 1) if not any(map(is_number, head[i][1]))]
    by_shape = max(i for i in candidates if _is_below_titles(head, i))

    def evidence(i: int) -> int:
        matches = count_expected(head[i][1], expect)
        # One expected word among others may be a detail such as "Model, gpt-4o".
        return matches if i == by_shape or matches > 1 or matches == widths[i] else 0

    return max([by_shape, *candidates], key=evidence)


def choose_part(name: str, noun: str, parts: Mapping[str, Iterable[str]], expect: Collection[str]) -> str:
    """The one sheet or list, of `parts` with their column names, that can be the table."""
    matches = {part: count_expected(columns, expect) for part, columns in parts.items()}
    likely = [part for part in parts if 2 * matches[part] > max(matches.values())] or list(parts)
    if len(likely) > 1:
        raise MedreviewError(
            f"{name} has several {noun}s that could be the table: {listing(likely)}. "
            "Say which one to read, or save it as a file of its own."
        )
    return likely[0]


def named_part(name: str, noun: str, parts: Collection[str], wanted: str) -> str:
    matches = [wanted] if wanted in parts else [part for part in parts if fold(part) == fold(wanted)]
    if len(matches) != 1:
        raise MedreviewError(
            f"{name} has no {noun} named {wanted}. Its {noun}s are: {listing(parts) or 'none'}."
        )
    return matches[0]


def _is_below_titles(head: Sequence[Row], index: int) -> bool:
    """Whether all the rows above are titles, export details or the names of groups of columns."""
    number, names = head[index]
    if index and index == len(head) - 1:
        return False
    for position, (number_above, cells) in enumerate(head[:index]):
        width = _width(cells)
        is_set_apart = number - number_above > index - position and bool(cells[0])
        is_sparse = 2 * width <= _width(names) and len(cells) >= len(names)
        is_title = width == 1 or is_set_apart or is_sparse or cells[0].startswith("#")
        if width >= _width(names) or not is_title:
            return False
    return True


def _width(cells: list[str]) -> int:
    return len({cell.strip() for cell in cells} - {""})
