"""This module measures chance-corrected agreement from a table of counts, with any number of raters for each item.

The generalisations and standard errors are Gwet's (Handbook of Inter-Rater Reliability). They treat items as
sampled and raters as fixed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from oracle.core.estimate import Estimate, clustered_share, share, t_critical
from oracle.core.json_form import JsonResult, Reason
from oracle.core.numeric import Flags, Values

# Counts are held sparse: an item's few ratings leave most of a thousand categories empty.
SparseCounts = sparse.csr_array

NO_PAIRS = "no item has two ratings"
ONE_CATEGORY = "every rating is in one category, so agreement by chance is already complete"
TOO_FEW = "an interval needs at least two items"
NO_SPREAD, NO_WIDTH = "it does not vary from item to item, so no interval can be estimated", 1e-7
# Reports carry this reason to pages and papers, so it names no flag.
NO_ORDER = "the categories have no known order; list them from lowest to highest when the ratings are read"


@dataclass(frozen=True)
class _AgreementJson:
    items: int
    ratings: int
    percent_agreement: float | None
    reason: Reason
    raw_agreement: Estimate
    fleiss_kappa: Estimate
    krippendorff_alpha: Estimate
    krippendorff_alpha_ordinal: Estimate
    gwet_ac1: Estimate


@dataclass(frozen=True)
class Agreement(JsonResult):
    items: int
    ratings: int
    raw_agreement: Estimate  # the share of an item's pairs of ratings that agree, from 0 to 1
    fleiss_kappa: Estimate
    krippendorff_alpha: Estimate
    ordinal_alpha: Estimate
    gwet_ac1: Estimate

    @property
    def percent_agreement(self) -> float | None:
        return self.raw_agreement.value

    def json_form(self) -> _AgreementJson:
        reason = NO_PAIRS if self.percent_agreement is None else ""
        estimates = self.raw_agreement, self.fleiss_kappa, self.krippendorff_alpha, self.ordinal_alpha, self.gwet_ac1
        return _AgreementJson(self.items, self.ratings, self.percent_agreement, reason, *estimates)


def measure_agreement(counts: ArrayLike | SparseCounts, *, ordered: bool = False) -> Agreement:
    """Measure agreement from (items, categories) counts. If no item has two ratings, every coefficient is undefined.

    An item with one rating adds to the category shares only, and one with none adds to nothing. A category that
    nobody chose counts toward AC1, and toward nothing else.
    """
    table, _ = rated_items(counts)
    agreeing, paired, shares = by_item_shares(table)
    sizes = len(paired), int(table.sum())
    if not paired.any():
        return Agreement(*sizes, *[Estimate.undefined(NO_PAIRS)] * 5)
    if table.shape[1] == 1:
        ac1 = Estimate.undefined("only one category is known; list the others that raters could choose")
    else:
        ac1 = chance_corrected(agreeing, paired, shares @ (1 - _mean(shares)) / (table.shape[1] - 1))
    nominal = ordinal = _alpha(table[paired])
    if nominal.value is not None and np.count_nonzero(table[paired].sum(0)) > 2:
        ordinal = _ordinal_alpha(table[paired]) if ordered else Estimate.undefined(NO_ORDER)
    return Agreement(*sizes, _raw(agreeing[paired], table[paired].sum(1)), _kappa(table), nominal, ordinal, ac1)


def category_kappas(counts: ArrayLike | SparseCounts, categories: Sequence[str]) -> dict[str, Estimate]:
    """Return Fleiss' kappa for each category against all the others. It is undefined for one that nobody chose."""
    table, _ = rated_items(counts)
    totals, columns = table.sum(1), table.tocsc()
    paired, pairs = totals > 1, np.maximum(totals * (totals - 1), 1)

    def against_the_rest(at: int) -> Estimate:
        chosen, span = np.zeros(len(totals)), slice(*columns.indptr[at : at + 2])
        chosen[columns.indices[span]] = columns.data[span]
        rest, share = totals - chosen, chosen / totals
        if not chosen.any():
            return Estimate.undefined("nobody chose it")
        if not (paired.any() and rest.any()):
            return Estimate.undefined(ONE_CATEGORY if paired.any() else NO_PAIRS)
        agreeing = (chosen * (chosen - 1) + rest * (rest - 1)) / pairs
        return chance_corrected(agreeing, paired, share * share.mean() + (1 - share) * (1 - share.mean()))

    return {name: against_the_rest(at) for name, at in zip(categories, range(table.shape[1]), strict=True)}


def kappa_influence(counts: ArrayLike | SparseCounts) -> Values:
    """Return each item's share of kappa's error, as (items,), with 0 for an unrated item. Kappa must be defined."""
    table, rated = rated_items(counts)
    agreeing, paired, shares = by_item_shares(table)
    value, by_item = _corrected(agreeing, paired, shares @ _mean(shares))
    influence = np.zeros(len(rated))
    influence[rated] = (by_item - value) / rated.sum()
    return influence


def unanimous(items: int, chance: float) -> Estimate:
    """Return a coefficient of 1 for raters who never disagree.

    The standard error is then 0, so the lower bound is that of raw agreement, corrected for chance.
    """
    if items < 2 or not (raw := share(items, items).ci):
        return Estimate(1.0, None, TOO_FEW)
    return Estimate(1.0, (max(-1.0, (raw[0] - chance) / (1 - chance)), 1.0))


