"""This module computes every number in a report on choices between two decisions."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from oracle.core.estimate import Estimate
from oracle.core.json_form import JsonResult, Omittable
from oracle.core.numeric import Values
from studies.analysis.agreement import Agreement, measure_agreement
from studies.analysis.crossed import Contrast, contrasts, mean_of
from studies.analysis.preference import Choices, Matchup, Ranking, bradley_terry, shares_preferred
from studies.analysis.raters import RaterProfile, profile_raters
from studies.analysis.ratings import Ratings
from studies.analysis.report import CONDITION, PREDICTION, RATER_TRAIT, WITH_EXCLUDED, largest_groups

COLUMNS = ("first", "second", "source")  # the groups that the ratings need: whose decisions, on which image


@dataclass(frozen=True)
class PreferenceReport(JsonResult):
    """`left_preferred` and `larger_preferred` are shares of the answers that state a preference."""

    matchups: list[Matchup]
    bradley_terry: Omittable[Ranking]
    left_preferred: Estimate
    larger_preferred: Estimate
    agreement: Agreement
    groups: dict[str, dict[str, list[Matchup]]]  # by the column that splits them
    differences: dict[str, list[Contrast]]  # between conditions, for each two contenders
    sensitivity: dict[str, list[Matchup]]
    rater_profiles: list[RaterProfile]


def make_preference_report(
    ratings: Ratings, everyone: Ratings, checks: Mapping[str, tuple[int, int]] | None = None
) -> PreferenceReport:
    """Analyse the counted `ratings`, whose categories are `preference.LABELS` and whose groups include COLUMNS."""
    choices, unknown = _choices_in(ratings), np.full(len(ratings), np.nan)

    def preferred(second_has_it: Values) -> Estimate:
        """Estimate how often the decision with some trait won. The sign says which one has it, and 0 or NaN neither."""
        known = (np.abs(second_has_it) > 0) & (choices.outcome != 0.5)
        won = (choices.outcome == 1) == (second_has_it > 0)
        return mean_of(won[known].astype(float), choices.images[known], choices.raters[known]).as_share()

    parts = {
        by: {name: _choices_in(part) for name, part in groups.items()}
        for by in (CONDITION, PREDICTION, *(name for name in ratings.groups if name.startswith(RATER_TRAIT)))
        if by in ratings.groups and len(groups := largest_groups(ratings, by)) > 1
    }
    numbers = ratings.numbers
    return PreferenceReport(
        shares_preferred(choices),
        bradley_terry(choices) if len(choices.names) > 2 and len(ratings) else None,
        preferred(numbers.get("swapped", unknown) - 0.5),
        preferred(numbers.get("second_area", unknown) - numbers.get("first_area", unknown)),
        measure_agreement(ratings.sparse_counts(), ordered=True),
        {by: {name: shares_preferred(part) for name, part in groups.items()} for by, groups in parts.items()},
        _between_conditions(parts.get(CONDITION, {})),
        {WITH_EXCLUDED: shares_preferred(_choices_in(everyone))} if len(everyone) > len(ratings) else {},
        profile_raters(everyone, ratings, np.array([-1.0, 0, 1]), None, None, checks or {}),
    )


def _choices_in(ratings: Ratings) -> Choices:
    sides = [ratings.groups[name] for name in COLUMNS[:2]]
    names = sorted({name for side in sides for name in side.names})
    first, second = (np.array([names.index(name) for name in side.names], np.intp)[side.codes] for side in sides)
    return Choices(names, first, second, ratings.labels / 2, ratings.groups["source"].codes, ratings.raters)


def _between_conditions(conditions: dict[str, Choices]) -> dict[str, list[Contrast]]:
    shares: dict[str, dict[str, Choices]] = {}
    for condition, choices in conditions.items():
        for (first, second), own in choices.matchups().items():
            shares.setdefault(f"{second} over {first}", {})[condition] = own
    return {
        title: contrasts({(one, other): own[other].share() - own[one].share() for one, other in combinations(own, 2)})
        for title, own in shares.items()
    }
