import pytest

from oracle.models import Original, Pair
from studies.design.checks import Kind
from studies.models import Item, OutsidePair, Place, Rater
from studies.models.rating import RATER
from studies.models.raw_sql import Select, Selection
from studies.rating import joining
from studies.rating.answer_slots import free_slots
from tests.support.rows import an_open_study

pytestmark = pytest.mark.django_db


def values(instance):
    return {field.name: getattr(instance, field.attname) for field in instance._meta.concrete_fields}


def test_joined_rows_are_the_orms_own_and_cost_one_query(django_assert_num_queries):
    known = an_open_study().items.latest("pk")
    columns = Selection(Item, outside=Selection(OutsidePair), pair=Selection(Pair, original=Selection(Original)))
    with django_assert_num_queries(1):
        item = Select(columns, "WHERE this.id = %s").one(known.pk)
        found = [values(each) for each in (item, item.pair, item.pair.original)]
        assert item.outside is None
    assert found == [values(each) for each in (known, known.pair, known.pair.original)]


def test_a_deferred_field_is_fetched_when_it_is_read():
    rater = joining.join(an_open_study())
    found = RATER.one(rater.pk, lock=True)
    rater = Rater.objects.get(pk=rater.pk)
    assert (values(found), values(found.study)) == (values(rater), values(rater.study))


@pytest.mark.parametrize("origin", [Rater.Origin.PERSON, Rater.Origin.PREVIEW])
def test_free_places_are_those_that_the_orm_finds(origin):
    study = an_open_study(block_size=3)
    joining.join(study)
    rater = joining.join(study, origin)
    places = Place.objects.filter(study=study).exclude(item__in=rater.trials.filter(kind=Kind.PAIR).values("item"))
    places = (places if rater.is_preview else places.filter(trial=None)).order_by("item", "seat")
    expected = list(places.values_list("pk", "item", "swapped", "item__number", "item__likeness"))
    assert len(expected) > 2
    assert (free_slots(rater, 1_000), free_slots(rater, 2)) == (expected, expected[:2])
