"""This module draws decisions (the masks of what a model relied on) on their images."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from oracle.core.imaging.images import Mask, Pixels, decode_mask, decode_pixels
from oracle.core.runs.concepts import compare_concepts
from oracle.core.runs.reliance import HIDDEN_VIEWS, Moved, hidden_images

SMALLEST_SIDE = 224
HIDDEN_GREY = 128
CHEQUER_COLOURS, CHEQUER_SQUARES = ((112, 100, 148), (142, 130, 178)), 32
CARD_VIEWS = ("decision", "mutated-decision", "overlap")
VIEWS = ("original", "mutated", *CARD_VIEWS)
# Orange and blue stay apart under every common kind of colour blindness.
MISSING_COLOUR, NEW_COLOUR, SHARED_COLOUR = (255, 133, 27), (38, 165, 255), (255, 255, 255)


@dataclass(frozen=True)
class PairPictures:
    """This class draws the views of one pair from its PNG files. The two images are fetched only when needed."""

    original: Callable[[], bytes]
    mutated: Callable[[], bytes]
    mask: bytes
    mutated_mask: bytes
    drawn_mask: bytes | None  # the mutated mask in the mutated image's frame, where that differs
    movement: Moved | None = None

    def image(self, *, mutated: bool) -> Pixels:
        return decode_pixels(self.mutated() if mutated else self.original())

    def decision(self, *, mutated: bool) -> tuple[Pixels, Mask]:
        """Return the original or the mutated image, and its mask in that image's own frame."""
        mask = (self.drawn_mask or self.mutated_mask) if mutated else self.mask
        return self.image(mutated=mutated), decode_mask(mask)

    def draw(self, view: str) -> Pixels:
        if view == "overlap":
            return difference(*self.decision(mutated=False), decode_mask(self.mutated_mask))
        if view in HIDDEN_VIEWS:
            images, masks = [self.image(mutated=each) for each in (False, True)], (self.mask, self.mutated_mask)
            four = hidden_images(images, [decode_mask(mask) for mask in masks], self.movement)
            return enlarged(four[list(HIDDEN_VIEWS).index(view)])
        mutated = view.startswith("mutated")
        if view.endswith("decision"):
            return highlighted(*self.decision(mutated=mutated), NEW_COLOUR if mutated else MISSING_COLOUR)
        return enlarged(self.image(mutated=mutated))

    def card_urls(self) -> list[str]:
        """Return the views of a gallery's card as data URLs, for a page that stands alone."""
        return [data_url(encode_jpeg(self.draw(view)), "image/jpeg") for view in CARD_VIEWS]


def enlarged(pixels: Pixels) -> Pixels:
    """Return the image as RGB, scaled up by a whole factor if it is small, so that a browser does not blur it."""
    factor = -(-SMALLEST_SIDE // max(pixels.shape[:2]))
    coloured = pixels if pixels.shape[2] == 3 else pixels.repeat(3, 2)
    return coloured if factor == 1 else coloured.repeat(factor, 0).repeat(factor, 1)


def decision_only(pixels: Pixels, mask: Mask, *, chequered: bool = False) -> Pixels:
    """Draw what raters see: the pixels inside the mask, and plain grey or a chequered pattern elsewhere."""
    image = enlarged(pixels)
    inside = enlarged(mask[..., None].view(np.uint8)).view(bool)  # broadcasting over channels is several times slower
    return np.where(inside, image, chequer(*image.shape[:2]) if chequered else np.uint8(HIDDEN_GREY))


@lru_cache(maxsize=8)
def chequer(height: int, width: int) -> Pixels:
    """Return an (H, W, 3) pattern of tinted squares. It has both colour and texture, so that any region stands out."""
    rows, columns = np.indices((height, width)) // max(1, max(height, width) // CHEQUER_SQUARES)
    return np.array(CHEQUER_COLOURS, np.uint8)[(rows + columns) % 2]


def highlighted(pixels: Pixels, mask: Mask, colour: tuple[int, int, int], outline: int = 1) -> Pixels:
    """Draw the pixels inside the mask at full brightness with an outline, and dim the rest."""
    image, inside = enlarged(pixels), enlarged(mask[..., None].astype(np.uint8))[..., 0] > 0
    picture = np.where(inside[..., None], image, _dimmed(image))
    picture[ndimage.binary_dilation(inside, iterations=outline) & ~inside] = colour
    return picture


def difference(pixels: Pixels, mask: Mask, mutated_mask: Mask) -> Pixels:
    """Draw both masks on the dimmed original, with a box around each missing or new concept.

    Three colours mark what the masks share, what only `mask` holds and what only `mutated_mask` holds.
    """
    picture = np.array(np.broadcast_to(_dimmed(pixels), (*mask.shape, 3)))
    picture[mask] = MISSING_COLOUR
    picture[mutated_mask] = NEW_COLOUR
    picture[mask & mutated_mask] = SHARED_COLOUR
    image = Image.fromarray(enlarged(picture))
    factor, pen = image.width // mask.shape[1], ImageDraw.Draw(image)
    change = compare_concepts(mask, mutated_mask)
    for concepts, colour in ((change.missing, MISSING_COLOUR), (change.new, NEW_COLOUR)):
        for concept in concepts:
            left, top, right, bottom = (factor * edge for edge in concept.box)
            pen.rectangle((left - 2, top - 2, right + 1, bottom + 1), outline=colour)
    return np.asarray(image)


def encode_jpeg(pixels: Pixels) -> bytes:
    """Encode a picture that is for display only. Chroma subsampling is off, so thin coloured outlines stay sharp."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=90, subsampling=0)
    return buffer.getvalue()


def data_url(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _dimmed(pixels: Pixels) -> Pixels:
    return np.asarray(pixels * 0.35 + pixels.mean(2, keepdims=True) * 0.1, dtype=np.uint8)
