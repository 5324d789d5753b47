import pytest

from oracle.core.errors import InputError
from studies.analysis.ratings_file import read_ratings


@pytest.fixture
def counts_of(tmp_path):
    def read(text, **options):
        (tmp_path / "r.csv").write_text(text, encoding="utf-8")
        return read_ratings(tmp_path / "r.csv", **options).counts.tolist()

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
        ("item,rater,label,counted\n1,a,y,yes\n1,b,n,yes\n1,c,n,no\n2,a,y,yes\n2,b,y,yes\n", {}),
    ],
)
def test_layouts_and_spellings_give_the_same_counts(counts_of, text, options):
    assert counts_of(text, **options) == [[1, 1], [2, 0]]


@pytest.mark.parametrize(("repeats", "counts"), [("first", [1, 0]), ("last", [0, 1]), ("keep", [1, 1])])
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
        ("item,rater,label\n", {}, "holds no ratings"),
    ],
)
def test_an_unclear_file_names_the_row_and_the_way_out(counts_of, text, options, message):
    with pytest.raises(InputError, match=message):
        counts_of(text, **options)
