"""This module applies the mutations that users bring: their functions and transforms, or images that they made."""

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.functional import pil_to_tensor, to_pil_image

from oracle.core.errors import InputError
from oracle.core.imaging.correspondence import Correspondence, alignment
from oracle.core.imaging.images import Mask, Pixels
from oracle.core.mutations import Parameters
from oracle.engine.tensors import rounded, to_arrays, to_tensor
from oracle.engine.user_code import as_tensor, blamed_on, parameters_of, run_alone

Function = Callable[..., Any]
Located = tuple[Correspondence | None, float]  # any movement, and the `alignment` of the images once it is undone
CPU = torch.device("cpu")
UNMOVED, LEAST_GAIN, LEAST_ALIGNMENT = 0.98, 0.005, 0.2  # each a value of `alignment`
HIGHEST_VALUE = 20  # a mutation may overshoot 1, but not as grey levels do
NO_BATCHES = "pic should be 2/3 dimensional"  # from a chain that starts with ToPILImage
WHITE = 192  # in a test pattern; solarising would turn 255 into black


@dataclass(frozen=True)
class Made:
    pixels: Pixels
    strength: float
    parameters: Parameters
    moved: Correspondence | None


class Own(Protocol):
    """An own mutation makes one pair at a time, from the image at position `source` in the set."""

    def make(self, pixels: Pixels, source: int, strength: float, seed: int) -> Made: ...


@dataclass(frozen=True)
class Mutation:
    """A mutation of your own, with what a bare function cannot say.

    `function` takes a (1, C, H, W) tensor from 0 to 1 and returns one. It may accept `strength` and `generator`.
    `map_back` takes float (1, 1, H, W) masks from the mutated image's frame to the original's. It gets the same
    `strength` and an equally seeded `generator`. Without it, the function is shown test patterns to find where it
    moves pixels. `geometric=False` says that it moves none, which saves those calls.
    """

    function: Function
    name: str = ""
    map_back: Function | None = None
    geometric: bool = True

    def make(self, pixels: Pixels, source: int, strength: float, seed: int) -> Made:
        shown = {"strength": strength} if "strength" in parameters_of(self.function) else {}
        seed, strength = seed % 2**31, shown.get("strength", 1.0)
        offered = {"strength": strength, "index": source}
        apply = partial(self._apply, seed=seed, offered=offered)
        mutated = apply(pixels)
        if self.geometric and not self.map_back:
            moved, aligned = _found_movement(apply, pixels, mutated)
        else:
            moved, aligned = _stated_movement(self.map_back, pixels, mutated, seed, offered)
        return Made(mutated, strength, shown | {"seed": seed} | _mark_of(aligned), moved)

    def _apply(self, pixels: Pixels, seed: int, offered: dict[str, Any]) -> Pixels:
        """Call the function with a batch of one. Many transforms refuse that, and take a PIL image."""
        with blamed_on(f"The mutation {self.name}, given a float tensor {(1, pixels.shape[2], *pixels.shape[:2])},"):
            try:
                result = _call(self.function, to_tensor([pixels], CPU), seed, offered)
            except Exception as error:  # each library refuses in its own way
                image = to_tensor([pixels], CPU)[0] if NO_BATCHES in str(error) else to_pil_image(pixels)
                with suppress(Exception):
                    return self._checked(_call(self.function, image, seed, offered), pixels.shape)
                raise
            return self._checked(result, pixels.shape)

    def _checked(self, result: object, shape: tuple[int, ...]) -> Pixels:
        what, (height, width, channels) = f"The mutation {self.name}", shape
        if isinstance(result, Image.Image):
            result = pil_to_tensor(result.convert("RGB" if channels == 3 else "L"))
        values = as_tensor(result, what).cpu()
        values = values[None] if values.dim() == 3 else values
        if values.dim() != 4 or len(values) != 1 or values.shape[1] not in (1, channels) or not values.numel():
            raise InputError(f"{what} must return (1, {channels}, H, W) for one image, not {tuple(values.shape)}.")
        values = values / 255 if values.dtype == torch.uint8 else values.float()
        if not values.isfinite().all():
            raise InputError(f"{what} returned NaN or infinity.")
        if values.max() > HIGHEST_VALUE:
            raise InputError(f"{what} returned values up to {values.max():.3g}. White is 1, and not 255.")
        if values.shape[2:] != (height, width):
            values = F.interpolate(values, (height, width), mode="bilinear", antialias=True)
        mutated: Pixels = to_arrays(rounded(values.expand(1, channels, height, width)))[0]
        return mutated

    def require_pixels_out(self) -> None:
        if re.search(r"\bNormalize\(", repr(self.function)):
            raise InputError(
                f"The mutation {self.name} normalises, but must return pixels from 0 to 1. Remove its Normalize, and "
                "give those values as the model's --mean and --std."
            )


