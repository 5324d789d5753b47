"""A user's own mutations and pairs give the verdicts that are known to be right."""

import json
import random

import albumentations
import kornia.augmentation
import numpy as np
import pytest
import torch
from PIL import ImageOps
from torchvision import transforms
from torchvision.transforms import v2

from oracle.core.imaging.correspondence import Correspondence
from oracle.core.imaging.images import decode_pixels
from sightjury import InputError, Mutation, SightjuryWarning
from tests.support.commands import run as command
from tests.support.spots import SpotNet, darken, move_the_spot


def flip(images):
    return images.flip(-1)


def mutated_images(run):
    return np.stack([decode_pixels((run.folder / path).read_bytes()) for path in run.pairs.mutated_image])


def test_a_function_that_moves_the_evidence_gives_confirmed_defects_and_a_harmless_one_none(audit):
    found = audit(move_the_spot, darken, "blur").by_mutation
    assert found.confirmed_defect_rate.to_dict() == {"blur": 0, "darken": 0, "move_the_spot": 1}


def test_a_function_gets_the_pairs_strength(audit, spots):
    run = audit(darken, strength=(0.2, 0.9))
    expected = darken(spots[0], torch.tensor(run.pairs.strength.to_numpy()).view(-1, 1, 1, 1)) * 255
    assert np.abs(mutated_images(run) - expected.permute(0, 2, 3, 1).numpy()).max() <= 0.501
    assert run.pairs.strength.nunique() == 6
    assert set(run.pairs.family) == {"own"}


