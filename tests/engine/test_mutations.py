import numpy as np
import pytest
import torch
from scipy import ndimage, stats
from torchvision.io import decode_jpeg, encode_jpeg

from oracle.core.explanation import DEFAULT_EXPLANATION
from oracle.core.imaging.images import Framing
from oracle.core.iou import iou
from oracle.core.mutations import DEFAULT_MUTATIONS, MUTATIONS, draw_parameters
from oracle.core.readers.samples import built_in_styles
from oracle.engine.attacks import carlini_wagner
from oracle.engine.attribution.explainer import Explainer
from oracle.engine.mutations import Mutator, corruption
from oracle.engine.mutations.affine import Movement
from oracle.engine.mutations.style import Styles, _Gram, match_colours
from oracle.engine.tensors import to_arrays, to_tensor
from tests.support.files import picture, png
from tests.support.networks import classifier

pytestmark = pytest.mark.usefixtures("one_thread")

IMAGES = to_tensor([picture(seed) for seed in range(3)], "cpu")


@pytest.fixture(scope="module")
def model():
    return classifier()


@pytest.fixture(scope="module")
def mutate(model):
    styles, decide = Styles(built_in_styles(), model.framing, "cpu"), Explainer(model, DEFAULT_EXPLANATION).decide
    mutator = Mutator(model, model.mean_image(), styles, decide)
    return lambda name, parameters, images=IMAGES: mutator.mutate(name, images, model(images).argmax(1), parameters)


@pytest.fixture(params=MUTATIONS)
def name(request, pretrained):
    if request.param == "style":
        pretrained("resnet18.a1_in1k")
    return request.param


def drawn(name, strength):
    return [draw_parameters(name, strength, seed) for seed in range(3)]


@pytest.mark.slow
def test_the_mildest_form_is_not_the_identity_and_fits_eight_bits(mutate, name):
    mutated = mutate(name, drawn(name, 0)).images
    assert (mutated != IMAGES).flatten(1).any(1).all()
    assert torch.equal(to_tensor(to_arrays(mutated), "cpu"), mutated)


@pytest.mark.slow
def test_more_strength_changes_more(mutate, name):
    weak, strong = ((mutate(name, drawn(name, strength)).images - IMAGES).norm() for strength in (0.1, 0.9))
    assert weak < strong


@pytest.mark.slow
def test_a_batch_gives_what_each_image_gives_alone(mutate, name):
    parameters = [draw_parameters(name, seed / 2, seed) for seed in range(3)]
    alone = torch.cat([mutate(name, parameters[at : at + 1], IMAGES[at : at + 1]).images for at in range(3)])
    assert (mutate(name, parameters).images - alone).abs().mean() < 0.1 / 255


def first(mutated):
    return to_arrays(mutated.images)[0].astype(int)


def test_pixel_mutations_match_their_definitions(mutate):
    pixels = picture().astype(float)
    assert np.array_equal(first(mutate("brightness", [{"levels": 40}] * 3)), (pixels + 40).clip(0, 255))
    assert np.array_equal(first(mutate("contrast", [{"factor": 2}] * 3)), (pixels * 2).clip(0, 255))
    expected = ndimage.gaussian_filter(pixels, 1.5, mode="mirror", radius=2, axes=(0, 1))
    assert np.abs(first(mutate("blur", [{"kernel": 5, "sigma": 1.5}] * 3)) - expected).max() <= 0.501


def test_affine_mutations_move_pixels_as_stated(mutate):
    assert np.array_equal(first(mutate("rotation", [{"degrees": 90}] * 3)), np.rot90(picture()))
    moved = first(mutate("translation", [{"right": 4 / 32, "down": -2 / 32}] * 3))
    assert np.array_equal(moved[:-2, 4:], picture()[2:, :-4])
    assert np.abs(moved[:, :4] - 127.5).max() <= 0.5  # the mean colour


