import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medreview.errors import MedreviewError
from medreview.tables.delimited import read_delimited

PLAIN = 'id,rater,note\n007,Zoë,"no fever, ok"\n1.50,None,NA\n'
ROWS = [{"id": "007", "rater": "Zoë", "note": "no fever, ok"}, {"id": "1.50", "rater": "None", "note": "NA"}]

SAVED = {
    "plain": PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "semicolons": "id;rater;note\n007;Zoë;no fever, ok\n1.50;None;NA",
    "tabs": "id\trater\tnote\n007\tZoë\tno fever, ok\n1.50\tNone\tNA",
    "sep line": "sep=~\r\nid~rater~note\n007~Zoë~no fever, ok\n1.50~None~NA",
    "spaces after separators": 'id, rater, note\n007, Zoë, "no fever, ok"\n1.50, None, NA',
    "title": "Ratings\n\n" + PLAIN,
    "padded title": "Ratings,,\n,,\n" + PLAIN,
    "title with a comma": "Ratings, March\n\nid;rater;note\n007;Zoë;no fever, ok\n1.50;None;NA",
    "export details": "Exported by,Ann\nRater,all\n\n" + PLAIN,
    "group names": "Who,,\n" + PLAIN,
    "blank rows": PLAIN.replace("\n", "\n  \n,,\n"),
    "empty columns": PLAIN.replace("\n", ",,\n"),
    "all of Excel's columns": PLAIN.replace("\n", "," * 16_381 + "\n"),
    "separator after the data only": 'id,rater,note\n007,Zoë,"no fever, ok",\n1.50,None,NA,\n',
}


@pytest.mark.parametrize("expect", [(), ("ID", "Rater", "absent")])
@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(read, form, expect):
    table = read(SAVED[form], expect=expect)
    assert (table.columns, table.rows) == (["id", "rater", "note"], ROWS)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_encodings(read, encoding):
    assert read(PLAIN.encode(encoding)).rows == ROWS


@pytest.mark.parametrize("end", ["", "\n"])  # Only an even number of bytes can pass for UTF-16.
@pytest.mark.parametrize("note", ["é", "À", "Zoë", "£5", "×2", "½ tab", "O’Neil"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_short_file_with_one_unusual_letter(read, encoding, note, end):
    assert read(f"id,note\n1,{note}{end}".encode(encoding)).rows == [{"id": "1", "note": note}]


@pytest.mark.parametrize("note", ["✓", "β-blocker", "a\u200bb", "Ã©", "\x1b[0m", "charset=cp1252 é"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_utf_8_is_never_taken_for_another_encoding(read, encoding, note):
    assert read(f"a\tb\nNA\t{note}\n".encode(encoding)).rows == [{"a": "NA", "b": note}]


@pytest.mark.parametrize(
    "data",
    [
        "id,note\n1,кашель".encode("cp1251"),
        "id,note\n1,発熱あり".encode("shift_jis"),
        "id,note\n1,Müller café".encode("mac_roman"),
        "id,note\n1,Zoë\n".encode() + "2,Zoë\n".encode("cp1252"),
        "id,note\n1,Zoë".encode("utf-16")[:-1],
    ],
)
def test_other_encodings_are_refused_rather_than_garbled(read, data):
    with pytest.raises(MedreviewError, match="Save it as UTF-8"):
        read(data)


def test_rows_are_numbered_as_a_spreadsheet_shows_them(read):
    assert read('Title\n\nid,note\n1,"two\nlines"\n\n2,b\n').numbers == [4, 6]


def test_text_is_kept_exactly(read):
    long = "word " * 100_000
    table = read(f'\ufeffid,note\n1,\'Tis \n2, 5\'10"\n3,"a\r\nb"\n4,{long}\n')
    assert [row["note"] for row in table.rows] == ["'Tis ", " 5'10\"", "a\r\nb", long]
    assert read("id,note\n1,'-' means absent").rows[0]["note"] == "'-' means absent"


def test_decimal_commas_do_not_pass_for_separators(read):
    assert read("a;b\n1,5;2,5\n3,5;4,5").rows[0] == {"a": "1,5", "b": "2,5"}


def test_one_column(read):
    assert [row["note"] for row in read("note\na; b\nc\nd\ne; f\n").rows] == ["a; b", "c", "d", "e; f"]


def test_a_column_without_a_name_is_kept_if_it_holds_something(read):
    table = read(",kind,,score\n0,judge,,4\n1,human,,5", expect=["judge", "human"])
    assert table.columns == ["column 1", "kind", "score"]
    assert len(table.rows) == 2


def test_expected_names_find_a_header_that_shape_cannot(read):
    assert read("Who,Who,What\n" + PLAIN, expect=["id", "rater"]).rows == ROWS


def test_cells_left_off_the_end_are_blank(read):
    assert read("id,score,note\n1,4\n2,5,ok").rows[0] == {"id": "1", "score": "4", "note": ""}


def test_tsv_without_quoting(read):
    assert read('id\tnote\n1\t"No" she said\n2\t"ok\n').rows[0]["note"] == '"No" she said'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,note\n1,ok\n2,no fever, ok", "row 3 has 3 cells, but the header has 2"),
        ("id,note\na,one, two, three\nb,one, two, three", "row 2 has 4 cells"),
        ("id,note,score\n1,ok,4\n2,no fever, ok,\n", "row 3 has 4 cells"),
        ("id,note,score\n1,no fever, ok,\n2,ok,4\n", "row 2 has 4 cells"),
        ("id,note\n1,first line\nsecond line\n", "row 3 has 1 cell"),
        ("score\n4,5\n3,5", "row 2 has 2 cells"),
        ('id,note\n1,ok\n2,"open\n3,ok', "row 3 has a quote that is not closed"),
        ('id;note\n1;"open\n2;"open\n', "row 2 has a quote that is not closed"),
        ("id,rater,score\n1,a,4\n2,b,5\nMean,,4.5", "row 4 is a summary"),
        ("id,score,time\n,-,(min)\n1,4,2\n2,5,3", "row 2 holds units"),
        ("id,score" + "," * 30 + "\n1,4" + "," * 30 + "x", "row 2 has a value far to the right"),
    ],
)
def test_what_is_ambiguous_is_refused(read, text, message):
    with pytest.raises(MedreviewError, match=message):
        read(text)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(
    st.lists(st.lists(st.text('ab1,;|\t" \n'), min_size=2, max_size=2), max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_well_formed_file_is_read_as_written(notes, separator, quoting):
    rows = [[f"r{i}", *cells] for i, cells in enumerate(notes)]
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([["id", "note", "more"], *rows])
    assert [list(row.values()) for row in read_delimited(text, "t", ()).rows] == rows


def test_a_repeated_header_is_numbered_and_never_picked(read):
    table = read("id,Complete?,Complete?\n1,2,0")
    assert table.rows == [{"id": "1", "Complete? (1)": "2", "Complete? (2)": "0"}]
    with pytest.raises(MedreviewError, match="more than one column named complete"):
        table.find("complete?")
