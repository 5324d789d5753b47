"""This module counts what a study has collected so far."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from django.db.models import Count, Max, Q, QuerySet

from oracle.platform.counting import Counts, kept_or_counted
from studies.analysis.ratings import Ratings, numbered
from studies.design.questions.base import Answers
from studies.models import LogEntry, Place, Rater, Study, Trial

FEW_RATERS = 100  # up to this many are named in a query
COUNTED = Count("pk", Q(trial__state=Trial.State.ANSWERED))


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


def slot_counts(studies: Sequence[Study]) -> dict[int, Counts]:
    """Count each study's slots that are `needed`, and those that hold a `counted` answer, for a list of studies."""
    raters = Rater.objects.filter(study__in=studies).values_list("study")
    activity = raters.annotate(Count("pk"), Max("seen_at"), Max("leased_until"), Count("leased_until"))
    latest = {pk: rest for pk, *rest in activity.annotate(out=Count("pk", Q(excluded=True)))}
    logged = dict(LogEntry.objects.filter(study__in=studies).order_by().values_list("study").annotate(Max("pk")))

    def stamp(study: Study) -> object:
        change = study.change_job and (study.change_job.pk, study.change_job.finished_at)
        return study.stored_design, study.pairs, study.rounds, change, latest.get(study.pk), logged.get(study.pk)

    def count(ids: list[int]) -> dict[int, Counts]:
        slots = Place.objects.filter(study__in=ids).values_list("study").annotate(needed=Count("pk"), counted=COUNTED)
        found = {pk: {"needed": needed, "counted": counted} for pk, needed, counted in slots}
        return {pk: found.get(pk, {"needed": 0, "counted": 0}) for pk in ids}

    return kept_or_counted({study: stamp(study) for study in studies}, count)


def tally_of(study: Study) -> Tally:
    leased = Count("pk", Q(trial__state=Trial.State.PENDING))
    slots = study.places.aggregate(needed=Count("pk"), counted=COUNTED, leased=leased)
    raters = raters_of(study).aggregate(everyone=Count("pk"), out=Count("pk", Q(excluded=True)))
    may_grow = study.design.adaptive.enabled and not study.stop
    return Tally(**slots, raters=raters["everyone"], excluded=raters["out"], may_grow=may_grow)


def counted_trials(study: Study) -> QuerySet[Trial]:
    """Return the answered trials that fill an answer slot. Checks, practice and excluded raters' answers fill none."""
    return Trial.objects.filter(place__study=study, state=Trial.State.ANSWERED)


def counted_trials_of(raters: Iterable[Rater]) -> QuerySet[Trial]:
    """Return the counted trials of a few raters, without passing over the whole study's."""
    return Trial.objects.filter(rater__in=raters, place__isnull=False, state=Trial.State.ANSWERED)


def with_counts(raters: list[Rater]) -> list[Rater]:
    """Fill in `counted` for raters of one study, with one query."""
    if raters:
        trials = counted_trials_of(raters) if len(raters) <= FEW_RATERS else counted_trials(raters[0].study)
        counts = dict(trials.values_list("rater").annotate(Count("pk")))
        for rater in raters:
            rater.counted = counts.get(rater.pk, 0)
    return raters


def ratings_in(study: Study, trials: QuerySet[Trial]) -> Ratings:
    rows = list(trials.order_by("pk").values_list("item", "rater", "choice", "item__value"))
    items, raters, choices, values = zip(*rows, strict=True) if rows else ((), (), (), ())
    return study.design.question.ratings(Answers(numbered(items), numbered(raters), choices, np.array(values, float)))
