"""Input that is too large or malformed gets a quick refusal. Several of these files were found by fuzzing."""

import io
import json
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile as Upload

from oracle.core.errors import InputError
from oracle.core.readers.archives import Member
from oracle.core.readers.collection import collect
from oracle.core.readers.tables import split_list
from oracle.core.runs.run_folder import RunDescription
from oracle.core.runs.settings import RunSettings
from studies.analysis import consensus
from studies.analysis.ratings import Ratings
from studies.analysis.ratings_file import Reading, parse_ratings
from studies.analysis.report import make_report
from studies.design.study_file import read_study_file
from tests.support.api import call
from tests.support.commands import run
from tests.support.files import csv_file, folder_of, npz, png, zipped


def workbook_with_row(number):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in (["item", "rater", "label"], [1, 1, 1]):
        book.active.append(row)
    book.save(buffer)
    with zipfile.ZipFile(buffer) as archive:
        return zipped(
            {name: archive.read(name).replace(b'<row r="2"', b'<row r="%d"' % number) for name in archive.namelist()}
        )


@pytest.mark.parametrize(
    ("data", "layout", "message"),
    [
        (workbook_with_row(2 * 10**9), "", "past 1,048,576 rows"),
        (b"[" * 100_000, "", "nested too deeply"),
        (b'[{"id": 1, "annotator": "\\ud800", "a": [{"rating": 1}]}]', "", "half a surrogate pair"),
        (b'[{"id": ' + b"9" * 5000 + b"}]", "", "not valid JSON"),
        (csv_file([[0] + [1] * 2001], ["item", *(f"c{n}" for n in range(2001))]), "counts", "the limit is 2,000"),
    ],
    ids=["row", "depth", "surrogate", "digits", "categories"],
)
def test_ratings_past_a_limit(data, layout, message):
    with pytest.raises(InputError, match=message):
        parse_ratings("r", data, Reading(layout))


def test_aliases_in_a_study_files_key_are_not_expanded():
    lists = ["&a0 [x, x]", *(f"&a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12))]
    with pytest.raises(InputError, match="line 1: a setting's name"):
        read_study_file("s.yaml", f"? [{', '.join(lists)}]\n: 1".encode())


def test_a_deeply_nested_run_is_refused(researcher):
    archive = Upload("run.zip", zipped({"run.json": "[" * 100_000, "pairs.csv": ""}))
    assert "nested too deeply" in str(
        call(researcher, "post", "runs/import/", {"archive": archive}, files=True, status=400)
    )


def test_a_run_with_half_a_range_of_strengths_is_refused():
    with pytest.raises(InputError, match="is not as"):
        RunDescription.from_json(
            json.dumps(
                {"format_version": 2, "controls": [], "settings": RunSettings(("blur",)).as_json() | {"strength": [0]}}
            ).encode()
        )


def test_an_overlong_list_is_refused():
    with pytest.raises(InputError, match="not a list"):
        split_list("x" * 200_000)


@pytest.mark.filterwarnings("error")
def test_a_zip_that_lost_its_first_bytes_and_labels_of_infinity_cost_no_other_file():
    files = {"a.zip": zipped({"1.png": png()})[19:], "b.npz": npz(x=np.zeros((1, 8, 8)), z=[np.inf]), "c.png": png()}
    found = collect(
        [Member(name, len(data), lambda data=data: io.BytesIO(data)) for name, data in files.items()], lambda *_: ""
    )
    assert ([each.name for each in found.skipped], [each.name for each in found.entries]) == (
        ["a.zip/1.png"],
        ["c.png", "b.npz#0"],
    )


def test_a_report_asks_nothing_about_its_own_table(tmp_path):
    rows = [(item, rater, item % 2, rater + item % 3) for item in range(4) for rater in range(2)]
    file = folder_of(tmp_path, {"r.csv": csv_file(rows, ["item", "rater", "label", "response"])}) / "r.csv"
    assert json.loads(run("report", file, "--label", "label", "--json").stdout)["agreement"]["percent_agreement"] == 1


def many_labels(items, labels, raters=20):
    rng = np.random.default_rng(0)
    given = np.where(
        rng.random((items, 3)) < 0.7, rng.integers(labels, size=(items, 1)), rng.integers(labels, size=(items, 3))
    )
    return np.arange(items).repeat(3), rng.random((items, raters)).argsort(1)[:, :3].ravel(), given.ravel()


@pytest.mark.parametrize(("items", "labels"), [(300, 60), (1500, 52)])
def test_the_consensus_of_many_labels_is_the_plain_fits(monkeypatch, items, labels):
    ratings = Ratings(*many_labels(items, labels, 6), list(map(str, range(labels))))
    sparse = consensus.find_consensus(ratings)
    monkeypatch.setattr(consensus, "MOST_DENSE_CATEGORIES", labels)
    plain = consensus.find_consensus(ratings)
    assert (sparse.modelled == plain.modelled).mean() > 0.99  # labels that tie are told apart by rounding
    assert sparse.accuracy == pytest.approx(plain.accuracy, abs=0.005)


@pytest.mark.slow
def test_a_report_on_many_labels_makes_no_copy_of_its_counts():
    found = parse_ratings(
        "r", csv_file(np.c_[many_labels(6000, 2000)], ["item", "rater", "label"]), Reading(), own=True
    )
    make_report(parse_ratings("r", b"item,a,b\n1,x,y\n2,y,y\n", Reading()))  # imports what a report needs
    tracemalloc.start()
    try:
        make_report(found)
        assert tracemalloc.get_traced_memory()[1] < found.counts.nbytes / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "command",
    [
        "oracle none --model none --out {}/run",
        "sars none --model none --out {}/out",
        "train none --model lenet1 --out {}/m.safetensors",
        "report none --out {}/r.pdf",
        "report none --key {}/key.csv",
        "calibrate none --save {}/c.json",
        "backup {}/b.zip",
    ],
)
def test_an_output_that_cannot_be_written_is_refused_before_the_input_is_read(tmp_path, command):
    (file := tmp_path / "file").touch()
    result = run(*command.format(file).split())
    assert (result.exit_code, "cannot be written: not a directory" in result.stderr) == (2, True)
