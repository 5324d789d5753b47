"""The library takes images in every usual form, and they all give the same decisions."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset, TensorDataset
from torchvision import datasets, transforms

import sightjury
from oracle.core.imaging.images import decode_pixels
from sightjury import InputError, SightjuryWarning
from sightjury.labels import label_text
from sightjury.live_images import open_live
from tests.support.spots import NAMES, SpotNet, overlap, spot_images

IMAGES, LABELS, SPOTS = spot_images()
BYTES = (IMAGES * 255).round().byte()
LABELLED = TensorDataset(IMAGES, LABELS)


class Stream(IterableDataset):
    def __iter__(self):
        return iter(zip(IMAGES, LABELS.tolist(), strict=True))


def read(images):
    with open_live(images, lambda done, total: None, 0) as found:
        pixels = np.stack([decode_pixels(found.images.read(entry)) for entry in found.images.entries])
        return pixels, [entry.label for entry in found.images.entries]


UNLABELLED = {
    "tensor": lambda: IMAGES,
    "with gradients": lambda: IMAGES.double().requires_grad_(),
    "bytes": lambda: BYTES,
    "array": lambda: IMAGES.numpy(),
    "channels last": lambda: BYTES.permute(0, 2, 3, 1).numpy(),
    "list": lambda: list(IMAGES),
    "batches": lambda: iter(IMAGES.split(4)),
    "PIL": lambda: [Image.fromarray(each.permute(1, 2, 0).numpy()).convert("RGBA") for each in BYTES],
    "loader": lambda: DataLoader(IMAGES, 4),
    "loader of 1-tuples": lambda: DataLoader(TensorDataset(IMAGES), 4),
    "uncollated": lambda: DataLoader(IMAGES, 2, collate_fn=list),
}
WITH_LABELS = {
    "dataset": lambda: LABELLED,
    "loader": lambda: DataLoader(LABELLED, 4),
    "loader of one": lambda: DataLoader(LABELLED),
    "shuffled": lambda: DataLoader(LABELLED, 4, shuffle=True),
    "unbatched": lambda: DataLoader(LABELLED, None),
    "uncollated": lambda: DataLoader(Stream(), 4, collate_fn=list),
    "zipped": lambda: DataLoader(LABELLED, 2, collate_fn=lambda batch: tuple(zip(*batch, strict=True))),
    "stream": Stream,
    "dicts": lambda: DataLoader([{"pixel_values": x, "labels": y} for x, y in LABELLED], 4),
    "one-hot": lambda: TensorDataset(IMAGES, torch.eye(3)[LABELS]),
    "text labels": lambda: DataLoader([(x, str(int(y))) for x, y in LABELLED], 3),
    "images and labels": lambda: (IMAGES, LABELS),
}


@pytest.mark.parametrize(
    ("make", "labels"),
    [
        *(pytest.param(make, [""] * 6, id=name) for name, make in UNLABELLED.items()),
        *(pytest.param(make, list("012012"), id=f"labelled {name}") for name, make in WITH_LABELS.items()),
    ],
)
def test_every_form_gives_the_same_pixels_and_labels(make, labels):
    pixels, found = read(make())
    assert np.array_equal(pixels, BYTES.permute(0, 2, 3, 1))
    assert found == labels


@given(st.integers(1, 3), st.sampled_from([1, 3]), st.integers(8, 20), st.integers(8, 20), st.booleans(), st.booleans())
def test_any_stack_of_bytes_comes_back_unchanged(count, channels, height, width, as_floats, channels_first):
    pixels = np.random.default_rng(0).integers(0, 256, (count, height, width, channels), np.uint8)
    stack = pixels.transpose(0, 3, 1, 2) if channels_first else pixels
    assert np.array_equal(read(stack / 255 if as_floats else stack)[0], pixels)


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        ((IMAGES - 0.45) / 0.22, "Remove the Normalize from your transform, and give its values as `mean` and `std`"),
        (IMAGES * 255, "Divide them by the value of white"),
        (IMAGES[0], r"image\[None\]"),
        (IMAGES.flatten(1), r"\(N, C, H, W\)"),
        (IMAGES.repeat(1, 2, 1, 1), "1 or 3 channels"),
        (IMAGES * torch.nan, "not finite"),
        (IMAGES[:0], "There are no images"),
        ([{"photo": IMAGES[0]}], "needs a key called image, but has photo"),
        ([1, 2], "it is a int"),
        (5, "and not a int"),
        (["lost.png"], "lost.png"),
    ],
)
def test_images_that_cannot_be_used_are_refused_with_the_cause(images, cause):
    with pytest.raises(InputError, match=cause):
        sightjury.decide(SpotNet(), images)


@pytest.mark.parametrize(
    ("label", "text"),
    [(3, "3"), (np.int64(3), "3"), (torch.tensor([2.0]), "2"), ([0, 1, 0], "1"), ([1, 1, 0], ""), (None, ""), ({}, "")],
)
def test_a_label_becomes_text(label, text):
    assert label_text(label) == text


def test_decide_finds_the_labels_and_the_spots(folder, pictures):
    found = sightjury.decide(SpotNet(), IMAGES, classes=NAMES)
    assert torch.equal(found.labels, LABELS)
    assert (found.masks.dtype, found.label_names[:3], found.method) == (torch.bool, NAMES, "layers")
    assert overlap(found.masks, SPOTS).min() > 0.55
    torch.testing.assert_close(found.confidences, SpotNet()(IMAGES).softmax(1).amax(1))
    assert torch.equal(sightjury.decide(SpotNet(), pictures).masks, found.masks)
    from_files = sightjury.decide(SpotNet(), folder)
    assert torch.equal(from_files.masks, found.masks[[int(name[-5]) for name in from_files.sources]])


def test_an_image_folder_gives_its_file_names_and_matches_classes_by_name(audit, folder):
    dataset = Subset(datasets.ImageFolder(folder, transforms.ToTensor()), [5, 0, 2])
    run = audit("blur", images=dataset, classes=NAMES)  # the folders are in another order than the model's classes
    assert list(run.pairs.source) == ["red/3.png", "blue/2.png", "green/1.png"]
    assert (list(run.pairs.true_label), run.accuracy.value) == (["red", "blue", "green"], 1)


def test_a_large_dataset_is_read_only_where_it_is_needed(audit):
    class Counted(Dataset):
        reads = 0

        def __len__(self):
            return 100_000

        def __getitem__(self, at):
            self.reads += 1
            return IMAGES[at % 6], at % 3

    run = audit("blur", images=(dataset := Counted()), pairs=5)
    assert dataset.reads <= 61
    assert list(run.pairs.label) == [int(source[1:]) % 3 for source in run.pairs.source]


def test_tensors_set_a_live_models_size_and_channels():
    wide, labels, spots = spot_images(3, 40, 72)
    found = sightjury.decide(SpotNet(), wide)
    assert torch.equal(found.labels, labels)
    assert overlap(found.masks, spots).min() > 0.55
    grey = torch.nn.Sequential(torch.nn.Conv2d(1, 3, 1), SpotNet())
    assert sightjury.decide(grey, wide[:, :1]).masks.shape == (3, 40, 72)


@pytest.mark.slow
def test_a_named_model_gets_tensors_of_its_size_uncropped_and_warns_of_others(audit, pretrained):
    model, images = pretrained("resnet18.a1_in1k"), torch.nn.functional.interpolate(IMAGES[:1], 224)
    found = sightjury.decide("resnet18.a1_in1k", images)
    torch.testing.assert_close(found.confidences, model(images).softmax(1).amax(1), rtol=1e-3, atol=0)
    with pytest.warns(SightjuryWarning, match="tensors of 48 × 48 were scaled and cropped"):
        assert sightjury.decide("resnet18.a1_in1k", IMAGES[:1]).masks.shape == (1, 224, 224)


def test_labels_that_a_dataset_renumbers_do_not_take_its_names(audit, folder):
    dataset = datasets.ImageFolder(folder, target_transform=lambda number: 2 - number)  # it sorts blue first
    run = audit("blur", images=dataset, classes=NAMES)
    assert (run.accuracy.value, list(run.pairs.label_name)) == (1, [name.split("/")[0] for name in run.pairs.source])


def test_black_images_and_dropped_labels_give_warnings(spots):
    with open_live((spots[0] / 255, torch.ones(6, 3)), lambda done, total: None, 0) as found:
        labels, images = found.images.as_read.warnings
    assert labels.startswith("6 labels mark several classes or none")
    assert "divided by 255 twice" in images


def test_an_array_of_paths_and_grey_images_with_labels_are_read(folder, spots):
    paths = sorted(map(str, folder.rglob("*.png")))
    assert sightjury.decide(SpotNet(), np.array(paths)).labels.equal(sightjury.decide(SpotNet(), paths).labels)
    with open_live((spots[0].mean(1), spots[1]), lambda done, total: None, 0) as found:
        assert [each.label for each in found.images.entries] == list("012012")
