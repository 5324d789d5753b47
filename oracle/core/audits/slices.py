"""This module gives a run's figures for each slice of its pairs, and finds the slices that are worse than the rest."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # it loads a subpackage at its first use, which spares web processes the memory

from oracle.core.audits import measures
from oracle.core.audits.audit import PairRow
from oracle.core.audits.facets import FEWEST_IMAGES, MUTATION, PREDICTION, Facet
from oracle.core.audits.measures import MEASURES, Measure, images_of
from oracle.core.estimate import Estimate, holm
from oracle.core.json_form import JsonResult
from oracle.core.numeric import Codes, Values
from oracle.core.paired import Clusters

LEVEL = 0.05
# In the order in which they are ranked. The other measures would only repeat these.
TESTED = (measures.CONFIRMED, measures.OFF_OBJECT, measures.LABEL_CHANGES, measures.ACCURACY, measures.IOU)


@dataclass(frozen=True)
class Slice(JsonResult):
    images: int
    pairs: int
    figures: dict[str, Estimate]


@dataclass(frozen=True)
class Standout(JsonResult):
    """A standout is a slice whose figure is worse than the rest's. `adjusted_p` allows for every test that was made."""

    by: str
    slice: str
    measure: str
    images: int
    inside: Estimate
    rest: Estimate
    p: float
    adjusted_p: float


def measures_for(rows: Sequence[PairRow]) -> list[Measure]:
    """Return the measures that apply to these pairs."""
    absent = [] if any(row.right is not None for row in rows) else [measures.ACCURACY]
    absent += [] if any(row.on_object for row in rows) else [measures.ON_OBJECT, measures.OFF_OBJECT]
    return [each for each in MEASURES.values() if each not in absent]


def slices_of(rows: Sequence[PairRow], facet: Facet, values: Iterable[str], threshold: float) -> dict[str, Slice]:
    known, found = measures_for(rows), {}
    for value in values:
        own = [rows[at] for at in facet.slices[value]]
        found[value] = Slice(
            facet.images[value], len(own), {each.name: each.estimate(own, threshold) for each in known}
        )
    return found


def standouts(
    rows: Sequence[PairRow], facets: Iterable[Facet], threshold: float, most: int
) -> tuple[list[Standout], int]:
    """Return up to `most` slices that stand out, the gravest first, and the number of tests that were made.

    If no slice is really worse than the rest, the chance that any is returned is about LEVEL at most, by Holm's method.
    """
    images, tests = images_of(rows), []
    values = {each: each.values(rows, threshold) for each in TESTED if not each.why_undefined(rows, threshold)}
    for facet in (each for each in facets if each.is_testable):
        codes, names = np.zeros(len(rows), np.intp), list(facet.slices)
        for code, positions in enumerate(facet.slices.values()):
            codes[positions] = code
        for measure, own in values.items():
            if not (measure.of_images and facet.name in (MUTATION, PREDICTION)):
                found = _p_values(measure, images, codes, own, len(names))
                tests += [(measure, facet, names[at], float(found[at])) for at in np.flatnonzero(~np.isnan(found))]
    adjusted = holm([test[-1] for test in tests])
    clear = [(*test, p) for test, p in zip(tests, adjusted, strict=True) if p < LEVEL]
    ranked = []
    for measure, facet, value, p, adjusted_p in sorted(clear, key=lambda test: (TESTED.index(test[0]), test[3]))[:most]:
        inside = set(facet.slices[value])
        sides = ([row for at, row in enumerate(rows) if (at in inside) == side] for side in (True, False))
        worse, rest = (measure.estimate(side, threshold) for side in sides)
        ranked.append(Standout(facet.name, value, measure.name, facet.images[value], worse, rest, p, adjusted_p))
    return ranked, len(tests)


def _p_values(measure: Measure, images: Codes, codes: Codes, values: Values, slices: int) -> Values:
    """Return each slice's one-sided p-value for being worse than the rest, or NaN if either has too few images."""
    badness = values if measure.higher_is_worse else 1 - values
    cells = measure.clusters(images * slices + codes, badness)  # a cell is one image's pairs in one slice
    codes = cells.images % slices
    inside = np.bincount(codes, minlength=slices)
    is_tested = (inside >= FEWEST_IMAGES) & (len(codes) - inside >= FEWEST_IMAGES)
    if not is_tested.any():
        return np.full(slices, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        found = (_exact_test if measure.is_share else _rank_test)(cells, codes, slices)
    return np.where(is_tested, np.nan_to_num(found, nan=1), np.nan)


def _exact_test(cells: Clusters, codes: Codes, slices: int) -> Values:
    """Apply Fisher's exact test to counts that are divided by their design effects, as Rao and Scott divide them.

    A normal approximation would be far too bold for a few defects in a small slice. A slice's design effect is the
    larger of its own and the one that the whole run's correlation gives, so that one bad image does not condemn it.
    """

    def summed(values: Values) -> Values:
        return np.bincount(codes, values, slices).astype(float)

    _, counts, hits = cells
    mean, couples = cells.mean, counts * (counts - 1)
    products = (hits - mean * counts) ** 2 - hits * (1 - mean) ** 2 - (counts - hits) * mean**2
    correlation = np.clip(np.nan_to_num(products.sum() / (couples.sum() * mean * (1 - mean))), 0, 1)
    pairs, failing, linked = summed(counts), summed(hits), summed(couples)
    rate, others = failing / pairs, counts.sum() - pairs
    own_effect = np.nan_to_num(summed((hits - rate[codes] * counts) ** 2) / (pairs * rate * (1 - rate)))
    size = np.rint(pairs / np.maximum(1 + correlation * linked / pairs, own_effect))
    other_size = np.rint(others / (1 + correlation * (couples.sum() - linked) / others))
    found, elsewhere = np.rint(rate * size), np.rint((hits.sum() - failing) / others * other_size)
    return np.asarray(scipy.stats.hypergeom.sf(found - 1, size + other_size, found + elsewhere, size))


def _rank_test(cells: Clusters, codes: Codes, slices: int) -> Values:
    """Apply Wilcoxon's rank-sum test to the cells' means, for every slice at once."""
    ranks = scipy.stats.rankdata(cells.sums / cells.counts)
    inside, total = np.bincount(codes, minlength=slices), len(ranks)
    excess = np.bincount(codes, ranks - ranks.mean(), slices) - 0.5
    return np.asarray(scipy.stats.norm.sf(excess / np.sqrt(inside * (total - inside) / (total - 1) * ranks.var())))
