import pytest

from oracle.platform import scope
from studies.design.checks import Kind
from studies.models import Place, Rater
from studies.rating import actions, joining, steps
from studies.rating.answer_slots import free_slots
from studies.rating.credentials import rater_for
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


def test_a_token_gives_the_orms_own_rater(rf):
    rater = joining.join(an_open_study())
    with scope.using(scope.NOWHERE):
        found = rater_for(rf.get("/"), rater.token)
        assert scope.current().project == rater.study.project_id
    assert values(found) == values(Rater.objects.get(pk=rater.pk))


def test_a_step_can_be_read_after_the_rater_has_left_in_another_tab():
    rater = joining.join(an_open_study())
    coming = actions.begin(rater).trials
    actions.give_up_on_device(rater)
    step = steps.trial_step(rater, coming)
    assert (step.trials, step.done, step.total) == (coming, 0, 0)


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
