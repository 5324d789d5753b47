"""This module times the same `sightjury oracle` command in this tree and in release 1, which it takes from git."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import torch

from evalsite.cli.output import warn
from oracle.core.imaging.images import decode_image

RELEASE = "cfcdae4"
RELEASED_MUTATIONS = "pixel,affine,weather,style,colour,adversarial"
ROOT = Path(__file__).parents[1]


def against_the_release(model: str, files: Sequence[bytes], device: torch.device, precision: str) -> dict[str, float]:
    """Return both rates in pairs a minute, from the command's start to its end. Each has its own default masks."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if subprocess.run(["git", "archive", "-o", folder / "release.tar", RELEASE], cwd=ROOT).returncode:
            warn("This copy has no git history, so the release cannot be timed.")
            return {}
        shutil.unpack_archive(folder / "release.tar", folder / "release")
        (folder / "images").mkdir()
        for at, data in enumerate(files):
            decode_image(data).save(folder / "images" / f"{at}.png")
        shared = [folder / "images", "--model", model, "--device", str(device), "--mutations", RELEASED_MUTATIONS]
        released = _pairs_per_minute(folder / "release", folder / "released", shared)
        own = _pairs_per_minute(ROOT, folder / "own", [*shared, "--precision", precision])
    return {"pairs_per_minute": own, "release_pairs_per_minute": released, "speedup_over_release": own / released}


def _pairs_per_minute(tree: Path, out: Path, arguments: Sequence[object]) -> float:
    command = [sys.executable, "-m", "evalsite", "oracle", *map(str, arguments), "--out", str(out)]
    start = time.perf_counter()
    subprocess.run(command, cwd=tree, stdout=subprocess.DEVNULL, check=True)
    seconds = time.perf_counter() - start
    return 60 * (len((out / "pairs.csv").read_text(encoding="utf-8").splitlines()) - 1) / seconds
