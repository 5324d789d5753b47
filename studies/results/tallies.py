"""This module counts what a study has collected so far."""

from dataclasses import dataclass

import numpy as np
from django.db.models import Count, Q, QuerySet

from studies.analysis.ratings import Ratings, numbered
from studies.design.questions import Choice
from studies.models import Rater, Study, Trial

CATEGORIES = [choice.value for choice in Choice]


@dataclass(frozen=True)
class Tally:
    needed: int
    counted: int
    leased: int
    raters: int
    excluded: int
    may_grow: bool  # true for an adaptive design that has not stopped

    @property
    def is_complete(self) -> bool:
        return self.counted == self.needed and not self.may_grow


def raters_of(study: Study) -> QuerySet[Rater]:
    return study.raters.exclude(origin=Rater.Origin.PREVIEW).order_by("number")


def tally_of(study: Study) -> Tally:
    slots = study.places.aggregate(
        needed=Count("pk"),
        counted=Count("pk", Q(trial__state=Trial.State.ANSWERED)),
        leased=Count("pk", Q(trial__state=Trial.State.PENDING)),
    )
    raters = raters_of(study).aggregate(everyone=Count("pk"), out=Count("pk", Q(excluded=True)))
    may_grow = study.design.adaptive.enabled and not study.stop
    return Tally(**slots, raters=raters["everyone"], excluded=raters["out"], may_grow=may_grow)


def counted_trials(study: Study) -> QuerySet[Trial]:
    """Return the answered trials that fill an answer slot. Checks, practice and excluded raters' answers fill none."""
    return Trial.objects.filter(place__study=study, state=Trial.State.ANSWERED)


def ratings_in(trials: QuerySet[Trial]) -> Ratings:
    rows = list(trials.order_by("pk").values_list("item", "rater", "choice", "item__value"))
    items, raters, choices, values = zip(*rows, strict=True) if rows else ((), (), (), ())
    labels = np.array([CATEGORIES.index(choice) for choice in choices], dtype=np.intp)
    return Ratings(numbered(items), numbered(raters), labels, CATEGORIES, np.array(values, dtype=float))
