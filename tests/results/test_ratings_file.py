import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracle.core.errors import InputError
from studies.analysis.ratings_file import Reading, parse_ratings, read_ratings

GIVEN = [(1, "a", "Yes"), (1, "b", "No"), (2, "a", "Yes"), (2, "b", "Yes")]
MTURK = "HITId,WorkerId,AssignmentStatus,Input.iou,Answer.same\n1,c,Rejected,0.1,No\n" + "".join(
    f"{item},{rater},Approved,0.{item},{label}\n" for item, rater, label in GIVEN
)
MTURK_RADIO = ",HITId,WorkerId,Answer.same.yes,Answer.same.no,Answer.age\n" + "".join(
    f"0,{item},{rater},{'true,false' if label == 'Yes' else 'false,true'},30\n" for item, rater, label in GIVEN
)
MTURK_JSON = "HITId,WorkerId,Answer.taskAnswers\n" + "".join(
    f'{item},{rater},"[{{""same"":{{""label"":""{label}""}}}}]"\n' for item, rater, label in GIVEN
)


def annotation(rater, label, **more):
    return {"completed_by": rater, "result": [{"from_name": "same", "value": {"choices": [label]}}], **more}


LABEL_STUDIO = json.dumps(
    [
        {"id": 1, "data": {"iou": 0.1}, "annotations": [annotation(1, "Yes"), annotation(2, "No")]},
        {
            "id": 2,
            "data": {"iou": 0.2},
            "annotations": [
                annotation({"id": 1, "email": "one@example.com"}, "Yes"),
                annotation(2, "Yes"),
                annotation(3, "No", was_cancelled=True),
            ],
        },
    ]
)
LABEL_STUDIO_MIN = json.dumps(
    [{"id": item, "annotator": rater, "same": label, "iou": item / 10} for item, rater, label in GIVEN]
)


@pytest.fixture
def counts_of(tmp_path):
    def read(text, **options):
        (tmp_path / "r.csv").write_text(text, encoding="utf-8")
        return read_ratings(tmp_path / "r.csv", Reading(**options)).counts.tolist()

    return read


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("item,rater,label\n1,a,yes\n1,b,not sure\n2,a,yes\n2,b,yes\n", {}),
        ("Label ; Worker ; TASK\nYES;a;1\nNot_Sure;b;1\n;c;1\nyes ;A;2\nYes;b;2\nyes;b;2\n", {}),
        ("item,rater,label\n1,a,1\n1,b,0\n2,a,1.0\n2,b,+1\n", {}),
        ("item,a,b,c\n1,yes,no,\n2,yes,NA,yes\n", {}),
        ("item,a,b,Remarks\n1,yes,no,checked\n2,yes,yes,\n", {}),
        ("item,yes,no,Remarks\n1,1,1,checked\n2,2,0,\n", {"layout": "counts"}),
        ("item,a,b\n1,5,3\n2,5,5\n", {"layout": "wide"}),
        ("item,yes,no\n1,1,1\n2,2,\nTotal,3,1\n", {"layout": "counts"}),
        ("photo,judge,says\n1,a,y\n1,b,n\n2,a,y\n2,b,y\n", {"item": "photo", "rater": "judge", "label": "says"}),
        ("item,rater,label,gold\n1,a,cat,Cat\n1,b,dog,cat\n2,a,dog,dog\n2,b,dog,dog\n", {"truth": "gold"}),
        (MTURK, {}),
        (MTURK_RADIO, {"label": "same"}),
        (MTURK_JSON, {}),
        (LABEL_STUDIO, {}),
        (LABEL_STUDIO_MIN, {"label": "same"}),
        ("item,rater,label,counted\n1,a,y,yes\n1,b,n,yes\n1,c,n,no\n2,a,y,yes\n2,b,y,yes\n", {}),
    ],
)
def test_layouts_and_spellings_give_the_same_counts(counts_of, text, options):
    assert counts_of(text, **options) == [[1, 1], [0, 2]]


