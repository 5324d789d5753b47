import csv
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracle.core.errors import InputError
from oracle.core.readers.tables import csv_lines, from_text_cell, parse_number, read_table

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
