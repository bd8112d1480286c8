"""Read CSV and TSV, whatever the separator.

The csv module does the parsing. Each likely separator is tried on the first rows, and the one that gives the
most table-like result reads the file. A row that does not fit the header is refused, because its values may
have moved to other columns. General sniffers drop or shift such rows in silence.
"""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TextIO

from medreview.errors import MedreviewError
from medreview.tables import limits
from medreview.tables.cells import unguard
from medreview.tables.grid import build_table, first_rows, is_filled, split_header
from medreview.tables.header import SEARCHED_ROWS, Row, count_expected, header_index
from medreview.tables.table import Table
from medreview.text import count

_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t ]*[\r\n]*', re.IGNORECASE)
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # All that `str.strip` removes.


class _UnclosedQuote(MedreviewError):
    pass


@dataclass(frozen=True)
class _Dialect:
    """A text, and one way to split it."""

    text: TextIO
    name: str
    separator: str = ","
    declared: bool = False  # The first line names the separator, and spreadsheets hide it.
    padded: bool = False  # A space follows each separator.
    quoted: bool = True

    def _lines(self) -> Iterator[str]:
        """From the start of the text, without a line that declares the separator."""
        self.text.seek(0)
        return islice(self.text, 1 if self.declared else 0, None)

    def head(self) -> list[Row]:
        head = []
        with suppress(_UnclosedQuote):
            for row in first_rows(self.rows()):
                head.append(row)
        return head

    def count_rows(self) -> int:
        """How many rows `rows` gives at least. This splits no cells, and so is quicker."""
        total, in_quotes, is_blank = 0, False, True
        blanks = f'{self.separator}"{_SPACES}'
        for line in self._lines():
            is_blank = is_blank and line[0] in blanks and not line.lstrip(blanks)
            if self.quoted and '"' in line:
                in_quotes = self._ends_in_quotes(line, in_quotes)
            if not (in_quotes or is_blank):
                total, is_blank = total + 1, True
                if total > limits.ROWS + SEARCHED_ROWS:
                    break
        return total

    def _ends_in_quotes(self, line: str, starts_in_quotes: bool) -> bool:
        """Whether a quoted cell is still open at the end of the line.

        The quotes are read backwards, since the last one usually decides. A doubled quote changes nothing.
        One after other text closes its cell or is plain text, as in 5" tall, so no cell is open after it.
        One after a separator opens a cell, or closes the one that was open.
        """
        padding = " " if self.padded and self.separator != " " else ""
        is_flipped, end = False, len(line)
        while (end := line.rfind('"', 0, end)) >= 0:
            if end and line[end - 1] == '"':
                end -= 1
                continue
            while end and line[end - 1] == padding:
                end -= 1
            if end and line[end - 1] != self.separator:
                return is_flipped
            is_flipped = not is_flipped
        return starts_in_quotes != is_flipped

    def rows(self) -> Iterator[Row]:
        reader = csv.reader(
            self._lines(),
            delimiter=self.separator,
            skipinitialspace=self.padded,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            strict=True,
        )
        number = 0
        try:
            for number, cells in enumerate(reader, 1):
                if is_filled(cells):
                    yield number, cells
        except csv.Error:
            raise _UnclosedQuote(
                f"{self.name}, row {number + 1} has a quote that is not closed at the end of its cell. "
                'Put the whole cell in quotes, and double each quote inside it ("").'
            ) from None


def read_delimited(text: TextIO, name: str, expect: Collection[str]) -> Table:
    # The default of 128 KB is less than a long dialogue. The setting is process-wide, so it is only raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.FILE_BYTES))
    dialect = _sniff(text, name, expect)
    try:
        return _read(dialect, expect)
    except _UnclosedQuote:
        # Many programs write TSV with no quoting at all. Then every line has the same number of tabs.
        plain = replace(dialect, quoted=False)
        if dialect.separator != "\t" or not _is_unquoted(plain):
            raise
        return _read(plain, expect)


def _read(dialect: _Dialect, expect: Collection[str]) -> Table:
    header, body = split_header(dialect.name, dialect.rows(), expect, dialect.count_rows())
    body = _aligned(dialect, len(header), body)
    # Take off the apostrophes that guard formulas only in a file that may be our export. That has a
    # byte-order mark, and keeps it when Excel saves it again.
    if dialect.text.encoding == "utf-8-sig":
        header = list(map(unguard, header))
        body = ((number, list(map(unguard, cells))) for number, cells in body)
    return build_table(dialect.name, header, body)


def _aligned(dialect: _Dialect, width: int, body: Iterator[Row]) -> Iterator[Row]:
    """Fit each row to the header's width, and refuse one whose cells may have moved to other columns."""
    first = next(body, None)
    if first is None:
        return
    usual = len(first[1])
    for row in chain([first], body):
        number, cells = row
        if len(cells) == usual == width:
            yield row
            continue
        # Empty cells past the header are harmless only if every row has them.
        if len(cells) != usual and max(len(cells), usual) > width:
            raise _misaligned(dialect, row if len(cells) > usual else first, width)
        if len(cells) == 1 or any(map(str.strip, cells[width:])):
            raise _misaligned(dialect, row, width)
        yield number, (cells + [""] * width)[:width]


def _misaligned(dialect: _Dialect, row: Row, width: int) -> MedreviewError:
    number, cells = row
    separator = "a tab" if dialect.separator == "\t" else f'"{dialect.separator}"'
    return MedreviewError(
        f"{dialect.name}, row {number} has {count(len(cells), 'cell')}, but the header has {width}. "
        f"Put quotes around any value that contains {separator} or a line break, "
        "and remove what is not part of the table."
    )


def _sniff(text: TextIO, name: str, expect: Collection[str]) -> _Dialect:
    text.seek(0)
    declared = _SEPARATOR_LINE.fullmatch(text.readline(100))
    # The comma comes first, so that it is the separator of a file with one column.
    dialects = [
        _Dialect(text, name, separator, declared=bool(declared), padded=padded)
        for separator in (declared[1] if declared else ",;\t|")
        for padded in (False, True)
    ]
    return max(dialects, key=lambda dialect: _fit(dialect, expect))


def _fit(dialect: _Dialect, expect: Collection[str]) -> tuple[float, ...]:
    """How well this way of splitting explains the first rows. A greater tuple is better.

    In order of weight: the expected names in the header, whether the header splits at all, whether no space
    is left before each name, the share of rows as wide as the header, and the number of columns.
    """
    head = dialect.head()
    if not head:
        return ()
    index = header_index(head, expect)
    header = head[index][1]
    share_aligned = sum(len(cells) == len(header) for _, cells in head[index:]) / len(head[index:])
    splits = len(header) > 1 and (index == 0 or share_aligned > 0.5)
    if not splits:
        return (count_expected(header, expect), False)
    leaves_padding = {cell[0] for cell in header[1:] if cell} == {" "} and not dialect.padded
    return (count_expected(header, expect), True, not leaves_padding, share_aligned, len(header))


def _is_unquoted(dialect: _Dialect) -> bool:
    """Whether all rows are equally wide with quotes read as plain text, and the header is not quoted."""
    widths = set()
    for position, (_, cells) in enumerate(dialect.rows()):
        if position == 0 and all(cell.startswith('"') for cell in cells):
            return False
        widths.add(len(cells))
    return len(widths) == 1
