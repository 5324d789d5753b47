import gzip
import io
import pickle
import struct
import tarfile
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracle.core.errors import InputError, LimitError
from oracle.core.imaging.images import decode_pixels
from oracle.core.readers import archives, collection
from oracle.core.readers.image_set import open_images
from tests.support.files import csv_file, folder_of, npz, picture, png, zipped

CLASSES = {"cat/1.png": png(1), "cat/2.png": png(2), "dog/1.png": png(3)}
GREY = np.stack([picture(seed, 28, 1) for seed in range(3)])
COLOUR = np.stack([picture(seed) for seed in range(3)])
PLANES = COLOUR.transpose(0, 3, 1, 2).reshape(3, -1)


def read(path):
    with open_images(path) as found:
        pixels = [decode_pixels(found.read(entry)) for entry in found.entries]
        return found.entries, pixels, {file.name: file.reason for file in found.skipped}


def tarred(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, data in reversed(files.items()):
            entry = tarfile.TarInfo(f"./{name}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


@pytest.mark.parametrize(("name", "pack"), [("set.zip", zipped), ("set.tar.gz", tarred)])
def test_an_archive_reads_like_its_folder(tmp_path, name, pack):
    clutter = {"__MACOSX/cat/._1.png": b"x", ".DS_Store": b"x", "cat/.hidden.png": png(), "cat/Thumbs.db": b"x"}
    plain, _, _ = read(folder_of(tmp_path / "plain", CLASSES | clutter))
    packed, _, skipped = read(folder_of(tmp_path, {name: pack(CLASSES | clutter)}) / name)
    assert [(entry.name, entry.label) for entry in packed] == [(name, name[:3]) for name in CLASSES]
    assert [entry.digest for entry in packed] == [entry.digest for entry in plain]
    assert not skipped


def test_unreadable_files_are_named_and_the_rest_is_kept(tmp_path):
    files = {"good.png": png(), "cut.png": png()[:90], "bad.zip": b"PK", "nested.zip": zipped({"in.zip": b""})}
    entries, _, skipped = read(folder_of(tmp_path, files))
    assert [entry.name for entry in entries] == ["good.png"]
    assert set(skipped) == {"cut.png", "bad.zip", "nested.zip/in.zip"}


def test_nothing_readable_is_an_error_with_the_cause(tmp_path):
    with pytest.raises(InputError, match=r"no readable image \(a.jpg: the file is empty"):
        read(folder_of(tmp_path, {"a.jpg": b""}))


def test_names_cannot_climb_out_of_an_archive(tmp_path):
    entries, _, _ = read(folder_of(tmp_path, {"a.zip": zipped({"../../up.png": png()})}) / "a.zip")
    assert [entry.name for entry in entries] == ["up.png"]


def test_a_label_table_wins_over_folders(tmp_path):
    labels = "My photos\nFile;Label\ncat\\1.png;Löwe\n2.png;LÖWE\n".encode("cp1252")
    entries, _, _ = read(folder_of(tmp_path, CLASSES | {"labels.csv": labels}))
    assert [entry.label for entry in entries] == ["Löwe", "Löwe", ""]


IDX = {
    "t-images-idx3-ubyte.gz": gzip.compress(struct.pack(">4I", 0x803, 3, 28, 28) + GREY.tobytes()),
    "t-labels-idx1-ubyte": struct.pack(">2I", 0x801, 3) + bytes([7, 0, 9]),
}
CORNERLESS = GREY.copy()
CORNERLESS[:, 0, 0] = CORNERLESS[:, -1, -1] = 0
ROWS = CORNERLESS.reshape(3, -1)
ARRAY_FILES = {
    "idx": (IDX, GREY),
    "csv, label first": ({"d.csv": csv_file(np.c_[[7, 0, 9], ROWS])}, CORNERLESS),
    "csv, label last": ({"d.csv.gz": gzip.compress(csv_file(np.c_[ROWS, [7, 0, 9]]))}, CORNERLESS),
    "csv, titled": ({"d.csv": csv_file(np.c_[[7, 0, 9], ROWS], ["Label", *(f"p{n}" for n in range(784))])}, CORNERLESS),
    "cifar binary": ({"test_batch.bin": np.c_[[7, 0, 9], PLANES].astype(np.uint8).tobytes()}, COLOUR),
    **{
        f"cifar pickle {protocol}": (
            {"test_batch": pickle.dumps({b"data": PLANES, b"labels": [7, 0, 9]}, protocol)},
            COLOUR,
        )
        for protocol in (2, 4, 5)
    },
    "npz, keras": ({"d.npz": npz(x_test=GREY[..., 0], y_test=[7, 0, 9], other=[1, 1, 1])}, GREY),
    "npz, torch": ({"d.npz": npz(images=COLOUR.transpose(0, 3, 1, 2) / 255, labels=[7.0, 0, 9])}, COLOUR),
}


@pytest.mark.parametrize("layout", ARRAY_FILES)
def test_array_formats_give_the_exact_pixels_and_labels(tmp_path, layout):
    files, expected = ARRAY_FILES[layout]
    entries, pixels, skipped = read(folder_of(tmp_path, files))
    assert np.array_equal(pixels, expected)
    assert ([entry.label for entry in entries], skipped) == (["7", "0", "9"], {})


def test_a_pickle_cannot_run_code(tmp_path):
    marker = tmp_path / "made"

    class Trap:
        def __reduce__(self):
            return open, (str(marker), "w")

    files = {"a.png": png(), "test_batch": pickle.dumps({"labels": Trap()}), "b.npz": npz(x=np.array([Trap()]))}
    _, _, skipped = read(folder_of(tmp_path / "set", files))
    assert "asks to run" in skipped["test_batch"]
    assert "b.npz" in skipped
    assert not marker.exists()


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (archives, "MAX_UNPACKED_BYTES", "unpacks to more"),
        (archives, "MAX_FILES", "files, which is the limit"),
        (archives, "MAX_FILE_BYTES", "limit for one file"),
        (collection, "MAX_IMAGES", "limit for one set"),
    ],
)
@pytest.mark.parametrize(("name", "pack"), [("set.zip", zipped), ("set.tgz", tarred)])
def test_a_passed_limit_refuses_the_whole_input(tmp_path, monkeypatch, module, limit, message, name, pack):
    path = folder_of(tmp_path, {name: pack(CLASSES)}) / name
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(LimitError, match=message):
        read(path)


