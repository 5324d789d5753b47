"""This module computes SARS, ARS, attack success and recall by group, with bootstrap intervals over inputs."""

import zlib
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oracle.core.estimate import Estimate, share
from oracle.core.numeric import Flags, Values
from oracle.core.robustness.attempts import AttackResults, Attempts

RESAMPLES = 1_000
CELLS_AT_A_TIME = 4_000_000
MEASURES = ("sars", "l0", "l2", "dp", "success_rate", "ars", "recall_before", "recall_after")
RATES = ("success_rate", "recall_before", "recall_after")
NO_SUCCESS = "no attack succeeded"


@dataclass(frozen=True)
class Score:
    counts: dict[str, int]
    estimates: dict[str, Estimate]
    resampled: dict[str, Values]  # each measure in every resample, and NaN where it is undefined

    def as_json(self) -> dict[str, Any]:
        reasons = {name: each.reason for name, each in self.estimates.items() if each.reason}
        return {
            **{name: each.value for name, each in self.estimates.items()},
            "ci": {name: each.ci and list(each.ci) for name, each in self.estimates.items()},
            **({"reason": "; ".join(dict.fromkeys(reasons.values())), "reasons": reasons} if reasons else {}),
            **self.counts,
        }


def score_groups(trial: AttackResults, seed: int, *, also: tuple[str, ...] = ()) -> tuple[Score, dict[str, Score]]:
    """Return the overall score, and each group's score with the weakest first.

    `also` names groups to include even if they have no input.
    """
    members: dict[str, list[int]] = defaultdict(list, {name: [] for name in also})
    for at, name in enumerate(trial.groups):
        members[name].append(at)
    groups = {name: _score(trial, inputs, [seed, zlib.crc32(name.encode())]) for name, inputs in members.items()}

    def weakness(name: str) -> tuple[bool, float, str]:
        sars = groups[name].estimates["sars"].value
        return not groups[name].counts["attacks"], np.inf if sars is None else sars, name

    return _score(trial, list(range(len(trial.groups))), [seed]), {
        name: groups[name] for name in sorted(groups, key=weakness)
    }


def weakest_of(groups: dict[str, Score]) -> dict[str, Any]:
    """Name the weakest group, and test whether it differs from the next by the interval of their SARS ratio."""
    attacked = [name for name, found in groups.items() if found.counts["attacks"]]
    if not attacked or groups[attacked[0]].estimates["sars"].value is None:
        reasons = dict.fromkeys(groups[name].estimates["sars"].reason for name in attacked)
        return {"group": None, "reason": ", or ".join(map(str, reasons)) or "nothing could be attacked"}
    if len(attacked) == 1:
        return {"group": attacked[0], "next": None, "is_clear": None, "reason": "no other group was attacked"}
    first, second = (groups[name] for name in attacked[:2])
    ratio = compare(first, second, "sars")
    if second.estimates["success_rate"].value == 0:  # its SARS is then infinite, in every resample too
        ratio = Estimate.undefined(f"no attack on {attacked[1]} succeeded")
    found = {"group": attacked[0], "next": attacked[1], "ratio": ratio.as_json()}
    return found | ({"is_clear": ratio.ci[0] > 1} if ratio.ci else {"is_clear": None, "reason": ratio.reason})


def compare(before: Score, after: Score, measure: str) -> Estimate:
    """Estimate the change in a measure: `after - before` for a rate, and `after / before` for anything else.

    Scores of the same inputs share their resamples, so their comparison is paired.
    """
    first, second = before.estimates[measure], after.estimates[measure]
    if first.value is None or second.value is None:
        return Estimate.undefined(first.reason if first.value is None else second.reason)
    if not (first.ci and second.ci):
        value = second.value - first.value if measure in RATES else second.value / first.value if first.value else None
        return Estimate(value, None, first.reason or second.reason)
    old, new = before.resampled[measure], after.resampled[measure]
    if measure in RATES and not np.nanmax(np.abs(new - old)):
        # No input changed in this sample, so the interval is the exact binomial bound for 0 changes in n inputs.
        reach = 1 - 0.025 ** (1 / before.counts["inputs"])
        return Estimate(0.0, (-reach, reach))
    if measure in RATES:
        return _with_interval(second.value - first.value, new - old)
    with np.errstate(all="ignore"):
        return (
            _with_interval(second.value / first.value, new / old) if first.value else Estimate.undefined("it was zero")
        )


