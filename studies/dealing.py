"""Handing out places and taking them back. Every function here runs while its caller holds the study's lock."""

from datetime import datetime, timedelta

import numpy as np
from django.conf import settings
from django.db.models import Max, QuerySet
from django.utils import timezone

from studies.design.checks import CheckScore
from studies.design.task_sets import Kind, checks_for, lay_out
from studies.models import Answer, Item, Place, Rater, Study, Trial


def deal_task_set(rater: Rater) -> bool:
    """Whether there was anything to deal."""
    study = rater.study
    places = _one_for_each_item(places_for(study, rater), study.set_size, study)
    if not places:
        return False
    rng = np.random.default_rng([study.seed, study.raters.filter(pk__lt=rater.pk).count(), rater.task_sets])
    full_set = min(study.set_size, study.pairs)
    identical, repeats = (
        checks_for(len(places), full_set=full_set, checks=count)
        for count in (study.identical_checks, study.repeat_checks)
    )
    slots = lay_out([place.item.iou for place in places], identical=identical, repeats=repeats, rng=rng)
    fillers = iter(_items_for_identical_checks(study, places, identical, rng))
    rater.task_sets += 1
    trials = []
    for number, slot in enumerate(slots, _last_number(rater) + 1):
        place = None if slot.pair is None else places[slot.pair]
        trial = Trial(rater=rater, number=number, task_set=rater.task_sets, kind=slot.kind)
        trial.item_id = place.item_id if place else next(fillers)
        trial.swapped = bool(place and place.swapped != (slot.kind == Kind.REPEAT))
        trials.append(trial)
    Trial.objects.bulk_create(trials)
    if not rater.is_preview:
        for slot, trial in zip(slots, trials, strict=True):
            if slot.kind == Kind.PAIR and slot.pair is not None:
                places[slot.pair].trial = trial
        Place.objects.bulk_update(places, ["trial"])
        rater.leased_until = lease_end()
    rater.save()
    return True


def places_for(study: Study, rater: Rater | None) -> QuerySet[Place]:
    """The free places on pairs that this rater has not met. A preview sees them all."""
    for lapsed in study.raters.filter(leased_until__lt=timezone.now()).exclude(pk=rater.pk if rater else 0):
        let_go(lapsed)
    places = study.places.all() if rater and rater.is_preview else study.places.filter(trial=None)
    return places.exclude(item__in=rater.trials.filter(kind=Kind.PAIR).values("item")) if rater else places


def let_go(rater: Rater) -> None:
    """Their unanswered places return to the pool, and they are judged on the checks that they have met."""
    Place.objects.filter(trial__rater=rater, trial__state=Trial.State.PENDING).update(trial=None)
    pending = rater.trials.filter(state=Trial.State.PENDING)
    score = CheckScore.of(Answer.objects.filter(trial__rater=rater).values_list("passed", flat=True))
    if score.fails(rater.study.pass_mark, to_come=pending.exclude(kind=Kind.PAIR).count()) and not rater.is_preview:
        rater.excluded = True
        Place.objects.filter(trial__rater=rater).update(trial=None)
    rater.leased_until = None
    rater.save(update_fields=["excluded", "leased_until"])


def take_back_places(rater: Rater, *, answering: Trial | None = None) -> None:
    """For a rater who returns after their lease ran out. A pair that has filled meanwhile is swapped for another.

    The trial being answered stays in any case: its answer is kept, and counts only if it got a place.
    """
    for trial in rater.trials.filter(state=Trial.State.PENDING, kind=Kind.PAIR, place=None).order_by("number"):
        free = Place.objects.filter(item=trial.item_id, trial=None)
        place = free.filter(swapped=trial.swapped).first() or free.first()
        if place:
            place.trial = trial
            place.save(update_fields=["trial"])
        elif trial != answering:
            replace(trial, Trial.State.DROPPED)


def replace(trial: Trial, state: Trial.State) -> None:
    """Sets a trial aside. Another goes to the end of its set, where there is one to give."""
    rater = trial.rater
    Trial.objects.filter(pk=trial.pk).update(state=state)
    fresh = Trial(rater=rater, number=_last_number(rater) + 1, task_set=trial.task_set, kind=trial.kind)
    if trial.kind != Kind.PAIR:
        fresh.item_id, fresh.swapped = trial.item_id, trial.swapped
        fresh.save()
        return
    Place.objects.filter(trial=trial).update(trial=None)
    rater.trials.filter(item=trial.item_id, kind=Kind.REPEAT, state=Trial.State.PENDING).update(
        state=Trial.State.DROPPED
    )
    if not rater.excluded and (place := places_for(rater.study, rater).order_by("pk").first()):
        fresh.item_id, fresh.swapped = place.item_id, place.swapped
        fresh.save()
        if not rater.is_preview:
            place.trial = fresh
            place.save(update_fields=["trial"])


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.RATER_LEASE_SECONDS)


def _one_for_each_item(places: QuerySet[Place], count: int, study: Study) -> list[Place]:
    chosen: dict[int, Place] = {}
    for place in places.select_related("item").order_by("pk")[: count * study.raters_per_pair]:
        chosen.setdefault(place.item_id, place)
    return list(chosen.values())[:count]


def _items_for_identical_checks(study: Study, places: list[Place], count: int, rng: np.random.Generator) -> list[int]:
    """From outside the set where the study is large enough, and with a mask that is sure to show something."""
    visible = Item.objects.filter(study=study, iou__gt=0)
    pools = visible.exclude(pk__in=[place.item_id for place in places]), visible, study.items.all()
    ids = next(found for pool in pools if (found := list(pool.order_by("-pk").values_list("pk", flat=True)[:500])))
    chosen: list[int] = rng.choice(ids, count, replace=count > len(ids)).tolist()
    return chosen


def _last_number(rater: Rater) -> int:
    last: int = rater.trials.aggregate(last=Max("number", default=0))["last"]
    return last
