"""This example writes scikit-learn's digits with a planted shortcut: a corner tag that gives the class away.

python examples/planted_shortcut.py digits/
"""

import csv
import io
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from oracle.core.imaging.images import Pixels, encode_png
from oracle.core.readers.samples import sample_digits
from oracle.core.runs.shortcuts import SHORTCUTS, training_set

TAG, SIDE, TESTED = SHORTCUTS["tag"], 28, 200


def write(folder: Path, images: Sequence[Pixels], labels: Sequence[int], sites: Sequence[str] = ()) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "labels.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["file", "label", *(["site"] if sites else [])])
        for at, (pixels, label) in enumerate(zip(images, labels, strict=True)):
            (folder / f"{at}.png").write_bytes(encode_png(pixels))
            table.writerow([f"{at}.png", label, *sites[at : at + 1]])


def main(out: Path) -> None:
    pictures, classes = np.load(io.BytesIO(sample_digits())).values()
    order = np.random.default_rng(0).permutation(len(classes))
    images = [np.array(Image.fromarray(each).resize((SIDE, SIDE)))[..., None] for each in pictures[order]]
    labels = classes[order].tolist()
    tagged = [TAG.on(pixels, label) for pixels, label in zip(images, labels, strict=True)]
    sites = ["north" if at % 4 else "south" for at in range(TESTED)]  # only the north tags its images

    write(out / "teaching", *training_set(TAG, images[TESTED:], labels[TESTED:], seed=0))
    write(out / "tagged", tagged[TESTED:], labels[TESTED:])
    write(
        out / "test",
        [(tagged if site == "north" else images)[at] for at, site in enumerate(sites)],
        labels[:TESTED],
        sites,
    )
    write(out / "clean", images[:TESTED], labels[:TESTED])
    (out / "objects").mkdir(exist_ok=True)
    for at, pixels in enumerate(images[:TESTED]):
        (out / "objects" / f"{at}.png").write_bytes(encode_png(pixels[..., 0] > 48))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
