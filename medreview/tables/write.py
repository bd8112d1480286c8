"""Write a table, a row at a time, so that it reads back the same and no text runs as a formula."""

import math
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, Literal, assert_never, get_args

from medreview.errors import MedreviewError
from medreview.priority import giving_way
from medreview.tables.cells import cell_text, guard, json_text
from medreview.tables.write_xlsx import write_xlsx
from medreview.text import storable

Format = Literal["jsonl", "csv", "xlsx", "parquet"]
FORMATS: tuple[Format, ...] = get_args(Format)

# A plain type, a list that holds the shape of its members, or a dict of the shapes of its fields.
Shape = type | list[Any] | dict[str, Any]


def write_table(
    path: Path, format: Format, columns: Mapping[str, Shape], rows: Iterable[Mapping[str, Any]]
) -> int:
    """Write all the rows and return their number, or fail and leave `path` as it was.

    A column is str, int, float or bool; or a list or dict of shapes, which is JSON text in CSV and xlsx.
    None, an absent key and a float that is not finite are written as missing.
    """
    written = 0

    def typed_rows() -> Iterator[dict[str, Any]]:
        nonlocal written
        for row in giving_way(rows):
            written += 1
            typed = {}
            for column, shape in columns.items():
                try:
                    typed[column] = _typed(row.get(column), shape, nested=format in ("jsonl", "parquet"))
                except (TypeError, ValueError, OverflowError):
                    raise MedreviewError(
                        f"{path.name} was not written: record {written:,}, column {column} "
                        f"does not hold a value of type {getattr(shape, '__name__', shape)}."
                    ) from None
            yield typed

    with _replacing(path) as stream:
        match format:
            case "jsonl":
                stream.writelines(storable(json_text(row)).encode() + b"\n" for row in typed_rows())
            case "csv":
                stream.write("\ufeff".encode() + _csv_line(columns))  # Without the mark, Excel garbles UTF-8.
                stream.writelines(_csv_line(row.values()) for row in typed_rows())
            case "xlsx":
                write_xlsx(stream, columns, typed_rows())
            case "parquet":
                from medreview.tables.parquet import write_parquet  # Takes 0.27 s to load.

                write_parquet(stream, columns, typed_rows())
            case _:
                assert_never(format)
    return written


def _typed(value: Any, shape: Shape, *, nested: bool) -> Any:
    if value is None:
        return None
    if shape is str:
        return cell_text(value)
    if not isinstance(shape, type):
        return value if nested else storable(json_text(value))
    if isinstance(value, float) and not math.isfinite(value):
        return None
    typed = shape(value)
    if shape is not float and typed != value:  # Such as 4.5 for an int, or "no" for a bool.
        raise ValueError(value)
    return typed


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A draft beside `path` that takes its place only once it is complete."""
    try:
        target = path.resolve()
        if target.exists() and not target.is_file():
            raise MedreviewError(f"{path} is a folder or a device. Give the name of a file to write.")
        with TemporaryDirectory(prefix=".", suffix=".partial", dir=target.parent) as folder:
            draft = Path(folder, "draft")
            with draft.open("wb") as stream:
                yield stream
            if target.exists():  # A file that was kept private stays so.
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise MedreviewError(
            f"{path} cannot be written: {error.strerror or error}. "
            "Check that its folder exists, has room and may be written to."
        ) from error


def _csv_line(values: Iterable[Any]) -> bytes:
    # Quote all text and nothing else, so that a semicolon or tab in it is never taken for the separator.
    # The csv module can do that only from Python 3.12.
    cells = [
        '"' + guard(value).replace('"', '""') + '"' if isinstance(value, str) else cell_text(value)
        for value in values
    ]
    return ",".join(cells).encode() + b"\r\n"
