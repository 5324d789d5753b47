"""This module tests whether two conditions, such as timed and untimed display, differ."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from scipy.special import ndtr, ndtri

from oracle.core.errors import InputError
from oracle.core.estimate import Estimate
from oracle.core.json_form import Hidden, JsonResult, Key, Reason
from oracle.core.numeric import Codes, Values
from studies.analysis.agreement import kappa_influence, measure_agreement
from studies.analysis.calibration import Calibration, calibrate
from studies.analysis.crossed import adjusted_by_holm
from studies.analysis.ratings import Ratings, numbered

MOST_CORRELATION = 0.99


@dataclass(frozen=True)
class Difference(JsonResult):
    """`difference` is the second less the first. `adjusted_p` is by Holm's method, over all the measures compared."""

    first: Estimate
    second: Estimate
    difference: Estimate
    p: float | None = None
    adjusted_p: float | None = None

    @property
    def reason(self) -> Reason:
        return self.difference.reason if self.p is None else ""


@dataclass(frozen=True)
class Comparison(JsonResult):
    names: Annotated[tuple[str, str], Key("conditions")]
    calibrations: Hidden[tuple[Calibration, Calibration] | None]
    shared_items: int
    differences: dict[str, Difference]  # the thresholds by name, and "fleiss_kappa"


def compare(
    names: tuple[str, str],
    first: Ratings,
    second: Ratings,
    scores: Values | None,
    levels: Sequence[str],
    edges: Values | None = None,
) -> Comparison:
    """Compare two conditions' thresholds and kappas. They may share items and raters, which are matched by name."""
    both = first, second
    for name, ratings in zip(names, both, strict=True):
        if not len(ratings):
            raise InputError(f"“{name}” has no counted answers, so there is nothing to compare.")
    items, raters = _joint(first.item_names, second.item_names), _joint(first.rater_names, second.rater_names)
    differences, calibrations = {}, None
    if scores is not None and first.metric is not None and second.metric is not None:
        calibrations = (
            calibrate(first, scores, levels=levels, edges=edges),
            calibrate(second, scores, levels=levels, edges=edges),
        )
        measured = [each.measured()[0] for each in both]
        by_item = [codes[each.items] for codes, each in zip(items, measured, strict=True)]
        by_rater = [codes[each.raters] for codes, each in zip(raters, measured, strict=True)]
        by_both = [item * (1 + max(map(np.max, raters))) + rater for item, rater in zip(by_item, by_rater, strict=True)]
        for level in levels:
            found = [each.thresholds[level] for each in calibrations]
            influences = [
                each.curve.influence(estimate.value)
                for each, estimate in zip(calibrations, found, strict=True)
                if each.curve and estimate.value is not None
            ]
            covariance = np.eye(2)
            if len(influences) == 2:
                of_items, of_raters, of_both = (_covariance(influences, by) for by in (by_item, by_rater, by_both))
                covariance = of_items + of_raters - of_both
            differences[level] = _difference(found[0], found[1], covariance)
    counts = [each.sparse_counts() for each in both]
    kappas, covariance = [measure_agreement(each).fleiss_kappa for each in counts], np.eye(2)
    if all(kappa.ci for kappa in kappas):
        influences = [kappa_influence(each) for each in counts]
        clusters = [codes[: len(each)] for codes, each in zip(items, influences, strict=True)]
        covariance = _covariance(influences, clusters)
    differences["fleiss_kappa"] = _difference(kappas[0], kappas[1], covariance)
    shared = len(np.intersect1d(items[0][first.items], items[1][second.items]))
    return adjusted_together([Comparison(names, calibrations, shared, differences)])[0]


def adjusted_together(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Return the comparisons with their p-values adjusted by Holm's method, over all of them."""
    adjusted = iter(adjusted_by_holm([each.p for one in comparisons for each in one.differences.values()]))
    return [
        replace(
            one, differences={name: replace(each, adjusted_p=next(adjusted)) for name, each in one.differences.items()}
        )
        for one in comparisons
    ]


def _joint(first: Sequence[str], second: Sequence[str]) -> list[Codes]:
    return np.split(numbered([*first, *second]), [len(first)])


def _covariance(influences: Sequence[Values], clusters: Sequence[Codes]) -> Values:
    known, at = np.unique(np.concatenate(clusters), return_inverse=True)
    parts = np.split(at, [len(clusters[0])])
    totals = np.array([np.bincount(part, each, len(known)) for part, each in zip(parts, influences, strict=True)])
    return np.asarray(totals @ totals.T)


def _difference(first: Estimate, second: Estimate, covariance: Values) -> Difference:
    """Estimate the second less the first with Zou and Donner's interval, and the test that matches it.

    The interval is built from the two estimates' intervals and their correlation.
    """
    if first.value is None or second.value is None:
        return Difference(first, second, Estimate.undefined("it is undefined in one of the conditions"))
    gap = second.value - first.value
    if not (first.ci and second.ci) or first.reason or second.reason:
        return Difference(first, second, Estimate(gap, None, "one of the intervals is open or missing"))
    spread = float(np.sqrt(max(covariance[0, 0], 0) * max(covariance[1, 1], 0)))
    correlation = float(np.clip(covariance[0, 1] / spread, -MOST_CORRELATION, MOST_CORRELATION)) if spread else 0

    def margin(one: float, other: float) -> float:
        return float(np.sqrt(one**2 + other**2 - 2 * correlation * one * other))

    down = margin(second.value - second.ci[0], first.ci[1] - first.value)
    up = margin(second.ci[1] - second.value, first.value - first.ci[0])
    toward_zero = down if gap > 0 else up
    if toward_zero < 1e-12:
        return Difference(first, second, Estimate(gap, None, "neither estimate varies, so there is nothing to test"))
    return Difference(
        first, second, Estimate(gap, (gap - down, gap + up)), float(2 * ndtr(-abs(gap) / toward_zero * ndtri(0.975)))
    )