@dataclass(frozen=True)
class GivenImages:
    """These images are the second halves of pairs that the user made, in the order of their originals."""

    names: Sequence[str]
    read: Callable[[int], Pixels]
    map_back: Function | None = None

    def make(self, pixels: Pixels, source: int, strength: float, seed: int) -> Made:
        mutated = self.read(source)
        moved, aligned = _stated_movement(self.map_back, pixels, mutated, 0, {"index": source})
        return Made(mutated, 1.0, {"image": self.names[source]} | _mark_of(aligned), moved)


def lines_up(parameters: Parameters) -> bool:
    """Tell whether a pair's images show things in the same places, once any known movement is undone."""
    return parameters.get("aligned") != "no"


def try_out(name: str, own: Own, images: Mapping[int, Pixels], strength: float, seed: int) -> list[str]:
    """Make each image's pair twice, and return warnings. Refuse a movement that cannot be repeated to map it back."""
    first, again = ([own.make(each, at, strength, seed + at) for at, each in images.items()] for _ in range(2))
    unaligned, warnings = [not lines_up(each.parameters) for each in (*first, *again)], []
    if any(not np.array_equal(one.pixels, other.pixels) for one, other in zip(first, again, strict=True)):
        cause = f"The mutation {name} gives other images for the same seed"
        advice = "Let it draw from its `generator` parameter, or from the global generators."
        if any(unaligned) and isinstance(own, Mutation) and own.geometric:
            raise InputError(f"{cause} and seems to move pixels, so its masks cannot be mapped back. {advice}")
        warnings.append(f"{cause}, so the run cannot be repeated, and no movement can be mapped back. {advice}")
    if 2 * sum(unaligned) > len(unaligned):
        warnings.append(
            f"The images in the pairs of {name} do not line up. If things have moved between them, a low IoU shows "
            "just that, and no defect. Say how to map the masks back, with map_back."
        )
    return warnings


def _mark_of(aligned: float) -> Parameters:
    return {} if aligned >= LEAST_ALIGNMENT else {"aligned": "no"}


def _call(function: Function, values: Any, seed: int, offered: dict[str, Any]) -> object:
    """Call a user's function with those of the offered arguments that it accepts, the same way for the same seed."""
    if any(kind.__module__.startswith("albumentations") for kind in type(function).__mro__):
        return run_alone(partial(_albumentations, function, values, seed), seed)
    offered, accepted = offered | {"generator": torch.Generator().manual_seed(seed)}, parameters_of(function)
    return run_alone(partial(function, values, **{name: offered[name] for name in offered if name in accepted}), seed)


def _albumentations(transform: Any, values: Tensor, seed: int) -> Tensor:
    """Run an albumentations transform, which takes one 8-bit array and has a generator of its own."""
    (transform := copy.deepcopy(transform)).set_random_seed(seed)
    result = transform(image=to_arrays(values)[0])["image"]
    return result if isinstance(result, Tensor) else torch.from_numpy(np.atleast_3d(result).copy()).permute(2, 0, 1)


def _mapped_back(map_back: Function, pixels: Pixels, seed: int, offered: dict[str, Any]) -> Correspondence | None:
    height, width = pixels.shape[:2]

    def back(pattern: Mask) -> NDArray[np.floating]:
        with blamed_on(f"map_back, given float masks {(1, 1, height, width)},"):
            masks = as_tensor(_call(map_back, torch.from_numpy(pattern).float()[None, None], seed, offered), "map_back")
        if masks.shape[-2:] != (height, width) or masks.numel() != pattern.size:
            raise InputError(f"map_back must return masks of shape {(1, 1, height, width)}, not {tuple(masks.shape)}.")
        return masks.float().cpu().numpy().reshape(height, width, 1)

    return Correspondence.of(back, (height, width), goes_back=True)


def _stated_movement(
    map_back: Function | None, pixels: Pixels, mutated: Pixels, seed: int, offered: dict[str, Any]
) -> Located:
    moved = _mapped_back(map_back, pixels, seed, offered) if map_back else None
    return moved, moved.alignments(pixels, mutated)[1] if moved else alignment(pixels, mutated)


def _found_movement(apply: Callable[[Pixels], Pixels], pixels: Pixels, mutated: Pixels) -> Located:
    """Return where a mutation moves test patterns, if moving the real image in that way gives its result."""
    if (as_they_are := alignment(pixels, mutated)) > UNMOVED:
        return None, as_they_are

    def transform(pattern: Mask) -> NDArray[np.floating]:
        return apply(np.where(pattern[..., None], np.full_like(pixels, WHITE), 0)) / 255

    try:
        moved = Correspondence.of(transform, (pixels.shape[0], pixels.shape[1]))
    except Exception:  # a function that looks at the content, such as a face detector, may refuse a test pattern
        return None, as_they_are
    unmoved, with_movement = moved.alignments(pixels, mutated) if moved else (1, 0)
    is_better = with_movement > max(unmoved + LEAST_GAIN, LEAST_ALIGNMENT)
    return (moved, with_movement) if is_better else (None, as_they_are)
