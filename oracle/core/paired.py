"""This module estimates means and paired differences from values that are clustered by image."""

from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr

from oracle.core.estimate import Estimate, clustered_share, t_critical
from oracle.core.json_form import JsonResult
from oracle.core.numeric import Codes, Values

ONE_IMAGE = "an interval needs pairs from at least two images"
LEAST_ADDED = 0.75  # pairs in each of the two images that are added to a share


class Clusters(NamedTuple):
    """Clusters hold each image's number, its count of values, and their sum."""

    images: Codes
    counts: Values
    sums: Values

    @classmethod
    def of(cls, images: Codes, values: Values) -> Self:
        """Group (N,) values by their images. A NaN is left out."""
        known = ~np.isnan(values)
        distinct, positions = np.unique(images[known], return_inverse=True)
        return cls(distinct, np.bincount(positions).astype(float), np.bincount(positions, values[known]).astype(float))

    @property
    def mean(self) -> float:
        return float(self.sums.sum() / self.counts.sum())


@dataclass(frozen=True)
class Change(JsonResult):
    """A change has a figure before and after, their difference (after less before), and its two-sided p-value."""

    before: Estimate
    after: Estimate
    difference: Estimate
    p: float | None

    @property
    def direction(self) -> int:
        """Return 1 for a clear rise, -1 for a clear fall, and 0 if the interval holds zero or there is none."""
        low, high = self.difference.ci or (0, 0)
        return (low > 0) - (high < 0)


def clustered_mean(values: Clusters, *, is_share: bool) -> Estimate:
    """Return the mean of values from 0 to 1 with its interval. `is_share` says that each is 0 or 1."""
    if is_share:
        return clustered_share(values.sums, values.counts)
    if (images := len(values.images)) < 2:
        return Estimate(values.mean, None, ONE_IMAGE)
    reach = t_critical(images - 1) * _fit([values], images)[1]
    return Estimate(values.mean, (max(0.0, values.mean - reach), min(1.0, values.mean + reach)))


def paired_change(before: Clusters, after: Clusters, *, is_share: bool) -> Change:
    """Compare two means of values from 0 to 1, each over at least one image. Images may be on both sides, or on one.

    The standard error is a sandwich that is clustered by image. With rare events that would be far too small, and zero
    if no pair changed. A share's interval and test therefore add two small images: one that newly fails, and one that
    newly passes.
    """
    both, value = [clustered_mean(each, is_share=is_share) for each in (before, after)], after.mean - before.mean
    if min(len(before.images), len(after.images)) < 2:
        return Change(both[0], both[1], Estimate(value, None, ONE_IMAGE), None)
    sides, images = [before, after], np.union1d(before.images, after.images)
    if is_share:
        size = max(LEAST_ADDED, sqrt((before.counts.mean() + after.counts.mean()) / 2) / 2)
        added = images[-1] + np.array([1, 2])
        sides = [
            Clusters(np.r_[each.images, added], np.r_[each.counts, size, size], np.r_[each.sums, hits])
            for each, hits in ((before, [0, size]), (after, [size, 0]))
        ]
    centre, error = _fit(sides, len(images))
    if error < 1e-9:
        reason = "every image changed by the same amount"
        return Change(both[0], both[1], Estimate(value, None, reason), 1.0 if abs(value) < 1e-9 else None)
    reach = t_critical(len(images) - 1) * error
    interval = max(-1.0, min(value, centre - reach)), min(1.0, max(value, centre + reach))
    p = 2 * float(stdtr(len(images) - 1, -abs(centre) / error))
    return Change(both[0], both[1], Estimate(value, interval), p)


def _fit(sides: list[Clusters], images: int) -> tuple[float, float]:
    """Return one side's mean, or the second's less the first's, with its standard error."""
    from statsmodels.regression.linear_model import WLS  # it brings pandas, which takes a second

    groups, counts, sums = (np.concatenate(column) for column in zip(*sides, strict=True))
    side = np.repeat(np.arange(len(sides)), [len(each.images) for each in sides])
    design = np.column_stack([np.ones(len(side)), side])[:, : len(sides)]
    options = {"groups": np.unique(groups, return_inverse=True)[1], "use_correction": False}
    fitted = WLS(sums / counts, design, weights=counts).fit(cov_type="cluster", cov_kwds=options)
    return float(fitted.params[-1]), sqrt(max(0.0, fitted.cov_params()[-1, -1]) * images / (images - 1))
