import pytest

from studies.design.checks import Kind
from studies.models import Place, Rater
from studies.rating import joining
from studies.rating.answer_slots import free_slots
from studies.stimuli.materials import item_to_show, material_of
from tests.support.rows import an_open_study

pytestmark = pytest.mark.django_db


def values(instance):
    return {field.name: getattr(instance, field.attname) for field in instance._meta.concrete_fields}


def test_an_item_comes_with_the_orms_own_pair_and_original_in_two_queries(django_assert_num_queries):
    known = an_open_study().items.latest("pk")
    names = "image", "mutated_image", "mask", "mutated_mask", "drawn_mask"
    with django_assert_num_queries(2):
        item = item_to_show(known.pk)
        found = [material_of(item).read(name) for name in names]
        assert item.outside is None
    assert found == [material_of(known).read(name) for name in names]
    assert (values(item), values(item.pair)) == (values(known), values(known.pair))
    assert values(item.pair.original) == values(known.pair.original)


def test_a_deferred_field_is_fetched_when_it_is_read():
    rater = joining.join(an_open_study())
    found = rater.lock()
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