@pytest.mark.parametrize("kind", ["rotation", "scale", "translation", "shear"])
def test_a_mask_that_moves_with_its_image_maps_back_onto_itself(kind):
    masks = to_tensor([picture(seed, 128)[:96] for seed in range(3)], "cpu")[:, 0] > 0.5
    movement = Movement.of(kind, drawn(kind, 1), masks[:, None].float())
    moved = movement.forward(masks[:, None].float())[:, 0] > 0.5
    for own, back, unmapped in zip(*movement.shared_masks(masks, moved)[:2], moved, strict=True):
        assert iou(own.numpy(), back.numpy()) > 0.97 > iou(own.numpy(), unmapped.numpy())


def test_only_what_both_images_show_is_compared(mutate):
    everything = torch.ones(3, 32, 32, dtype=torch.bool)
    movement = mutate("translation", [{"right": 0.25, "down": 0}] * 3).movement
    own, back, as_drawn = movement.shared_masks(everything, everything)
    assert own[0, 0].tolist() == back[0, 0].tolist() == as_drawn[0, 0].tolist()[::-1] == [True] * 24 + [False] * 8


@pytest.mark.parametrize("attack", ["fgsm", "bim", "pgd"])
def test_attacks_keep_their_budget_and_lower_the_confidence(mutate, model, attack):
    attacked = mutate(
        attack, [{"epsilon": 3, "share": 0.5, "steps": 1 if attack == "fgsm" else 10, "seed": 1}] * 3
    ).images
    change = ((attacked - IMAGES) * 255).round().abs()
    assert change.max() == 3
    assert 0.4 < (change.amax(1) > 0).float().mean() < 0.6
    confidence, labels = model(IMAGES).softmax(1).max(1)
    assert (model(attacked).softmax(1)[range(3), labels] < confidence).all()


def test_fgsm_is_one_step_along_the_gradients_sign(mutate, model):
    leaf = IMAGES.clone().requires_grad_()
    (-model(leaf).log_softmax(1).amax(1)).sum().backward()
    attacked = mutate("fgsm", [{"epsilon": 2, "share": 1, "steps": 1, "seed": 0}] * 3).images
    torch.testing.assert_close(attacked, (IMAGES + 2 / 255 * leaf.grad.sign()).clamp(0, 1))


def test_carlini_wagner_changes_the_label_of_the_saved_image(mutate, model):
    attacked = mutate("cw", [{"constant": 10, "steps": 60, "learning_rate": 0.01}] * 3).images
    assert (model(attacked).argmax(1) != model(IMAGES).argmax(1)).all()


def test_colour_transfer_takes_the_styles_mean_and_covariance():
    found, style = match_colours(IMAGES[:1], IMAGES[1:2])[0].flatten(1), IMAGES[1].flatten(1)
    torch.testing.assert_close((found.mean(1), found.cov()), (style.mean(1), style.cov()), rtol=0, atol=1e-3)


def test_a_call_that_names_no_mutation_gets_those_of_release_1():
    assert " ".join(DEFAULT_MUTATIONS) == (
        "blur brightness contrast rotation scale translation shear rain snow fog cloud style colour fgsm bim pgd cw"
    )


@pytest.mark.parametrize(
    ("kind", "key", "severities"),
    [
        ("noise", "sigma", [0.08, 0.12, 0.18, 0.26, 0.38]),
        ("shot_noise", "photons", [60, 25, 12, 5, 3]),
        ("impulse_noise", "share", [0.03, 0.06, 0.09, 0.17, 0.27]),
        ("jpeg", "quality", [25, 18, 15, 10, 7]),
        ("pixelate", "scale", [0.6, 0.5, 0.4, 0.3, 0.25]),
        ("defocus_blur", "radius", [3, 4, 6, 8, 10]),
    ],
)
def test_each_fifth_of_strength_is_a_severity_of_imagenet_c(kind, key, severities):
    assert [draw_parameters(kind, step / 5, 0)[key] for step in range(1, 6)] == severities


