"""This module checks training, attacks and hardening on a device."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from benchmarks.checks import Check, Result
from benchmarks.gpu_agreement import CPU
from oracle.core.imaging.images import decode_pixels
from oracle.core.model_spec import TABLE_NETWORKS, ModelSpec
from oracle.core.precision import FULL
from oracle.core.readers.image_set import open_images
from oracle.core.readers.samples import sample_digits
from oracle.core.robustness.features import read_features
from oracle.core.robustness.settings import ATTACKS, AttackSettings
from oracle.engine.models.loading import load_classifier
from oracle.engine.models.small import ARCHITECTURES
from oracle.engine.models.tables import load_table_model, train_on_table
from oracle.engine.models.training import train
from oracle.engine.robustness.evaluation import evaluate
from oracle.engine.robustness.hardening import harden
from oracle.engine.robustness.targets import Target, image_target, table_target


class TrainingChecks:
    """These checks train, attack and harden small networks on scikit-learn's digits, as images and as a table."""

    def __init__(self, device: torch.device, folder: Path, *, count: int) -> None:
        self._device, self._folder, self._count = device, folder, count
        (folder / "digits.npz").write_bytes(sample_digits())
        with open_images(folder / "digits.npz") as digits:
            self._labels = [entry.label for entry in digits.entries[:count]]
            self._files = [digits.read_at(at) for at in range(len(self._labels))]
        rows = [[*decode_pixels(file).ravel(), label] for file, label in zip(self._files, self._labels, strict=True)]
        lines = [",".join(map(str, row)) for row in ([*(f"p{at}" for at in range(64)), "label"], *rows)]
        self._table = read_features(("digits.csv", "\n".join(lines).encode()))

    def __iter__(self) -> Iterator[Check]:
        for network in ("lenet5", *TABLE_NETWORKS):
            yield f"train {network}", partial(self._train, network)
        for network in ("lenet5", "mlp"):
            for attack in ATTACKS:
                yield f"attack {network} {attack}", partial(self._attack, network, attack)
            yield f"harden {network}", partial(self._harden, network, fresh=False)
            yield f"harden {network} fresh", partial(self._harden, network, fresh=True)
        yield "harden lenet5 bfloat16", partial(self._harden, "lenet5", fresh=True, precision="bfloat16")

    def other_networks(self) -> Iterator[Check]:
        """Yield the training of the networks that no other check needs. The deep ones are slow."""
        return ((f"train {name}", partial(self._train, name)) for name in ARCHITECTURES if name != "lenet5")

    def _train(self, network: str) -> Result:
        options: Result = {"epochs": 5, "seed": 0, "device": self._device, "on_progress": lambda done, total: None}
        first, second = (
            train(network, self._labels, self._files.__getitem__, **options)
            if network in ARCHITECTURES
            else train_on_table(network, self._table, **options)
            for _ in range(2)
        )
        (self._folder / f"{network}.safetensors").write_bytes(first.weights)
        return {"accuracy": first.accuracy.value, "repeatable": first.weights == second.weights}

    def _attack(self, network: str, attack: str) -> Result:
        ours, theirs = (
            evaluate(self._target(network, device), self._settings(attack)).trial.attempts.success.mean()
            for device in (self._device, CPU)
        )
        return {"success_rate": float(ours), "cpu_success_rate": float(theirs)}

    def _harden(self, network: str, *, fresh: bool, precision: str = FULL) -> Result:
        target, settings = self._target(network, self._device), replace(self._settings("pgd"), precision=precision)
        return {"accuracy": harden(target, ["8", "9"], settings, fresh=fresh).trained.accuracy.value}

    def _settings(self, attack: str) -> AttackSettings:
        return AttackSettings(attack, epsilon=0.1, steps=5, repeats=1, inputs=min(200, self._count // 5))

    def _target(self, network: str, device: torch.device) -> Target:
        spec = ModelSpec(weights=self._folder / f"{network}.safetensors")
        if network in TABLE_NETWORKS:
            return table_target(load_table_model(spec, self._table), device, self._table)
        names = [str(at) for at in range(len(self._files))]
        return image_target(load_classifier(spec), device, names, self._labels, self._files.__getitem__)
