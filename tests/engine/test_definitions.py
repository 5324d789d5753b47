"""Each mutation, method, recipe, reference, attack, network and kind of features is one definition in one table."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from oracle.core.errors import InputError
from oracle.core.explanation import (
    METHOD_DEFINITIONS,
    RECIPE_DEFINITIONS,
    REFERENCE_DEFINITIONS,
    AttributionMethod,
    Explanation,
    MaskRecipe,
    Reference,
)
from oracle.core.imaging.images import decode_mask, decode_pixels
from oracle.core.model_spec import IMAGE_NETWORK_DEFINITIONS, TABLE_NETWORK_DEFINITIONS, TableNetworkDefinition
from oracle.core.mutations import FAMILIES, MUTATIONS, Mutation, draw_parameters
from oracle.core.robustness.settings import ATTACK_DEFINITIONS, AttackSettings
from oracle.core.runs.plan import plan_rounds
from oracle.core.runs.settings import RunSettings
from oracle.core.workbench.settings import FEATURE_DEFINITIONS, FeatureDefinition, TreeSettings
from oracle.engine import decision_masks
from oracle.engine.definitions import DefinitionError, function_of
from oracle.engine.models.small import ARCHITECTURES
from oracle.engine.models.tables import build_core
from oracle.engine.mutations import Mutator
from oracle.engine.mutations.affine import Movement
from oracle.engine.runs.runner import Runner
from oracle.engine.trees.training import raw_features, read_training_set
from tests.support.files import picture, png
from tests.support.networks import classifier

pytestmark = pytest.mark.usefixtures("one_thread")

TABLES = [
    (MUTATIONS, "mutations"),
    (METHOD_DEFINITIONS, "attribution"),
    (RECIPE_DEFINITIONS, "attribution"),
    (REFERENCE_DEFINITIONS, "attribution"),
    (ATTACK_DEFINITIONS, "robustness"),
    (IMAGE_NETWORK_DEFINITIONS, "models"),
    (TABLE_NETWORK_DEFINITIONS, "models"),
    (FEATURE_DEFINITIONS, "trees"),
]
LEFT_HALF = torch.arange(32).expand(32, 32) < 16


@pytest.fixture
def define(monkeypatch):
    """Add a definition to its table, and its function to the engine."""

    def add(table, definition, function=None):
        monkeypatch.setitem(table, definition.name, definition)
        if function:
            package = next(package for each, package in TABLES if each is table)
            monkeypatch.setattr(f"oracle.engine.{package}.{definition.function}", function, raising=False)

    return add


@pytest.fixture(scope="module")
def training_set():
    return read_training_set(list("ab" * 20), png)


def pair_of(mutation="blur", **explanation):
    settings = RunSettings((mutation,), explanation=Explanation(**explanation))
    with Runner(classifier(), settings, torch.device("cpu")) as runner:
        [pair] = runner.pairs(next(plan_rounds(1, settings)), png)
        assert runner.facts.method == settings.explanation.method
    return pair


def no_parameters(sampler):
    return {}


def test_every_definition_names_a_function():
    for table, package in TABLES:
        assert all(callable(function_of(definition, package)) for definition in table.values())
    assert {mutation.family for mutation in MUTATIONS.values()} == set(FAMILIES) - {"own"}
    assert {method.fallback for method in METHOD_DEFINITIONS.values()} <= {"", *METHOD_DEFINITIONS}


# test_mutations.py runs every mutation, and tests/robustness/test_attacks.py every attack.
@pytest.mark.parametrize(
    ("setting", "name"),
    [
        *(("method", name) for name in METHOD_DEFINITIONS),
        *(("recipe", name) for name in RECIPE_DEFINITIONS),
        *(("reference", name) for name in REFERENCE_DEFINITIONS),
    ],
)
def test_every_method_recipe_and_reference_makes_a_mask(setting, name):
    assert decode_mask(pair_of(**{setting: name}).mask).any()


@pytest.mark.parametrize("name", IMAGE_NETWORK_DEFINITIONS)
def test_every_image_network_takes_its_own_framing(name):
    framing = IMAGE_NETWORK_DEFINITIONS[name].framing
    with torch.device("meta"):
        images = torch.zeros(2, framing.channels, framing.height, framing.width)
        assert ARCHITECTURES[name].build(3).eval()(images).shape == (2, 3)


@pytest.mark.parametrize("name", TABLE_NETWORK_DEFINITIONS)
def test_every_table_network_scores_rows(name):
    assert build_core(name, 5, 3)(torch.zeros(2, 5)).shape == (2, 3)


@pytest.mark.parametrize("name", FEATURE_DEFINITIONS)
def test_every_kind_of_features_trains_a_tree_that_fits_its_training_images(training_set, name):
    labels = training_set.train(TreeSettings(name, depth=None)).predict(training_set.training_images).argmax(1)
    assert np.array_equal(labels, training_set.targets[training_set.held_out :])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_new_mutation_runs_as_itself_whatever_its_family(define, family):
    negative = Mutation("negative", family, "Negative", no_parameters, function="pixel.negative")
    define(MUTATIONS, negative, lambda images, parameters: 1 - images)
    assert np.array_equal(decode_pixels(pair_of("negative").image), 255 - picture())


def test_a_new_mutation_is_given_what_it_needs(define):
    def label_level(images, parameters, *, model, labels):
        assert torch.equal(model(images).argmax(1), labels)
        return torch.full_like(images, (100 + labels.item()) / 255)

    level = Mutation("level", "adversarial", "Level", no_parameters, function="pixel.level", needs=("model", "labels"))
    define(MUTATIONS, level, label_level)
    pair = pair_of("level")
    assert (decode_pixels(pair.image) == 100 + pair.original.prediction.label).all()


def test_a_new_geometric_mutation_moves_the_image_and_maps_its_mask_back(define):
    mirror = Mutation("mirror", "affine", "Mirror", no_parameters, function="affine.mirror", geometric=True)
    define(MUTATIONS, mirror, lambda parameters, width, height: np.diag([-1, 1, 1]))
    pair = pair_of("mirror")
    assert np.array_equal(decode_pixels(pair.image), picture()[:, ::-1])
    assert np.array_equal(decode_mask(pair.mutated_mask), decode_mask(pair.drawn_mask)[:, ::-1])


def test_a_new_method_and_a_new_reference_run_as_themselves(define):
    echo = AttributionMethod("echo", "Echo", "captum_methods.echo", uses_reference=True)
    define(METHOD_DEFINITIONS, echo, lambda model: lambda images, references, targets: references)
    left = Reference("left", "a white left half", "references.left")
    define(REFERENCE_DEFINITIONS, left, lambda images, fill: LEFT_HALF.to(images).expand_as(images))
    assert np.array_equal(decode_mask(pair_of(method="echo", reference="left").mask), LEFT_HALF)
    assert str(Explanation("echo", reference="left")) == "Echo against a white left half with the “paper” recipe"


def test_a_new_recipe_runs_as_itself(define):
    left = MaskRecipe("left", "the left half", "masks.left")
    define(RECIPE_DEFINITIONS, left, lambda maps: LEFT_HALF.expand(len(maps), -1, -1))
    assert np.array_equal(decode_mask(pair_of(recipe="left").mask), LEFT_HALF)
    assert torch.equal(decision_masks(torch.ones(1, 3, 32, 32), "left")[0], LEFT_HALF)


def test_a_new_table_network_is_built_as_itself(define):
    define(TABLE_NETWORK_DEFINITIONS, TableNetworkDefinition("linear", "Linear", "tables.linear"), nn.Linear)
    assert build_core("linear", 5, 3).weight.shape == (3, 5)


def test_a_new_kind_of_features_is_trained_on(define, training_set):
    def first_row(training_set, settings):
        features = raw_features(training_set, settings)
        return replace(features, values=features.values[:, : 32 * 3])

    define(FEATURE_DEFINITIONS, FeatureDefinition("row", "First row", "training.first_row"), first_row)
    assert training_set.train(TreeSettings("row")).features.places.max() < 32


@pytest.mark.parametrize("function", ["", "pixel.nothing", "nothing.blur"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_mutation_without_a_function_stops_the_run_at_its_start(define, family, function):
    define(MUTATIONS, Mutation("new", family, "New", no_parameters, function=function))
    with pytest.raises(DefinitionError, match="definition of 'new' names"):
        Runner(classifier(), RunSettings(("blur", "new")), torch.device("cpu"))


@pytest.mark.parametrize(
    ("setting", "table"),
    [("method", METHOD_DEFINITIONS), ("recipe", RECIPE_DEFINITIONS), ("reference", REFERENCE_DEFINITIONS)],
)
def test_a_method_recipe_or_reference_without_a_function_is_an_error(define, setting, table):
    define(table, replace(next(iter(table.values())), name="new", function=""))
    with pytest.raises(DefinitionError, match="definition of 'new' names no function"):
        pair_of(**{setting: "new"})


@pytest.mark.parametrize(
    "use",
    [
        partial(draw_parameters, strength=0, seed=0),
        lambda name: Mutator(None, None, None).mutate(name, None, None, []),
        lambda name: Movement.of(name, [], None),
        lambda name: Explanation(method=name),
        lambda name: Explanation(recipe=name),
        lambda name: Explanation(reference=name),
        lambda name: decision_masks(None, name),
        lambda name: build_core(name, 5, 3),
        AttackSettings,
        TreeSettings,
    ],
)
def test_an_unknown_name_is_an_error(use):
    with pytest.raises(InputError, match="called 'nothing'"):
        use("nothing")


def test_a_name_of_the_wrong_kind_is_an_error():
    with pytest.raises(InputError, match="no geometric mutation called 'blur'"):
        Movement.of("blur", [], None)
    with pytest.raises(InputError, match="verified recipe asks the model"):
        decision_masks(None, "verified")
