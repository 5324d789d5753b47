"""Files for tests to read."""

import csv
import io
import zipfile

import numpy as np
from PIL import Image

from oracle.core.imaging.images import encode_png


def picture(seed=0, side=32, channels=3):
    """Smooth, so that masks have regions."""
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), dtype=np.uint8)
    return np.array(Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC))[..., :channels]


def png(seed=0, side=32):
    return encode_png(picture(seed, side))


def saved(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def folder_of(path, files):
    path.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)
    return path


def pictures(count):
    return {f"{number}.png": png(number) for number in range(count)}


def digits(count=400):
    """scikit-learn's handwritten digits, as an npz."""
    from sklearn.datasets import load_digits

    found, buffer = load_digits(), io.BytesIO()
    np.savez(buffer, images=found.images[:count] / 16, labels=found.target[:count])
    return buffer.getvalue()


def npz(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def csv_file(rows, header=None, mark=","):
    text = io.StringIO()
    csv.writer(text, delimiter=mark).writerows([*([header] if header else []), *rows])
    return text.getvalue().encode()
