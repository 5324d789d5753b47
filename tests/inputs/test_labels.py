"""Images get their true labels or none, and the reader says where they came from."""

import json
from unicodedata import normalize

import numpy as np
import pytest

from oracle.core.errors import InputError
from oracle.core.readers.classes import match_labels
from oracle.core.readers.image_reading import ImageReading
from oracle.core.readers.image_set import open_images
from oracle.engine.models.libraries import imagenet_aliases, imagenet_names
from tests.support.files import csv_file, folder_of, npz, picture, png

GREY = np.stack([picture(seed, 12, 1) for seed in range(3)])


@pytest.fixture
def read(tmp_path):
    def labels_of(names, tables=None, **options):
        files = dict.fromkeys(names.split(), png(side=8)) | {
            name: text.encode() if isinstance(text, str) else text for name, text in (tables or {}).items()
        }
        with open_images(folder_of(tmp_path, files), reading=ImageReading(**options)) as found:
            assert found.skipped == []
            labels = {entry.name: entry.label or "-" for entry in found.entries}
            return " ".join(labels[name] for name in names.split() or labels), found.as_read

    return labels_of


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ("train/1.png test/1.png val/1.png", "- - -"),
        ("set/Training_Set/1.png set/Test_Set/1.png", "- -"),
        ("seg_train/a/1.png seg_test/b/1.png seg_pred/seg_pred/1.png", "a b -"),
        ("train/cat/1.png train/dog/1.png test/cat/1.png test/2.png", "cat dog cat -"),
        ("train/cat/1.png train/dog/1.png test/unknown/1.png", "cat dog -"),
        ("cat/train/1.png cat/test/1.png dog/train/1.png", "cat cat dog"),
        ("car/1.png train/1.png", "car train"),
        ("train/car/1.png train/train/1.png val/car/1.png val/train/1.png", "car train car train"),
        ("train/n01/images/1.png train/n02/images/1.png val/images/1.png", "n01 n02 -"),
        ("cat/batch1/1.png cat/batch2/1.png dog/batch1/1.png", "cat cat dog"),
        ("site_a/cat/1.png site_a/dog/1.png site_b/cat/1.png", "cat dog cat"),
        ("cat/1.png cat/indoor/1.png dog/1.png", "cat cat dog"),
        ("cat/good/1.png dog/good/1.png", "cat dog"),
        ("pets/cover.png pets/cat/1.png pets/dog/1.png", "- cat dog"),
        ("bullet_train/1.png steam_train/1.png valid/1.png", "bullet_train steam_train valid"),
        ("no/1.png yes/1.png copy/no/1.png copy/yes/1.png", "no yes no yes"),
        ("train/a/1.png train/b/1.png test/a/1.png extra/b/1.png unlabeled/1.png", "a b a b -"),
        ("images/1.png masks/1.png", "- -"),
        ("contest/1.png protest/1.png latest/1.png", "contest protest latest"),
    ],
)
def test_folders_give_classes_and_splits_do_not(read, names, labels):
    assert read(names)[0] == labels


@pytest.mark.parametrize(
    ("level", "labels"),
    [("", "- - -"), ("1", "apple apple pear"), ("2", "ripe sick ripe"), ("all", "apple/ripe apple/sick pear/ripe")],
)
def test_nested_folders_that_could_go_either_way_ask(read, level, labels):
    found, as_read = read("apple/ripe/1.png apple/sick/1.png pear/ripe/1.png", class_level=level)
    assert (found, "--class-level" in "".join(as_read.warnings)) == (labels, not level)


def lines(*records):
    return "\n".join(map(json.dumps, records))


