"""This module compares the success rates of our four attacks with Foolbox's, at the same settings.

Usage: python -m benchmarks.attacks DATA --json

DATA is labelled 28 x 28 images, such as Fashion-MNIST. A LeNet-5 is trained on it first.
"""

import tempfile
import time
from pathlib import Path
from typing import Any

import click
import foolbox
import torch

from evalsite.cli.model_options import reading
from evalsite.cli.output import json_option, print_json, print_rows, seed_option
from oracle.core.model_spec import ModelSpec
from oracle.core.robustness.settings import ATTACKS, AttackSettings
from oracle.engine.models.loading import load_classifier
from oracle.engine.models.training import train
from oracle.engine.robustness.attacking import CW_SEARCH, attack_inputs
from oracle.engine.robustness.targets import Target, image_target
from oracle.engine.tensors import rounded

LEVELS = (2, 4, 8, 16)
STEPS = 20


def foolbox_attack(name: str) -> Any:
    stride = 2.5 / STEPS
    return {
        "fgsm": foolbox.attacks.FGSM(),
        "bim": foolbox.attacks.LinfBasicIterativeAttack(rel_stepsize=stride, steps=STEPS),
        "pgd": foolbox.attacks.LinfPGD(rel_stepsize=stride, steps=STEPS),
        "cw": foolbox.attacks.L2CarliniWagnerAttack(
            CW_SEARCH["rounds"],
            STEPS,
            CW_SEARCH["learning_rate"],
            initial_const=CW_SEARCH["first_constant"],
            abort_early=False,
        ),
    }[name]


def compare(target: Target, inputs: list[int], name: str, seed: int) -> list[dict[str, Any]]:
    values, labels = target.load(inputs), torch.from_numpy(target.labels[inputs])
    # Our C&W budget is a root mean square, whereas Foolbox's is an L2 norm.
    budgets = [level / 255 * (target.size**0.5 if name == "cw" else 1) for level in LEVELS]
    _, found, fooled = foolbox_attack(name)(
        foolbox.PyTorchModel(target.model, (0, 1), "cpu"), values, labels, epsilons=budgets
    )
    rows = []
    for level, changed, success in zip(LEVELS, found, fooled, strict=True):
        began = time.perf_counter()
        ours = attack_inputs(
            target, target.model, inputs, AttackSettings(name, level / 255, STEPS, 1, seed=seed), lambda *_: None
        )
        rows.append(
            {
                "attack": name,
                "levels": level,
                "ours": float(ours.attempts.success.mean()),
                "foolbox": float(success.float().mean()),
                "foolbox_in_8_bits": float((target.model(rounded(changed)).argmax(1) != labels).float().mean()),
                "our_seconds": round(time.perf_counter() - began, 2),
            }
        )
    return rows


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--inputs", default=500, help="Held-out images that the model gets right.")
@seed_option
@json_option
def main(data: Path, inputs: int, seed: int, as_json: bool) -> None:
    torch.manual_seed(seed)
    with reading(data) as images, tempfile.TemporaryDirectory() as folder:
        names, labels = [each.name for each in images.entries], [each.label for each in images.entries]
        weights, cpu = Path(folder, "lenet5.safetensors"), torch.device("cpu")
        weights.write_bytes(train("lenet5", labels, images.read_at, epochs=10, seed=seed, device=cpu).weights)
        target = image_target(load_classifier(ModelSpec(weights=weights)), cpu, names, labels, images.read_at)
        held = sorted(target.split(seed)[0])
        right = [
            at for at, label in zip(held, target.predict(target.model, held), strict=True) if label == target.labels[at]
        ]
        rows = [row for name in ATTACKS for row in compare(target, right[:inputs], name, seed)]
    shortfall = max(100 * (row["foolbox"] - row["ours"]) for row in rows)
    if as_json:
        print_json({"largest_shortfall_points": shortfall, "inputs": len(right[:inputs]), "attacks": rows})
    else:
        print_rows(
            {f"{row['attack']} {row['levels']}/255": f"{row['ours']:.1%} against {row['foolbox']:.1%}" for row in rows}
        )


if __name__ == "__main__":
    main()
