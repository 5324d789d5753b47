"""This module gives the speed benchmarks their model and their images."""

from pathlib import Path

import click

from oracle.core.readers.image_set import open_images
from oracle.core.readers.samples import sample_crops

MODEL = "resnet50.a1_in1k"
images_option = click.option(
    "--images", type=click.Path(exists=True, path_type=Path), help="[default: crops of the sample photographs]"
)


def read_images(path: Path | None, most: int) -> list[bytes]:
    """Return the last image files of a set, as the masks were tuned on the first."""
    if path is None:
        return list(sample_crops().values())[-most:]
    with open_images(path) as found:
        return [found.read(entry) for entry in found.entries[-most:]]