@pytest.mark.parametrize(
    ("names", "tables", "labels", "said"),
    [
        (
            "cat/1.png cat/2.png dog/0.png",
            {"classes.csv": "id,name\n0,cat\n1,dog"},
            "cat cat dog",
            "only lists classes",
        ),
        ("0.png 1.png 2.png", {"labels.csv": "id,label\n0,cat\n1,dog"}, "- - -", "only lists classes"),
        ("cat/1.png dog/2.png", {"l.csv": "ClassId,Name\n1,dog\n2,cat"}, "cat dog", "only lists classes"),
        ("0.png 1.png", {"labels.csv": "id,label\n0,cat\n1,dog"}, "cat dog", ""),
        (
            "train/1.png train/2.png train/3.png test/1.png test/2.png",
            {"train.csv": "id,label\n1,0\n2,1\n3,1", "sample_submission.csv": "id,label\n1,0\n2,0"},
            "0 1 1 - -",
            "placeholders",
        ),
        ("a.png b.png", {"test.csv": "file,label\na.png,cat\nb.png,cat"}, "- -", "placeholders"),
        ("a.png b.png c.png", {"l.csv": "file,label\na.png,0\nb.png,2\nc.png,-1"}, "0 2 -", "placeholders"),
        ("a.png b.png c.png", {"l.csv": "file,label\na.png,EU\nb.png,AS\nc.png,NA"}, "EU AS -", "'NA', were read as"),
        ("a.png b.png", {"l.csv": "file,label\na.png,1\nb.png,-1"}, "1 -1", ""),
        ("cat/1.png dog/2.png", {"l.csv": "file,label\n1.png,dog\n2.png,Dog"}, "- dog", "disagree on 1 image"),
        ("a.png b.png", {"l.csv": "file,label\na.png,x\nb.png,y", "m.csv": "file,class\na.png,y"}, "- y", "disagree"),
        ("cat/1.png dog/2.png", {"l.csv": "file,label\n1.png,cat\n9.png,dog"}, "cat dog", "1 row of l.csv matched no"),
        (
            "train/a.png test/a.png",
            {
                "train/metadata.jsonl": lines({"file_name": "a.png", "label": "top", "more": {"a": 1}}),
                "test/metadata.jsonl": lines({"file_name": "a.png", "label": ["low"]}),
            },
            "top low",
            "",
        ),
        ("a.png b.png", {"_classes.csv": "filename, cat, dog\na.png, 0, 1\nb.png, 1, 0"}, "dog cat", ""),
        ("a.png b.png", {"l.csv": 'file,label\na.png,"[0, 1]"\nb.png,"[1, 0]"'}, "1 0", ""),
        ("007.png 010.png 11.png", {"l.csv": "id,label\n7,a\n10.0,b\n0011,a"}, "a b a", ""),
        ("1.png 01.png 2.png", {"l.csv": "id,label\n001,a\n2,a\n3,b"}, "- - a", "or several"),
        (normalize("NFD", "é.png") + " b.png", {"l.csv": "file,label\né.png,x\nB.JPG,y"}, "x y", ""),
        ("p/a.png p/b.png", {"l.csv": "path,label\nC:\\old\\a.png,x\nC:\\old\\b.png,y"}, "x y", ""),
        ("p/a.png p/b.png", {"l.csv": "path,label\np/a.png,x\nq/b.png,y"}, "x -", "matched no"),
        ("test/1.png test/2.png", {"trainLabels.csv": "id,label\n1,a\n2,b\n3,b"}, "- -", "matched no"),
        ("test/1.png test/2.png", {"l.csv": "file,label\ntrain/1.png,a\ntrain/2.png,b"}, "- -", "matched no"),
        ("a.png b.png", {"val.txt": "a.png\tn01443537\t0\t9\nb.png\tn01629819\t1\t8"}, "n01443537 n01629819", ""),
        (
            "a.png b.png c.png d.png",
            {"l.csv": "file,label\na.png,a\nb.png,A\nc.png,1.1\nd.png,1.10"},
            "a A 1.1 1.10",
            "",
        ),
        ("a.png b.png", {"l.csv": "a.png,x\nb.png,y"}, "x y", "no header"),
    ],
)
def test_tables_give_true_labels_or_say_why_not(read, names, tables, labels, said):
    found, as_read = read(names, tables)
    assert found == labels
    assert said in " ".join(as_read.notes + as_read.warnings)


@pytest.mark.parametrize(("source", "labels"), [("folders", "cat dog"), ("l.csv", "dog dog"), ("none", "- -")])
def test_the_user_chooses_between_sources(read, source, labels):
    assert read("cat/1.png dog/2.png", {"l.csv": "file,label\n1.png,dog\n2.png,dog"}, labels_from=source)[0] == labels


