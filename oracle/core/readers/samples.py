"""This module reads sample photographs, textures and digits from the installed scikit-image and scikit-learn."""

import io
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from oracle.core.errors import InputError
from oracle.core.imaging.images import Pixels, decode_image
from oracle.core.mutations import BUILT_IN_STYLES

PHOTOGRAPHS = ("chelsea", "coffee", "camera", "rocket", "astronaut", "china", "flower")
SUBJECTS = ("cat", "coffee", "photographer", "rocket", "astronaut", "temple", "flower")  # in the same order
# Each crop is a square: its side as a share of the shorter side, then its x and y as shares of the space left over.
CROPS = ((1.0, 0.5, 0.5), (0.85, 0.15, 0.2), (0.85, 0.85, 0.8), (0.65, 0.5, 0.4))
FOLDERS = {"skimage": "data", "sklearn": "datasets/images"}


def sample_image(name: str) -> bytes:
    for package, folder in FOLDERS.items():
        spec = find_spec(package)  # importing the package would take seconds
        for path in Path(spec.origin).parent.joinpath(folder).glob(f"{name}.*") if spec and spec.origin else ():
            return path.read_bytes()
    raise InputError(f"The sample image {name!r} is missing. Reinstall scikit-image and scikit-learn.")


def sample_crops() -> dict[str, bytes]:
    """Return several JPEG crops of each sample photograph, keyed by file name."""
    files = {}
    for name in PHOTOGRAPHS:
        image = decode_image(sample_image(name))
        for number, (share, across, down) in enumerate(CROPS, 1):
            side = round(share * min(image.size))
            left, top = round(across * (image.width - side)), round(down * (image.height - side))
            buffer = io.BytesIO()
            image.crop((left, top, left + side, top + side)).save(buffer, "JPEG", quality=95)
            files[f"{name}-{number}.jpg"] = buffer.getvalue()
    return files


def labelled_crops(count: int, side: int, seed: int) -> tuple[list[Pixels], list[int]]:
    """Return random (side, side, 3) crops of the sample photographs, each labelled by its place in PHOTOGRAPHS."""
    rng, photographs = (
        np.random.default_rng(seed),
        [decode_image(sample_image(name)).convert("RGB") for name in PHOTOGRAPHS],
    )
    labels, crops = [at % len(photographs) for at in range(count)], []
    for image in (photographs[label] for label in labels):
        size = rng.uniform(0.5, 1) * min(image.size)
        left, top = (rng.uniform(0, whole - size) for whole in image.size)
        crops.append(np.asarray(image.resize((side, side), box=(left, top, left + size, top + size))))
    return crops, labels


def built_in_styles() -> dict[str, bytes]:
    return {name: sample_image(name) for name in BUILT_IN_STYLES}


def sample_digits() -> bytes:
    """Return scikit-learn's 1,797 handwritten digits of 8 x 8, by Alpaydin and Kaynak, as an npz file."""
    spec = find_spec("sklearn")
    if not spec or not spec.origin:
        raise InputError("The sample digits are missing. Reinstall scikit-learn.")
    rows = np.loadtxt(Path(spec.origin).parent / "datasets/data/digits.csv.gz", delimiter=",")
    buffer = io.BytesIO()
    np.savez(
        buffer,
        images=np.rint(rows[:, :-1] * 255 / 16).astype(np.uint8).reshape(-1, 8, 8),
        labels=rows[:, -1].astype(int),
    )
    return buffer.getvalue()
