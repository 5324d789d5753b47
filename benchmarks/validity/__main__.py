"""This module is the command that runs the validity benchmark, with the paper's masks beside the default ones."""

from pathlib import Path
from typing import Any

import click
import yaml

from benchmarks.validity.blind import measure_blind
from benchmarks.validity.planted import Task, best_threshold, learned, measure_planted
from benchmarks.validity.pretrained import follow, measure_prediction, measure_randomised, measure_rates
from benchmarks.validity.running import EXPLANATIONS, pooled
from benchmarks.validity.steered import measure_steering, measure_study
from evalsite.cli.output import json_option, print_json, warn
from oracle.core.model_spec import ModelSpec
from oracle.core.readers.image_set import open_images
from oracle.core.readers.samples import sample_crops
from oracle.engine.models.loading import load_classifier

PARTS = ("blind", "planted", "randomised", "rates", "steering", "study")
SMALL_MODEL = "resnet18.a1_in1k"
MODELS = ("resnet50.a1_in1k", "convnext_tiny.fb_in1k", "vit_small_patch16_224.augreg_in21k_ft_in1k")
EXACTLY_BLIND = ("brightness", "contrast", "shift")
ON_GREY = ("tag", "ruler", "watermark")
PATH = click.Path(exists=True, path_type=Path)


def photographs_in(path: Path | None, count: int) -> list[bytes]:
    if path is None:
        return list(sample_crops().values())[:count]
    with open_images(path) as found:
        return [found.read(entry) for entry in found.entries[-count:]]


def blind(images: Path | None) -> dict[str, Any]:
    found = measure_blind(load_classifier(ModelSpec(SMALL_MODEL)), photographs_in(images, 60))
    return {"false_alarm_rate": pooled([found[name]["default"] for name in EXACTLY_BLIND]), "blind": found}


def planted(tuning: Path | None, digits: Path | None, small_photographs: Path | None) -> dict[str, Any]:
    found = measure_planted(Task.read(digits, "lenet5") if digits else Task.digits(), ON_GREY)
    found |= measure_planted(Task.crops(), ["tag", "watermark", "frame"])
    if small_photographs:
        found |= measure_planted(Task.read(small_photographs, "photo-cnn"), ["ruler"])
    result = {
        "planted_found": pooled([case["planted"]["default"] for case in learned(found)]),
        "twin_flagged": pooled([case["twin"]["default"] for case in found.values()]),
        "planted": found,
    }
    if tuning:
        result["threshold"] = best_threshold(measure_planted(Task.read(tuning, "lenet5"), ON_GREY, tuning=True))
    return result


def pretrained(names: tuple[str, ...], images: Path | None, parts: tuple[str, ...]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    followed = []
    for name in names:
        warn(f"Testing {name}...")
        model, own = load_classifier(ModelSpec(name)), result.setdefault(name, {})
        # On a transformer the paper's masks need Integrated Gradients, at about 70 times the cost of inference.
        kinds = list(EXPLANATIONS) if name.startswith("resnet") else ["default"]
        for kind in kinds:
            if "randomised" in parts:
                own.setdefault("randomised", {})[kind] = measure_randomised(model, photographs_in(images, 20), kind)
            if "rates" in parts:
                own.setdefault("rates", {})[kind], pairs = measure_rates(model, photographs_in(images, 75), kind)
                followed += [follow(model, pairs)] if kind == "default" else []
        if "steering" in parts:
            own["steering"] = measure_steering(model, photographs_in(images, 30))
    return {"models": result} | ({"later_label_change": measure_prediction(followed)} if followed else {})


@click.command()
@click.option("--images", type=PATH, help="Photographs; each part takes the last few. [default: the sample crops]")
@click.option(
    "--digits", type=PATH, help="Labelled grey images to plant shortcuts in. [default: scikit-learn's digits]"
)
@click.option("--small-photographs", type=PATH, help="Labelled colour images to plant a shortcut in as well.")
@click.option("--tuning", type=PATH, help="Other labelled grey images, on which to choose the threshold.")
@click.option("--model", "models", multiple=True, default=MODELS, show_default=True)
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS[:-1], show_default=True)
@json_option
def main(
    images: Path | None, models: tuple[str, ...], parts: tuple[str, ...], as_json: bool, **sets: Path | None
) -> None:
    """Measure whether the oracle's defects are real."""
    result: dict[str, Any] = {}
    if "blind" in parts:
        warn("Testing models that cannot see a mutation...")
        result |= blind(images)
    if "planted" in parts:
        warn("Training and testing models with planted shortcuts...")
        result |= planted(**sets)
    if {"randomised", "rates", "steering"} & set(parts):
        result |= pretrained(models, images, parts)
    if "study" in parts:
        warn("Making the pairs for a study...")
        result["study"] = measure_study(load_classifier(ModelSpec(SMALL_MODEL)), photographs_in(images, 200))
    if as_json:
        print_json(result)
    else:
        click.echo(yaml.dump(result, sort_keys=False))


if __name__ == "__main__":
    main()
