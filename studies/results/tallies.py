"""This module counts what a study has collected so far."""

from dataclasses import dataclass

import numpy as np
from django.db.models import Count, Q, QuerySet

from studies.analysis.ratings import Ratings, numbered
from studies.design.questions.base import Answers
from studies.models import Rater, Study, Trial

FEW_RATERS = 100  # up to this many are named in a query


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


def slot_counts(study: Study) -> dict[str, int]:
    """Count the slots that are `needed`, and those that hold a `counted` answer or are `leased` to a rater."""

    def count() -> dict[str, int]:
        return study.places.aggregate(
            needed=Count("pk"),
            counted=Count("pk", Q(trial__state=Trial.State.ANSWERED)),
            leased=Count("pk", Q(trial__state=Trial.State.PENDING)),
        )

    return study.counts_by(count)


def tally_of(study: Study) -> Tally:
    raters = raters_of(study).aggregate(everyone=Count("pk"), out=Count("pk", Q(excluded=True)))
    may_grow = study.design.adaptive.enabled and not study.stop
    return Tally(**slot_counts(study), raters=raters["everyone"], excluded=raters["out"], may_grow=may_grow)


def counted_trials(study: Study) -> QuerySet[Trial]:
    """Return the answered trials that fill an answer slot. Checks, practice and excluded raters' answers fill none."""
    return Trial.objects.filter(place__study=study, state=Trial.State.ANSWERED)


def with_counts(raters: list[Rater]) -> list[Rater]:
    """Fill in `counted` for raters of one study, with one query."""
    if raters:
        trials = counted_trials(raters[0].study)
        trials = trials.filter(rater__in=raters) if len(raters) <= FEW_RATERS else trials
        counts = dict(trials.values_list("rater").annotate(Count("pk")))
        for rater in raters:
            rater.counted = counts.get(rater.pk, 0)
    return raters


def ratings_in(study: Study, trials: QuerySet[Trial]) -> Ratings:
    rows = list(trials.order_by("pk").values_list("item", "rater", "choice", "item__value"))
    items, raters, choices, values = zip(*rows, strict=True) if rows else ((), (), (), ())
    return study.design.question.ratings(Answers(numbered(items), numbered(raters), choices, np.array(values, float)))