@pytest.mark.parametrize(
    "mutation",
    [
        lambda images, generator: images + 0.03 * torch.randn(images.shape, generator=generator),
        lambda images: images + 0.03 * torch.randn_like(images),
        lambda images: images.numpy() * np.random.uniform(0.7, 0.9) + random.random() / 10,
        v2.ColorJitter(brightness=0.3),
        kornia.augmentation.RandomGaussianNoise(std=0.03, p=1),
        albumentations.Compose([albumentations.RandomBrightnessContrast(p=1)]),
    ],
    ids=["generator", "torch", "numpy", "torchvision", "kornia", "albumentations"],
)
def test_a_random_mutation_follows_the_seed_and_leaves_the_global_generators_alone(audit, spots, mutation):
    model, images = SpotNet(), spots[0][:2]
    before = torch.get_rng_state(), np.random.get_state()[1], random.getstate()
    first, again, other = (mutated_images(audit(mutation, model=model, images=images, seed=seed)) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(before[0], torch.get_rng_state())
    assert np.array_equal(before[1], np.random.get_state()[1])
    assert before[2] == random.getstate()


@pytest.mark.parametrize(
    "mutation",
    [
        flip,
        Mutation(flip, map_back=lambda masks: masks.flip(-1) > 0.5),
        lambda images: images.roll((7, 20), (2, 3)),
        lambda images: images[..., 4:44, 2:42],
        transforms.RandomRotation((60, 120), transforms.InterpolationMode.BILINEAR, fill=0.5),
        v2.Compose(
            [v2.RandomHorizontalFlip(1), v2.ColorJitter(0.2, 0.2), v2.GaussianBlur(3), v2.GaussianNoise(0, 0.02)]
        ),
        v2.Compose([v2.RandomPerspective(0.3, 1), v2.RandomHorizontalFlip(1)]),
        v2.Compose([v2.RandomHorizontalFlip(1), v2.RandomSolarize(0.95, 1)]),
        kornia.augmentation.RandomAffine((150, 210), scale=(0.8, 0.9), p=1),
        albumentations.Compose([albumentations.HorizontalFlip(p=1), albumentations.ElasticTransform(20, 8, p=1)]),
    ],
    ids=["flip", "map_back", "roll", "crop", "rotation", "mixed", "perspective", "solarised", "kornia", "elastic"],
)
def test_masks_are_mapped_back_so_that_moving_the_image_is_no_defect(audit, mutation):
    run = audit(mutation)
    assert run.pairs.iou.min() > 0.65
    assert (run.pairs.drawn_mask != run.pairs.mutated_mask).all()


def test_map_back_gets_the_same_strength_and_random_draws(audit):
    def shift(images, strength, generator, sign=1):
        return images.roll(
            (sign * round(10 * strength), sign * int(torch.randint(12, 24, (), generator=generator))), (2, 3)
        )

    back = lambda masks, strength, generator: shift(masks, strength, generator, -1)  # noqa: E731
    assert audit(Mutation(shift, map_back=back)).pairs.iou.min() > 0.99


def test_without_mapping_back_the_same_flip_looks_like_a_defect_and_the_run_says_so(audit):
    with pytest.warns(SightjuryWarning, match="(pairs of flip|hidden defects the images) do not line up"):
        run = audit(Mutation(flip, geometric=False))
    assert run.defect_rate.value == 1
    assert "do not line up" in run.cautions[0]


def test_single_defects_whose_images_do_not_line_up_are_named(audit):
    sometimes = Mutation(lambda images, index: flip(images) if index == 4 else images * 0.9, geometric=False)
    with pytest.warns(SightjuryWarning, match="In 1 hidden defect the images do not line up.*Look at pair 5."):
        run = audit(sometimes)
    assert "Look at pair 5." in run.cautions[0]


def test_a_defect_under_a_geometric_mutation_is_confirmed_in_the_right_place(audit):
    def both(images):
        return move_the_spot(images).flip(-2)

    plain, moved = audit(move_the_spot), audit(Mutation(both, map_back=lambda masks: masks.flip(-2)))
    assert moved.confirmed_defect_rate.value == 1
    assert list(moved.pairs["shift"]) == pytest.approx(list(plain.pairs["shift"]), abs=0.01)
    hidden = [run.pictures_of(run.records[0].pair).draw("mutated-without-new").astype(int) for run in (plain, moved)]
    assert np.abs(hidden[0][::-1] - hidden[1]).max() <= 1


@pytest.mark.parametrize("seed", range(3))
def test_a_scan_recovers_any_rearrangement_of_the_pixels(seed):
    order = np.random.default_rng(seed).permutation(13 * 21).reshape(13, 21)
    found = Correspondence.of(lambda pattern: 0.9 - 0.5 * pattern.ravel()[order][..., None], (13, 21))
    assert np.array_equal(found.in_original, order)
    assert np.array_equal(found.in_mutated.ravel()[order].ravel(), np.arange(13 * 21))


def test_pairs_that_a_mutation_left_unchanged_are_counted_in_a_warning(audit):
    with pytest.warns(SightjuryWarning, match="In 6 of the pairs, your own mutation changed nothing"):
        audit(v2.RandomInvert(0))


def test_own_mutations_get_names_that_differ(audit, spots):
    def blur(images):
        return images * 0.9

    run = audit(blur, "blur", lambda x: x * 0.8, lambda x: x * 0.7, Mutation(blur, "Dim light"), images=spots[0][:1])
    assert list(run.pairs.mutation) == ["blur", "own_blur", "lambda", "lambda_2", "Dim light"]
    assert list(audit(mutations={"dim": blur}, images=spots[0][:1]).pairs.mutation) == ["dim"]


@pytest.mark.parametrize(
    ("mutation", "cause"),
    [
        (lambda images: images * 255, "White is 1, and not 255"),
        (lambda images: images / 0, "NaN or infinity"),
        (lambda images: None, "must return a tensor or an array, not NoneType"),
        (lambda images: images.permute(0, 2, 3, 1), r"must return \(1, 3, H, W\)"),
        (lambda images: images.size[0], r"lambda, given a float tensor \(1, 3, 48, 48\), failed: TypeError"),
        (v2.Compose([v2.RandomInvert(), v2.Normalize([0.5], [0.5])]), "Remove its Normalize"),
        (v2.ColorJitter, "give an instance"),
        (Mutation(flip, "jpeg"), "name of a built-in mutation"),
        (Mutation(flip, "=1+1"), "cannot name a mutation"),
        (Mutation(flip, map_back=lambda masks: masks[..., 1:]), "map_back must return masks of shape"),
        ("jpg", "Did you mean 'jpeg'"),
        ("no_such_module:flip", "No module named"),
    ],
)
def test_a_faulty_mutation_is_refused_before_an_earlier_run_is_replaced(audit, tmp_path, mutation, cause):
    (tmp_path / "run.json").write_text("earlier")
    with pytest.raises(InputError, match=cause):
        audit(mutation, out=tmp_path)
    assert (tmp_path / "run.json").read_text() == "earlier"


def test_given_pairs_give_what_the_same_mutation_gives(audit, spots):
    given, made = audit(mutated=move_the_spot(spots[0])), audit(move_the_spot)
    assert set(given.pairs.mutation) == {"given"}
    assert given.pairs[["iou", "shift", "confirmed"]].equals(made.pairs[["iou", "shift", "confirmed"]])


def test_given_pairs_from_another_viewpoint_need_map_back(audit, spots):
    views = torch.stack([image.roll(12 + 2 * at, -1) for at, image in enumerate(spots[0])])
    with pytest.warns(SightjuryWarning, match="do not line up"):
        assert audit(mutated=views).defect_rate.value == 1
    assert audit(mutated=views, map_back=lambda masks, index: masks.roll(-12 - 2 * index, -1)).pairs.iou.min() > 0.99
    with pytest.raises(InputError, match="There are 6 images, but 5 in `mutated`"):
        audit(mutated=views[:5])


def test_the_command_takes_own_mutations_and_pairs_files_by_name(folder, pictures, tmp_path):
    for path in sorted(folder.rglob("*.png")):
        (other := tmp_path / "other" / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        pictures[int(path.stem)].point(lambda level: level * 0.9).save(other.with_suffix(".BMP"))
    options = "--model", "tests.support.spots:SpotNet", "--out", tmp_path / "out", "--mutated", tmp_path / "other"
    result = command("oracle", folder, *options, "--mutations", "jpeg,tests.support.spots:move_the_spot", "--json")
    found = json.loads(result.stdout)["by_mutation"]
    rates = {name: each["confirmed_defect_rate"]["value"] for name, each in found.items()}
    assert (rates, found["given"]["label_change_rate"]["value"]) == ({"jpeg": 0, "given": 0, "move_the_spot": 1}, 0)
    other.with_suffix(".BMP").unlink()
    assert "has no partner for 1 of the images, such as red/3.png" in command("oracle", folder, *options).stderr


@pytest.mark.parametrize(
    "mutation",
    [
        ImageOps.mirror,
        transforms.Compose([transforms.RandomHorizontalFlip(1), transforms.RandomPosterize(8, 1)]),
        transforms.Compose([transforms.RandomHorizontalFlip(1), transforms.ToTensor()]),
        transforms.Compose([transforms.ToPILImage(), transforms.RandomHorizontalFlip(1)]),
    ],
    ids=["pillow", "bytes only", "to tensor", "to PIL"],
)
def test_a_transform_that_refuses_a_float_batch_gets_what_it_takes(audit, spots, mutation):
    run, expected = (audit(each, images=spots[0][:2]) for each in (mutation, flip))
    assert np.array_equal(mutated_images(run), mutated_images(expected))
    assert run.pairs.iou.equals(expected.pairs.iou)


def test_a_generator_of_the_functions_own_is_refused_if_pixels_move_and_warned_of_otherwise(audit):
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="other images for the same seed and seems to move pixels"):
        audit(lambda images: flip(images) if rng.random() < 0.5 else images)
    with pytest.warns(SightjuryWarning, match="the run cannot be repeated"):
        assert audit(lambda images: images * rng.uniform(0.7, 0.9)).defect_rate.value == 0


def test_files_that_share_no_name_are_paired_as_people_count(audit, pictures, tmp_path):
    numbers = [1, 2, 10, 11, 100]
    for folder, name in (("day", "img{}.png"), ("night", "img{}_night.png")):
        (tmp_path / folder).mkdir()
        for number, picture in zip(numbers, pictures, strict=False):
            picture.point(lambda level, folder=folder: level - len(folder)).save(
                tmp_path / folder / name.format(number)
            )
    with pytest.warns(SightjuryWarning, match="img1.png with img1_night.png, up to img100.png with img100_night.png"):
        pairs = audit(images=tmp_path / "day", mutated=tmp_path / "night").pairs
    assert [json.loads(each)["image"].replace("_night", "") for each in pairs.parameters] == list(pairs.source)