SOUND_FILES = [
    *(next(iter(files.items())) for files, _ in ARRAY_FILES.values()),
    ("a.zip", zipped(CLASSES)),
    ("a.tgz", tarred(CLASSES)),
    ("a.png", png()),
]


@given(st.sampled_from(SOUND_FILES), st.floats(0, 1), st.binary(max_size=8), st.booleans())
def test_damage_never_crashes_the_reader_or_costs_another_file(file, where, noise, cut):
    name, data = file
    at = int(where**3 * len(data))
    damaged = data[:at] + noise + (b"" if cut else data[at + len(noise) :])
    members = [archives.Member(n, len(d), lambda d=d: io.BytesIO(d)) for n, d in [(name, damaged), ("z.png", png())]]
    assert "z.png" in [entry.name for entry in collection.collect(members, lambda *_: "").entries]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "count", "label", "labelled"),
    [
        ("photos", 500, "dung_beetle", None),
        ("mnist/mnist_5k.csv.gz", 5000, "7", 500),
        ("fashion-mnist", 10_000, "9", 1000),
        ("cifar10/cifar-10-batches-bin", 4100, "frog", None),
    ],
)
def test_real_data_sets(shared, path, count, label, labelled):
    with open_images(shared / path) as found:
        labels = Counter(entry.label for entry in found.entries)
    assert (labels.total(), labels[""], found.skipped) == (count, 0, [])
    assert labels[label] == labelled if labelled else labels[label] > 0


def test_cifar_gives_the_same_images_in_three_formats(shared):
    paths = "cifar-10-batches-bin/test_batch.bin", "cifar-10-batches-py", "test-png"
    binary, pickled, files = (sorted(each.tobytes() for each in read(shared / "cifar10" / path)[1]) for path in paths)
    assert binary == pickled == files
