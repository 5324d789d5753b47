"""One set of ratings, in the shapes that people have it. Each is read right, or refused with the flag to use."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracle.core.errors import InputError
from studies.analysis.layouts.missing_codes import likely_codes
from studies.analysis.ratings_file import Reading, parse_ratings
from tests.support.commands import run
from tests.support.files import csv_file, folder_of

NUMBERS = np.array([[1, 1, 1, 2], [3, 3, 3, 3], [2, 1, 2, 2], [2, 3, 2, 2], [1, 1, 1, 1], [3, 3, 2, 3], [2, 2, 2, 2]])
WORDS = np.array(["", "cat", "dog", "fox"])[NUMBERS]
COUNTS = [[row.count(label) for label in (1, 2, 3)] for row in NUMBERS.tolist()]
ITEMS, RATERS = np.array(["oak", "elm", "ash", "fir", "yew", "box", "bay"]), ["north", "south", "east", "west"]
ROWS, PICTURES = np.arange(7), [f"Picture {number}" for number in range(7)]
TIMES = [f"3/{day + 1}/2025 10:00:00" for day in ROWS]
TRIPLES = [(item + 1, rater + 1, NUMBERS[item, rater]) for item in ROWS for rater in range(4)]


def table(header, *columns, mark=","):
    return csv_file(np.column_stack(columns), header, mark)


def qualtrics(*, with_ids=True):
    own = {"StartDate": "startDate", "Status": "status", "Progress": "progress", "ResponseId": "_recordId"}
    titles = own | {f"Q{n}": f"QID{n}" for n in ROWS} | {"Q6_Page Submit": "QID6_PAGE_SUBMIT"}
    rows = [["Start Date", "Response Type", "Progress", "Response ID", *PICTURES, "Timing"]]
    rows += [[json.dumps({"ImportId": each}) for each in titles.values()]] * with_ids
    rows += [["2025-03-01 10:00:00", "Survey Preview", 100, "R_x", *[1] * 7, 2]]
    rows += [["2025-03-01 10:00:00", "IP Address", 100, f"R_{at}", *row, 3] for at, row in enumerate(NUMBERS.T)]
    return csv_file(rows, list(titles))


def label_studio_records(answer):
    return [
        {"image": f"/data/{item}.png", "id": item, "pick": answer(int(label)), "annotator": rater, "annotation_id": at}
        for at, (item, rater, label) in enumerate(np.array(TRIPLES).tolist())
    ]


def label_studio_csv(answer):
    records = label_studio_records(answer)
    return csv_file([[record[key] for key in sorted(record)] for record in records], sorted(records[0]))


READ = {
    "an index, a year, a time and a metric": table(
        ["", "Title", "Year", "when", *RATERS, "IoU"], ROWS, ITEMS, 2020 + ROWS % 2, TIMES, WORDS, ROWS / 10
    ),
    "an id and the right answer": table(
        ["tree_id", "gold", *RATERS, "majority"], ROWS, WORDS[:, 0], WORDS, WORDS[:, 1]
    ),
    "numbered rows": table(["tree", *RATERS], ROWS + 1, WORDS),
    "no item column": table(RATERS, WORDS),
    "raters named as such": table(["tree", "R1", "R2", "R3", "R4"], ITEMS, NUMBERS + 1),
    "spaces": b"item  rater  label\n" + b"".join(b"  %d   %d  %d \n" % each for each in TRIPLES),
    "R's write.table": " ".join(RATERS).encode() + b"\n" + table(None, ITEMS, WORDS, mark=" "),
    "rater column": table(["Participant", *ITEMS], RATERS, WORDS.T),
    "coders down the side": table(["", *ITEMS], [f"coder {n}" for n in range(4)], NUMBERS.T),
    "files across the top": table([f"{item}.jpg" for item in ITEMS], NUMBERS.T),
    "Google Forms": table(["Zeitstempel", *["Which animal?"] * 7], TIMES[:4], WORDS.T),
    "Qualtrics": qualtrics(),
    "Qualtrics, two header rows": qualtrics(with_ids=False),
    "JSON-MIN choices": json.dumps(label_studio_records(str)).encode(),
    "JSON-MIN ratings": json.dumps(label_studio_records(lambda label: [{"rating": label}])).encode(),
    "JSON-MIN numbers": json.dumps(label_studio_records(lambda label: [{"number": label}])).encode(),
    "JSON-MIN taxonomy": json.dumps(label_studio_records(lambda label: [{"taxonomy": [["a", label]]}])).encode(),
    "Label Studio CSV": label_studio_csv(lambda label: json.dumps([{"rating": label}])),
}
WIDE, COUNTED = {"layout": "wide"}, {"layout": "counts"}
ASKED = {
    "headless triples": (csv_file(TRIPLES, mark="\t"), WIDE, "--no-header", {"no_header": True, "layout": ""}),
    "headless, spaces": (csv_file(TRIPLES, mark=" "), {}, "--no-header", {"no_header": True}),
    "headless words": (table(None, ITEMS, WORDS), {}, "--no-header", {"no_header": True}),
    "headless counts": (table(None, COUNTS), COUNTED, "--no-header", {"no_header": True}),
    "worker first": (csv_file([(r, i, k) for i, r, k in TRIPLES]), {"no_header": True}, "--item 2", {"item": "2"}),
    "raters numbered like the scale": (table([1, 2, 3, 1], NUMBERS), WIDE, "--header", {"header": True}),
    "odd column": (table(["item", *RATERS, "seen"], ITEMS, WORDS, ["x"] * 7), {}, "--columns", {"columns": RATERS}),
    "two odd columns": (
        table(["item", *RATERS, "a", "b"], ITEMS, WORDS, ROWS % 2, ROWS % 2),
        {},
        "--columns",
        {"columns": ["2-5"]},
    ),
    "odd title": (
        table(["item", "R1", "R2", "R3", "R4", "level"], ITEMS, NUMBERS, NUMBERS[:, 0]),
        WIDE,
        "--columns",
        {"columns": ["R?"]},
    ),
    "untitled column": (
        table(["item", "", *RATERS], ITEMS, WORDS[:, 0], WORDS),
        {},
        "column 2",
        {"columns": ["north:west"]},
    ),
    "long, with other titles": (
        csv_file(TRIPLES, ["q", "w", "a"]),
        WIDE,
        "--item, --rater",
        {"layout": "", "item": "q", "rater": "w", "label": "a"},
    ),
    "a question about the rater": (
        table(["Timestamp", "Hand", *PICTURES], TIMES[:4], ["left"] * 4, WORDS.T),
        {},
        "Hand",
        {"columns": ["Pic*"]},
    ),
    "unmarked raters in rows": (
        table(["name", *ITEMS], RATERS, WORDS.T),
        {},
        "--raters-in-rows",
        {"raters_in_rows": True},
    ),
    "true class called label": (
        csv_file([(i, r, i % 2, k) for i, r, k in TRIPLES], ["item", "rater", "label", "response"]),
        {},
        "--label",
        {"label": "response"},
    ),
    "missing code": (table(["item", *RATERS, "x"], ITEMS, NUMBERS, [-99] * 7), WIDE, "'-99'", {"missing": ["-99.0"]}),
    "sum among counts": (
        table(["item", "a", "b", "c", "all"], ITEMS, COUNTS, [4] * 7),
        COUNTED,
        "all does not",
        {"columns": ["a:c"]},
    ),
    "class among counts": (
        table(["Split", "Image", "a", "b", "c", "label"], ["x"] * 7, ITEMS, COUNTS, ROWS % 3),
        COUNTED,
        "label does not",
        {"columns": ["a:c"]},
    ),
    "encoding": (
        b"item,rater,label\n" + csv_file([(f"、{i}", r, k) for i, r, k in TRIPLES]).decode().encode("shift_jis"),
        {},
        "--encoding",
        {"encoding": "shift_jis"},
    ),
}


def counts_in(data, **options):
    return parse_ratings("r", data, Reading(**options)).counts.tolist()


@pytest.mark.parametrize("shape", READ)
def test_a_clear_file_needs_no_flag(shape):
    assert counts_in(READ[shape]) == COUNTS


@pytest.mark.parametrize("shape", ASKED)
def test_an_unclear_file_names_the_flag_that_settles_it(shape):
    data, options, message, answer = ASKED[shape]
    with pytest.raises(InputError, match=message):
        counts_in(data, **options)
    assert counts_in(data, **options | answer) == COUNTS


@given(st.integers(0, 10**6), st.booleans(), st.sampled_from(",;\t "))
def test_a_matrix_and_its_transpose_give_the_same_counts_once_the_flags_are_given(seed, has_header, mark):
    rng = np.random.default_rng(seed)
    matrix = rng.choice(["cat", "dog", "fox"], rng.integers(2, 7, 2))
    expected = [[row.count(label) for label in ("cat", "dog", "fox")] for row in matrix.tolist()]
    for values, flag in ((matrix, "raters_in_columns"), (matrix.T, "raters_in_rows")):
        data = table(list(ITEMS[: values.shape[1]]) if has_header else None, values, mark=mark)
        assert counts_in(data, no_header=not has_header, categories=["cat", "dog", "fox"], **{flag: True}) == expected


@pytest.mark.parametrize(
    ("labels", "codes"),
    [
        ("1 2 3 None .", {"None": True, ".": True}),
        ("1 2 3 4 5 -99 999", {"-99": True, "999": True}),
        ("1 2 3 4 5 9 -1", {"9": False, "-1": False}),
        ("yes no ?", {"?": True}),
        ("cat dog -1", {"-1": True}),
        ("None mild severe", {"None": False}),
        ("-3 -2 -1 0 1 2 3", {}),
        ("-1 1", {}),
        ("0 1 2 3 4 5 6 7 8 9", {}),
        ("0 20 55 77 99", {}),
        ("+ -", {}),
    ],
)
def test_likely_missing_codes_are_noticed_and_scales_are_not(labels, codes):
    assert likely_codes(labels.split()) == codes


def test_a_declared_category_is_no_missing_code():
    assert counts_in(b"item,a,b\n1,None,1\n2,1,1\n", categories=["None", "1"]) == [[1, 1], [0, 2]]


def test_counts_of_agree_and_disagree_are_counts_but_a_cross_table_is_not():
    assert counts_in(b"item,agree,disagree,total\n1,2,1,3\n", layout="counts") == [[2, 1]]
    with pytest.raises(InputError, match="cross-table"):
        counts_in(b"r1\\r2,a,b\na,9,1\nb,2,8\n", layout="counts")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda label: {"choices": ["a", "b"]}, "several choices"),
        (lambda label: [{"x": label, "rectanglelabels": ["a"]}], "Boxes, polygons and spans"),
    ],
)
def test_a_tasks_data_is_never_taken_for_its_answer(answer, message):
    with pytest.raises(InputError, match=message):
        counts_in(json.dumps(label_studio_records(answer)).encode())


def test_a_field_inside_mturks_json_answer_is_chosen_by_name():
    rows = [(i, r, json.dumps([{"note": "ok", "pick": {"label": str(k)}}])) for i, r, k in TRIPLES]
    data = csv_file(rows, ["HITId", "WorkerId", "Answer.taskAnswers"])
    assert counts_in(data, label="pick") == COUNTS
    with pytest.raises(InputError, match="several answers: note, pick"):
        counts_in(data)


@pytest.mark.parametrize("command", ["agreement", "report"])
def test_the_commands_say_how_the_file_was_read(tmp_path, command):
    data = table(["Titel", "Year", "Jürgen", *RATERS[1:]], ITEMS, 2020 + ROWS, WORDS).decode().encode("cp1252")
    result = run(command, folder_of(tmp_path, {"r.csv": data}) / "r.csv", "--json", "--missing", "None,.")
    reading = json.loads(result.stdout)["reading"]
    assert (reading["encoding"], reading["columns_left_out"]) == ("cp1252", {"Year": "a date or time"})
    assert (reading["layout"], reading["columns_used"]["item"]) == ("wide: a column for each rater", ["Titel"])
    assert reading["first_rows"][1] == ["oak", "Jürgen" if command == "agreement" else "R001", "cat"]
    assert ("Raters: Jürgen, south" in result.stderr, "south" in result.stdout) == (True, command == "agreement")


def with_row(data, cells, at):
    lines = data.splitlines()
    lines.insert(at, ",".join(map(str, cells)).encode())
    return b"\n".join(lines)


PLAIN = table(["item", *RATERS], ITEMS, WORDS)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (table(["participant_id", "coder1", "coder2", "coder3", "coder4"], ITEMS, WORDS), {}),
        (table([*RATERS, "Title"], WORDS, ITEMS), {}),
        (table(["item", *RATERS], ["gold", *ITEMS[1:]], WORDS), {}),
        (with_row(PLAIN, ["Kappa", 0.5], 9), {}),
        (table(["ID", "Completion time", *(f"Is {item} a cat?" for item in ITEMS)], ROWS[:4], TIMES[:4], WORDS.T), {}),
        (with_row(table(["item", "a", "b", "c"], ITEMS, COUNTS), ["All", *np.sum(COUNTS, 0)], 9), COUNTED),
        (
            csv_file(
                [(i, r, *(k == n for n in (1, 2, 3))) for i, r, k in TRIPLES],
                ["HITId", "WorkerId", *(f"Answer.{n}.on" for n in "abc")],
            ),
            {},
        ),
    ],
    ids=["participants as items", "names last", "an item called gold", "footer", "Microsoft Forms", "margin", "MTurk"],
)
def test_names_and_footers_do_not_mislead(data, options):
    assert counts_in(data, **options) == COUNTS


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (with_row(PLAIN, ["Role", "expert", "novice", "novice", "expert"], 1), {}, "row 2: it holds expert, novice"),
        (table(["item", *RATERS, "Final rating"], ITEMS, WORDS, WORDS[:, 0]), {}, "Final rating .* --columns"),
        (table(["item", "AB", "SD", "JK", "MM"], ITEMS, WORDS), {}, "SD holds the same labels"),
        (table(["Timestamp", "I agree", *["Which?"] * 7], TIMES[:4], ["cat"] * 4, WORDS.T), {}, "I agree .* --columns"),
        (table(["Subject", "Trial 1", "Trial 2"], ITEMS, WORDS[:, :2]), {}, "--raters-in-columns"),
        (csv_file(TRIPLES, ["image_id", "user_id", "score"]), WIDE, "one rating in each row"),
        (csv_file([(i, r, i % 3 + 1, k) for i, r, k in TRIPLES], ["item", "worker", "label", "given"]), {}, "--label"),
        (csv_file([(i, r, i % 3 + 1, k) for i, r, k in TRIPLES]), {"no_header": True}, "which holds the labels"),
    ],
    ids=["second header", "final", "initials", "consent", "retest", "long", "gold as label", "four columns"],
)
def test_a_row_or_a_column_that_may_not_be_ratings_is_asked_about(data, options, message):
    with pytest.raises(InputError, match=message):
        counts_in(data, **options)


@pytest.mark.parametrize(("label", "said"), [("0", "looks like a code"), ("cat.", "count as two labels")])
def test_a_stray_label_among_words_causes_a_warning(label, said):
    assert said in parse_ratings("r", PLAIN.replace(b"fox", label.encode(), 1), Reading()).warnings[0]
