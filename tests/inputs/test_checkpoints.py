"""Checkpoints load as training scripts write them, and nothing in one is run."""

import argparse
import pathlib
from collections import defaultdict, deque

import numpy as np
import pytest
import timm
import torch

from oracle.core.errors import InputError
from oracle.core.model_spec import ModelSpec
from oracle.engine.models.loading import load_classifier
from oracle.engine.models.weights import write_weights
from tests.support.networks import SMALL


def says(answer, name=SMALL, prefix="", **options):
    network = timm.create_model(name, **{"num_classes": 3} | options)
    network.get_classifier().bias.data[answer] = 9
    return {prefix + key: tensor for key, tensor in network.state_dict().items()}


@pytest.fixture
def load(tmp_path):
    def loaded(content, name=SMALL, **options):
        torch.save(content, tmp_path / "last.pt")
        return load_classifier(ModelSpec(name, tmp_path / "last.pt", **options))

    return loaded


def answer_of(model):
    return int(model(model.mean_image()).argmax())


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (lambda: {"state_dict": says(0), "state_dict_ema": says(2)}, "the averaged ones, state_dict_ema,"),
        (
            lambda: {"model": says(0), "model_ema": says(2, prefix="module.") | {"n_averaged": torch.ones(())}},
            "model_ema",
        ),
        (lambda: {"state_dict": says(0, prefix="net.") | says(2, prefix="ema.module.")}, "averaged"),
        (lambda: {"state_dict": says(2, prefix="model.") | {"criterion.weight": torch.ones(3)}}, "criterion.weight"),
        (lambda: says(2, prefix="learner.backbone._orig_mod."), "'learner.backbone.' was removed"),
        (lambda: says(2) | {"loss_fn.pos_weight": torch.ones(1), "epoch": 3}, "loss_fn.pos_weight"),
        (lambda: {"weights": says(2), "loss": torch.ones(()), "best": np.float64(0.5), "dir": pathlib.Path()}, ""),
        (lambda: {"net": says(2), "optimizer": {"state": {"a.b": torch.ones(10**6)}}}, ""),
        (lambda: {"model": says(2), "log": defaultdict(list, a=[1]), "last": deque([1.0])}, ""),
        (lambda: says(2, in_chans=1), "grey"),
    ],
)
def test_the_networks_own_weights_are_found(load, content, said):
    model = load(content())
    assert answer_of(model) == 2
    assert said in " ".join(model.as_read.notes + model.as_read.warnings)


def test_timms_own_checkpoint_gives_what_timm_loads_with_its_arguments(load, tmp_path):
    arguments = argparse.Namespace(
        lr=0.1, gp="max", mean=[0.1, 0.2, 0.3], std=None, img_size=48, crop_pct=1.0, input_size=None
    )
    model = load({"arch": SMALL, "args": arguments, "state_dict": says(0), "state_dict_ema": says(2)}, name="")
    theirs = timm.create_model(SMALL, num_classes=3, global_pool="max", checkpoint_path=tmp_path / "last.pt").eval()
    inputs = torch.rand(1, 3, 48, 48)
    torch.testing.assert_close(model.network(inputs), theirs(inputs))
    torch.testing.assert_close(model.network.state_dict(), theirs.state_dict())
    assert (model.preprocessing.mean, model.framing.width, model.framing.crop) == ((0.1, 0.2, 0.3), 48, 1)


@pytest.mark.parametrize("size", [None, 64])
def test_a_transformer_takes_the_size_of_its_weights(load, size):
    model = load(says(2, "test_vit", img_size=64, in_chans=1), "test_vit", size=size)
    assert (answer_of(model), model.framing.width, model.framing.channels) == (2, 64, 1)


def test_a_saved_model_reopens_with_its_input_and_classes(load, tmp_path):
    model = load(
        {"state_dict": says(2), "hyper_parameters": {"img_size": 32}, "class_to_idx": {"c": 2, "a": 0, "b": 1}}
    )
    (path := tmp_path / "saved.safetensors").write_bytes(write_weights(model))
    again = load_classifier(ModelSpec(weights=path))
    assert (again.preprocessing, again.framing.width, again.classes) == (model.preprocessing, 32, ("a", "b", "c"))


def test_the_user_chooses_among_sets_of_weights(load):
    assert answer_of(load({"state_dict": says(0), "state_dict_ema": says(2)}, weights_key="state_dict")) == 0
    assert answer_of(load(says(0, prefix="student.") | says(1, prefix="teacher."), weights_key="teacher")) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: {"student": says(0), "teacher": says(1)}, "student, teacher. Name one with --weights-key"),
        (lambda: says(0, prefix="a.") | says(1, prefix="b."), "several sets of weights"),
        (lambda: says(0, layers=(1, 2, 1, 1)), "no place, the first being layer2.1"),
        (lambda: timm.create_model(SMALL, num_classes=0).state_dict(), "no class head"),
        (lambda: says(0, in_chans=4), "takes 4 channels"),
    ],
)
def test_weights_of_another_network_are_refused(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content())


def test_code_in_a_checkpoint_is_never_run(load, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    assert answer_of(load({"state_dict": says(2), "args": Trap()})) == 2
    with pytest.raises(InputError, match="code is never loaded"):
        load(Trap())
    assert not (tmp_path / "made").exists()
