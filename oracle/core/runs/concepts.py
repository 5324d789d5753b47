"""This module splits a decision into visual concepts, which are its mask's connected regions."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from oracle.core.imaging.images import Mask

SMALLEST_SHARE = 0.02  # of the decision's area; smaller regions are specks
SHARED_FROM = 0.25  # a concept is in the other decision too when that much of it is covered


@dataclass(frozen=True)
class Concept:
    area: float  # share of the image
    box: tuple[int, int, int, int]  # left, top, right, bottom
    covered: float  # share of the concept that the other decision covers

    @property
    def is_shared(self) -> bool:
        return self.covered >= SHARED_FROM


@dataclass(frozen=True)
class ConceptChange:
    original: list[Concept]
    mutated: list[Concept]

    @property
    def missing(self) -> list[Concept]:
        return [concept for concept in self.original if not concept.is_shared]

    @property
    def new(self) -> list[Concept]:
        return [concept for concept in self.mutated if not concept.is_shared]


def compare_concepts(mask: Mask, mutated_mask: Mask) -> ConceptChange:
    """Return the concepts of two bool (H,W) masks in the same frame, largest first. An empty mask has none."""
    return ConceptChange(_concepts(mask, mutated_mask), _concepts(mutated_mask, mask))


def _concepts(mask: Mask, other: Mask) -> list[Concept]:
    regions, count = ndimage.label(mask, np.ones((3, 3)))
    areas = np.bincount(regions[mask], minlength=count + 1)
    covered = np.bincount(regions[other], minlength=count + 1)
    smallest = SMALLEST_SHARE * areas.sum()
    found = [
        Concept(
            area=float(areas[region] / mask.size),
            box=(columns.start, rows.start, columns.stop, rows.stop),
            covered=float(covered[region] / areas[region]),
        )
        for region, (rows, columns) in enumerate(ndimage.find_objects(regions), 1)
        if areas[region] >= smallest
    ]
    return sorted(found, key=lambda concept: -concept.area)
