import csv
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracle.core.errors import InputError
from oracle.core.readers.numbers import parse_number
from oracle.core.readers.tables import csv_lines, from_text_cell, read_table
from oracle.core.readers.text import decode
from oracle.core.robustness.features import read_features
from tests.support.files import csv_file

KNOWN = ("item", "rater", "label")
cells = st.text("abcé ,;\"'\n\t-1", min_size=1, max_size=6).map(lambda text: f"x{text}x")


def contents(data):
    table = read_table("t.csv", data, known=KNOWN)
    return [table.header, *(row for _, row in table.rows)]


@given(
    rows=st.lists(st.lists(cells, min_size=3, max_size=3), max_size=5),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    above=st.sampled_from([[], [["Ratings, week 3"], []], [["Exported", "today", ""]]]),
    below=st.sampled_from([[], [["", "", ""], []]]),
)
def test_a_table_reads_the_same_however_it_was_saved(rows, delimiter, encoding, ending, above, below):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows([*above, KNOWN, *rows, *below])
    assert contents(text.getvalue().encode(encoding)) == [list(KNOWN), *rows]


def test_a_workbook_is_read_from_the_sheet_that_holds_the_table():
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in (["Title"], [], KNOWN, [1, " a ", 0.5]):
        sheet.append(row)
    book.save(buffer)
    assert contents(buffer.getvalue()) == [list(KNOWN), ["1", "a", "0.5"]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"item,rater,label\n1,a,yes\n2,b,no,oops\n", "row 3: it has more cells"),
        (b'item,rater,label\n1,a,"yes\n2,b,no\n', "row 2: a quotation mark"),
        (b'item,rater,label\n1,"a,yes\n2,b,no', "row 2: a quotation mark"),
        (b"\x89PNG\0\0", "not a text table"),
        (b"PK\x03\x04 broken", "not a readable .xlsx"),
    ],
)
def test_a_broken_table_names_the_place_and_the_cause(data, message):
    with pytest.raises(InputError, match=message):
        contents(data)


@pytest.mark.parametrize(
    ("text", "value"),
    [("0,25", 0.25), ("−1", -1), ("25%", 0.25), ("1e-2", 0.01), ("inf", None), ("1_0", None), ("1,2.3", None)],
)
def test_numbers(text, value):
    assert parse_number(text) == value


def test_text_never_becomes_a_formula_but_numbers_stay_numbers():
    [row] = csv.reader(csv_lines([["=1+1", "@x", "-cmd", -0.5]]))
    assert row == ["'=1+1", "'@x", "'-cmd", "-0.5"]
    assert from_text_cell(row[0]) == "=1+1"


@pytest.mark.parametrize(
    ("text", "value"),
    [("1,250.5", 1250.5), ("1.250,5", 1250.5), ("-1\u00a0250", -1250), ("1,250,000", 1_250_000), ("1,250", 1.25)],
)
def test_thousands_are_read_where_they_cannot_be_decimals(text, value):
    assert parse_number(text) == value


@pytest.mark.parametrize(
    ("cells", "other", "decimal", "value"),
    [
        (["1,250", "1,500,000"], "1", "", 1250),
        (["1,250", "0.5"], "1", "comma", 1250),
        (["1,250", "0,5"], "0.5", "", 1.25),
        (["1.250", "1.500.000"], "1", "", 1250),
        (["1.250", "2.375"], "1", "", 1.25),
        (["1.250", "310"], "0.5", "", 1.25),
        (["1.250", "310"], "0,5", "comma", 1250),
        (["1,250", "310"], "0.5", "", 1250),
        (["1,250", "310"], "1", "comma", 1.25),
        (["1,250", "1,50,000"], "1", "", 1250),
    ],
)
def test_a_column_decides_its_own_number_format(cells, other, decimal, value):
    data = csv_file([[cell, other, "a"] for cell in cells], ["bytes", "other", "label"], ";")
    assert read_features(("t.csv", data), decimal=decimal).values[0, 0] == value


@pytest.mark.parametrize("cells", [["1,250", "310"], ["1,250", "0,5", "0.5"], ["1.250", "900"]])
def test_a_column_that_shows_no_format_names_the_flag(cells):
    with pytest.raises(InputError, match=r"'1.250' in bytes could be (1250|1.25) or .* --decimal"):
        read_features(("t.csv", csv_file([[cell, "a"] for cell in cells], ["bytes", "label"])))


def test_a_workbooks_own_numbers_are_never_thousands():
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in (["size", "label"], [1.125, "a"], ["0,5", "b"]):
        book.active.append(row)
    book.save(buffer)
    assert read_features(("t.xlsx", buffer.getvalue())).values.ravel().tolist() == [1.125, 0.5]


def test_an_index_or_an_id_is_no_feature_and_any_column_can_be_left_out():
    header = ["Unnamed: 0", "patientId", "sample_id", "humid", "age", "label"]
    file = "t.csv", csv_file([[row, 7 * row, 9 - row, row % 2, row % 3, "a"] for row in range(4)], header)
    found = read_features(file)
    assert (found.titles, list(found.as_read.columns_left_out)) == (["humid", "age"], header[:3])
    assert read_features(file, ignore=["age"]).titles == ["humid"]
    assert read_features(file, columns=["sample_id", "5"]).titles == ["sample_id", "age"]


@given(st.text(st.characters(codec="cp1252", exclude_characters="ÿþï"), max_size=30), st.text(max_size=30))
def test_text_is_decoded_whole(western, anything):
    text = f"é,{western}"
    assert decode("t", text.encode("cp1252")) == (text, "cp1252")
    text = f"a{anything}"
    assert decode("t", text.encode()) == decode("t", text.encode("utf-8-sig")) == (text, "")
    assert decode("t", text.encode("utf-16")) == (text, "UTF-16")


def test_other_encodings_take_the_users_word_and_nothing_is_replaced():
    data = "item\n猫、犬".encode("shift_jis")
    assert decode("t", data, "shift_jis") == ("item\n猫、犬", "shift_jis")
    for encoding, message in [("", "Name its encoding"), ("utf-8", "is not in utf-8"), ("hex", "no encoding called")]:
        with pytest.raises(InputError, match=message):
            decode("t", data, encoding)
