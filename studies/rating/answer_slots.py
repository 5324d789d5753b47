"""Making places, and matching trials to them. The caller holds the study's lock."""

from typing import NamedTuple

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, QuerySet, Subquery

from studies.design.checks import Kind
from studies.models import Item, Place, Rater, Study, Trial

_PLACES, _ITEMS = Place._meta.db_table, Item._meta.db_table


class FreeSlot(NamedTuple):
    pk: int
    item_id: int
    swapped: bool
    number: int  # this and the next are its item's
    likeness: float


def is_swapped(item_number: int, seat: int) -> bool:
    """Sides alternate over a pair's seats, and over the pairs that one rater is dealt."""
    return bool((item_number + seat) % 2)


def resize(study: Study) -> None:
    """Gives each planned pair N places. An answer whose place goes is kept, and no longer counts."""
    seats = study.design.task.raters_per_pair
    study.places.filter(seat__gte=seats).delete()
    # In the database, since a million rows through the ORM would keep every other study's raters waiting.
    with connection.cursor() as cursor:
        for seat in range(seats):
            cursor.execute(
                f"INSERT INTO {_PLACES} (study_id, item_id, seat, swapped) "
                f"SELECT study_id, id, %s, (number + %s) %% 2 = 1 FROM {_ITEMS} WHERE study_id = %s AND planned "
                "AND NOT unshowable "
                "ON CONFLICT DO NOTHING",
                [seat, seat, study.pk],
            )
    if connection.vendor == "postgresql":
        # Until it has counted the new rows, it takes them for few, and sorts them all each time that a block is dealt.
        transaction.on_commit(lambda: connection.cursor().execute(f"ANALYZE {_PLACES}, {_ITEMS}"), robust=True)


def is_any(places: QuerySet[Place]) -> bool:
    """In the order of their index. Asked for just any one, PostgreSQL reads through all the earlier studies."""
    return places.order_by("item", "seat").values_list("pk").first() is not None


def free_slots(rater: Rater, most: int) -> list[FreeSlot]:
    """On pairs that this rater has not met, so that pairs are completed one after another. A preview sees them all."""
    # With a join, PostgreSQL would read all the earlier items.
    item = Item.objects.filter(pk=OuterRef("item"))
    columns = "pk", "item", "swapped", Subquery(item.values("number")), Subquery(item.values("likeness"))
    met = Trial.objects.filter(rater=rater, kind=Kind.PAIR).values("item")
    slots = Place.objects.filter(study=rater.study_id).exclude(item__in=met).order_by("item", "seat")
    slots = slots if rater.is_preview else slots.filter(trial=None)
    return [FreeSlot(*row) for row in slots.values_list(*columns)[:most]]


def give_slots(rater: Rater, places: list[FreeSlot]) -> None:
    """Each to the rater's one trial on its pair."""
    trial = Trial.objects.filter(rater=rater, item=OuterRef("item"), kind=Kind.PAIR).values("pk")
    Place.objects.filter(pk__in=[place.pk for place in places]).update(trial=Subquery(trial))


def take_slot(trial: Trial) -> bool:
    """Only one on the trial's own side, since the rater may have its pictures already."""
    free = Place.objects.filter(item=trial.item_id, swapped=trial.swapped, trial=None).order_by("seat")
    return bool(Place.objects.filter(pk__in=free.values("pk")[:1]).update(trial=trial))


def count_spare_answers(study: Study) -> None:
    """A free place goes to a sound answer that has none, before anyone is paid for another."""
    free = Place.objects.filter(item=OuterRef("item"), swapped=OuterRef("swapped"), trial=None)
    for trial in trials_without_slot(study, Trial.State.ANSWERED).filter(Exists(free)).order_by("answered_at"):
        take_slot(trial)


def trials_without_slot(study: Study, state: Trial.State) -> QuerySet[Trial]:
    sound = study.raters.filter(excluded=False).exclude(origin="preview")
    return Trial.objects.filter(rater__in=sound, kind=Kind.PAIR, state=state, place=None)