def test_the_reading_names_the_source_the_columns_and_what_found_no_match(read):
    table = "file;Größe;breed\na.png;1;Löwe\nb.png;2;Bär\nz.png;3;Bär".encode("cp1252")
    found, as_read = read("a.png b.png c.png", {"l.csv": table}, label_column="breed")
    assert (found, as_read.encoding, as_read.labels_from) == ("Löwe Bär -", "cp1252", ["l.csv (column breed)"])
    assert (as_read.unmatched_rows, as_read.unmatched_images, as_read.columns_used["slices"]) == (1, 1, ["Größe"])


@pytest.mark.parametrize(
    ("arrays", "labels", "said"),
    [
        ({"x_test": GREY, "y_test": np.eye(3)[[2, 0, 1]]}, "2 0 1", ""),
        ({"x": GREY, "y": np.eye(100)[[99, 0, 1]] * 0.9 + 0.001}, "99 0 1", ""),
        ({"arr_0": GREY, "arr_1": np.eye(3, dtype=bool)}, "0 1 2", ""),
        ({"x_test": GREY, "y_test": np.ones((3, 3))}, "- - -", "y_test gives an image several labels"),
        ({"x_test": GREY, "y_train": [0, 1, 2]}, "- - -", ""),
        ({"images": GREY, "ids": [0, 1, 2]}, "- - -", "no labels from ids"),
        ({"images": GREY, "fine_labels": [0, 1, 2], "coarse_labels": [0, 0, 1]}, "- - -", "--label-column"),
        ({"images": GREY, "labels": [-1, -1, -1]}, "- - -", "-1"),
        ({"trainX": GREY, "trainY": [0, 1, 2], "testX": GREY}, "0 1 2 - - -", ""),
        ({"images": GREY, "y_pred": [0, 0, 0], "truth": [2, 1, 0], "hidden": np.ones((3, 256))}, "2 1 0", ""),
        ({"test_images": GREY, "test_labels": [[1], [0], [0]]}, "1 0 0", ""),
    ],
)
def test_arrays_of_labels(read, arrays, labels, said):
    found, as_read = read("", {"d.npz": npz(**arrays)})
    assert found == labels
    assert said in " ".join(as_read.warnings)


def test_an_index_in_a_table_of_pixels_is_no_label(read):
    table = csv_file(np.c_[[0, 1, 2], GREY.reshape(3, -1)], ["Unnamed: 0", *(f"p{n}" for n in range(144))])
    assert read("", {"test.csv": table})[0] == "- - -"


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        (["n02172182", "n04522168", "n02085620-Chihuahua", "dung_beetle"], [305, 883, 151, 305]),
        (["n02012849", "n03126707", "n03710637", "maillot, tank suit"], [134, 517, 638, 639]),
        (["crane", "maillot", "tench"], [-1, -1, 0]),
        (["crane bird", "crane", "maillot", "maillot tank suit"], [134, 517, 638, 639]),
        (["Cardigan", "cardigan", "007", "7.0", "Tinca tinca"], [264, 474, 7, 7, 0]),
    ],
)
def test_imagenets_classes_by_any_of_their_names(labels, numbers):
    names = imagenet_names("imagenet-1k")
    found, warnings = match_labels(labels, names, 1000, imagenet_aliases("imagenet-1k"))
    assert (found.tolist(), len(warnings), len(set(names))) == (numbers, numbers.count(-1), 1000)


def test_labels_match_across_unicode_forms_but_never_by_a_number_that_is_not_theirs():
    assert match_labels([normalize("NFD", "Bär"), "02"], ["Löwe", "bär", "Igel"], 3)[0].tolist() == [1, 2]
    assert match_labels(["0", "01"], ["1", "2"], 2)[0].tolist() == [-1, 0]
    assert "numbered from 0 to 1" in match_labels(["1", "2"], [], 2)[1][-1]
    with pytest.raises(InputError, match="fits the classes 0"):
        match_labels(["a"], ["a", "a"], 2)
