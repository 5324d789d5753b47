"""This module runs a newly loaded network on a few inputs, to find out what it returns and whether it classifies."""

import re
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from oracle.core.errors import InputError, require_choice
from oracle.core.readers.as_read import listed
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.outputs import Calls, ScoreReading, as_rows, named_outputs

PROBES = 3
HEADS = ("fc", "classifier", "head", "heads", "head.fc", "heads.head")
FEWEST_FEATURES = 128  # a narrower output without a class head may still be a small model's scores
SCORE_NAMES = ("logits?", "(class_?)?(scores?|logits?)|cls|out(put)?s?|preds?|predictions?")
WEIGHS = re.compile(r"(Addmm|Mm|Bmm|Mv|Dot|Linear|Convolution|Cdist|EuclideanDist).*")
ACTIVATES = re.compile(r"(Relu|LeakyRelu|Gelu|Silu|Hardtanh|Hardswish|Elu|Mish|NativeLayerNorm|NativeGroupNorm).*")


class DoesNotRunError(InputError):
    """The network itself raised an error on inputs of this size."""


def probe(classifier: Classifier, title: str, *, output: str = "", class_count: int = 0) -> int:
    """Set how the classifier reads its network's scores, note that in its `as_read`, and return the number of classes.

    `output` is the user's choice among several outputs, and `class_count` the number of class names that they gave.
    """
    framing, notes = classifier.framing, classifier.as_read.notes
    noise = torch.rand(
        PROBES, framing.channels, framing.height, framing.width, generator=torch.Generator().manual_seed(0)
    )
    pixels = noise * torch.linspace(1, 0.3, PROBES).view(-1, 1, 1, 1)
    for module in classifier.modules():
        module.training = False  # a network may override `train` to stay in training
    with torch.random.fork_rng(devices=()):
        reading = _repeatable(classifier, pixels[:1], title)
        calls = Calls(stops_dropout=reading.stops_dropout)
        outputs = _outputs(classifier, pixels, calls, title)
    name, scores = _choose(outputs, title, output, class_count)
    if not scores.isfinite().all():
        raise InputError(f"{title} gives scores that are not finite. Check its weights.")
    if (step := outputs[name].grad_fn) and step.name().startswith(("Topk", "Sort")):
        raise InputError(
            f"{title} returns its scores sorted. It must return one for each class, in the classes' order."
        )
    classifier.gives_gradients, classifier.outputs = step is not None, scores.shape[1]
    _require_head(classifier, scores, title, is_stated=bool(output) or class_count == scores.shape[1])
    if len(outputs) > 1:
        reading = replace(reading, output=name)
        notes.append(f"Of its outputs {listed(list(outputs))}, the scores were taken from {name}.")
    with torch.no_grad():
        classifier.scores = _unsquashed(classifier, reading, pixels, scores.detach(), calls.squashes, title)
        together, alone = classifier(pixels), classifier(pixels[:1])
    if scores.shape[1] == 1:
        notes.append("It gives one score, which was read as the logit of class 1 against class 0.")
        if step is None and (scores == scores.round()).all():
            classifier.as_read.warnings.append(
                "It gives one whole number for an image. If that is a label, return each class's score instead."
            )
    if alone.shape != together[:1].shape:
        raise InputError(f"{title} does not give one row of scores for each input.")
    if not _is_close(alone, together[:1]):
        classifier.as_read.warnings.append(
            "Its scores for an input depend on the others in the batch, so results change with the batch size. "
            "Look for a softmax over axis 0, or a batch norm without running statistics."
        )
    classifier.as_read.layout = f"a classifier of {together.shape[1]:,} classes"
    return int(together.shape[1])


def _outputs(classifier: Classifier, pixels: Tensor, calls: Calls, title: str) -> dict[str, Tensor]:
    try:
        with torch.enable_grad(), calls:
            inputs = (pixels.clone().requires_grad_() - classifier.mean) / classifier.std
            return named_outputs(classifier.network(inputs))
    except Exception:  # a network that leaves torch for NumPy runs only without gradients
        calls.squashes.clear()
        return _plain_outputs(classifier, pixels, calls, title)


def _plain_outputs(classifier: Classifier, pixels: Tensor, calls: Calls, title: str) -> dict[str, Tensor]:
    try:
        with torch.no_grad(), calls:
            return named_outputs(classifier.network((pixels - classifier.mean) / classifier.std))
    except Exception as error:
        if len(pixels) > 1:
            raise InputError(f"{title} runs on one input, but not on a batch of {len(pixels)} ({error}).") from error
        raise DoesNotRunError(f"{type(error).__name__}: {str(error)[:300]}") from error


