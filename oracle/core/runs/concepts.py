"""Splitting a decision into visual concepts: its connected regions."""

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
    covered: float  # share of it that the other decision holds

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
    """The concepts of two masks in one frame, largest first."""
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
