import numpy as np

from oracle.core.imaging.images import Mask


def iou(first: Mask, second: Mask) -> float | None:
    """Intersection over union, from 0 to 1. Two empty masks have none."""
    return iou_of_counts(int(np.count_nonzero(first & second)), int(np.count_nonzero(first | second)))


def iou_of_counts(intersection: int, union: int) -> float | None:
    return intersection / union if union else None