def test_the_noises_have_their_distributions():
    grey = torch.full((1, 3, 200, 200), 102 / 255)
    gaussian = corruption.gaussian_noise(grey, [{"sigma": 0.1, "seed": 0}])
    assert stats.kstest(gaussian.flatten(), "norm", (0.4, 0.1)).pvalue > 0.01
    counts = (corruption.shot_noise(grey, [{"photons": 10, "seed": 0}]) * 10).round().long().flatten()
    assert (counts.bincount()[:9] / len(counts)).tolist() == pytest.approx(stats.poisson.pmf(range(9), 4), abs=0.004)
    impulse = corruption.impulse_noise(grey, [{"share": 0.2, "seed": 0}])
    assert [float((impulse == value).float().mean()) for value in (0, 1)] == pytest.approx([0.1, 0.1], abs=0.004)


def test_jpeg_and_pixelation_match_other_libraries(mutate):
    expected = decode_jpeg(encode_jpeg(torch.from_numpy(picture().copy()).permute(2, 0, 1), 20)).permute(1, 2, 0)
    assert np.abs(first(mutate("jpeg", [{"quality": 20}] * 3)) - expected.numpy()).mean() < 0.5
    blocks = picture().reshape(8, 4, 8, 4, 3).mean((1, 3)).repeat(4, 0).repeat(4, 1)
    assert np.abs(first(mutate("pixelate", [{"scale": 0.25}] * 3)) - blocks).max() <= 1


def test_the_blurs_spread_a_point_into_a_disc_and_a_centred_line():
    point = torch.zeros(1, 1, 224, 224)
    point[..., 100, 100] = 1
    disc = corruption.defocus_blur(point, [{"radius": 8}])[0, 0]
    assert (float(disc.sum()), 1 / float(disc[100, 100])) == pytest.approx((1, np.pi * 8**2), rel=0.01)
    line = corruption.motion_blur(point, [{"sigma": 5, "degrees": 30}])[0, 0].numpy()
    spread = np.cov(np.indices(line.shape).reshape(2, -1), aweights=line.ravel(), ddof=0)
    (across, along), directions = np.linalg.eigh(spread)
    assert ndimage.center_of_mass(line) == pytest.approx((100, 100), abs=1e-3)
    assert (along**0.5, -directions[0, 1] / directions[1, 1]) == pytest.approx((5, np.tan(np.pi / 6)), rel=0.06)
    assert across < 0.25


def test_carlini_wagner_skips_the_pass_back_from_a_success_and_ends_the_same(model):
    passes = []

    def counted(images):
        logits = model(images)
        logits.register_hook(lambda _: passes.append(len(images)))
        return logits

    def attack(count):  # the second image cannot succeed, so with it every step goes back through the model
        constant, labels = torch.tensor([10.0, 0.0][:count]), model(IMAGES).argmax(1)[:count]
        return carlini_wagner(counted, IMAGES[:count], labels, constant=constant, steps=60, learning_rate=0.01)[0]

    alone, beside = attack(1), attack(2)
    assert 0 < passes.count(1) < passes.count(2) == 60
    assert (alone != beside).float().mean() < 0.01


def test_the_gram_matrixs_gradient_is_right():
    assert torch.autograd.gradcheck(_Gram.apply, torch.rand(2, 3, 4, 5, dtype=torch.float64, requires_grad=True))


def test_a_style_is_decoded_once(monkeypatch):
    decoded, frame = [], Framing.frame
    monkeypatch.setattr(Framing, "frame", lambda self, data: decoded.append(data) or frame(self, data))
    styles = Styles({"own": png(0)}, Framing(32, 32), torch.device("cpu"))
    assert [len(styles.framed([{"style": "own"}] * 3)) for _ in range(2)] == [3, 3]
    assert len(decoded) == 1
