"""Pixels reach the model as they were meant, whatever their depth and their order."""

import io
import struct
import sys
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFile

from oracle.core.errors import InputError
from oracle.core.imaging.depth import parse_range
from oracle.core.imaging.images import decode_image, decode_mask, decode_pixels
from oracle.core.readers.image_reading import ImageReading
from oracle.core.readers.image_set import open_images
from tests.support.commands import python
from tests.support.files import csv_file, folder_of, npz, picture, png, saved

COLOUR = np.stack([picture(seed) for seed in range(2)])
GREY = COLOUR[0, ..., 0]


def at_depth(pixels, white, kind=np.uint16):
    return np.rint(pixels * (white / 255)).astype(kind)


def tiff(values, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, values, **options)
    return buffer.getvalue()


def colour_png(values):
    """Pillow cannot write 16-bit colour."""

    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    header = chunk(b"IHDR", struct.pack(">2I5B", *values.shape[1::-1], 16, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.fixture
def read(tmp_path):
    def pixels_of(files, **options):
        with open_images(folder_of(tmp_path, files), reading=ImageReading(**options)) as found:
            return [decode_pixels(found.read(entry)).squeeze() for entry in found.entries], found.as_read

    return pixels_of


@pytest.mark.parametrize(
    ("name", "data", "expected", "white"),
    [
        ("a.png", saved(Image.fromarray(at_depth(GREY, 4095))), GREY, 4095),
        ("a.png", saved(Image.fromarray(at_depth(GREY, 65535))), GREY, 65535),
        ("a.tif", tiff(at_depth(GREY, 1023), byteorder=">"), GREY, 1023),
        ("a.tif", tiff(GREY.astype(np.int32)), GREY, 255),
        ("a.tif", tiff((GREY / 255).astype(np.float32)), GREY, 1),
        ("a.png", colour_png(at_depth(COLOUR[0], 4095)), COLOUR[0], 4095),
        ("a.tif", tiff(at_depth(COLOUR[0], 4095)), COLOUR[0], 4095),
        ("a.tif", tiff(at_depth(COLOUR[0], 4095), compression="zlib"), COLOUR[0], 4095),
        ("a.npz", npz(x=at_depth(COLOUR[:1], 4095)), COLOUR[0], 4095),
    ],
    ids=lambda value: value if isinstance(value, str | int) else "",
)
def test_deep_pixels_are_scaled_by_the_range_that_they_use(read, name, data, expected, white):
    [pixels], as_read = read({name: data})
    assert np.array_equal(pixels, expected)
    assert (f"{white} as white" in as_read.notes[0], as_read.warnings) == (True, [])


def test_a_dark_frame_stays_darker_than_its_set(read):
    frames = {f"{white}.png": saved(Image.fromarray(at_depth(GREY, white))) for white in (1000, 4095)}
    (dark, bright), _ = read(frames)
    assert dark.mean() / bright.mean() == pytest.approx(1000 / 4095, abs=0.005)


@pytest.mark.parametrize(
    "files",
    [{"a.npz": npz(x=at_depth(GREY[None], 16, float))}, {"a.png": saved(Image.fromarray(GREY // 16))}],
    ids=list,
)
def test_nearly_black_images_are_reported_and_the_user_sets_the_range(read, files):
    assert "--pixel-range" in read(files)[1].warnings[0]
    [pixels], as_read = read(files, pixel_range="0,16")
    assert (np.abs(pixels.astype(int) - GREY).max() <= 16, as_read.warnings) == (True, [])


def test_normalised_arrays_need_their_range(read):
    files = {"a.npz": npz(x=COLOUR / 127.5 - 1)}
    with pytest.raises(InputError, match="--pixel-range"):
        read(files)
    assert np.array_equal(read(files, pixel_range="-1,1")[0], COLOUR)


@pytest.mark.parametrize(
    ("text", "ends"), [("4095", (0, 4095)), ("0-16", (0, 16)), ("-1 to 1", (-1, 1)), ("-9,-1", (-9, -1))]
)
def test_ranges(text, ends):
    assert parse_range(text) == ends
    with pytest.raises(InputError, match="black and white"):
        parse_range(f"{text}x")


@pytest.mark.parametrize("top", [1, 255, 60_000])
def test_a_deep_mask_is_not_empty(top):
    values = (GREY > 128).astype(np.uint16)
    values[0, 0] = top
    assert np.array_equal(decode_mask(saved(Image.fromarray(values))), values > 0)


@pytest.mark.parametrize(("order", "rows"), [("planes", COLOUR.transpose(0, 3, 1, 2)), ("interleaved", COLOUR)])
@pytest.mark.parametrize("name", ["a.csv", "a.npz"])
def test_flat_colour_rows_are_read_in_either_order(read, name, order, rows):
    rows = rows.reshape(2, -1)
    pixels, as_read = read({name: csv_file(rows) if name == "a.csv" else npz(x=rows)})
    assert np.array_equal(pixels, COLOUR)
    assert f"read as {order}" in as_read.notes[0]


def test_rows_that_do_not_show_their_order_are_reported(read):
    noise = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 3), dtype=np.uint8)
    files = {"a.npz": npz(x=noise.reshape(2, -1))}
    assert "--pixel-order" in read(files)[1].warnings[0]
    assert np.array_equal(read(files, pixel_order="interleaved")[0], noise)


@pytest.mark.slow
def test_the_order_of_single_real_images_is_never_told_wrongly(shared):
    from oracle.core.readers.arrays import stack_of
    from oracle.core.readers.cifar import read_cifar_batch

    file = shared / "cifar10/cifar-10-batches-bin/test_batch.bin"
    images = read_cifar_batch(file.name, file.read_bytes()).pixels
    stacks = [
        (image, stack_of(way.reshape(1, -1), None)) for image in images for way in (image, image.transpose(2, 0, 1))
    ]
    assert all(np.array_equal(stack.pixels[0], image) for image, stack in stacks if not stack.as_read.warnings)
    assert sum(bool(stack.as_read.warnings) for _, stack in stacks) < 0.02 * len(stacks)


def test_an_image_that_does_not_fit_in_memory_is_not_called_damaged(monkeypatch):
    def no_room(image):
        raise MemoryError

    data = png()
    monkeypatch.setattr(ImageFile.ImageFile, "load_prepare", no_room)
    with pytest.raises(InputError, match=r"^there is not enough memory"):
        decode_image(data)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_decoder_that_runs_out_of_memory_does_not_call_the_image_damaged(tmp_path):
    Image.new("RGB", (6000, 6000)).save(file := tmp_path / "a.jpg", progressive=True, subsampling=0)
    result = python(f"""
import pathlib, psutil, resource
from oracle.core.imaging.images import decode_image
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**8,) * 2)
decode_image(pathlib.Path({str(file)!r}).read_bytes(), needed_side=32)
""")
    assert "InputError: there may not be enough memory" in result.stderr
