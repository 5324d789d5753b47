"""The engine functions that only release 1 needs give what the engine gives."""

import pytest
import torch

from oracle.core.errors import InputError
from oracle.core.explanation import Explanation
from oracle.core.mutations import Mutation, draw_parameters
from oracle.core.readers.samples import built_in_styles
from oracle.engine.attribution.captum_methods import method_named
from oracle.engine.attribution.explainer import Explainer
from oracle.engine.mutations import SIMPLE, Mutator
from oracle.engine.mutations.adversarial import attack
from oracle.engine.mutations.style import Styles
from oracle.engine.tensors import rounded, to_tensor
from tests.support.commands import python
from tests.support.files import picture
from tests.support.networks import classifier

pytestmark = pytest.mark.usefixtures("one_thread")

IMAGES = to_tensor([picture()], "cpu")


@pytest.fixture(scope="module")
def mutator():
    model = classifier()
    return Mutator(model, model.mean_image(), Styles(built_in_styles(), model.framing, "cpu"))


def assert_same_as_mutator(mutator, name, apply):
    labels, parameters = mutator.model(IMAGES).argmax(1), [draw_parameters(name, 0.5, 0)]
    assert torch.equal(rounded(apply(labels, parameters)), mutator.mutate(name, IMAGES, labels, parameters).images)


@pytest.mark.parametrize("name", ["blur", "brightness", "contrast", "rain", "snow", "fog", "cloud"])
def test_simple_mutations(mutator, name):
    assert_same_as_mutator(mutator, name, lambda labels, parameters: SIMPLE[name](IMAGES, parameters))


@pytest.mark.parametrize("name", ["fgsm", "bim", "pgd", "cw"])
def test_attacks(mutator, name):
    assert_same_as_mutator(mutator, name, lambda *rest: attack(name, mutator.model, IMAGES, *rest))


@pytest.mark.parametrize(("name", "strokes"), [("colour", False), ("style", True)])
def test_styles(mutator, pretrained, name, strokes):
    if strokes:
        pretrained("resnet18.a1_in1k")
    assert_same_as_mutator(mutator, name, lambda _, drawn: mutator.styles.apply(IMAGES, drawn, strokes=strokes))


@pytest.mark.parametrize("name", ["integrated-gradients", "grad-cam", "saliency"])
def test_methods(name):
    explainer = Explainer(classifier(), Explanation(name))
    found, method = explainer.attribute(IMAGES), method_named(name, explainer.model, explainer.fill)
    assert torch.equal(method(IMAGES, explainer.fill, found.logits.argmax(1)), found.maps)


def test_a_name_that_does_not_fit_is_an_error():
    with pytest.raises(InputError, match="no attack called 'blur'"):
        attack("blur", None, IMAGES, None, [])
    with pytest.raises(InputError, match="no attribution method called 'deeplift'"):
        method_named("deeplift", None, IMAGES)


def test_a_mutation_without_a_function_can_still_be_made():
    assert Mutation("hail", "weather", "Hail", dict, True).needs_colour


@pytest.mark.slow
def test_the_module_of_released_functions_can_be_imported_first():
    result = python("from oracle.engine import released, mutations; assert mutations.SIMPLE is released.SIMPLE")
    assert result.returncode == 0, result.stderr