@pytest.mark.parametrize(("repeats", "counts"), [("first", [0, 1]), ("last", [1, 0]), ("keep", [1, 1])])
def test_a_flag_settles_repeated_ratings(counts_of, repeats, counts):
    assert counts_of("item,rater,label\n1,a,y\n1,a,n\n", repeats=repeats) == [counts]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("item,rater,label\n1,a,y\n1,a,n\n", {}, "row 3: rater a .* in row 2. Settle it with --repeats"),
        ("item,a,b\n1,1,1\n", {}, "row 2: .* --layout wide or --layout counts"),
        ("item,rater,label\n1,a,maybe\n", {"categories": ["y", "n"]}, "row 2: the label 'maybe'"),
        ("item,rater,label\n,a,y\n", {}, "row 2: the item is blank"),
        ("item,rater,colour\n1,a,y\n", {}, "no column called 'label'"),
        ("item,y,n\n1,1.5,1\n", {"layout": "counts"}, "row 2: y is '1.5'"),
        ("item,rater,label,iou\n1,a,y,high\n", {"metric": "iou"}, "row 2: iou is 'high'"),
        ("item,rater,label,simulated\n1,a,y,yes\n1,b,y,no\n", {}, "row 3: simulated answers and people's"),
        (MTURK_RADIO, {}, "several answers: same, age. Name one with --label"),
        (MTURK_RADIO.replace("false,true,30", "true,true,30"), {"label": "same"}, "row 3: this is not one choice"),
        (LABEL_STUDIO.replace('["No"]', '["No", "Yes"]'), {}, "task 1: one annotation has several choices"),
        (LABEL_STUDIO[:-9], {}, "line 1: this is not valid JSON"),
        ('[{"id": 1}]', {}, "not a Label Studio export"),
        ("item,rater,label\n", {}, "holds no ratings"),
    ],
)
def test_an_unclear_file_names_the_row_and_the_way_out(counts_of, text, options, message):
    with pytest.raises(InputError, match=message):
        counts_of(text, **options)


@pytest.mark.parametrize("text", [MTURK, LABEL_STUDIO, LABEL_STUDIO_MIN, "item;a;b;IoU\n1;yes;no;0,1\n2;yes;yes;0,2"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_metric_comes_along_in_every_layout(text, encoding):
    reading = Reading(metric="iou", label="same" if "same" in text else "")
    ratings = parse_ratings("r", text.encode(encoding), reading).ratings
    assert (ratings.metric.tolist(), ratings.raters.tolist()) == ([0.1, 0.1, 0.2, 0.2], [0, 1, 0, 1])


@given(
    st.dictionaries(
        st.tuples(st.integers(0, 5), st.integers(0, 3)), st.sampled_from(["cat", "dög", "a b"]), min_size=1
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
    st.sampled_from([str, str.upper, " {} ".format]),
)
def test_long_and_wide_tables_agree_however_they_are_saved(given, mark, encoding, spell):
    def read(rows):
        text = "My ratings\n\n" + "".join(mark.join(map(spell, row)) + "\r\n" for row in rows)
        return parse_ratings("r", text.encode(encoding), Reading(categories=["cat", "dög", "a b"])).counts.tolist()

    items = sorted({item for item, _ in given})
    expected = [
        [sum(given.get((item, r)) == label for r in range(4)) for label in ("cat", "dög", "a b")] for item in items
    ]
    long = [("item", "rater", "label"), *((f"i{i}", f"r{r}", label) for (i, r), label in sorted(given.items()))]
    wide = [("item", "w", "x", "y", "z"), *((f"i{i}", *(given.get((i, r), "") for r in range(4))) for i in items)]
    assert read(long) == read(wide) == expected


def test_the_vendors_own_exports_are_read_or_refused_with_the_cause(shared):
    def read(name):
        return read_ratings(shared / "exports" / name)

    trimmed = read("mturk/multi_rater_trimmed.csv")
    assert trimmed.counts.sum() == len((shared / "exports/mturk/multi_rater_trimmed.csv").read_text().splitlines()) - 1
    assert read("mturk/full_layout_20_rows.csv").counts.shape == (1, 20)
    assert read("label-studio/choices.json").ratings.rater_names == ["1"]
    with pytest.raises(InputError, match="several answers: age, "):
        read("mturk/header_only_boolean_answers.csv")
    with pytest.raises(InputError, match="Boxes, polygons and spans"):
        read("label-studio/integer_completed_by.json")
