"""A user's table, in which every cell is text exactly as it was typed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import length_hint
from typing import Any, Self, TypeVar

from medreview.errors import MedreviewError
from medreview.priority import giving_way
from medreview.tables import limits
from medreview.tables.cells import cell_text
from medreview.tables.numerals import parse_number
from medreview.text import listing

T = TypeVar("T")

_SPACING = re.compile(r"[\s_\-\u200b\ufeff]+")


def fold(name: str) -> str:
    """The form in which names are compared: without case, spacing, `_` and `-`."""
    return _SPACING.sub("", unicodedata.normalize("NFKC", name).casefold())


def check_distinct(name: str, columns: Iterable[str]) -> None:
    if repeated := [column for column, times in Counter(columns).items() if times > 1]:
        raise MedreviewError(
            f"{name} has more than one column named {listing(repeated)}. Give each column its own name."
        )


@dataclass
class Table:
    """Every row has every column, with "" for missing. A user sees `rows[i]` as row `numbers[i]`."""

    name: str
    columns: list[str]
    rows: list[dict[str, str]] = field(repr=False)
    numbers: Sequence[int] = field(repr=False)
    # Each row's file, in a table that was joined from several.
    files: Sequence[str] = field(default=(), repr=False)

    @classmethod
    def of(cls, name: str, records: Iterable[Mapping[str, Any]]) -> Self:
        return cls.of_numbered(name, enumerate(records, 1), length_hint(records))

    @classmethod
    def of_numbered(cls, name: str, records: Iterable[tuple[int, Mapping[str, Any]]], total: int = 0) -> Self:
        """From records with their row numbers. The columns are all their keys, in order of appearance.

        With the `total` of records, too many cells are refused as soon as the columns are known.
        """
        columns: dict[str, str] = {}  # Each name maps to itself, so that the rows share one copy of it.
        rows, numbers = [], []
        number = 0
        try:
            for number, record in giving_way(records):
                if not isinstance(record, Mapping):
                    raise MedreviewError(
                        f"{name}, row {number} has no column names. "
                        'Write each row like {"id": 1, "text": "…"}.'
                    )
                names = [columns.setdefault(column, column) for column in map(cell_text, record)]
                rows.append(dict(zip(names, map(cell_text, record.values()), strict=True)))
                numbers.append(number)
                limits.check_shape(name, max(total, len(rows)), len(columns))
        except MemoryError:
            rows.clear()  # Free them before anything else, for the reason given in `grid.build_table`.
            raise
        except RecursionError:
            raise limits.too_deep(f"{name}, row {number}") from None
        blank = dict.fromkeys(columns, "")
        rows = [row if len(row) == len(blank) else blank | row for row in rows]
        return cls(name, list(columns), rows, numbers)

    def rearranged(
        self,
        picked: Sequence[int],
        rows: list[dict[str, str]] | None = None,
        columns: list[str] | None = None,
    ) -> "Table":
        """The `picked` rows, or `rows` that were made from them. Messages still name the file's own rows."""
        return Table(
            self.name,
            columns or self.columns,
            [self.rows[i] for i in picked] if rows is None else rows,
            [self.numbers[i] for i in picked],
            [self.files[i] for i in picked] if self.files else (),
        )

    def find(self, *names: str) -> str | None:
        """The column for the first of `names` that has one, by its exact name or else by its folded name."""
        for name in names:
            if name in self.columns:
                return name
            matches = [column for column in self.columns if fold(column) == fold(name)]
            if len(matches) > 1:
                raise MedreviewError(
                    f"{self.name} has several columns that could be {name}: {listing(matches)}. "
                    "Rename all but one."
                )
            if matches:
                return matches[0]
            if {fold(f"{name} (1)"), fold(f"{name} (2)")} <= set(map(fold, self.columns)):
                raise MedreviewError(
                    f"{self.name} has more than one column named {name}. Give each column its own name."
                )
        return None

    def require(self, *names: str) -> str:
        column = self.find(*names)
        if column is None:
            raise MedreviewError(
                f"{self.name} has no column named {' or '.join(names)}. "
                f"Its columns are: {listing(self.columns) or 'none'}."
            )
        return column

    def where(self, i: int, column: str | None = None) -> str:
        row = f"{self.files[i] if self.files else self.name}, row {self.numbers[i]}"
        return row if column is None else f"{row}, column {column}"

    def values(self, column: str | None, parse: Callable[[str], T]) -> list[T]:
        """A whole column, blank if it is None. `parse` sees each text once, and refuses by ValueError."""
        if column is None:
            return [parse("")] * len(self.rows)
        texts, parsed = [row[column] for row in self.rows], {}
        for text in dict.fromkeys(texts):
            try:
                parsed[text] = parse(text)
            except ValueError as error:
                raise MedreviewError(f"{self.where(texts.index(text), column)}: {error}") from None
        return [parsed[text] for text in texts]

    def number(self, i: int, column: str) -> float | None:
        """The cell as a finite number, or None if it is blank or a marker such as `NA`."""
        try:
            return parse_number(self.rows[i][column])
        except ValueError as error:
            raise MedreviewError(f"{self.where(i, column)}: {error}") from None
