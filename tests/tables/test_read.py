import contextlib
import gzip
import io
import random
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from medreview.errors import MedreviewError
from medreview.tables import limits
from medreview.tables.read import read_table
from medreview.tables.write import write_table

FORMATS = ["csv", "jsonl", "xlsx", "parquet"]


def sample(folder, format, rows=5, text="Zoë"):
    path = folder / f"sample.{format}"
    write_table(path, format, {"id": int, "note": str}, ({"id": i, "note": text} for i in range(rows)))
    return path


def test_parquet_values_become_text(read):
    columns = {"a": [4.0], "b": pa.array([0.1], "float32"), "c": [Decimal("1.50")], "d": [[1]], "e": [None]}
    stream = io.BytesIO()
    pq.write_table(pa.table(columns), stream)
    assert read(stream.getvalue()).rows == [{"a": "4", "b": "0.1", "c": "1.50", "d": "[1]", "e": ""}]


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(MedreviewError, match="no file at"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(MedreviewError, match="is a folder"):
        read_table(tmp_path)


@pytest.mark.parametrize("name", ["t.csv", "t.json", "t.xlsx"])
@pytest.mark.parametrize(
    ("message", "data"),
    {
        "is empty": b"",
        "empty": b"\xef\xbb\xbf \r\n",
        "binary": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        "old .xls": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        "gzip": gzip.compress(b"a,b", mtime=0),
        "web page": b"<!DOCTYPE html><p>Sign in",
        "not an xlsx workbook": b"PK\x05\x06" + bytes(18),
        "damaged": b"PK\x03\x04cut",
    }.items(),
)
def test_files_that_are_not_tables(read, message, data, name):
    with pytest.raises(MedreviewError, match=message):
        read(data, name)


@pytest.mark.parametrize("format", FORMATS)
def test_a_damaged_file_raises_nothing_but_a_refusal(read, tmp_path, format):
    whole, chance = sample(tmp_path, format).read_bytes(), random.Random(0)
    for _ in range(100):
        place = chance.randrange(len(whole))
        for data in (whole[:place], whole[:place] + chance.randbytes(2) + whole[place + 2 :]):
            with contextlib.suppress(MedreviewError):
                read(data, f"t.{format}")


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("FILE_BYTES", 10, "larger than"),
        ("ROWS", 4, "4 rows"),
        ("COLUMNS", 1, "1 col"),
        ("CELLS", 9, "9 cells"),
    ],
)
def test_limits(tmp_path, monkeypatch, format, limit, value, message):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(MedreviewError, match=message):
        read_table(sample(tmp_path, format))


@pytest.mark.parametrize("format", ["xlsx", "parquet"])
def test_the_limit_on_unpacked_size(tmp_path, monkeypatch, format):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", limits.MEGABYTE)
    with pytest.raises(MedreviewError, match="unpacks to more than 1 MB"):
        read_table(sample(tmp_path, format, rows=100, text="x" * 20_000))


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_the_memory_that_a_text_file_takes(tmp_path, format):
    path = sample(tmp_path, format, rows=3000, text="word " * 400)
    tracemalloc.start()
    try:
        read_table(path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # Finding the encoding holds the bytes, a copy without the byte-order mark, and their text.
    assert peak < 3.5 * path.stat().st_size


def test_text_files_need_no_slow_import(tmp_path):
    script = """
import pathlib, sys
from medreview.tables import read, write
for path in sys.argv[1:]:
    read.read_table(pathlib.Path(path))
assert not {"pandas", "pyarrow"} & set(sys.modules)
"""
    subprocess.run(
        [sys.executable, "-c", script, sample(tmp_path, "csv"), sample(tmp_path, "jsonl")], check=True
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-32"])
def test_a_large_file_is_read_in_the_encoding_of_its_start(read, monkeypatch, encoding):
    text = "id,note\n" + "1,发热 38 °C\n" * 30
    for size in range(200, 216):
        monkeypatch.setattr("medreview.tables.encoding._SAMPLE", size)
        assert {row["note"] for row in read(text.encode(encoding)).rows} == {"发热 38 °C"}
    with pytest.raises(MedreviewError, match="mixed encoding"):
        read(text.encode() + "2,38 °C\n".encode("cp1252"))
