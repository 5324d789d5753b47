from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from torch import nn

from oracle.core.errors import InputError
from oracle.core.explanation import METHODS, RECIPES, REFERENCES, Explanation
from oracle.core.imaging.images import Framing, decode_mask, decode_pixels
from oracle.core.iou import iou
from oracle.core.mutations import MUTATIONS
from oracle.core.runs.plan import plan_rounds
from oracle.core.runs.settings import RunSettings
from oracle.engine.attribution.explainer import Explainer
from oracle.engine.models.classifier import Classifier, Preprocessing
from oracle.engine.models.small import lenet1
from oracle.engine.runs.runner import Runner
from oracle.engine.runs.scheduling import Scheduler
from oracle.engine.tensors import to_tensor
from tests.support.files import picture, png
from tests.support.networks import SMALL, classifier, settled, tiny

CPU = torch.device("cpu")
EVERYTHING = RunSettings(tuple(name for name in MUTATIONS if name != "style"))


def examine(settings, images=3, *, model=None, read=png, **options):
    with Runner(model or classifier(), settings, CPU, **options) as runner:
        return sorted(runner.pairs(next(plan_rounds(images, settings)), read), key=lambda pair: pair.number)


@pytest.fixture(scope="module")
def pairs():
    return examine(EVERYTHING)


@pytest.mark.slow
def test_the_saved_files_give_the_reported_numbers(pairs):
    model = classifier()
    for pair in pairs:
        before, after = (decode_pixels(data) for data in (pair.original.image, pair.image))
        probabilities = model(to_tensor([before, after], CPU)).softmax(1)
        assert probabilities.argmax(1).tolist() == [pair.original.prediction.label, pair.prediction.label]
        assert pair.sars.dp == pytest.approx(-probabilities[:, pair.original.prediction.label].diff().item(), abs=1e-5)
        assert pair.sars.l2 == pytest.approx(np.linalg.norm(after / 255 - before / 255))
        assert pair.iou == iou(decode_mask(pair.mask), decode_mask(pair.mutated_mask))
    assert {pair.verdict for pair in pairs} >= {"consistent", "label_changed"}


@pytest.mark.slow
@pytest.mark.parametrize(("cores", "batch_size"), [(1, 1), (3, 7)])
def test_pairs_are_identical_whatever_the_cores_or_the_batch_size(pairs, cores, batch_size):
    before = torch.get_num_threads()
    torch.set_num_threads(cores)
    try:
        assert examine(EVERYTHING, scheduler=Scheduler(CPU, batch_size)) == pairs
    finally:
        torch.set_num_threads(before)


def test_a_pair_does_not_depend_on_the_rest_of_the_run(pairs):
    [alone] = examine(RunSettings(("pgd",)), 1, read=lambda _: png(2))
    assert alone.image in [pair.image for pair in pairs]
    assert examine(RunSettings(("pgd",), seed=1), 1, read=lambda _: png(2))[0].image != alone.image


@pytest.mark.slow
def test_whole_batches_as_on_a_gpu_agree_and_shrink_when_memory_runs_out(pairs):
    def small_memory(layer, inputs):
        if len(inputs[0]) > 1 + roomy:
            raise torch.OutOfMemoryError

    for roomy, size in ((9, 8), (0, 1)):  # noqa: B007
        model, scheduler = classifier(), Scheduler(CPU, 8, batched=True)
        model.register_forward_pre_hook(small_memory)
        batched = examine(EVERYTHING, model=model, scheduler=scheduler)
        assert scheduler.batch_size == size
        assert [(pair.parameters, pair.verdict) for pair in batched] == [
            (pair.parameters, pair.verdict) for pair in pairs
        ]
        assert [pair.iou for pair in batched] == pytest.approx([pair.iou for pair in pairs], abs=0.03)


def test_an_original_is_explained_once_for_all_its_mutations():
    model, settings, passes = classifier(), RunSettings(("blur", "rotation", "fog")), []
    model.register_forward_hook(lambda *_: passes.append(1))
    with Runner(model, settings, CPU) as runner:
        passes.clear()
        assert len(list(runner.pairs(next(plan_rounds(2, settings)), png))) == 6
    assert len(passes) == 2 + 6


@pytest.mark.slow
def test_a_hunt_finds_lower_ious_and_keeps_the_label():
    settings = RunSettings(("brightness", "rotation", "fog"))
    drawn, hunted = examine(settings, 4), examine(replace(settings, hunt=8), 4)
    gains = [first.iou - best.iou for first, best in zip(drawn, hunted, strict=True) if first.same_label]
    assert min(gains) >= 0
    assert np.mean(gains) > 0.03
    assert all(best.hunted and best.same_label >= first.same_label for first, best in zip(drawn, hunted, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    "explanation",
    [
        *(Explanation(method=method) for method in METHODS if method != "deeplift"),
        *(Explanation(recipe=recipe) for recipe in RECIPES if recipe != "paper"),
        *(Explanation(reference=reference) for reference in list(REFERENCES)[1:]),
    ],
    ids=str,
)
def test_each_method_recipe_and_reference_gives_masks_of_its_own(explanation):
    # Deep enough for DeepLIFT and Integrated Gradients to part ways.
    torch.manual_seed(0)
    model = classifier(settled(timm.create_model(SMALL, num_classes=4, output_stride=8)))
    usual, found = (
        examine(RunSettings(("blur",), explanation=each), model=model) for each in (Explanation(), explanation)
    )
    assert [pair.image for pair in found] == [pair.image for pair in usual]
    assert [pair.mask for pair in found] != [pair.mask for pair in usual]
    assert any(decode_mask(pair.mask).any() for pair in found)


def test_without_a_rule_the_operation_is_named_and_integrated_gradients_used():
    model = classifier(nn.Sequential(tiny(), nn.LayerNorm(4, eps=1)))
    explainer, images = Explainer(model, Explanation()), to_tensor([picture()], CPU)
    assert (explainer.method, "no rule for layer_norm." in explainer.note) == ("integrated-gradients", True)
    change = (model(images) - model(model.mean_image()))[0, model(images).argmax()]
    assert explainer.attribute(images).maps.sum().item() == pytest.approx(change.item(), rel=0.05)


def test_weather_is_refused_for_a_grey_model():
    grey = Classifier(lenet1(10), Preprocessing(Framing(28, 28, 1))).eval()
    with pytest.raises(InputError, match="do not apply: fog"):
        examine(RunSettings(("blur", "fog")), model=grey)


def test_controls_apply_another_images_mask(pairs):
    model = classifier()
    with Runner(model, EVERYTHING, CPU) as runner:
        records = list(runner.controls([0, 1, 2], png))
        [lone] = runner.controls([0], png)
    masks = [decode_mask(pair.mask) for pair in pairs if pair.mutation == "blur"]
    for at, record in enumerate(records):
        image = to_tensor([picture(at)], CPU)

        def label_stays(shown, image=image):
            return bool(model(torch.where(torch.tensor(shown), image, 0.5)).argmax() == model(image).argmax())

        assert (record.keep, record.remove) == (label_stays(masks[at]), not label_stays(~masks[at]))
        assert (record.control_keep, record.control_remove) == (
            label_stays(masks[at - 1]),
            not label_stays(~masks[at - 1]),
        )
        assert (record.area, record.chance_iou) == (masks[at].mean(), iou(masks[at], masks[at - 1]))
    assert (lone.control_keep, lone.chance_iou) == (None, None)
