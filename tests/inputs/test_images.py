import csv
import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from timm.data import create_transform

from oracle.core.errors import InputError
from oracle.core.imaging.images import Framing, decode_image, decode_mask, decode_pixels, encode_png
from tests.support.files import picture, png, saved


def test_exif_rotation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    pixels = picture()[:16]
    assert np.array_equal(decode_pixels(saved(Image.fromarray(pixels), exif=exif)), np.rot90(pixels, -1))


def test_sixteen_bit_grey_is_scaled_and_not_clipped():
    deep = Image.fromarray(np.array([[0, 257 * 100, 65535]], np.uint16))
    assert decode_pixels(saved(deep)).ravel().tolist() == [0, 100, 255]


@pytest.mark.parametrize(("alpha", "shown"), [(0, 255), (128, 127), (255, 0)])
def test_transparency_shows_white(alpha, shown):
    assert decode_pixels(saved(Image.new("RGBA", (1, 1), (0, 0, 0, alpha)))).ravel().tolist() == [shown] * 3


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"just words", "not a JPEG"),
        (png()[:200], "damaged"),
        (b"\0\0\0\x18ftypheic" + bytes(20), "HEIC"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n", "not a JPEG"),
    ],
    ids=["empty", "text", "cut short", "heic", "postscript"],
)
def test_an_unreadable_file_gives_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        decode_image(data)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [17_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header_alone(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    data = png()[:12] + header + struct.pack(">I", zlib.crc32(header)) + png()[33:]
    with pytest.raises(InputError, match="250 million pixels"):
        decode_image(data)


@pytest.mark.parametrize("size", [(299, 299), (640, 427), (301, 777)])
def test_framing_matches_timm(size):
    image = Image.fromarray(picture(side=64)).resize(size)
    transform = create_transform(224, crop_pct=0.95, interpolation="bicubic", mean=(0, 0, 0), std=(1, 1, 1))
    expected = (transform(image) * 255).round().permute(1, 2, 0).numpy()
    found = Framing(crop=0.95, interpolation="bicubic").frame(saved(image))
    assert np.abs(found - expected).max() <= 2  # each of the two resampling passes may round the other way
    assert np.abs(found - expected).mean() < 0.05


@pytest.mark.parametrize("size", [(1, 1), (1, 30_000), (9, 2)])
def test_any_shape_can_be_framed(size):
    assert Framing(28, 28, channels=1).frame(saved(Image.new("RGB", size, "white"))).tolist() == [[[255]] * 28] * 28


def test_masks_survive_png():
    mask = picture()[..., 0] > 128
    assert np.array_equal(decode_mask(encode_png(mask)), mask)


def test_awkward_files_load_upright_and_not_washed_out(shared):
    folder = shared / "awkward-images"
    for row in csv.DictReader(io.StringIO((folder / "manifest.csv").read_text())):
        pixels = decode_pixels((folder / row["file"]).read_bytes())
        assert f"{pixels.shape[1]}x{pixels.shape[0]}" == row["upright_size"], row["file"]
        assert pixels.min() < 250, row["file"]


def test_all_eight_orientations_show_one_picture(shared):
    small = [
        Framing(30, 20).frame((shared / f"awkward-images/exif/Portrait_{turn}.jpg").read_bytes())
        for turn in range(1, 9)
    ]
    assert max(np.abs(each.astype(int) - small[0]).mean() for each in small) < 3
