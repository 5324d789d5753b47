"""Chance-corrected agreement from a table of counts, with any number of raters for each item.

The generalisations and standard errors are Gwet's (Handbook of Inter-Rater Reliability). They treat items as
sampled and raters as fixed.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oracle.core.estimate import Estimate, t_critical
from studies.analysis.ratings import Values

NO_PAIRS = "no item has two ratings"
ONE_CATEGORY = "every rating is in one category, so agreement by chance is already complete"


@dataclass(frozen=True)
class Agreement:
    items: int
    ratings: int
    percent_agreement: float | None  # from 0 to 1
    fleiss_kappa: Estimate
    krippendorff_alpha: Estimate
    gwet_ac1: Estimate

    def as_json(self) -> dict[str, Any]:
        return {
            "items": self.items,
            "ratings": self.ratings,
            "percent_agreement": self.percent_agreement,
            **({"reason": NO_PAIRS} if self.percent_agreement is None else {}),
            "fleiss_kappa": self.fleiss_kappa.as_json(),
            "krippendorff_alpha": self.krippendorff_alpha.as_json(),
            "gwet_ac1": self.gwet_ac1.as_json(),
        }


def measure_agreement(counts: ArrayLike) -> Agreement:
    """`counts` is (items, categories). An item with one rating adds to the category shares only; with none, to nothing.

    A category that nobody chose counts toward AC1, and toward nothing else.
    """
    table = np.asarray(counts, dtype=float)
    table = table[table.sum(1) > 0]
    raters = table.sum(1)
    paired = raters > 1
    if not paired.any():
        undefined = Estimate.undefined(NO_PAIRS)
        return Agreement(len(table), int(raters.sum()), None, undefined, undefined, undefined)
    agreeing = (table * (table - 1)).sum(1) / np.maximum(raters * (raters - 1), 1)
    shares = table / raters[:, None]
    overall = shares.mean(0)
    if np.count_nonzero(overall) == 1:
        kappa = Estimate.undefined(ONE_CATEGORY)
    else:
        kappa = _corrected(agreeing, paired, shares @ overall)
    if len(overall) == 1:
        ac1 = Estimate.undefined("only one category is known; list the others that raters could choose")
    else:
        ac1 = _corrected(agreeing, paired, shares @ (1 - overall) / (len(overall) - 1))
    return Agreement(len(table), int(raters.sum()), float(agreeing[paired].mean()), kappa, _alpha(table[paired]), ac1)


def _corrected(agreeing: Values, paired: Any, chances: Values) -> Estimate:
    """Kappa and AC1 differ only in each item's `chances` of agreeing by luck."""
    chance = chances.mean()
    by_item = (agreeing - chance) * paired / paired.mean() / (1 - chance)
    value = by_item.mean()
    return _with_interval(value, by_item - 2 * (1 - value) * (chances - chance) / (1 - chance))


def _alpha(table: Values) -> Estimate:
    raters = table.sum(1)
    overall = table.sum(0) / raters.sum()
    if np.count_nonzero(overall) == 1:
        return Estimate.undefined(ONE_CATEGORY)
    agreeing = (table * (table - 1)).sum(1) / (raters.mean() * (raters - 1))
    chance = overall @ overall
    observed = agreeing.mean() + (1 - agreeing.mean()) / raters.sum()
    extra = raters / raters.mean() - 1
    by_item = (agreeing - observed * extra - chance) / (1 - chance)
    chances = table @ overall / raters.mean() - chance * extra
    influence = by_item - 2 * (1 - by_item.mean()) * (chances - chance) / (1 - chance)
    return _with_interval((observed - chance) / (1 - chance), influence)


def _with_interval(value: float, influence: Values) -> Estimate:
    items, value = len(influence), float(value)
    if items < 2:
        return Estimate(value, None, "an interval needs at least two items")
    margin = t_critical(items - 1) * float(influence.std(ddof=1)) / items**0.5
    return Estimate(value, (value - margin, min(1.0, value + margin)))
