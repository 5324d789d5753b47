"""This module decodes image files as an image viewer would show them, and encodes results."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from oracle.core.errors import InputError, require_choice
from oracle.core.imaging.depth import PixelRange, Span, eight_bit, low_bytes
from oracle.core.readers.limits import MAX_PIXELS

Pixels = NDArray[np.uint8]  # (H, W, C), with C = 1 or 3
Mask = NDArray[np.bool_]  # (H, W)
Box = tuple[float, float, float, float]  # left, top, right and bottom, in pixels

# Only these formats are opened, because Pillow hands some others (EPS) to an external interpreter.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "PPM", "JPEG2000")
INTERPOLATIONS = ("nearest", "bilinear", "bicubic", "lanczos")

# Pillow's default limit is smaller than the photographs of some phones.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS


@dataclass(frozen=True)
class Framing:
    """A framing turns a photograph into a model's input: it scales the image and keeps the central `crop` share."""

    height: int = 224
    width: int = 224
    channels: int = 3
    crop: float = 1.0
    interpolation: str = "bilinear"
    squash: bool = False  # whether each side is scaled on its own, which changes the aspect ratio
    rounds_down: bool = False  # whether an odd margin is split as transformers splits it, and not as torchvision does

    def __post_init__(self) -> None:
        require_choice("interpolation", self.interpolation, INTERPOLATIONS)

    def frame(self, data: bytes) -> Pixels:
        """Decode an image file, and scale and crop it to uint8 (height, width, channels)."""
        image = decode_image(data, needed_side=4 * int(max(self.width, self.height) / self.crop))
        # Resample only the kept box, so that a thin panorama is not scaled up whole.
        box = self.kept_box(*image.size)
        image = image.resize((self.width, self.height), Image.Resampling[self.interpolation.upper()], box)
        return to_pixels(image.convert("L" if self.channels == 1 else "RGB"))

    def kept_box(self, width: int, height: int) -> Box:
        """Return the part of an image of this size that the model is shown."""
        outer_width, outer_height = int(self.width / self.crop), int(self.height / self.crop)
        if not self.squash:
            scale = max(outer_width / width, outer_height / height)
            outer_width, outer_height = max(outer_width, int(width * scale)), max(outer_height, int(height * scale))
        whole = int if self.rounds_down else round
        left, top = whole((outer_width - self.width) / 2), whole((outer_height - self.height) / 2)
        across, down = width / outer_width, height / outer_height
        right, bottom = min((left + self.width) * across, width), min((top + self.height) * down, height)
        return left * across, top * down, right, bottom


@dataclass(frozen=True)
class StoredImage:
    """A stored image is a file's first frame, upright, with the values that the file holds."""

    image: Image.Image
    deep: NDArray[Any] | None  # (H, W) or (H, W, 3), where they have more than 8 bits

    @property
    def depth(self) -> str:
        return "8-bit" if self.deep is None else {"F": "floating-point", "I": "32-bit"}.get(self.image.mode, "16-bit")

    def span(self) -> Span:
        return Span.of(np.asarray(_as_shown(self.image)) if self.deep is None else self.deep)

    def shown(self, pixel_range: PixelRange | None = None) -> Image.Image:
        """Return the image in 8-bit sRGB or grey. By default, a deep image's own values set its range."""
        if self.deep is None:
            image = _as_shown(self.image)
            return Image.fromarray(eight_bit(np.asarray(image), pixel_range)) if pixel_range else image
        scaled = eight_bit(self.deep, pixel_range or self.span().usual_range())
        if (clear := self.image.info.get("transparency")) is not None:
            scaled[(np.atleast_3d(self.deep) == clear).all(2)] = 255
        image = Image.fromarray(scaled)
        if self.image.mode == "RGBA":
            image.putalpha(self.image.getchannel("A"))
        image.info["icc_profile"] = self.image.info.get("icc_profile")
        return _as_shown(image)


def decode_image(data: bytes, *, needed_side: int | None = None) -> Image.Image:
    """Decode the first frame of an image file: upright, in 8-bit sRGB or grey, and white where it is transparent.

    Given `needed_side`, a JPEG may be decoded at a reduced size, though never under that side. This is many times
    faster on camera files.
    """
    with explained(data):
        return open_image(data, needed_side=needed_side).shown()