def rated_items(counts: ArrayLike | SparseCounts) -> tuple[SparseCounts, Flags]:
    """Return the counts of the items that have a rating, and which items those are."""
    table = SparseCounts(counts if sparse.issparse(counts) else np.asarray(counts)).astype(float)
    rated = table.sum(1) > 0
    return table[rated], rated


def by_item_shares(table: SparseCounts) -> tuple[Values, Flags, SparseCounts]:
    """Return each item's share of agreeing pairs, whether it has a pair at all, and its share of each category."""
    raters, shares = table.sum(1), table.copy()
    shares.data /= np.repeat(raters, np.diff(table.indptr))
    return _agreeing_pairs(table) / np.maximum(raters * (raters - 1), 1), raters > 1, shares


def _agreeing_pairs(table: SparseCounts) -> Values:
    return np.asarray(table.power(2).sum(1) - table.sum(1))


def _mean(shares: SparseCounts) -> Values:
    return np.asarray(shares.sum(0) / shares.shape[0])


def _raw(agreeing: Values, raters: Values) -> Estimate:
    """Estimate raw agreement. In the interval, an item counts as at most one trial for each rater after its first."""
    if len(agreeing) < 2:
        return Estimate(float(agreeing.mean()), None, TOO_FEW)
    trials = np.full(len(agreeing), raters.mean() - 1)
    found = clustered_share(agreeing * trials, trials)
    return Estimate(float(agreeing.mean()), found.ci)


def _kappa(table: SparseCounts) -> Estimate:
    agreeing, paired, shares = by_item_shares(table)
    if not paired.any():
        return Estimate.undefined(NO_PAIRS)
    if np.count_nonzero(shares.sum(0)) == 1:
        return Estimate.undefined(ONE_CATEGORY)
    return chance_corrected(agreeing, paired, shares @ _mean(shares))


def chance_corrected(agreeing: Values, paired: Flags, chances: Values) -> Estimate:
    """Estimate a coefficient from each item's agreement, and its agreement by chance with any rating."""
    if agreeing[paired].min() == 1:
        return unanimous(int(paired.sum()), float(chances.mean()))
    return interval_by_items(*_corrected(agreeing, paired, chances))


def _corrected(agreeing: Values, paired: Flags, chances: Values) -> tuple[float, Values]:
    """Return the chance-corrected agreement and each item's influence. Kappa and AC1 differ only in `chances`."""
    chance = chances.mean()
    by_item = (agreeing - chance) * paired / paired.mean() / (1 - chance)
    value = by_item.mean()
    return value, by_item - 2 * (1 - value) * (chances - chance) / (1 - chance)


def _alpha(table: SparseCounts) -> Estimate:
    raters = table.sum(1)
    overall = table.sum(0) / raters.sum()
    if np.count_nonzero(overall) == 1:
        return Estimate.undefined(ONE_CATEGORY)
    pairs = _agreeing_pairs(table)
    agreeing = pairs / (raters.mean() * (raters - 1))
    chance = overall @ overall
    if (pairs == raters * (raters - 1)).all():
        return unanimous(len(raters), float(chance))
    observed = agreeing.mean() + (1 - agreeing.mean()) / raters.sum()
    extra = raters / raters.mean() - 1
    by_item = (agreeing - observed * extra - chance) / (1 - chance)
    chances = table @ overall / raters.mean() - chance * extra
    influence = by_item - 2 * (1 - by_item.mean()) * (chances - chance) / (1 - chance)
    return interval_by_items((observed - chance) / (1 - chance), influence)


def _ordinal_alpha(table: SparseCounts) -> Estimate:
    """Estimate ordinal alpha, whose distances are squared differences of mid-ranks.

    The interval allows for the ranks being estimates.
    """
    raters, totals, count = table.sum(1), table.sum(0), table.sum()
    ranks = np.cumsum(totals) - totals / 2 - count / 2
    sums = table @ ranks
    within = (raters * (table @ ranks**2) - sums**2) / (raters - 1)
    observed, expected = within.sum(), count * totals @ ranks**2

    def through_ranks(slopes: Values) -> Values:
        """Turn slopes by rank into slopes by count. A rating moves its own category's rank by 0.5, higher ones by 1."""
        return np.cumsum(slopes[::-1])[::-1] - slopes / 2

    moves_observed = through_ranks(2 * (ranks * (table.T @ (raters / (raters - 1))) - table.T @ (sums / (raters - 1))))
    moves_expected = count * ranks**2 + totals @ ranks**2 + through_ranks(2 * count * totals * ranks)
    relative = within + table @ moves_observed + observed * (raters / (count - 1) - table @ moves_expected / expected)
    return interval_by_items(1 - (count - 1) * observed / expected, len(raters) * (count - 1) / expected * relative)


def interval_by_items(value: float, influence: Values) -> Estimate:
    """Give a coefficient its interval, from each item's influence on it times the number of items."""
    items, value = len(influence), float(value)
    if items < 2:
        return Estimate(value, None, TOO_FEW)
    margin = t_critical(items - 1) * float(influence.std(ddof=1)) / items**0.5
    if margin < NO_WIDTH:
        return Estimate(value, None, NO_SPREAD)
    return Estimate(value, (value - margin, min(1.0, value + margin)))
