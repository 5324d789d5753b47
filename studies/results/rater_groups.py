"""This module groups a study's raters by one of their demographic traits, and withholds the groups that are small."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from oracle.core.errors import InputError, require_choice
from studies.analysis.report import RATER_TRAIT
from studies.models import Study
from studies.results.tallies import raters_of, with_counts

SMALLEST_GROUP = 5
WITHHELD = "Withheld or unknown"
TRAITS = {
    "age": "age",
    "sex": "sex",
    "ethnicity": "ethnicity",
    "language": "first language",
    "residence": "country of residence",
    "birthplace": "country of birth",
    "nationality": "nationality",
    "student": "student status",
    "employment": "employment status",
}
NOTE = f"Groups of fewer than {SMALLEST_GROUP} raters are withheld, and so is any group that would give one away."


@dataclass(frozen=True)
class RaterGroups:
    trait: str
    shown: dict[int, str]  # the group of each rater who counts and is not withheld, by the rater's id
    sizes: dict[str, int]

    @property
    def column(self) -> str:
        return RATER_TRAIT + TRAITS[self.trait]

    def in_words(self) -> str:
        return ", ".join(f"{name} ({size:,})" for name, size in self.sizes.items())


def groups_to_show(values: Iterable[str]) -> set[str]:
    """Return the values that may be shown, given one for each rater. A blank is unknown.

    Whoever is withheld must be one of SMALLEST_GROUP or more. With a trait of two values, hiding only the rare one
    would hide nothing, so the smallest group that is left is withheld too.
    """
    sizes = Counter(values)
    shown = sorted(
        (name for name, size in sizes.items() if name and size >= SMALLEST_GROUP), key=lambda name: (sizes[name], name)
    )
    withheld = {name: size for name, size in sizes.items() if name not in shown}
    return set(shown[1:] if any(withheld) and sum(withheld.values()) < SMALLEST_GROUP else shown)


def has_demographics(study: Study) -> bool:
    return study.raters.filter(demographics__isnull=False).exists()


def all_groups(study: Study) -> dict[str, RaterGroups]:
    """Group the raters whose answers count, by each trait."""
    known = {each.pk: each.demographics or {} for each in with_counts(list(raters_of(study))) if each.counted}
    found = {}
    for trait in TRAITS:
        values = {pk: own.get(trait, "") for pk, own in known.items()}
        allowed = groups_to_show(values.values())
        shown = {pk: value for pk, value in values.items() if value in allowed}
        rest = {WITHHELD: len(values) - len(shown)} if len(shown) < len(values) else {}
        found[trait] = RaterGroups(trait, shown, dict(sorted(Counter(shown.values()).items())) | rest)
    return found


def groups_by(study: Study, trait: str) -> RaterGroups:
    require_choice("trait", trait, TRAITS)
    if not has_demographics(study):
        raise InputError("This study has no demographics. An admin can fetch them from Prolific.")
    return all_groups(study)[trait]