def _repeatable(classifier: Classifier, pixels: Tensor, title: str) -> ScoreReading:
    """Return the reading under which the network gives the same result every time."""
    calls = Calls(stops_dropout=True)
    first, kept = _plain_outputs(classifier, pixels, calls, title), _kept_tensors(classifier.network)
    second, kept_later = _plain_outputs(classifier, pixels, calls, title), _kept_tensors(classifier.network)
    if all(_is_close(first[name], second[name], 1e-5) for name in first):
        if calls.has_live_dropout:
            classifier.as_read.notes.append("Its dropout stays on outside training, and was switched off.")
        return ScoreReading(stops_dropout=calls.has_live_dropout, takes_turns=kept.keys() != kept_later.keys())
    raise InputError(
        f"{title} gives other scores each time it sees the same input. Something in it stays random outside "
        "training, such as noise or augmentation. Switch that off."
    )


def _kept_tensors(network: nn.Module) -> dict[int, Tensor]:
    """Return the tensors that the layers hold, alone or in a list or a dict, by their identity."""
    held = (value for layer in network.modules() for value in vars(layer).values())
    groups = (each.values() if isinstance(each, dict) else each if isinstance(each, list) else [each] for each in held)
    return {id(each): each for group in groups for each in group if isinstance(each, Tensor)}


def _choose(outputs: dict[str, Tensor], title: str, asked: str, class_count: int) -> tuple[str, Tensor]:
    """Return the name of the output that holds the class scores, and those as (inputs, scores)."""
    if asked:
        outputs = {asked: outputs[require_choice("output", asked, outputs)]}
    found = {name: rows for name, tensor in outputs.items() if (rows := as_rows(tensor, PROBES)) is not None}
    if not found:
        shapes = listed(
            [f"{tensor.dtype} {tuple(tensor.shape)}".removeprefix("torch.") for tensor in outputs.values()], 4
        )
        raise InputError(
            f"{title} is not a classifier, or has no class head: for {PROBES} inputs it returns "
            f"{shapes or 'no tensor'}, and not a row of class scores for each."
        )
    feeds_a_head = {node for rows in found.values() for node in _behind_weights(rows)}
    tests = [
        lambda name: re.fullmatch(SCORE_NAMES[0], name.lower()),
        lambda name: max(2, found[name].shape[1]) == class_count,
        lambda name: outputs[name].grad_fn not in feeds_a_head,
        lambda name: _ends_in_weights(found[name]),
        lambda name: found[name].shape[1] > 1,
        lambda name: (
            _are_shares(found[name]) or any(_is_squashed(found[other], found[name]) for other in found if other != name)
        ),
        lambda name: not any(_is_squashed(found[name], found[other]) for other in found if other != name),
        lambda name: re.fullmatch(SCORE_NAMES[1], name.lower()),
    ]
    names = list(found)
    for test in tests:
        names = list(filter(test, names)) or names if len(names) > 1 else names
    if len(names) > 1:
        options = listed([f"{name} ({found[name].shape[1]} values)" for name in names])
        raise InputError(
            f"{title} returns several outputs that could be its class scores: {options}. Name one with --output."
        )
    return names[0], found[names[0]]


def _is_squashed(scores: Tensor, logits: Tensor) -> bool:
    return any(_is_close(each, scores) for each in (logits.softmax(1), logits.log_softmax(1), logits.sigmoid()))


def _steps(node: Any) -> list[Any]:
    return [step for step, _ in node.next_functions if step is not None]


def _behind_weights(scores: Tensor) -> set[Any]:
    """Return the steps of the backward graph whose results pass through a weighted layer on their way to `scores`."""
    seen, waiting = set(), [(scores.grad_fn, False)] if scores.grad_fn else []
    while waiting:
        node, is_behind = entry = waiting.pop()
        if entry not in seen:
            seen.add(entry)
            waiting += [(step, is_behind or bool(WEIGHS.fullmatch(node.name()))) for step in _steps(node)]
    return {node for node, is_behind in seen if is_behind}


def _ends_in_weights(scores: Tensor) -> bool:
    """Tell whether a weighted layer made the scores with no activation after it. Without gradients, assume so."""
    seen, waiting = set(), [scores.grad_fn] if scores.grad_fn else []
    while waiting:
        if ACTIVATES.fullmatch((node := waiting.pop()).name()):
            return False
        if node not in seen and not WEIGHS.fullmatch(node.name()):
            seen.add(node)
            waiting += _steps(node)
    return True


