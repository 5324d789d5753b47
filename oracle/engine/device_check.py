"""This module tries a device with one small decision, and says what it found."""

import time

import torch

from oracle.core.errors import InputError
from oracle.core.explanation import DEFAULT_EXPLANATION
from oracle.core.iou import iou
from oracle.core.readers.limits import gigabytes
from oracle.core.readers.samples import sample_crops
from oracle.engine.attribution.explainer import Decisions, Explainer
from oracle.engine.devices import describe_device, memory_of, pick_device
from oracle.engine.models.classifier import Classifier, Preprocessing
from oracle.engine.models.small import ARCHITECTURES
from oracle.engine.precision import full_precision, is_native
from oracle.engine.tensors import to_tensor

NETWORK, LEAST_IOU, MOST_PROBABILITY_GAP = "photo-cnn", 0.9, 1e-3


def check_device(name: str) -> str:
    """Describe the device that `name` chooses. Raise InputError if one cannot be used, or disagrees with the CPU."""
    passed_over: list[str] = []
    device = pick_device(name, passed_over.append)
    memory, title = memory_of(device), describe_device(device)
    found, seconds = _decision(device)
    facts = [f"{title}, {gigabytes(memory)}" if memory else title, f"a small decision took {1000 * seconds:.0f} ms"]
    if device.type != "cpu":
        expected, _ = _decision(torch.device("cpu"))
        overlap = iou(found.masks[0].cpu().numpy(), expected.masks[0].numpy()) or 0
        gap = float((found.probabilities.cpu() - expected.probabilities).abs().max())
        if overlap < LEAST_IOU or not gap <= MOST_PROBABILITY_GAP:
            raise InputError(
                f"{title} disagrees with the CPU: the masks' IoU is {overlap:.2f}, "
                f"and the probabilities differ by {gap:.2g}."
            )
        facts.append(f"its mask has an IoU of {overlap:.2f} with the CPU's")
    facts.append(f"bfloat16 is {'native' if is_native(torch.bfloat16, device) else 'imitated, and slow'}")
    summary = f"{'; '.join(facts)}; torch {torch.__version__}"
    if passed_over:
        raise InputError(f"{' '.join(passed_over)} In use: {summary}.")
    return summary


def _decision(device: torch.device) -> tuple[Decisions, float]:
    """Return an untrained network's decision on a sample photograph, and the seconds that it took once warm."""
    blueprint = ARCHITECTURES[NETWORK]
    with torch.random.fork_rng(devices=()):
        torch.default_generator.manual_seed(0)
        classifier = Classifier(blueprint.build(10), Preprocessing(blueprint.framing)).eval().to(device)
    image = to_tensor([blueprint.framing.frame(next(iter(sample_crops().values())))], device)
    with full_precision():
        explainer = Explainer(classifier, DEFAULT_EXPLANATION)
        explainer.decide(image)
        start = time.perf_counter()
        return explainer.decide(image), time.perf_counter() - start
