import sys
from datetime import timedelta

import pytest
from django.db.models import Model
from django.utils import timezone

from oracle.platform import compiled, scope
from oracle.platform.compiled import Compiled
from studies.design.checks import Kind
from studies.models import Place, Rater, Study, Trial
from studies.rating import actions, exclusion, joining, steps
from studies.rating.answer_slots import free_slots
from studies.rating.credentials import rater_for
from studies.stimuli.materials import item_to_show, material_of
from tests.support.rows import a_rater, an_open_study, answer_all, leave

pytestmark = pytest.mark.django_db


def values(row):
    if not isinstance(row, Model):
        return row
    return {field.name: getattr(row, field.attname) for field in row._meta.concrete_fields}


def found_by_token(rater):
    with scope.using(scope.NOWHERE):
        return rater_for(None, rater.token)


def test_every_compiled_query_gives_what_its_queryset_does(monkeypatch):
    select, used = Compiled.__call__, set()

    def compared(query, *given, **shape):
        rows = select(query, *given, **shape)
        assert list(map(values, rows)) == list(map(values, query.define(*given, **shape)))
        used.update([query] if rows else [])
        return rows

    def noted(query, *given, update=Compiled.update, **columns):
        ids = list(query.define(*given).values_list("pk", flat=True))
        assert update(query, *given, **columns) == len(ids)
        for row in query.define(*given).model.objects.filter(pk__in=ids):
            assert {name: getattr(row, name) for name in columns} == columns
        used.update([query] if ids else [])
        return len(ids)

    monkeypatch.setattr(Compiled, "__call__", compared)
    monkeypatch.setattr(Compiled, "update", noted)
    study = an_open_study(20, practice_trials=2, blocks_per_rater=2, conditions=[{"name": "A"}, {"name": "B"}])
    for rater in (a_rater(study), a_rater(study)):
        answer_all(rater, most=3)
        rater = found_by_token(rater)
        [trial] = rater.coming(1)
        actions.answer(rater, trial.number, "yes")
        item_to_show(trial.item_id)
        answer_all(rater)
        actions.end_break(rater, go_on=True)
        leave(rater)
        exclusion.settle_absent_raters(study)
    modules = [module for name, module in sys.modules.items() if name.startswith("studies.")]
    assert used == {each for module in modules for each in vars(module).values() if type(each) is Compiled}


def test_a_query_that_cannot_be_compiled_runs_as_a_queryset(monkeypatch, caplog):
    rater = a_rater(an_open_study())
    monkeypatch.setattr(compiled._Argument, "as_sql", None)
    query = Compiled(lambda pk: Rater.objects.filter(pk=pk))
    assert query.update(rater.pk, blocks=7) == 1
    assert [each.blocks for each in query(rater.pk)] == [7]
    assert "cannot be compiled" in caplog.text


def test_a_query_in_a_projects_scope_is_not_compiled_for_the_first_project_that_asks(project):
    with scope.inside(project.pk), pytest.raises(scope.NoScopeError):
        Compiled(lambda pk: Study.objects.filter(pk=pk))(1)


def test_an_item_comes_with_its_pair_and_original_in_one_query(django_assert_num_queries):
    known = an_open_study().items.latest("pk")
    names = "image", "mutated_image", "mask", "mutated_mask", "drawn_mask"
    with django_assert_num_queries(1):
        item = item_to_show(known.pk)
        found = [material_of(item).read(name) for name in names]
        assert item.outside is None
    assert found == [material_of(known).read(name) for name in names]


def test_a_token_gives_the_rater_and_enters_their_project(rf):
    rater = joining.join(an_open_study())
    with scope.using(scope.NOWHERE):
        found = rater_for(rf.get("/"), rater.token)
        assert scope.current().project == rater.study.project_id
    assert values(found) == values(Rater.objects.get(pk=rater.pk))


@pytest.mark.parametrize("meanwhile", ["answered", "released", "renewed", "dropped", "withdrew", "closed"])
def test_an_answer_that_was_graded_on_an_old_reading_counts_once_or_not_at_all(meanwhile, monkeypatch):
    rater = found_by_token(a_rater(an_open_study()))
    [trial], grade = rater.coming(1), actions._grade
    same = Rater.objects.filter(pk=rater.pk)
    happenings = {
        "answered": lambda: actions.answer(same.get(), trial.number, "no"),
        "released": lambda: (leave(rater), exclusion.settle_absent_raters(rater.study)),
        "renewed": lambda: same.update(leased_until=timezone.now() + timedelta(1)),
        "dropped": lambda: Trial.objects.filter(pk=trial.pk).update(state=Trial.State.DROPPED),
        "closed": lambda: Study.objects.update(state=Study.State.CLOSED),
        "withdrew": lambda: joining.withdraw(same.get()),
    }

    def overtaken(*given):
        monkeypatch.setattr(actions, "_grade", grade)
        grade(*given)
        happenings[meanwhile]()

    monkeypatch.setattr(actions, "_grade", overtaken)
    actions.answer(rater, trial.number, "yes")
    stored = {"answered": ["no"], "released": ["yes"], "renewed": ["yes"]}.get(meanwhile, [])
    assert [each.response for each in rater.trials.filter(state=Trial.State.ANSWERED)] == stored
    assert same.get().conduct.answers == len(stored)
    if meanwhile == "released":
        assert not rater.pending.filter(kind=Kind.PAIR, place=None).exists()


def test_a_step_can_be_read_after_the_rater_has_left_in_another_tab():
    rater = joining.join(an_open_study())
    coming = actions.begin(rater).trials
    actions.give_up_on_device(rater)
    step = steps.trial_step(rater, coming)
    assert (step.trials, step.done, step.total) == (coming, 0, 0)


@pytest.mark.parametrize("origin", [Rater.Origin.PERSON, Rater.Origin.PREVIEW])
def test_free_places_are_those_that_a_join_finds(origin):
    study = an_open_study(block_size=3)
    joining.join(study)
    rater = joining.join(study, origin)
    places = Place.objects.filter(study=study).exclude(item__in=rater.trials.filter(kind=Kind.PAIR).values("item"))
    places = (places if rater.is_preview else places.filter(trial=None)).order_by("item", "seat")
    expected = list(places.values_list("pk", "item", "swapped", "item__number", "item__likeness"))
    assert len(expected) > 2
    assert (free_slots(rater, 1_000), free_slots(rater, 2)) == (expected, expected[:2])
