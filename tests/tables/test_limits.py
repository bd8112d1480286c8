"""A file past a limit is refused before its rows are built, and one at the limit is read whole."""

import csv
import io
import json
import random
import threading
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from medreview.errors import MedreviewError
from medreview.tables import limits
from medreview.tables.documents import parse_json_lines, read_zip
from medreview.tables.parquet import read_parquet
from medreview.tables.table import Table
from tests.tables.test_read import FORMATS, sample

AWKWARD = ['"', '""', ",", "\n", "\r\n", "\n\n", " ", "\\", '\\"', "{", "[", "]", ":", "é", "😀", "a"]
LAYOUTS = {
    "lines": lambda rows: "\n\n".join(map(json.dumps, rows)),
    "list": lambda rows: json.dumps(rows, indent=1, ensure_ascii=False),
    "wrapped": lambda rows: json.dumps({"about": {"a": {key: [{}] for key in "abcdefg"}}, "data": rows}),
}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for name, value in {"ROWS": 60, "COLUMNS": 4, "CELLS": 180, "NESTING": 5, "PIECE": 101}.items():
        monkeypatch.setattr(limits, name, value)


@pytest.fixture
def refusal(read, monkeypatch):
    """What is said of a file when no row can be built."""

    def refusal(content, name):
        with monkeypatch.context() as patch, pytest.raises(MedreviewError) as raised:
            for builder in ("delimited.build_table", "workbook.build_table", "documents.JsonParser._parse"):
                patch.setattr(f"medreview.tables.{builder}", None)
            read(content, name)
        return str(raised.value)

    return refusal


def records(count, columns, seed=0):
    chance = random.Random(seed)
    return [
        {"id": f"n{row}"} | {f"c{c}": "".join(chance.choices(AWKWARD, k=3)) for c in range(1, columns)}
        for row in range(count)
    ]


def as_csv(rows, quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    text.write("A title\r\n\r\n")
    writer = csv.writer(text, quoting=quoting)
    writer.writerow(rows[0])
    for row in rows:
        writer.writerows([row.values(), [], [" "] * len(row)])
    return text.getvalue()


WRITERS = LAYOUTS | {"csv": as_csv, "quoted": lambda rows: as_csv(rows, csv.QUOTE_ALL)}


@pytest.mark.parametrize("layout", WRITERS)
@pytest.mark.parametrize(("count", "columns", "words"), [(60, 3, "60 rows"), (45, 4, "180 cells")])
def test_one_row_more_than_the_limit(read, refusal, layout, count, columns, words):
    for seed in range(5):
        rows = records(count + 1, columns, seed)
        assert read(WRITERS[layout](rows[:-1]), "t.txt").rows == rows[:-1]
        assert f"more than {words}" in refusal(WRITERS[layout](rows), "t.txt")


def test_a_quote_inside_a_plain_cell_opens_nothing(read, refusal):
    header, row = "id,height,note\n", 'a,5" tall,"one,\n""two"",\n"\n'
    assert len(read(header + row * 60).rows) == 60
    assert "60 rows" in refusal(header + row * 61, "t.csv")


@pytest.mark.parametrize("layout", ["lines", "list"])
def test_too_many_columns_in_the_last_row(refusal, monkeypatch, layout):
    monkeypatch.setattr(limits, "PIECE", 1000)
    assert "4 columns" in refusal(LAYOUTS[layout](records(3, 2) + records(1, 5)), "t.json")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_nesting_in_the_last_row(read, refusal, layout):
    rows = [*records(3, 2), {"id": [[[[[1]]]]]}]
    assert read(LAYOUTS[layout](rows), "t.json").rows[-1]["id"] == "[[[[[1]]]]]"
    said = refusal(LAYOUTS[layout]([*rows, {"id": [[[[[[1]]]]]]}]), "t.json")
    assert "more than 5 levels" in said and (layout != "lines" or "line 9 " in said)


def test_parquet_that_nests_too_deep_is_not_called_damaged(read):
    stream, value = io.BytesIO(), json.loads('{"a":' * 101 + "1" + "}" * 101)
    pq.write_table(pa.table({"a": [value]}), stream, store_schema=False)
    with pytest.raises(MedreviewError, match="levels deep"):
        read(stream.getvalue(), "t.parquet")


def test_a_large_member_of_a_zip_is_measured_before_it_is_held(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "run.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("results.jsonl", '{"a": 1}\n' * 61)
    monkeypatch.setattr(limits, "FILE_BYTES", 300)
    with pytest.raises(MedreviewError, match="60 rows"):
        read_zip(tmp_path / "run.zip", ["results.jsonl"])


def test_a_list_that_is_not_read_may_be_past_the_limit(read):
    document = json.dumps({"train": records(61, 2), "test": records(2, 2)})
    assert len(read(document, "t.json", sheet="test").rows) == 2


def test_stray_quotes_are_not_taken_for_a_limit(read):
    stray = '{"a": "5" tall"}\n'
    with pytest.raises(MedreviewError, match="line 2 is not valid JSON"):
        read('{"a": 1}\n' + stray + '{"a": "[[[[[[[[ :::::"}\n' + stray, "t.jsonl")


def test_a_saved_run_is_measured_before_it_is_parsed():
    with pytest.raises(MedreviewError, match="60 rows"):
        parse_json_lines(b'{"a": 1}\n' + b'{"a": unparsed}\n' * 60, "results.jsonl")


def test_a_workbook_at_the_limit_and_past_it(read, refusal, tmp_path):
    assert len(read(sample(tmp_path, "xlsx", rows=60).read_bytes(), "t.xlsx").rows) == 60
    assert "60 rows" in refusal(sample(tmp_path, "xlsx", rows=61).read_bytes(), "t.xlsx")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_a_letter_far_into_a_file_decides_its_encoding(read, encoding):
    text = "id,note\n" + "a,a plain note\n" * 50 + "b,Zoë had a fever\n"
    assert read(text.encode(encoding)).rows[-1]["note"] == "Zoë had a fever"


def exhausted(*_, **__):
    raise MemoryError


@pytest.mark.parametrize("format", FORMATS)
def test_too_little_memory_to_read_a_file(read, tmp_path, monkeypatch, format):
    content = sample(tmp_path, format).read_bytes()
    monkeypatch.setattr("medreview.tables.table.Table.__init__", exhausted)
    with pytest.raises(MedreviewError, match=f"not enough memory to read t.{format}"):
        read(content, f"t.{format}")


def test_records_are_freed_before_a_memory_error_goes_on():
    def source():
        yield {"id": "a"}
        raise MemoryError

    with pytest.raises(MemoryError) as raised:
        Table.of("t.jsonl", source())
    (reader,) = [entry for entry in raised.traceback if entry.name == "of_numbered"]
    assert reader.locals["rows"] == []


def test_parquet_is_read_without_a_thread_that_memory_might_not_allow(tmp_path):
    threads = set()

    class Watched(io.BytesIO):
        def read(self, *size):
            threads.add(threading.get_ident())
            return super().read(*size)

    assert read_parquet(Watched(sample(tmp_path, "parquet").read_bytes()), "t.parquet").rows
    assert threads == {threading.get_ident()}


def test_too_little_memory_to_import_what_was_read(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("medreview.exchange.imports.importing.prepare", exhausted)
    assert "not enough memory" in cli("import", sample(tmp_path, "csv")).refusal
