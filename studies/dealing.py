"""Dealing trials to a rater, and replacing them. The caller holds the study's lock, or a turn of this rater's."""

from datetime import datetime, timedelta

import numpy as np
from django.conf import settings
from django.db.models import Max, QuerySet
from django.utils import timezone

from studies.design.blocks import Slot, lay_out, practice_slots
from studies.design.checks import Kind
from studies.models import Item, Place, Rater, Trial
from studies.places import take_place
from studies.prepared import store
from studies.turns import hold_places


def deal_block(rater: Rater) -> bool:
    """Whether there was anything to deal."""
    hold_places(rater.study_id)
    design = rater.study.design
    chosen: dict[int, Place] = {}
    free = free_places(rater).only("swapped", "item")  # with a join, PostgreSQL would read all the earlier items
    for place in free[: design.task.block_size * design.task.raters_per_pair]:
        chosen.setdefault(place.item_id, place)
    places = list(chosen.values())[: design.task.block_size]
    if not places:
        return False
    items = Item.objects.only("likeness", "number").in_bulk([place.item_id for place in places])
    for place in places:
        place.item = items[place.item_id]
    rater.blocks += 1
    rng = _dice(rater, rater.blocks)
    slots = lay_out(design, [place.item.likeness for place in places], rng)
    trials = _store(rater, slots, places, rng, block=rater.blocks, practice=False)
    if rater.takes_places:
        for slot, trial in zip(slots, trials, strict=True):
            if slot.kind == Kind.PAIR and slot.pair is not None:
                places[slot.pair].trial_id = trial.pk
        store(places, "trial")
    rater.leased_until = None if rater.is_preview else lease_end()
    store([rater], "blocks", "leased_until", "stage", "ending")
    return True


def deal_practice(rater: Rater, attempt: int) -> None:
    rng = _dice(rater, 0, attempt)
    _store(rater, practice_slots(rater.study.design, rng), [], rng, block=attempt, practice=True)


def free_places(rater: Rater) -> QuerySet[Place]:
    """On pairs that this rater has not met, so that pairs are completed one after another. A preview sees them all."""
    places = Place.objects.filter(study=rater.study_id).order_by("item", "seat")
    return _new_to(rater, places if rater.is_preview else places.filter(trial=None))


def may_come_free(rater: Rater) -> bool:
    """Whether someone else is at work on a pair that this rater could still be given."""
    at_work = rater.study.raters.exclude(leased_until=None).exclude(pk=rater.pk)
    busy = Trial.objects.filter(rater__in=at_work, state=Trial.State.PENDING).values("rater")
    return _new_to(rater, Place.objects.filter(trial__rater__in=busy)).exists()


def take_back_places(rater: Rater, *, answering: Trial | None = None) -> None:
    """For pending pairs that have lost their places. One that has filled meanwhile is swapped for another.

    The trial being answered stays in any case: its answer is kept, and counts only if it got a place.
    """
    if rater.takes_places:
        hold_places(rater.study_id)
        lost = [trial for trial in rater.pending.filter(kind=Kind.PAIR, place=None) if not take_place(trial)]
        for trial in lost:
            if trial != answering:
                replace(rater, trial, Trial.State.DROPPED)
        block = rater.trials.filter(block=rater.blocks, practice=False)
        if lost and not block.filter(kind=Kind.PAIR, state__in=(Trial.State.PENDING, Trial.State.ANSWERED)).exists():
            # Checks alone are no work.
            idle = block.filter(state=Trial.State.PENDING).exclude(pk=answering.pk if answering else 0)
            idle.update(state=Trial.State.DROPPED)


def replace(rater: Rater, trial: Trial, state: Trial.State) -> None:
    """Sets a trial aside. Another goes to the end of its block, where there is one to give."""
    Trial.objects.filter(pk=trial.pk).update(state=state)
    fresh = Trial(
        rater=rater, number=_last_number(rater) + 1, block=trial.block, practice=trial.practice, kind=trial.kind
    )
    if trial.kind != Kind.PAIR:
        fresh.item_id, fresh.swapped, fresh.expected = trial.item_id, trial.swapped, trial.expected
        fresh.save()
        return
    hold_places(rater.study_id)
    Place.objects.filter(trial=trial).update(trial=None)
    rater.pending.filter(item=trial.item_id, kind=Kind.REPEAT).update(state=Trial.State.DROPPED)
    if not rater.excluded and (place := free_places(rater).first()):
        fresh.item_id, fresh.swapped = place.item_id, place.swapped
        fresh.save()
        if rater.takes_places:
            Place.objects.filter(pk=place.pk).update(trial=fresh)


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.RATER_LEASE_SECONDS)


def _new_to(rater: Rater, places: QuerySet[Place]) -> QuerySet[Place]:
    return places.exclude(item__in=Trial.objects.filter(rater=rater.pk, kind=Kind.PAIR).values("item"))


def _store(
    rater: Rater, slots: list[Slot], places: list[Place], rng: np.random.Generator, *, block: int, practice: bool
) -> list[Trial]:
    lenders = iter(_items_to_borrow_from(rater, sum(slot.pair is None for slot in slots), places, rng))
    trials = []
    for number, slot in enumerate(slots, _last_number(rater) + 1):
        trial = Trial(rater=rater, number=number, block=block, practice=practice, kind=slot.kind)
        if slot.pair is None:
            trial.item_id, trial.swapped, trial.expected = next(lenders), slot.swapped, slot.expected or ""
        else:
            place = places[slot.pair]
            trial.item_id, trial.swapped = place.item_id, place.swapped != (slot.kind == Kind.REPEAT)
        trials.append(trial)
    return Trial.objects.bulk_create(trials)


def _items_to_borrow_from(rater: Rater, count: int, places: list[Place], rng: np.random.Generator) -> list[int]:
    """Checks and practice are drawn on the study's own images: from outside the block, where there are enough."""
    if not count:
        return []
    study, in_block = rater.study, {place.item.number for place in places}
    drawn = rng.choice(study.pairs, min(study.pairs, count + len(places)), replace=False).tolist()
    numbers = sorted(drawn, key=in_block.__contains__)[:count]
    sound = study.items.filter(unshowable=False).order_by("number")
    known = dict(sound.filter(number__in=numbers).values_list("number", "pk"))
    ids = [known[number] for number in numbers if number in known] or list(sound.values_list("pk", flat=True)[:1])
    return [ids[turn % len(ids)] for turn in range(count)]


def _dice(rater: Rater, *turn: int) -> np.random.Generator:
    return np.random.default_rng([rater.study.design.sample.seed, rater.number, *turn])


def _last_number(rater: Rater) -> int:
    last: int = rater.trials.aggregate(last=Max("number", default=0))["last"]
    return last
