"""This module measures how far people's marked regions agree with each other, and with models' decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import NDArray

from oracle.core.estimate import Estimate
from oracle.core.imaging.images import Mask
from oracle.core.json_form import JsonResult
from oracle.core.numeric import Codes, Flags, Values
from studies.analysis.crossed import Contrast, Statistic, contrasts, mean_of
from studies.analysis.marks import GRID, consensus_of, decode_marks

Packed = NDArray[np.uint64]  # (regions, GRID), with one bit for each cell
NO_PAIRS = "no image has been marked by two raters"
FEW_IMAGES = "it needs marks on two images, by different raters"


@dataclass(frozen=True)
class Marks:
    """These arrays hold one entry for each region that is not empty, sorted by image."""

    items: Codes
    raters: Codes
    cells: Packed

    @classmethod
    def of(cls, items: Codes, raters: Codes, texts: Sequence[str]) -> Self:
        cells, order = pack([decode_marks(text) for text in texts]), np.argsort(items, kind="stable")
        return cls(items, raters, cells).where(order[cells[order].any(1)])

    def where(self, keep: Flags | Codes) -> Self:
        return type(self)(self.items[keep], self.raters[keep], self.cells[keep])

    @cached_property
    def sizes(self) -> Codes:
        """Return, for each region, the number of regions on its image."""
        return np.bincount(self.items)[self.items]

    @cached_property
    def shared(self) -> Self:
        """Return the regions on images that have two or more."""
        return self.where(self.sizes > 1)

    @cached_property
    def with_others(self) -> Values:
        """Return each region's mean IoU with the others on its image, or NaN where there are none."""
        totals = np.zeros(len(self.items))
        for step in range(1, self.sizes.max(initial=1)):
            first = np.flatnonzero(self.items[:-step] == self.items[step:])
            found = overlaps(self.cells[first], self.cells[first + step])
            totals[first] += found
            totals[first + step] += found
        return totals / np.where(self.sizes > 1, self.sizes - 1, np.nan)

    @property
    def areas(self) -> Values:
        return areas_of(self.cells)

    def by_image(self) -> dict[int, list[Mask]]:
        images, starts = np.unique(self.items, return_index=True)
        return {
            int(image): list(unpack(cells))
            for image, cells in zip(images, np.split(self.cells, starts[1:]), strict=False)
        }

    def mean(self, values: Values, **options: float) -> Statistic:
        """Return the mean of one value for each region. Every image has the same weight."""
        return mean_of(values, self.items, self.raters, 1 / self.sizes, **options)


@dataclass(frozen=True)
class ModelAgreement(JsonResult):
    """`iou` is the mean IoU of the model's decision with one person's marks, and `ceiling` that between two people.

    `chance` sets each decision against the marks on another image. All are on the images that the model has.
    """

    name: str
    images: int
    iou: Estimate
    ceiling: Estimate
    share_of_ceiling: Estimate
    chance: Estimate
    consensus_iou: Estimate
    area: float | None


def pack(regions: Sequence[Mask]) -> Packed:
    packed = np.array([np.packbits(region) for region in regions], np.uint8)
    return packed.reshape(len(regions), GRID**2 // 8).view(np.uint64)


def unpack(cells: Packed) -> Mask:
    return np.unpackbits(cells.view(np.uint8), axis=1).reshape(-1, GRID, GRID).view(bool)


def areas_of(cells: Packed) -> Values:
    return np.asarray(np.bitwise_count(cells).sum(1) / GRID**2)


def overlaps(first: Packed, second: Packed) -> Values:
    """Return the IoU of each two regions, which is 0 where both are empty."""
    return areas_of(first & second) / np.maximum(areas_of(first | second), 1 / GRID**2)


def among_people(marks: Marks) -> Statistic:
    """Return the mean IoU between two people's marks on one image."""
    return marks.shared.mean(marks.shared.with_others, rater_weight=2)


def across_images(marks: Marks, cells: Packed | None = None) -> Estimate:
    """Estimate the IoU with another person's marks on another image, which a taste for the centre alone would give.

    `cells` has a decision for each region, to stand in its place. Images are paired, and a pair counts as one item.
    """
    _, starts, image = np.unique(marks.items, return_index=True, return_inverse=True)
    half = len(starts) // 2
    own = np.flatnonzero(image < 2 * half)
    partner = starts[(image[own] + half) % max(2 * half, 1)]
    other = np.asarray(partner + (own - starts[image[own]] + 1) % marks.sizes[partner], np.intp)
    if cells is None:
        are_two = marks.raters[own] != marks.raters[other]
        own, other = own[are_two], other[are_two]
    found = overlaps((marks.cells if cells is None else cells)[own], marks.cells[other])
    mean = mean_of(found, image[own] % max(half, 1), marks.raters[other], rater_weight=2 if cells is None else 1)
    return mean.estimate(0, 1, lacking=FEW_IMAGES)


def against_people(
    marks: Marks, decisions: Mapping[str, Mapping[int, Mask]]
) -> tuple[list[ModelAgreement], list[Contrast]]:
    """Set each model's decisions, by image, against people's marks, and each model against each on shared images."""
    marks, found = marks.shared, []
    consensus = {image: consensus_of(regions) for image, regions in marks.by_image().items()}

    def on_images_of(*names: str) -> Marks:
        return marks.where(np.all([np.isin(marks.items, list(decisions[name])) for name in names], axis=0))

    def spread(regions: Mapping[int, Mask], over: Marks) -> Packed:
        return pack([regions[image] for image in over.items.tolist()])

    def with_people(name: str, own: Marks) -> Statistic:
        return own.mean(overlaps(spread(decisions[name], own), own.cells))

    for name, regions in decisions.items():
        own = on_images_of(name)
        cells, iou, ceiling = spread(regions, own), with_people(name, own), among_people(own)
        found.append(
            ModelAgreement(
                name,
                len(np.unique(own.items)),
                iou.estimate(0, 1, lacking=NO_PAIRS),
                ceiling.estimate(0, 1, lacking=NO_PAIRS),
                (iou / ceiling).estimate(0, lacking="raters' marks never overlap" if len(cells) else NO_PAIRS),
                across_images(own, cells),
                own.mean(overlaps(cells, spread(consensus, own))).estimate(0, 1, lacking=NO_PAIRS),
                own.mean(areas_of(cells)).value if len(cells) else None,
            )
        )
    both = {names: on_images_of(*names) for names in combinations(decisions, 2)}
    return found, contrasts(
        {names: with_people(names[1], own) - with_people(names[0], own) for names, own in both.items()}
    )
