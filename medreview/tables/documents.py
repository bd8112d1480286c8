"""Files, archives and JSON documents, read within the limits."""

import io
import json
import lzma
import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any, BinaryIO, TextIO

from medreview.errors import MedreviewError, within_memory
from medreview.tables import limits
from medreview.tables.cells import Numeral
from medreview.tables.encoding import open_text
from medreview.tables.json_limits import check_json_limits
from medreview.text import storable

# RuntimeError is how zipfile reports a password, or a compression method that it lacks.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)


@contextmanager
def open_file(path: Path) -> Iterator[BinaryIO]:
    try:
        if path.is_dir():
            raise MedreviewError(f"{path} is a folder. Choose a file in it.")
        if not path.is_file():
            raise MedreviewError(f"There is no file at {path}. Check the name and the folder.")
        limits.check_size(path.name, path.stat().st_size)
        with path.open("rb") as stream, within_memory(f"to read {path.name}"):
            yield stream
    except OSError as error:
        raise MedreviewError(f"{path} cannot be read: {error.strerror or error}.") from error


@contextmanager
def open_zip(stream: BinaryIO, name: str) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(stream) as archive:
            yield archive
    except _ZIP_ERRORS as error:
        raise MedreviewError(
            f"{name} cannot be unpacked: it is damaged, has a password or is not a zip file. "
            "Save or download it again, without a password."
        ) from error


def empty_file(name: str) -> MedreviewError:
    return MedreviewError(f"{name} is empty. Check that it was saved or downloaded in full.")


def read_bytes(path: Path) -> bytes:
    with open_file(path) as stream:
        return stream.read()


def read_zip(path: Path, names: Collection[str]) -> dict[str, bytes]:
    """The members whose base name is in `names`, by their path in the archive."""
    with open_file(path) as stream, open_zip(stream, path.name) as archive:
        wanted = {}
        for member in archive.infolist():
            place = PureWindowsPath(member.filename)  # Splits at both kinds of slash.
            if place.name in names and "__MACOSX" not in place.parts and not member.is_dir():
                wanted[place.as_posix()] = member
        limits.check_unpacked(path.name, sum(member.file_size for member in wanted.values()))
        for name, member in wanted.items():
            # A large one is measured first, since holding it may take all the memory that there is.
            if name.endswith(".jsonl") and member.file_size > limits.FILE_BYTES:
                with archive.open(member) as packed, open_text(packed, name) as text:
                    check_json_limits(text, name)
        return {place: unpack(archive, member) for place, member in wanted.items()}


def unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """In pieces, so that a member is in memory only once, and no more of it than its declared size."""
    with archive.open(member) as stream, io.BytesIO() as unpacked:
        shutil.copyfileobj(stream, unpacked)
        return unpacked.getvalue()


def parse_json(data: bytes, name: str) -> Any:
    with _text(data, name) as text:
        return JsonParser(name).document(text)


def parse_json_lines(data: bytes, name: str) -> list[Any]:
    """One value for each line that is not blank. A file that is one JSON list gives the list's values."""
    parser = JsonParser(name)
    with _text(data, name) as text:
        check_json_limits(text, name)
        if has_json_lines(text):
            return [value for _, value in parser.lines(text)]
        document = parser.document(text)
    values = document if isinstance(document, list) else [document]
    limits.check_shape(name, len(values))
    return values


def has_json_lines(text: TextIO) -> bool:
    """Whether the first line is a whole JSON value, and more lines follow it."""
    lines = filter(str.strip, text)
    first, second = next(lines, ""), next(lines, "")
    text.seek(0)
    if not second:
        return False
    try:
        json.loads(first)
    except (ValueError, RecursionError):
        return False
    return True


class JsonParser:
    """Refuses repeated keys and deep nesting, and replaces lone surrogates.

    With `for_cells`, numbers keep their spelling, and nesting and surrogates are left to `cell_text`.
    """

    def __init__(self, name: str, *, for_cells: bool = False) -> None:
        number = Numeral if for_cells else None
        self._name, self._for_cells = name, for_cells
        # Not strict, because a raw tab or line break inside a string can mean only itself.
        self._decoder = json.JSONDecoder(
            object_pairs_hook=_object, parse_int=number, parse_float=number, strict=False
        )

    def document(self, text: TextIO) -> Any:
        source = text.read()
        if not source or source.isspace():
            raise empty_file(self._name)
        return self._parse(source, line=None)

    def lines(self, text: TextIO) -> Iterator[tuple[int, Any]]:
        filled = ((number, line) for number, line in enumerate(text, 1) if not line.isspace())
        for rows, (number, line) in enumerate(filled, 1):
            limits.check_shape(self._name, rows)
            # Joining files leaves their byte-order marks at the start of lines.
            yield number, self._parse(line.lstrip("\ufeff").rstrip(), number)

    def _parse(self, source: str, line: int | None) -> Any:
        place = f"{self._name}, line {line}" if line else self._name
        try:
            value = self._decoder.decode(source)
            return value if self._for_cells else _storable(value)
        except RecursionError:
            raise limits.too_deep(place) from None
        except json.JSONDecodeError as error:
            raise MedreviewError(
                f"{self._name}, line {line or error.lineno} is not valid JSON at character {error.colno}: "
                f"{_fault(error)}. Correct it, or export the file again."
            ) from None
        except ValueError as error:
            raise MedreviewError(f"{place} cannot be read: {error}.") from None


def _text(data: bytes, name: str) -> AbstractContextManager[TextIO]:
    limits.check_unpacked(name, len(data))
    return open_text(io.BytesIO(data), name)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f'an object has the key "{storable(key)}" more than once. Keep one of them')
    return fields


def _storable(value: Any, depth: int = 0) -> Any:
    if depth > limits.NESTING:
        raise RecursionError
    match value:
        case str():
            return storable(value)
        case list():
            return [_storable(part, depth + 1) for part in value]
        case dict():
            return {storable(key): _storable(part, depth + 1) for key, part in value.items()}
    return value


def _fault(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip()[-1:], error.doc[error.pos :].strip()[:2]
    if not after or error.msg.startswith("Unterminated"):
        return "it stops in the middle of a value, as if it was cut short"
    if after in ("//", "/*") or after[0] == "#":
        return "JSON does not allow comments"
    if after == "``":
        return "there is a ``` code fence around it"
    if after == "," or (before == "," and after[0] in "]}"):
        return "there is a comma with nothing after it"
    return error.msg[0].lower() + error.msg[1:].removesuffix(" at")
