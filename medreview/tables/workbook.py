"""Read one sheet of an xlsx workbook.

Calamine reads the values. It gives a blank for an error such as #DIV/0!, which would pass for missing,
and it allocates the whole rectangle up to the farthest cell. So `_scan_sheet` reads a sheet's XML first.
"""

import html
import re
import zipfile
from collections import deque
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, BinaryIO
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from medreview.errors import MedreviewError
from medreview.tables import limits
from medreview.tables.cells import cell_text
from medreview.tables.documents import empty_file, open_zip, unpack
from medreview.tables.grid import build_table, is_filled, split_header
from medreview.tables.header import Row, choose_part, count_expected, named_part
from medreview.tables.table import Table

_BYTES_A_CELL = 40
_WORKBOOK = "xl/workbook.xml"
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c (?=[^>]*?\br="([A-Z]{1,3})(\d+)")([^>]*)(?<!/)>')
_ERROR = re.compile(rb"\s*(?:<f\b[^>]*(?:/>|>[^<]*</f>))?\s*<v>([^<]+)")
_UNCALCULATED = re.compile(rb"\s*<f\b[^>]*(?:/>|>([^<]*)</f>)(?!\s*<v>[^<])")


def read_workbook(stream: BinaryIO, name: str, expect: Collection[str], sheet: str | None) -> Table:
    with open_zip(stream, name) as archive:
        if _WORKBOOK not in archive.namelist():
            raise MedreviewError(
                f"{name} is not an xlsx workbook, but an archive or another kind of document. "
                "Unpack it, or save the table as xlsx or CSV."
            )
        limits.check_unpacked(name, sum(member.file_size for member in archive.infolist()))
        try:
            stream.seek(0)
            with CalamineWorkbook.from_filelike(stream) as book:
                sheets = _Sheets(name, archive, book)
                if sheet is None:
                    sheet = sheets.choose(expect)
                sheet = named_part(name, "sheet", sheets.parts, sheet)
                return build_table(name, *split_header(name, sheets.rows(sheet), expect))
        except (CalamineError, ElementTree.ParseError, KeyError) as error:
            raise MedreviewError(
                f"{name} is a damaged workbook. Open it in a spreadsheet program and save it again."
            ) from error


class _Sheets:
    def __init__(self, name: str, archive: zipfile.ZipFile, book: CalamineWorkbook) -> None:
        self._name, self._archive, self._book = name, archive, book
        self._grids: dict[str, list[list[Any]]] = {}
        links = {link.get("Id"): link.attrib["Target"] for link in self._xml("xl/_rels/workbook.xml.rels")}
        self.parts: dict[str, str] = {}
        for sheet in self._xml(_WORKBOOK).iterfind(".//{*}sheet"):
            target = links[next((value for key, value in sheet.items() if key.endswith("}id")), None)]
            self.parts[sheet.attrib["name"]] = target[1:] if target.startswith("/") else f"xl/{target}"

    def choose(self, expect: Collection[str]) -> str:
        """The visible sheet that holds the table. Empty sheets and sheets of notes are passed over."""
        headers, tables = {}, {}
        visible = [tab.name for tab in self._book.sheets_metadata if tab.visible == SheetVisibleEnum.Visible]
        for sheet in visible:
            if any(self.rows(sheet)):
                headers[sheet], body = split_header(self._name, self.rows(sheet), expect)
                is_wide = sum(map(bool, headers[sheet])) > 1
                if any(islice(body, 1)) and (is_wide or count_expected(headers[sheet], expect)):
                    tables[sheet] = headers[sheet]
        if not headers:
            raise empty_file(self._name)
        return choose_part(self._name, "sheet", tables or headers, expect)

    def rows(self, sheet: str) -> Iterator[Row]:
        if sheet not in self._grids:
            self._grids[sheet] = self._load(sheet)
        for number, values in enumerate(self._grids[sheet], 1):
            if is_filled(cells := list(map(cell_text, values))):
                yield number, cells

    def _load(self, sheet: str) -> list[list[Any]]:
        name = f"{self._name}, sheet {sheet},"
        # A sheet's first and last rows mostly show its extent, at a small part of the cost.
        _scan_sheet(name, self._ends(self.parts[sheet]))
        unvalued = _scan_sheet(name, self._member(self.parts[sheet]))
        loaded = self._book.get_sheet_by_name(sheet)
        grid: list[list[Any]] = loaded.to_python(skip_empty_area=False)
        for (row, column), text in unvalued.items():
            if row < len(grid) and column < len(grid[row]):
                grid[row][column] = text
        # A cell merged down over several rows is seen as the value of each of them.
        for (top, column), (bottom, _) in loaded.merged_cell_ranges or []:
            for values in grid[top + 1 : bottom + 1]:
                values[column : column + 1] = grid[top][column : column + 1]
        return grid

    def _ends(self, path: str) -> bytes:
        with self._archive.open(path) as stream:
            first = stream.read(limits.PIECE)
            last = b"".join(deque(iter(lambda: stream.read(limits.PIECE), b""), maxlen=2))
        # Each is cut at a tag, so that the two halves of different cells do not make a new one.
        return first.rpartition(b"<")[0] + last[last.find(b"<") :]

    def _member(self, path: str) -> bytes:
        return unpack(self._archive, self._archive.getinfo(path))

    def _xml(self, path: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._member(path))


def _scan_sheet(name: str, xml: bytes) -> dict[tuple[int, int], str]:
    """Check a sheet's extent, and find the text of its errors and of formulas that were never calculated."""
    unvalued = {}
    last_row, letters = 0, set()
    for cell in _FILLED_CELL.finditer(xml):
        column, row, attributes = cell.groups()
        last_row = max(last_row, int(row))
        letters.add(column)
        if text := _unvalued_text(xml, cell.end(), attributes):
            unvalued[int(row) - 1, _column_number(column) - 1] = html.unescape(text.decode())
    width = max(map(_column_number, letters), default=0)
    limits.check_shape(name, last_row - 1, width)  # One row is the header.
    # Calamine ends the whole process if it runs out of memory. Asking for as much first raises MemoryError.
    bytes(last_row * width * _BYTES_A_CELL)
    return unvalued


def _unvalued_text(xml: bytes, start: int, attributes: bytes) -> bytes | None:
    if b't="e"' in attributes and (error := _ERROR.match(xml, start)):
        return error[1]
    # A formula that gave empty text has no value either, but it has the type "str".
    if b't="str"' not in attributes and (formula := _UNCALCULATED.match(xml, start)):
        return b"=" + (formula[1] or b"")
    return None


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
