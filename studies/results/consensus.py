"""This module turns the regions that raters marked into object masks, as files or for a run's diagnosis."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
from django.core.files import File

from oracle.core.errors import InputError
from oracle.core.imaging.images import Mask, decode_pixels, encode_png
from oracle.core.publishing.archive import zipped
from oracle.core.runs.details import ImageDetails
from oracle.models import Run
from oracle.platform.results import computation
from oracle.runs.annotations import annotate_run
from studies.analysis.marks import consensus_of, decode_marks
from studies.design.frames import WHOLE, box_within, reframed
from studies.models import Item, Study
from studies.rating import exclusion
from studies.results.tallies import counted_trials
from studies.stimuli.materials import material_of

LONGEST_SIDE = 1_000
README = """format_version: 1

Each PNG is named after its image. White is what at least half of the counted raters marked, where two or more marked
anything. Parts of an image that raters were not shown are black.
"""


def consensus_regions(study: Study, items: list[Item] | None = None) -> Iterator[tuple[int, Mask]]:
    """Yield the id and the consensus of each item on which two or more counted raters agree about some cell."""
    trials = counted_trials(study) if items is None else counted_trials(study).filter(item__in=items)
    for item, rows in groupby(
        trials.order_by("item").values_list("item", "response").iterator(2_000), lambda row: row[0]
    ):
        regions = [region for _, text in rows if (region := decode_marks(text)).any()]
        if len(regions) > 1 and (consensus := consensus_of(regions)).any():
            yield item, consensus


def consensus_zip(study: Study) -> bytes:
    """Return a zip of masks, which a diagnosis reads as objects."""
    if study.design.question.unit != "image":
        raise InputError("Only a study in which raters mark regions has a consensus.")
    if study.simulated:
        raise InputError("Simulated raters do not see the images, so their marks cannot stand for objects.")
    exclusion.settle_absent_raters(study)
    items = {item.pk: item for item in study.sampled.select_related("pair__original", "outside")}
    masks = [(f"{items[pk].source}.png", [_as_file(items[pk], region)]) for pk, region in consensus_regions(study)]
    if not masks:
        raise InputError("No image has counted marks from two raters yet.")
    return b"".join(zipped([("README.txt", [README.encode()]), *masks]))


@computation("Drawing the consensus")
def consensus_file(study: Study) -> Iterable[bytes]:
    return [consensus_zip(study)]


def use_as_objects(study: Study, run: Run) -> None:
    """Queue the reading of the consensus as a run's objects, which replace any that it has."""
    exclusion.settle_absent_raters(study)
    with consensus_file(study).file() as file:
        annotate_run(run, objects=[File(file, "consensus.zip")], table=None)


def _as_file(item: Item, region: Mask) -> bytes:
    """Encode a region in the frame of the image's own file or, if that is not recorded, of the picture shown."""
    details = ImageDetails.from_json(item.pair.original.details if item.pair else None)
    if not (details.size and details.seen):
        return encode_png(reframed(region, WHOLE, decode_pixels(material_of(item).read("image") or b"").shape[:2]))
    size = np.maximum(1, np.rint(np.multiply(details.size, min(1, LONGEST_SIDE / max(details.size))))).astype(int)
    return encode_png(reframed(region, box_within(details.seen, (0, 0, *details.size)), size[::-1].tolist()))
