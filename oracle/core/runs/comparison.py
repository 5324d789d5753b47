"""This module compares models on the pairs that their runs share."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from oracle.core.mutations import Parameters
from oracle.core.runs.summary import Outcome, PairFindings, RunSummary, summarise

PairKey = tuple[str, str, str, int]


def keyed(pairs: Iterable[tuple[str, Parameters, Outcome]]) -> dict[PairKey, Outcome]:
    """Key each pair by what identifies it across runs: its file's name, mutation, parameters and repeat number."""
    seen: Counter[tuple[str, str, str]] = Counter()
    found = {}
    for source, parameters, outcome in pairs:
        key = source, outcome.mutation, json.dumps(parameters, sort_keys=True)
        found[(*key, seen[key])] = outcome
        seen[key] += 1
    return found


@dataclass(frozen=True)
class RunComparison:
    shared: list[PairKey]
    summaries: list[tuple[str, RunSummary]]  # each run's title, and its findings on the shared pairs alone

    @property
    def families(self) -> list[tuple[PairFindings, ...]]:
        """Return one tuple for each mutation family, with every run's findings."""
        return list(zip(*(summary.families for _, summary in self.summaries), strict=True))


def compare(runs: Sequence[tuple[str, dict[PairKey, Outcome]]], threshold: float) -> RunComparison:
    shared = [key for key in runs[0][1] if all(key in pairs for _, pairs in runs)]
    return RunComparison(
        shared, [(title, summarise([pairs[key] for key in shared], threshold)) for title, pairs in runs]
    )
