"""Dealing trials to a rater, and replacing them. The caller holds the study's lock, or a turn of this rater's."""

from datetime import datetime, timedelta

import numpy as np
from django.conf import settings
from django.db.models import Max
from django.utils import timezone

from studies.design.blocks import PlannedTrial, lay_out, plan_practice
from studies.design.checks import Kind
from studies.models import Item, Place, Rater, Trial
from studies.models.locks import lock_slots
from studies.rating.answer_slots import FreeSlot, free_slots, give_slots, take_slot


def assign_block(rater: Rater) -> bool:
    """Whether there was anything to deal. Others wait from the moment that the places are held, so it is kept short."""
    design, last = rater.study.design, _last_number(rater)
    rng = _dice(rater, rater.blocks + 1)
    lock_slots(rater.study_id)
    chosen: dict[int, FreeSlot] = {}
    for place in free_slots(rater, design.task.block_size * design.task.raters_per_pair):
        chosen.setdefault(place.item_id, place)
    places = list(chosen.values())[: design.task.block_size]
    if not places:
        return False
    rater.blocks += 1
    slots = lay_out(design, [place.likeness for place in places], rng)
    _store(rater, slots, places, rng, after=last, block=rater.blocks, practice=False)
    if rater.takes_places:
        give_slots(rater, places)
    rater.leased_until = None if rater.is_preview else lease_end()
    rater.save(update_fields=["blocks", "leased_until", "stage", "ending"])
    return True


def assign_practice(rater: Rater, attempt: int) -> None:
    rng = _dice(rater, 0, attempt)
    if slots := plan_practice(rater.study.design, rng):
        _store(rater, slots, [], rng, after=_last_number(rater), block=attempt, practice=True)


def may_come_free(rater: Rater) -> bool:
    """Whether someone else is at work on a pair that this rater could still be given."""
    at_work = rater.study.raters.exclude(leased_until=None).exclude(pk=rater.pk)
    busy = Trial.objects.filter(rater__in=at_work, state=Trial.State.PENDING).values("rater")
    met = Trial.objects.filter(rater=rater.pk, kind=Kind.PAIR).values("item")
    return Place.objects.filter(trial__rater__in=busy).exclude(item__in=met).exists()


def reclaim_slots(rater: Rater, *, answering: Trial | None = None) -> None:
    """For pending pairs that have lost their places. One that has filled meanwhile is swapped for another.

    The trial being answered stays in any case: its answer is kept, and counts only if it got a place.
    """
    if rater.takes_places:
        lock_slots(rater.study_id)
        lost = [trial for trial in rater.pending.filter(kind=Kind.PAIR, place=None) if not take_slot(trial)]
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
    lock_slots(rater.study_id)
    Place.objects.filter(trial=trial).update(trial=None)
    rater.pending.filter(item=trial.item_id, kind=Kind.REPEAT).update(state=Trial.State.DROPPED)
    if not rater.excluded and (places := free_slots(rater, 1)):
        fresh.item_id, fresh.swapped = places[0].item_id, places[0].swapped
        fresh.save()
        if rater.takes_places:
            give_slots(rater, places)


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.RATER_LEASE_SECONDS)


def _store(
    rater: Rater,
    slots: list[PlannedTrial],
    places: list[FreeSlot],
    rng: np.random.Generator,
    *,
    after: int,
    block: int,
    practice: bool,
) -> None:
    lenders = iter(_items_to_borrow_from(rater, sum(slot.pair is None for slot in slots), places, rng))
    trials = []
    for number, slot in enumerate(slots, after + 1):
        trial = Trial(rater=rater, number=number, block=block, practice=practice, kind=slot.kind)
        if slot.pair is None:
            trial.item_id, trial.swapped, trial.expected = next(lenders), slot.swapped, slot.expected or ""
        else:
            place = places[slot.pair]
            trial.item_id, trial.swapped = place.item_id, place.swapped != (slot.kind == Kind.REPEAT)
        trials.append(trial)
    Trial.objects.bulk_create(trials)


def _items_to_borrow_from(rater: Rater, count: int, places: list[FreeSlot], rng: np.random.Generator) -> list[int]:
    """Checks and practice are drawn on the study's own images: from outside the block, where there are enough."""
    if not count:
        return []
    study, in_block = rater.study, {place.number for place in places}
    drawn = rng.choice(study.pairs, min(study.pairs, count + len(places)), replace=False).tolist()
    numbers = sorted(drawn, key=in_block.__contains__)[:count]
    sound = Item.objects.filter(study=study, unshowable=False)
    known = dict(sound.filter(number__in=numbers).values_list("number", "pk"))
    ids = [known[number] for number in numbers if number in known]
    ids = ids or list(sound.order_by("number").values_list("pk", flat=True)[:1])
    return [ids[turn % len(ids)] for turn in range(count)]


def _dice(rater: Rater, *turn: int) -> np.random.Generator:
    return np.random.default_rng([rater.study.design.sample.seed, rater.number, *turn])


def _last_number(rater: Rater) -> int:
    return int(Trial.objects.filter(rater=rater).aggregate(last=Max("number", default=0))["last"])
