"""This module builds the JSON of evaluations and hardenings, which is printed, stored and drawn."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from oracle.core.provenance import Provenance, digest_of
from oracle.core.robustness.attempts import AttackResults
from oracle.core.robustness.scoring import Score, compare, score_groups, weakest_of
from oracle.core.robustness.settings import FORMAT_VERSION

CHANGES = ("sars", "ars", "success_rate", "recall_before", "recall_after")
Result = dict[str, Any]


def evaluation_of(
    trial: AttackResults, seed: int, *, warnings: Sequence[str] = (), also: tuple[str, ...] = (), **about: Any
) -> Result:
    overall, groups = score_groups(trial, seed, also=also)
    rising = int((trial.attempts.success & (trial.attempts.dp <= 0)).sum())
    unscored = f"{rising:,} attacks succeeded without lowering the original class's probability, and have no SARS term."
    ranks = {
        name: rank for rank, (name, found) in enumerate(groups.items(), 1) if found.estimates["sars"].value is not None
    }
    return {
        "format_version": FORMAT_VERSION,
        "provenance": about.get("provenance")
        or Provenance.here(data=digest_of(map(str.encode, trial.csv()))).as_json(),
        **about,
        **overall.as_json(),
        "weakest": weakest_of(groups),
        "groups": {
            name: found.as_json() | ({"rank": ranks[name]} if name in ranks else {}) for name, found in groups.items()
        },
        "warnings": [*warnings, unscored] if rising else list(warnings),
    }


def before_and_after(before: AttackResults, after: AttackResults, chosen: Sequence[str], seed: int) -> Result:
    """Compare the attack results before and after hardening the `chosen` groups. Both must cover the same inputs."""

    def change(old: Score, new: Score) -> Result:
        return {
            "before": old.as_json(),
            "after": new.as_json(),
            "change": {name: compare(old, new, name).as_json() for name in CHANGES},
        }

    def pooled(results: AttackResults) -> dict[str, Score]:
        sides = ["hardened" if name in chosen else "others" for name in results.groups]
        return score_groups(replace(results, groups=sides), seed, also=("hardened", "others"))[1]

    (old, old_groups), (new, new_groups) = (
        score_groups(results, seed, also=tuple(chosen)) for results in (before, after)
    )
    old_sides, new_sides = pooled(before), pooled(after)
    return {
        "all": change(old, new),
        **{side: change(old_sides[side], new_sides[side]) for side in ("hardened", "others")},
        "groups": {name: change(found, new_groups[name]) for name, found in old_groups.items()},
    }
