"""This module creates answer slots and assigns them to trials. A caller that changes slots holds the study's lock."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, QuerySet, Subquery

from oracle.platform.compiled import Compiled
from studies.design.checks import Kind
from studies.design.spec import Design
from studies.models import Item, Place, Rater, Study, Trial

_SLOTS, _ITEMS = Place._meta.db_table, Item._meta.db_table


class FreeSlot(NamedTuple):
    pk: int
    item_id: int
    swapped: bool
    number: int  # `number` and `likeness` are the item's
    likeness: float


def is_swapped(item_number: int, seat: int) -> bool:
    """Tell whether a slot has the mutated image on the left. Sides alternate over a pair's slots and over pairs."""
    return bool((item_number + seat) % 2)


def resize(study: Study, numbers: Sequence[int]) -> None:
    """Give each planned pair with one of these consecutive numbers `raters_per_pair` slots in each condition.

    An answer whose slot is removed is kept, but no longer counts.
    """
    arms, ends = study.design.arms, [numbers[0], numbers[-1]]
    seats = study.design.task.raters_per_pair * arms
    Place.objects.filter(item__in=study.items.filter(number__range=ends), seat__gte=seats).delete()
    # Insert with SQL, since a million rows through the ORM would take a minute.
    with connection.cursor() as cursor:
        for seat in range(seats):
            cursor.execute(
                f"INSERT INTO {_SLOTS} (study_id, item_id, seat, swapped) "
                f"SELECT study_id, id, %s, (number + %s) %% 2 = 1 FROM {_ITEMS} WHERE study_id = %s AND planned "
                "AND NOT unshowable AND number BETWEEN %s AND %s "
                "ON CONFLICT DO NOTHING",
                [seat, seat // arms, study.pk, *ends],
            )


def refresh_statistics() -> None:
    """Have PostgreSQL count the slots again. If it expects few, it sorts them all whenever a block is assigned."""
    if connection.vendor == "postgresql":
        transaction.on_commit(lambda: connection.cursor().execute(f"ANALYZE {_SLOTS}, {_ITEMS}"), robust=True)


def seats_of(design: Design, condition: int) -> range | None:
    """Return the seats of one condition, or None if the design has no conditions."""
    return range(condition, design.task.raters_per_pair * design.arms, design.arms) if design.conditions else None


def in_condition(slots: QuerySet[Place], design: Design, condition: int) -> QuerySet[Place]:
    return slots.filter(seat__in=seats) if (seats := seats_of(design, condition)) else slots


def is_any(slots: QuerySet[Place]) -> bool:
    """Tell whether `slots` has any row.

    The query sorts in index order. With a plain `exists()`, PostgreSQL would scan the slots of all earlier studies.
    """
    return slots.order_by("item", "seat").values_list("pk").first() is not None


def free_slots(rater: Rater, most: int) -> list[FreeSlot]:
    """Return up to `most` free slots on pairs that this rater has not been assigned.

    They come in item order, so that pairs are completed one after another. For a preview, every slot counts as free.
    """
    shape = {"seats": seats_of(rater.study.design, rater.condition), "most": most, "is_preview": rater.is_preview}
    return [FreeSlot(*row) for row in _free_slots(rater.study_id, rater.pk, **shape)]


@Compiled
def _free_slots(study: int, rater: int, *, seats: range | None, most: int, is_preview: bool) -> QuerySet[Place, Any]:
    # With a join, PostgreSQL would read all the earlier items.
    item = Item.objects.filter(pk=OuterRef("item"))
    columns = "pk", "item", "swapped", Subquery(item.values("number")), Subquery(item.values("likeness"))
    assigned = Trial.objects.filter(rater=rater, kind=Kind.PAIR).values("item")
    slots = Place.objects.filter(study=study).exclude(item__in=assigned).order_by("item", "seat")
    slots = slots if is_preview else slots.filter(trial=None)
    return (slots.filter(seat__in=seats) if seats else slots).values_list(*columns)[:most]


def give_slots(rater: Rater, slots: list[FreeSlot]) -> None:
    """Assign each answer slot to this rater's trial on the same pair."""
    trial = Trial.objects.filter(rater=rater, item=OuterRef("item"), kind=Kind.PAIR).values("pk")
    Place.objects.filter(pk__in=[slot.pk for slot in slots]).update(trial=Subquery(trial))


def take_slot(trial: Trial, design: Design, condition: int) -> bool:
    """Assign a free slot to a trial, and return whether there was one.

    The slot must have the same sides as the trial, since the rater may have loaded its pictures already.
    """
    free = Place.objects.filter(item=trial.item_id, swapped=trial.swapped, trial=None).order_by("seat")
    free = in_condition(free, design, condition)
    return bool(Place.objects.filter(pk__in=free.values("pk")[:1]).update(trial=trial))


def free_up(trials: QuerySet[Trial]) -> list[int]:
    """Free the slots that these trials hold, and return the ids of their items."""
    held = Place.objects.filter(trial__in=trials.values("pk"))
    if items := list(held.values_list("item", flat=True)):
        held.update(trial=None)
    return items


def count_spare_answers(study: Study, items: Iterable[int]) -> None:
    """Give these items' free slots to valid answers that have none, so that they count before anyone is paid again."""
    free = Place.objects.filter(item=OuterRef("item"), swapped=OuterRef("swapped"), trial=None)
    spare = Trial.objects.filter(Exists(free), item__in=items, kind=Kind.PAIR, state=Trial.State.ANSWERED, place=None)
    for trial in spare.select_related("rater").order_by("answered_at"):
        if trial.rater.takes_slots:
            take_slot(trial, study.design, trial.rater.condition)


def pending_without_slot(study: Study) -> QuerySet[Trial]:
    eligible = study.raters.filter(excluded=False).exclude(origin="preview")
    return Trial.objects.filter(rater__in=eligible, kind=Kind.PAIR, state=Trial.State.PENDING, place=None)
