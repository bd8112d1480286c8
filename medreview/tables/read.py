"""The one reader of users' tables. A file's content decides how it is read, since extensions often lie."""

import re
from collections.abc import Collection
from pathlib import Path

from medreview.errors import MedreviewError
from medreview.tables.delimited import read_delimited
from medreview.tables.documents import open_file
from medreview.tables.encoding import open_text
from medreview.tables.objects import LINE_SUFFIXES, read_objects
from medreview.tables.table import Table
from medreview.tables.workbook import read_workbook
from medreview.text import storable

_OTHER_FILES = {
    b"\xd0\xcf\x11\xe0": "is an old .xls workbook, or has a password. Save it as xlsx, without a password.",
    b"\x1f\x8b": "is compressed with gzip. Unpack it first.",
    b"%PDF-": "is a PDF. Export the table itself as CSV or xlsx.",
}
_OTHER_TEXTS = {
    re.compile(r"<(!doctype|html|table|\?xml)", re.I): "is a web page or XML. Save the table as CSV or xlsx.",
    re.compile("```"): "starts with a ``` code fence. Remove the fence's first and last line.",
    re.compile(r"version https://git-lfs"): 'is a Git LFS pointer. Fetch the data with "git lfs pull".',
}
_JSON_START = re.compile(r'\{\s*["}]|\[\s*[\[{\]]')
_HEADER_START = re.compile(r"(?![\[{/#]).*[,;\t|]")


def read_table(path: Path, *, expect: Collection[str] = (), sheet: str | None = None) -> Table:
    """Read CSV, TSV, xlsx, JSON, JSONL or Parquet.

    `expect` are column names that help to find the header row and the sheet; none has to be present.
    `sheet` names a workbook's sheet, or the list in a JSON object that holds several.
    """
    name = storable(path.name)
    with open_file(path) as stream:
        magic = stream.read(8)
        if magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return read_workbook(stream, name, expect, sheet)
        if magic.startswith(b"PAR1\x15"):
            from medreview.tables.parquet import read_parquet  # Takes 0.27 s to load.

            _refuse_sheet(name, sheet)
            return read_parquet(stream, name)
        for signature, refusal in _OTHER_FILES.items():
            if magic.startswith(signature):
                raise MedreviewError(f"{name} {refusal}")
        with open_text(stream, name) as text:
            start = text.read(4096).lstrip()
            text.seek(0)
            for pattern, refusal in _OTHER_TEXTS.items():
                if pattern.match(start):
                    raise MedreviewError(f"{name} {refusal}")
            if _is_json(start, path.suffix.lower()):
                return read_objects(text, name, expect, sheet)
            _refuse_sheet(name, sheet)
            return read_delimited(text, name, expect)


def _refuse_sheet(name: str, sheet: str | None) -> None:
    if sheet:
        raise MedreviewError(f"{name} is no workbook, and has no sheet named {sheet}. Leave the sheet out.")


def _is_json(start: str, suffix: str) -> bool:
    if suffix in (".json", *LINE_SUFFIXES):
        return not _HEADER_START.match(start)
    return bool(_JSON_START.match(start))
