"""This benchmark sets a black box's occlusion masks beside the default masks, on the same model and photographs."""

import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import click
import torch

import sightjury
from evalsite.cli.output import json_option, print_json, print_rows
from oracle.core.explanation import DEFAULT_EXPLANATION
from oracle.core.model_spec import ModelSpec
from oracle.core.runs.settings import RunSettings
from oracle.core.runs.summary import faithfulness
from oracle.engine.models.loading import load_classifier
from sightjury.feedback import Feedback
from sightjury.subjects import open_subject

TIMED_IMAGES = 16
SHOWN = ("area", "keep", "remove", "control_keep", "control_remove", "noise_floor", "chance_iou")


def measure(model: Any, images: torch.Tensor, **options: Any) -> dict[str, Any]:
    settings = RunSettings(("blur",), explanation=DEFAULT_EXPLANATION, controls=len(images))
    with open_subject(model, images, options, Feedback(), 0) as subject, subject.runner(settings) as runner:
        checks = faithfulness(subject.check_masks(runner, settings, pairs=0))
        timed, began = range(min(TIMED_IMAGES, len(images))), time.perf_counter()
        list(runner.decisions(timed, subject.read))
        each = (time.perf_counter() - began) / len(timed)
    assert checks
    return {"method": runner.facts.method, "ms_a_decision": round(1000 * each)} | checks.as_json()


@click.command()
@click.argument("photographs", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="resnet50.a1_in1k", show_default=True)
@click.option("--images", default=100, show_default=True, help="The last so many, by name.")
@json_option
def main(photographs: Path, model: str, images: int, as_json: bool) -> None:
    classifier = load_classifier(ModelSpec(model))
    framed = (classifier.framing.frame(path.read_bytes()) for path in sorted(photographs.iterdir())[-images:])
    tensors = torch.stack([torch.from_numpy(each).permute(2, 0, 1) for each in framed])
    warnings.simplefilter("ignore", sightjury.SightjuryWarning)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.onnx")
        torch.onnx.export(classifier.network, (classifier.mean_image(),), file, dynamo=False)
        normalising = {"mean": classifier.preprocessing.mean, "std": classifier.preprocessing.std}
        result = {"default": measure(model, tensors), "onnx": measure(file, tensors, **normalising)}
    cost = result["onnx"]["ms_a_decision"] / result["default"]["ms_a_decision"]
    if as_json:
        print_json(result | {"cost_over_default": cost})
        return
    rows = {key: "  ".join(f"{each[key]:8.3f}" for each in result.values()) for key in (*SHOWN, "ms_a_decision")}
    print_rows({"": " default      ONNX", **rows, "cost_over_default": f"{cost:.1f}"})


if __name__ == "__main__":
    main()
