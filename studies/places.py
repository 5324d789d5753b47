"""Making places, and matching trials to them. The caller holds the study's lock."""

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, QuerySet

from studies.design.checks import Kind
from studies.models import Item, Place, Study, Trial


def is_swapped(item_number: int, seat: int) -> bool:
    """Sides alternate over a pair's seats, and over the pairs that one rater is dealt."""
    return bool((item_number + seat) % 2)


def resize(study: Study) -> None:
    """Gives each planned pair N places. An answer whose place goes is kept, and no longer counts."""
    seats, places, items = study.design.task.raters_per_pair, Place._meta.db_table, Item._meta.db_table
    study.places.filter(seat__gte=seats).delete()
    # In the database, since a million rows through the ORM would keep every other study's raters waiting.
    with connection.cursor() as cursor:
        for seat in range(seats):
            cursor.execute(
                f"INSERT INTO {places} (study_id, item_id, seat, swapped) "
                f"SELECT study_id, id, %s, (number + %s) %% 2 = 1 FROM {items} WHERE study_id = %s AND planned "
                "AND NOT unshowable "
                "ON CONFLICT DO NOTHING",
                [seat, seat, study.pk],
            )
    if connection.vendor == "postgresql":
        # Until it has counted the new rows, it takes them for few, and sorts them all each time that a block is dealt.
        transaction.on_commit(lambda: connection.cursor().execute(f"ANALYZE {places}, {items}"), robust=True)


def is_any(places: QuerySet[Place]) -> bool:
    """In the order of their index. Asked for just any one, PostgreSQL reads through all the earlier studies."""
    return places.order_by("item", "seat").values_list("pk").first() is not None


def take_place(trial: Trial) -> bool:
    """Only one on the trial's own side, since the rater may have its pictures already."""
    free = Place.objects.filter(item=trial.item_id, swapped=trial.swapped, trial=None).order_by("seat")
    return bool(Place.objects.filter(pk__in=free.values("pk")[:1]).update(trial=trial))


def count_spare_answers(study: Study) -> None:
    """A free place goes to a sound answer that has none, before anyone is paid for another."""
    free = Place.objects.filter(item=OuterRef("item"), swapped=OuterRef("swapped"), trial=None)
    for trial in placeless(study, Trial.State.ANSWERED).filter(Exists(free)).order_by("answered_at"):
        take_place(trial)


def placeless(study: Study, state: Trial.State) -> QuerySet[Trial]:
    sound = study.raters.filter(excluded=False).exclude(origin="preview")
    return Trial.objects.filter(rater__in=sound, kind=Kind.PAIR, state=state, place=None)