def _require_head(classifier: Classifier, scores: Tensor, title: str, *, is_stated: bool) -> None:
    network, width = classifier.network, scores.shape[1]
    modules = dict(network.named_modules())
    is_cut = any(isinstance(modules.get(name), nn.Identity) for name in HEADS)
    is_embedding = (
        width > 2 and _is_close(scores.norm(dim=1), torch.ones(len(scores)), 1e-5) and not _are_shares(scores)
    )
    is_weighted = _ends_in_weights(scores) and not is_embedding
    linears = [layer for name, layer in modules.items() if isinstance(layer, nn.Linear) and "mlp" not in name]
    if is_stated or (is_weighted and any(layer.out_features == width for layer in linears)):
        return
    if getattr(network, "num_classes", None) == width and not is_cut:
        return
    cause = f"seems to have no class head: its {width:,} outputs look like features, and not like class scores."
    advice = "If they are classes, name them with --classes."
    if (
        getattr(network, "num_classes", None) == 0
        or is_cut
        or is_embedding
        or (not is_weighted and FEWEST_FEATURES <= width != 1000)
    ):
        raise InputError(f"{title} {cause} {advice}")
    if not is_weighted:
        classifier.as_read.warnings.append(f"It {cause} {advice}")


def _unsquashed(
    classifier: Classifier, reading: ScoreReading, pixels: Tensor, scores: Tensor, squashes: list[str], title: str
) -> ScoreReading:
    """Return the reading that gives logits where the network gives probabilities."""
    inputs, notes = (pixels - classifier.mean) / classifier.std, classifier.as_read.notes
    if _are_shares(scores.exp()) or _are_shares(scores):
        classifier.multi_label = False
    if squashes[-1:] == ["softmax"] and _are_shares(scores.exp()):
        logits = (trial := replace(reading, final_squash=len(squashes) - 1)).logits(classifier.network, inputs.clone())
        if _is_close(logits.softmax(1).log_softmax(1), scores, 1e-6):
            notes.append("It takes a log-softmax of probabilities, so the softmax before that was left out.")
            return trial
    if not (scores >= 0).all():
        return reading
    for at in reversed(range(len(squashes))[-4:]) if scores.max() <= 1 + 1e-5 else ():
        logits = (trial := replace(reading, final_squash=at)).logits(classifier.network, inputs.clone())
        if (
            squashes[at] == "softmax"
            and _is_close(logits.softmax(0), scores)
            and not _is_close(logits.softmax(1), scores)
        ):
            raise InputError(f"{title} ends in a softmax over the batch, axis 0. It must go over the classes, axis 1.")
        is_softmax = squashes[at] == "softmax" or scores.shape[1] == 1
        if _is_close(logits.softmax(1)[:, -scores.shape[1] :] if is_softmax else logits.sigmoid(), scores):
            notes.append(f"It returns probabilities, so its scores were taken from before its final {squashes[at]}.")
            classifier.multi_label = not is_softmax
            return replace(trial, takes_log=_are_shares(logits))  # a softmax is often applied twice
    if _are_shares(scores):
        notes.append("It returns probabilities, so their logarithms were taken as its scores.")
        return replace(reading, takes_log=True)
    if scores.max() <= 1 and _stays_from_0_to_1(classifier, reading, inputs):
        classifier.multi_label = True
        notes.append("Its scores stay from 0 to 1, so each was read as a probability, and its log-odds were taken.")
        return replace(reading, takes_log_odds=True)
    return reading


def _stays_from_0_to_1(classifier: Classifier, reading: ScoreReading, inputs: Tensor) -> bool:
    """Tell whether the scores do so on inputs far outside their range, as only probabilities do."""
    try:
        wild = named_outputs(classifier.network(torch.cat([inputs * 50, inputs * -50])))
    except Exception:  # a model may check its inputs' range, and then its usual scores are all that is known
        return True
    scores = wild[reading.output or next(iter(wild))]
    return bool(((scores >= 0) & (scores <= 1)).all())


def _are_shares(scores: Tensor) -> bool:
    """Tell whether each row holds shares of 1, or of 100."""
    adds_up = any(_is_close(scores.sum(1), torch.full((len(scores),), whole)) for whole in (1.0, 100.0))
    return scores.shape[1] > 1 and adds_up and bool((scores >= 0).all())


def _is_close(one: Tensor, other: Tensor, tolerance: float = 1e-3) -> bool:
    if one.shape != other.shape or not one.numel():
        return one.shape == other.shape
    one, other = one.detach().float().nan_to_num(), other.detach().float().nan_to_num()
    return bool((one - other).abs().max() <= tolerance * max(float(other.abs().max()), 1e-3))
