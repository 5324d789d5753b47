import numpy as np

from oracle.core.imaging.images import Mask


def iou(first: Mask, second: Mask) -> float | None:
    """Return the intersection over union of two (H, W) masks, from 0 to 1, or None if both are empty."""
    return iou_of_counts(int(np.count_nonzero(first & second)), int(np.count_nonzero(first | second)))


def iou_of_counts(intersection: int, union: int) -> float | None:
    return intersection / union if union else None
