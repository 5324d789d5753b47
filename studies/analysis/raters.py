"""This module compares each rater with the others."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from oracle.core.estimate import Estimate, t_critical
from oracle.core.json_form import JsonResult, Reason
from oracle.core.numeric import Values
from studies.analysis.consensus import Consensus
from studies.analysis.ratings import Ratings

FEWEST_ON_A_SIDE = 5


@dataclass(frozen=True)
class RaterProfile(JsonResult):
    name: str
    answers: int
    counted: int
    checks_passed: int
    checks_seen: int
    agreement: float | None  # share of other raters' counted answers on the same items that match theirs
    lean: float | None  # how far their scores lie above the others' on the same items
    accuracy: float | None  # their chance of giving the true label, by Dawid-Skene
    median_ms: float | None
    commonest: float  # the share of their answers that their most frequent one takes
    side_bias: Estimate  # how much higher they score with the mutated image on the left

    @property
    def reason(self) -> Reason:
        return "no shared item, score, counted answer or time" if None in vars(self).values() else ""


def profile_raters(
    everyone: Ratings,
    counted: Ratings,
    scores: Values | None,
    expected: Values | None,
    consensus: Consensus | None,
    checks: Mapping[str, tuple[int, int]],
) -> list[RaterProfile]:
    """Return a profile for each rater. `expected` is the fitted score for each of `everyone`'s answers."""
    count, own = len(everyone.rater_names), np.bincount(counted.raters, minlength=len(everyone.rater_names))
    counts = counted.sparse_counts(len(everyone.item_names))
    given, kept = (
        (each.raters * counts.shape[0] + each.items) * len(everyone.categories) + each.labels
        for each in (everyone, counted)
    )
    is_counted = np.isin(given, kept)
    others = counts.sum(1)[everyone.items] - is_counted

    def by_rater(values: Values, weights: Values) -> list[float | None]:
        sums, totals = (np.bincount(everyone.raters, each, count) for each in (values, weights))
        return [float(part / total) if total else None for part, total in zip(sums, totals, strict=True)]

    alike = counts[everyone.items, everyone.labels] if len(everyone) else np.zeros(0)
    agreement = by_rater(alike - is_counted, others)
    leans: list[float | None] = [None] * count
    surprise = None
    if scores is not None:
        mine = scores[everyone.labels]
        leans = by_rater(mine * others - ((counts @ scores)[everyone.items] - mine * is_counted), others)
        surprise = mine if expected is None else mine - np.nan_to_num(expected)
    accuracy = np.full(count, np.nan)
    if consensus:
        accuracy[: len(consensus.confusion)] = consensus.accuracy
    times, sides = (everyone.numbers.get(name) for name in ("response_ms", "swapped"))
    ends = np.cumsum(np.bincount(everyone.raters, minlength=count))
    rows = np.split(np.argsort(everyone.raters, kind="stable"), ends[:-1]) if count else []

    def median_time(at: int) -> float | None:
        known = np.array([]) if times is None else times[rows[at]][~np.isnan(times[rows[at]])]
        return float(np.median(known)) if len(known) else None

    def bias(at: int) -> Estimate:
        if surprise is None or sides is None:
            return Estimate.undefined("sides or scores are not known")
        return _gap(*(surprise[rows[at]][sides[rows[at]] == side] for side in (1, 0)))

    profiles = [
        RaterProfile(
            name,
            len(rows[at]),
            int(own[at]),
            *checks.get(name, (0, 0)),
            agreement=agreement[at],
            lean=leans[at],
            accuracy=None if np.isnan(accuracy[at]) else float(accuracy[at]),
            median_ms=median_time(at),
            commonest=float(np.bincount(everyone.labels[rows[at]], minlength=1).max() / max(1, len(rows[at]))),
            side_bias=bias(at),
        )
        for at, name in enumerate(everyone.rater_names)
    ]
    return sorted(profiles, key=lambda profile: (len(profile.name), profile.name))


def _gap(left: Values, right: Values) -> Estimate:
    """Estimate the left mean less the right one, with Welch's interval at the smaller side's degrees of freedom."""
    fewest = min(len(left), len(right))
    if fewest < FEWEST_ON_A_SIDE:
        return Estimate.undefined(f"it needs {FEWEST_ON_A_SIDE} answers on each side")
    gap = float(left.mean() - right.mean())
    margin = t_critical(fewest - 1) * float(np.sqrt(left.var(ddof=1) / len(left) + right.var(ddof=1) / len(right)))
    return Estimate(gap, (gap - margin, gap + margin))