def _score(results: AttackResults, inputs: list[int], seed: list[int]) -> Score:
    count, right = len(inputs), results.right[inputs]
    selected = results.attempts.where(np.isin(results.attempts.input, inputs))
    attempts = replace(selected, input=np.searchsorted(inputs, selected.input))
    counts = {
        "inputs": count,
        "attacked": int(right.sum()),
        "attacks": len(selected.input),
        "successes": int(selected.success.sum()),
    }
    if not count:
        return Score(counts, dict.fromkeys(MEASURES, Estimate.undefined("the group has no input")), {})
    rng, batch = np.random.default_rng(seed), max(1, CELLS_AT_A_TIME // max(count, len(selected.input)))
    # Draw one resample at a time, so that attack results on the same inputs share resamples whatever the batch size.
    parts = [
        _measures(
            np.array([np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(size)]),
            right,
            attempts,
        )
        for size in np.diff([*range(0, RESAMPLES, batch), RESAMPLES])
    ]
    resampled = {name: np.concatenate([part[name] for part in parts]) for name in MEASURES}
    estimates = {}
    for name, [value] in _measures(np.ones((1, count)), right, attempts).items():
        basis = (
            count
            if name.startswith("recall")
            else counts["attacked"]
            if name in ("success_rate", "ars")
            else len(set(attempts.input[attempts.success]))
        )
        if name.startswith("recall") and not results.has_labels:
            estimates[name] = Estimate.undefined("recall needs every input's true label")
        elif not np.isfinite(value):
            estimates[name] = Estimate.undefined(_why_undefined(name, counts))
        elif basis < 2:
            estimates[name] = Estimate(float(value), None, "it rests on one input, which gives no interval")
        elif name in RATES and value in (0, 1):  # every resample would be the same
            estimates[name] = share(int(value) * basis, basis)
        else:
            estimates[name] = _with_interval(float(value), resampled[name])
    return Score(counts, estimates, resampled)


def _measures(weights: Any, right: Flags, attempts: Attempts) -> dict[str, Values]:
    """Compute every measure for each resample. `weights` is (resamples, inputs): how often each input was drawn."""
    terms, count = attempts.terms, len(right)
    scored = ~np.isnan(terms)

    def by_input(values: Any) -> Values:
        return np.bincount(attempts.input, values, count).astype(float)

    attacks, successes = by_input(None), by_input(attempts.success)
    with np.errstate(all="ignore"):
        rate = weights @ successes / (weights @ attacks)
        means = {
            name: weights @ by_input(getattr(attempts, name) * attempts.success) / (weights @ successes)
            for name in ("l0", "l2", "dp")
        }
        mean_term = weights @ by_input(np.where(scored, terms, 0)) / (weights @ by_input(scored))
        found = {
            "sars": np.where(rate == 0, np.inf, mean_term / rate),
            **means,
            "success_rate": rate,
            "ars": _ars(weights, attempts),
        }
    survives = right * (1 - successes / np.maximum(attacks, 1))
    return found | {
        "recall_before": weights @ right / weights.sum(1),
        "recall_after": weights @ survives / weights.sum(1),
    }


def _ars(weights: Any, attempts: Attempts) -> Values:
    """Return each resample's ARS: the mean of the smallest half of the distances, with failures at infinity."""
    half = np.ceil(weights[:, attempts.input].sum(1) / 2)
    successes = attempts.where(attempts.success)
    order = np.argsort(successes.distance)
    times_sampled = weights[:, successes.input[order]]
    taken = np.clip(half[:, None] - (times_sampled.cumsum(1) - times_sampled), 0, times_sampled)
    return np.where(times_sampled.sum(1) >= half, taken @ successes.distance[order] / half, np.inf)


def _with_interval(value: float, resampled: Values) -> Estimate:
    known = resampled[~np.isnan(resampled)]
    low, high = np.quantile(known, [0.025, 0.975], method="inverted_cdf") if len(known) else (np.nan, np.nan)
    if not np.isfinite([low, high]).all():
        return Estimate(value, None, "too few attacks succeed for the interval to have an upper end")
    return Estimate(value, (float(low), float(high)))


def _why_undefined(measure: str, counts: dict[str, int]) -> str:
    if not counts["attacks"]:
        return "the model gets no input right, so none was attacked"
    if not counts["successes"]:
        return NO_SUCCESS
    if measure == "ars":
        return "under half of the attacks succeeded, so ARS is infinite"
    return "no successful attack lowered the probability of the original class"
