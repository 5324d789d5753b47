"""This module assigns trials to a rater, and replaces those that are set aside.

The caller holds the study's lock: either exclusively, or shared and with this rater's row locked too.
"""

from datetime import datetime, timedelta

import numpy as np
from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from oracle.platform.compiled import Compiled
from studies.design.blocks import PlannedTrial, lay_out, lent_numbers, plan_practice
from studies.design.checks import Kind
from studies.models import Item, Place, Rater, Study, Trial
from studies.models.locks import lock_slots
from studies.rating.answer_slots import FreeSlot, free_slots, give_slots, in_condition, take_slot


def assign_block(rater: Rater) -> bool:
    """Assign the rater their next block, and return whether there were any pairs for it.

    Other raters wait from the moment that the slots are locked, so the work after that is kept short.
    """
    design, last = rater.study.design, _last_number(rater)
    rng = _rng_for(rater, rater.blocks + 1)
    lock_slots(rater.study_id)
    chosen: dict[int, FreeSlot] = {}
    for slot in free_slots(rater, design.task.block_size * design.task.raters_per_pair):
        chosen.setdefault(slot.item_id, slot)
    slots = list(chosen.values())[: design.task.block_size]
    if not slots:
        return False
    rater.blocks += 1
    planned = lay_out(design, [slot.likeness for slot in slots], rng)
    _store(rater, planned, slots, rng, after=last, block=rater.blocks, practice=False)
    if rater.takes_slots:
        give_slots(rater, slots)
    rater.leased_until = None if rater.is_preview else lease_end()
    rater.store("blocks", "leased_until", "stage", "ending")
    return True


def assign_practice(rater: Rater, attempt: int) -> None:
    rng = _rng_for(rater, 0, attempt)
    if planned := plan_practice(rater.study.design, rng):
        _store(rater, planned, [], rng, after=_last_number(rater), block=attempt, practice=True)


def may_come_free(rater: Rater) -> bool:
    """Tell whether another rater with pending trials holds a slot on a pair that this rater could be assigned."""
    active = rater.study.raters.exclude(leased_until=None).exclude(pk=rater.pk)
    busy = Trial.objects.filter(rater__in=active, state=Trial.State.PENDING).values("rater")
    assigned = Trial.objects.filter(rater=rater.pk, kind=Kind.PAIR).values("item")
    held = Place.objects.filter(trial__rater__in=busy).exclude(item__in=assigned)
    return in_condition(held, rater.study.design, rater.condition).exists()


def reclaim_slots(rater: Rater, *, answering: Trial | None = None) -> None:
    """Find slots for the rater's pending pairs that have lost theirs. A pair that has filled meanwhile is replaced.

    The trial being answered is never replaced: its answer is kept, and counts only if it got a slot.
    """
    if rater.takes_slots:
        lock_slots(rater.study_id)
        lost = [
            trial
            for trial in rater.pending.filter(kind=Kind.PAIR, place=None)
            if not take_slot(trial, rater.study.design, rater.condition)
        ]
        for trial in lost:
            if trial != answering:
                replace(rater, trial, Trial.State.DROPPED)
        block = rater.trials.filter(block=rater.blocks, practice=False)
        if lost and not block.filter(kind=Kind.PAIR, state__in=(Trial.State.PENDING, Trial.State.ANSWERED)).exists():
            # A block with only checks left would collect no ratings, so drop them too.
            idle = block.filter(state=Trial.State.PENDING).exclude(pk=answering.pk if answering else 0)
            idle.update(state=Trial.State.DROPPED)


def replace(rater: Rater, trial: Trial, state: Trial.State) -> None:
    """Set a trial aside, and add a replacement to the end of its block if one is available."""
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
    if not rater.excluded and (slots := free_slots(rater, 1)):
        fresh.item_id, fresh.swapped = slots[0].item_id, slots[0].swapped
        fresh.save()
        if rater.takes_slots:
            give_slots(rater, slots)


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.RATER_LEASE_SECONDS)


def _store(
    rater: Rater,
    planned: list[PlannedTrial],
    slots: list[FreeSlot],
    rng: np.random.Generator,
    *,
    after: int,
    block: int,
    practice: bool,
) -> None:
    constructed = sum(plan.pair is None and plan.gold is None for plan in planned)
    borrowed, gold = iter(_items_to_borrow_from(rater, constructed, slots, rng)), _gold_items(rater.study)
    trials = []
    for number, plan in enumerate((plan for plan in planned if plan.gold is None or plan.gold in gold), after + 1):
        trial = Trial(rater=rater, number=number, block=block, practice=practice, kind=plan.kind)
        if plan.pair is None:
            trial.item_id = next(borrowed) if plan.gold is None else gold[plan.gold]
            trial.swapped, trial.expected = plan.swapped, plan.expected or ""
        else:
            slot = slots[plan.pair]
            trial.item_id, trial.swapped = slot.item_id, slot.swapped != (plan.kind == Kind.REPEAT)
        trials.append(trial)
    Trial.objects.bulk_create(trials)


def _gold_items(study: Study) -> dict[int, int]:
    """Return the id of each gold item that can be shown, by its position in the design."""
    if not study.design.gold:
        return {}
    showable = study.items.filter(number__gte=study.pairs, unshowable=False)
    return {number - study.pairs: pk for number, pk in showable.values_list("number", "pk")}


def _items_to_borrow_from(rater: Rater, count: int, slots: list[FreeSlot], rng: np.random.Generator) -> list[int]:
    """Choose the study's items whose images checks and practice will use. Items outside the block are preferred."""
    if not count:
        return []
    study, in_block = rater.study, {slot.number for slot in slots}
    lent = lent_numbers(study.pairs)
    sampled = [lent[at] for at in rng.choice(len(lent), min(len(lent), count + len(slots)), replace=False)]
    numbers = sorted(sampled, key=in_block.__contains__)[:count]
    showable = Item.objects.filter(study=study, unshowable=False)
    known = dict(showable.filter(number__in=numbers).values_list("number", "pk"))
    ids = [known[number] for number in numbers if number in known]
    ids = ids or list(showable.order_by("number").values_list("pk", flat=True)[:1])
    return [ids[at % len(ids)] for at in range(count)]


def _rng_for(rater: Rater, *keys: int) -> np.random.Generator:
    return np.random.default_rng([rater.study.design.sample.seed, rater.number, *keys])


def _last_number(rater: Rater) -> int:
    return next(iter(_last_numbers(rater.pk)), 0)


@Compiled
def _last_numbers(rater: int) -> QuerySet[Trial, int]:
    return Trial.objects.filter(rater=rater).order_by("-number").values_list("number", flat=True)[:1]