def pixel_count(data: bytes) -> int:
    """Return the number of pixels in an image file, from its header alone."""
    with explained(data):
        return math.prod(Image.open(io.BytesIO(data), formats=FORMATS).size)


def upright_size(data: bytes) -> tuple[int, int]:
    """Return an image file's width and height as a viewer shows it."""
    with explained(data):
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        width, height = image.size
    with suppress(Exception):  # viewers show a photograph whose EXIF block is broken
        # Pillow has already turned a TIFF's size.
        if image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
            return height, width
    return width, height


def open_image(data: bytes, *, needed_side: int | None = None) -> StoredImage:
    with explained(data):
        opened = Image.open(io.BytesIO(data), formats=FORMATS)
        if opened.width * opened.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if needed_side:
            opened.draft(None, (needed_side, needed_side))
        low = low_bytes(opened, data)
        opened.load()
        image = _upright(opened)
        if low:
            return StoredImage(image, (np.asarray(image, np.uint16) << 8 | np.asarray(_upright(low)))[..., :3])
        return StoredImage(image, np.asarray(image) if image.mode.startswith("I") or image.mode == "F" else None)


@contextmanager
def explained(data: bytes) -> Iterator[None]:
    """Turn whatever Pillow raises while it decodes `data` into an InputError that names the cause."""
    try:
        yield
    except InputError:
        raise
    except UnidentifiedImageError:
        raise InputError(_why_unknown(data)) from None
    except Image.DecompressionBombError:
        raise InputError(f"it has more than {MAX_PIXELS // 10**6} million pixels") from None
    except Exception as error:  # each of Pillow's decoders has its own way to report damage
        if isinstance(error, MemoryError) or "out of memory" in str(error).lower():
            raise InputError("there is not enough memory to decode it; scale it down, or free some memory") from error
        if _is_short_of_memory():  # the JPEG and WebP decoders report that as they do damage
            raise InputError(f"there may not be enough memory to decode it ({error})") from error
        raise InputError(f"the image is damaged ({error})") from error


def _is_short_of_memory() -> bool:
    """Tell whether the largest image allowed could not be decoded now. Memory that is never touched costs nothing."""
    try:
        np.empty(8 * MAX_PIXELS, dtype=np.uint8)
    except MemoryError:
        return True
    return False


def _why_unknown(data: bytes) -> str:
    if not data:
        return "the file is empty"
    if data[4:12] in (b"ftypheic", b"ftypheix", b"ftypmif1"):
        return "HEIC is not supported; export it as JPEG"
    return "it is not a JPEG, PNG, WebP, GIF, BMP, TIFF or AVIF image"


def _upright(image: Image.Image) -> Image.Image:
    try:
        return ImageOps.exif_transpose(image)
    except MemoryError:
        raise
    except Exception:  # viewers show a photograph whose EXIF block is broken
        return image


def _as_shown(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    if profile and image.mode in ("RGB", "CMYK"):
        image = _in_srgb(image, profile)
    return image.convert("L" if image.mode in ("1", "L") else "RGB")


def _in_srgb(image: Image.Image, embedded: bytes) -> Image.Image:
    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(embedded))
        if "srgb" in ImageCms.getProfileDescription(profile).lower():
            return image
        return ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    except (OSError, ImageCms.PyCMSError):  # viewers ignore a profile that does not fit the image
        return image


def to_pixels(image: Image.Image) -> Pixels:
    return np.atleast_3d(np.array(image, dtype=np.uint8))


def encode_png(pixels: Pixels | Mask) -> bytes:
    planes = pixels[..., 0] if pixels.ndim == 3 and pixels.shape[2] == 1 else pixels
    buffer = io.BytesIO()
    # Level 1 takes a third of the default's time, for files about a tenth larger.
    Image.fromarray(planes).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def decode_pixels(data: bytes) -> Pixels:
    return to_pixels(decode_image(data))


def decode_mask(data: bytes) -> Mask:
    """Decode a mask file to bool (H, W). Any non-zero pixel is inside, so masks of 0/1 and of 0/255 read alike."""
    stored = open_image(data)
    return np.asarray(stored.shown().convert("L")) > 0 if stored.deep is None else np.atleast_3d(stored.deep).max(2) > 0


def thumbnail(data: bytes, side: int = 256) -> bytes:
    image = decode_image(data, needed_side=side)
    image.thumbnail((side, side))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=88)
    return buffer.getvalue()
