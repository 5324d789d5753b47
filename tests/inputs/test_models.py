import io
import json

import pytest
import torch
import torchvision
from PIL import Image
from safetensors.torch import load, save

from oracle.core.errors import InputError
from oracle.core.model_spec import ModelSpec
from oracle.core.readers.image_set import open_images
from oracle.core.readers.samples import sample_image
from oracle.engine.models.libraries import blueprints
from oracle.engine.models.loading import load_classifier
from oracle.engine.models.training import train
from oracle.engine.tensors import to_tensor
from tests.support.files import digits, folder_of, png
from tests.support.networks import SMALL, small_weights, tiny


def pickled(thing):
    buffer = io.BytesIO()
    torch.save(thing, buffer)
    return buffer.getvalue()


def loaded(tmp_path, name, data, **options):
    return load_classifier(ModelSpec(name, folder_of(tmp_path, {"weights.pt": data}) / "weights.pt", **options))


def test_a_pretrained_model_names_what_it_sees(pretrained):
    model = pretrained("resnet18.a1_in1k")
    label = model(to_tensor([model.framing.frame(sample_image("coffee"))], "cpu")).argmax()
    assert model.class_name(label) in ("espresso", "cup")


@pytest.mark.parametrize(
    ("name", "side", "mean"),
    [
        ("vgg16.tv_in1k", 224, 0.485),
        ("mobilenetv2_100.ra_in1k", 224, 0.485),
        ("densenet121.tv_in1k", 224, 0.485),
        ("inception_v3.tv_in1k", 299, 0.5),
        ("torchvision/inception_v3", 299, 0.485),
    ],
)
def test_each_model_has_its_own_preprocessing_and_class_names(name, side, mean):
    found = blueprints(name)[0]
    assert (found.preprocessing.framing.width, found.preprocessing.mean[0]) == (side, mean)
    assert found.imagenet_subset == "imagenet-1k"


def test_torchvision_weights_give_torchvisions_own_answer(tmp_path):
    network = torchvision.models.mobilenet_v3_small(num_classes=7)
    network.train()(torch.randn(4, 3, 64, 64))
    model = loaded(tmp_path, "mobilenet_v3_small", pickled(network.eval().state_dict()))
    data = sample_image("chelsea")
    inputs = torchvision.models.MobileNet_V3_Small_Weights.DEFAULT.transforms()(Image.open(io.BytesIO(data)))
    pixels = to_tensor([model.framing.frame(data)], "cpu")
    torch.testing.assert_close((pixels - model.mean) / model.std, inputs[None], rtol=0, atol=0.02)
    torch.testing.assert_close(model.network(inputs[None]), network(inputs[None]))


@pytest.mark.parametrize(
    "pack",
    [save, pickled, lambda state: pickled({"epoch": 3, "state_dict": {f"module.{key}": state[key] for key in state}})],
    ids=["safetensors", "state dict", "checkpoint"],
)
def test_weights_load_as_people_save_them(tmp_path, pack):
    state = load(small_weights())
    model = loaded(tmp_path, SMALL, pack(state), size=32, classes=tuple("wxyz"))
    torch.testing.assert_close(dict(model.network.state_dict()), state)
    assert (model.class_name(3), model.framing.width) == ("z", 32)


@pytest.mark.parametrize(
    ("name", "data", "options", "message"),
    [
        ("lenet5", small_weights, {}, "does not fit lenet5"),
        ("", small_weights, {}, "Name the architecture"),
        ("resnet81", small_weights, {}, "Did you mean"),
        (SMALL, small_weights, {"classes": ("a",)}, "4 classes, but 1"),
        (SMALL, lambda: small_weights()[:5000], {}, "damaged"),
        (SMALL, lambda: b"hello", {}, "weights"),
        (SMALL, lambda: pickled(tiny()), {}, "code is never loaded"),
        ("tests.support.networks:tiny", small_weights, {}, "only be used from the command line"),
    ],
)
def test_weights_that_cannot_be_used_say_why(tmp_path, name, data, options, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, name, data(), **options)


def test_a_weights_file_cannot_choose_code_to_run(tmp_path):
    data = save(tiny().state_dict(), {"sightjury": json.dumps({"architecture": "tests.support.networks:tiny"})})
    spec = ModelSpec("", folder_of(tmp_path, {"w.safetensors": data}) / "w.safetensors")
    with pytest.raises(InputError, match="not an architecture"):
        load_classifier(spec, allow_code=True)


@pytest.mark.slow
def test_training_learns_and_its_file_opens_alone(tmp_path):
    with open_images(folder_of(tmp_path / "data", {"digits.npz": digits(800)})) as images:
        labels, files = [entry.label for entry in images.entries], [images.read(entry) for entry in images.entries]
    first, again = (train("lenet5", labels, files.__getitem__, epochs=6, seed=0, device="cpu") for _ in range(2))
    assert first.accuracy.value > 0.85
    assert first.weights == again.weights
    model = loaded(tmp_path, "", first.weights)
    predicted = model(to_tensor([model.framing.frame(data) for data in files], "cpu")).argmax(1)
    assert sum(model.class_name(label) == true for label, true in zip(predicted, labels, strict=True)) > 700


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cifar-vgg16", "cifar-mobilenetv2", "cifar-resnet50"])
def test_the_cifar_networks_train_and_reopen(tmp_path, name):
    trained = train(name, ["a", "b"] * 10, png, epochs=1, seed=0, device="cpu")
    model = loaded(tmp_path, "", trained.weights)
    assert (model.classes, model.framing.width) == (("a", "b"), 32)


def test_training_without_labels_says_how_to_give_them():
    with pytest.raises(InputError, match="class folders"):
        train("lenet1", [""] * 30, png, epochs=1, seed=0, device="cpu")
