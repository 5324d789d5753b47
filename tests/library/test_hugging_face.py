"""Hugging Face models get their own preprocessing and class names. transformers itself is the reference."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import sightjury
from oracle.core.imaging.images import decode_image, encode_png
from oracle.core.model_spec import ModelSpec
from oracle.core.readers.samples import sample_image
from oracle.engine.models.loading import load_classifier
from oracle.engine.models.processors import measure
from oracle.engine.tensors import to_tensor
from sightjury import InputError
from tests.support.spots import NAMES, saved_transformer

pytestmark = pytest.mark.slow
CAT = decode_image(sample_image("chelsea"))


def their_probabilities(source, pictures, processing=None, **options):
    inputs = transformers.AutoImageProcessor.from_pretrained(source)(pictures, return_tensors="pt", **processing or {})
    with torch.no_grad():
        model = transformers.AutoModelForImageClassification.from_pretrained(source)
        return model(**inputs, **options).logits.softmax(1), model.config.id2label


@pytest.mark.parametrize("name", ["google/vit-base-patch16-224", "microsoft/resnet-50"])
def test_hub_models_give_the_labels_that_transformers_gives(name, pretrained):
    model, pictures = pretrained(name), [CAT, decode_image(sample_image("rocket")), CAT.rotate(90, expand=True)]
    expected, names = their_probabilities(name, pictures)
    found = model(to_tensor([model.framing.frame(encode_png(np.asarray(each))) for each in pictures], "cpu")).softmax(1)
    assert [model.class_name(at) for at in found.argmax(1)] == [names[at] for at in expected.argmax(1).tolist()]
    assert (found - expected).abs().max() < 0.03
    assert model.match(["n02123045", "tabby"], 1000)[0].tolist() == [281, 281]


def test_a_timm_hub_name_is_the_same_model_as_its_short_name(pretrained):
    short, long = pretrained("resnet18.a1_in1k"), load_classifier(ModelSpec("hf-hub:timm/resnet18.a1_in1k"))
    assert (long.preprocessing, long.classes) == (short.preprocessing, short.classes)
    assert torch.equal(long(long.mean_image()), short(short.mean_image()))


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("ViT", {"size": {"height": 96, "width": 160}}),
        ("DeiT", {}),
        ("ConvNext", {"size": {"shortest_edge": 224}}),
        ("ConvNext", {"size": {"shortest_edge": 384}}),
        ("CLIP", {}),
        ("MobileNetV2", {}),
        ("MobileViT", {"size": {"shortest_edge": 288}}),
        ("Levit", {}),
        ("PoolFormer", {}),
        ("EfficientNet", {}),
    ],
)
def test_each_family_of_processors_is_matched(family, options):
    processor = getattr(transformers, f"{family}ImageProcessor")(**options)
    own, is_reversed = measure(processor, 3, family)
    mean, std = (np.array(each).reshape(-1, 1, 1) for each in (own.mean or 0, own.std or 1))
    expected = processor(CAT, return_tensors="pt")["pixel_values"][0].numpy()[:: -1 if is_reversed else 1] * std + mean
    assert np.abs(own.framing.frame(sample_image("chelsea")).transpose(2, 0, 1) - 255 * expected).mean() < 3
    assert is_reversed == (family == "MobileViT")


def test_a_processor_that_pads_is_refused():
    with pytest.raises(InputError, match="does more than scale, crop and normalise"):
        measure(transformers.CLIPImageProcessor(size={"shortest_edge": 200}), 3, "It")


def test_a_folder_and_its_zip_give_the_same_as_transformers(tmp_path, pictures):
    folder = saved_transformer(tmp_path / "model")
    (folder / "checkpoint-5").mkdir()
    shutil.copy(folder / "config.json", folder / "checkpoint-5")
    expected, _ = their_probabilities(folder, pictures)
    for model in (folder, shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "model")):
        found = sightjury.decide(model, pictures)
        assert (found.label_names, found.method) == ([NAMES[at] for at in expected.argmax(1)], "layers")
        torch.testing.assert_close(found.confidences, expected.amax(1), rtol=0, atol=0.01)


def test_a_transformer_runs_at_another_size(tmp_path, pictures):
    folder, size = saved_transformer(tmp_path), {"height": 48, "width": 64}
    expected, _ = their_probabilities(folder, pictures, {"size": size}, interpolate_pos_encoding=True)
    found = sightjury.decide(folder, pictures, size=(48, 64))
    assert (found.masks.shape, found.method) == ((6, 48, 64), "layers")
    torch.testing.assert_close(found.confidences, expected.amax(1), rtol=0, atol=0.01)


def test_a_multi_label_config_is_heeded(tmp_path, pictures):
    folder = saved_transformer(tmp_path, problem_type="multi_label_classification")
    with pytest.warns(sightjury.SightjuryWarning, match="name that with `explain`"):
        sightjury.decide(folder, pictures[:1])
    assert sightjury.decide(folder, pictures[:1], explain="green").label_names[0].endswith("green")


def test_hardened_weights_load_beside_their_folder(tmp_path, spots):
    folder, images = (
        saved_transformer(tmp_path / "model"),
        torch.nn.functional.interpolate(spots[0], 32).repeat(2, 1, 1, 1),
    )
    labels = sightjury.decide(folder, images).labels
    found = sightjury.sars(folder, images, labels, harden=NAMES[labels[0]], epsilon=0.5, steps=3, epochs=1)
    hardened = sightjury.decide(found.save(tmp_path / "out") / "hardened.safetensors", images)
    assert not torch.equal(hardened.confidences, sightjury.decide(folder, images).confidences)


def test_code_that_comes_with_a_model_is_never_run(tmp_path):
    folder = saved_transformer(tmp_path)
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    code = {"AutoConfig": "own.Config", "AutoModelForImageClassification": "own.Model"}
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "own", "auto_map": code}))
    with pytest.raises(InputError, match="comes with code of its own, which is never run"):
        sightjury.decide(folder, [CAT])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (
            lambda folder: transformers.AutoModel.from_pretrained(folder).save_pretrained(folder),
            "no trained class head",
        ),
        (lambda folder: (folder / "preprocessor_config.json").unlink(), "Save its image processor"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (lambda folder: (folder / "model.safetensors").write_text("?"), "cannot be loaded by transformers"),
        (lambda folder: transformers.BertConfig().save_pretrained(folder), "does not classify images"),
        (shutil.rmtree, "There is no folder"),
    ],
)
def test_a_folder_that_is_no_classifier_is_refused_with_the_cause(tmp_path, damage, cause):
    damage(folder := saved_transformer(tmp_path / "model"))
    with pytest.raises(InputError, match=cause):
        sightjury.decide(folder, [Image.new("RGB", (32, 32))])
