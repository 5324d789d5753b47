"""Generates the small input files from which a release's sample site and outputs are made."""

import io

import numpy as np

from oracle.core.imaging.images import encode_png
from tests.support.files import zipped


def input_files():
    rng = np.random.default_rng(0)
    images = {f"{'across' if at % 2 else 'down'}/{at}.png": _bar(rng, across=at % 2) for at in range(40)}
    answers = [
        f"{item},r{rater},{'yes' if item + 2 * rater > 32 else 'no'},{item / 40},{'ab'[item % 2]}"
        for item in range(40)
        for rater in range(3)
    ]
    rows = [f"{rng.normal(at % 2):.3f},{rng.normal(at % 2):.3f},{'xy'[at % 2]}" for at in range(60)]
    pairs = [f"{at},down/{2 * at}.png,across/{2 * at + 1}.png,{at / 4}" for at in range(4)]
    return {
        "images.zip": zipped(images),
        "pairs.zip": zipped(
            {"pairs.csv": _csv("pair,image,mutated_image,strength", pairs)} | dict(list(images.items())[:8])
        ),
        "ratings.csv": _csv("item,rater,label,iou,site", answers),
        "boxes.csv": _csv("file,xmin,ymin,xmax,ymax", [f"{name},0.2,0.2,0.8,0.8" for name in images]),
        "table.csv": _csv("a,b,label", rows),
        "attacks.csv": _csv("truth,before,after", ["cat,cat,dog", "cat,cat,cat", "dog,dog,cat", "dog,cat,dog"]),
        "attacks.npz": _attacks(rng),
    }


def _bar(rng, *, across):
    pixels, start = np.full((28, 28, 1), rng.integers(60), np.uint8), rng.integers(4, 16)
    pixels[3:25, start : start + 8] = rng.integers(120, 256)
    return encode_png(pixels.transpose(1, 0, 2).copy() if across else pixels)


def _csv(header, rows):
    return "\n".join([header, *rows, ""]).encode()


def _attacks(rng):
    original, buffer = rng.random((20, 4)), io.BytesIO()
    np.savez(
        buffer,
        original=original,
        adversarial=(original + rng.normal(0, 0.05, original.shape)).clip(0, 1),
        p_original=rng.uniform(0.6, 1, 20),
        p_adversarial=rng.uniform(0, 0.4, 20),
        success=np.arange(20) % 4 > 0,
        group=np.array(list("ab") * 10),
    )
    return buffer.getvalue()
