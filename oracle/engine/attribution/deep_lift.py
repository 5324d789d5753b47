"""This module runs DeepLIFT on unmodified models.

One pass on the reference is recorded, and each batch then takes one pass forward and one back.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from oracle.core.errors import InputError
from oracle.engine.acceleration.fast_model import FastModel
from oracle.engine.attribution.diagnosis import operations_without_rule
from oracle.engine.attribution.redoing import Attribution as Attribution
from oracle.engine.attribution.redoing import IncompleteAttributionError as IncompleteAttributionError
from oracle.engine.attribution.redoing import completed, joined
from oracle.engine.attribution.references import References
from oracle.engine.attribution.rules import DeepLiftRule, rule_for
from oracle.engine.batching import Batcher
from oracle.engine.calls import Call, DivergedError, Interceptor
from oracle.engine.models.copies import in_double
from oracle.engine.precision import full_precision

TOLERANCE = 1e-3
COARSER = 20  # in 16 bits, the limits of the completeness check are this many times as wide
CPU_BATCH_PIXELS = 224 * 224  # larger batches fall out of the cache and run slower


def deeplift(model: nn.Module, inputs: Tensor, reference: Tensor, targets: Tensor) -> Tensor:
    """Return each input value's share of the change in its target's logit from the reference.

    The inputs and the result are (N, C, H, W), the reference is (1, C, H, W) and the targets are (N,). Every image's
    shares are checked to add up; IncompleteAttributionError names the operation where they do not.
    """
    if any(layer.training for layer in model.modules()):
        raise InputError("The model is in training mode. Call model.eval() first.")
    if reference.shape != (1, *inputs.shape[1:]):
        raise InputError(f"The reference must have shape {(1, *inputs.shape[1:])}, not {tuple(reference.shape)}.")
    targets = torch.as_tensor(targets, device=inputs.device).long()
    if targets.shape != inputs.shape[:1]:
        raise InputError(f"There must be one target for each of the {len(inputs)} inputs.")
    if not len(inputs):
        return torch.zeros_like(inputs)
    size = max(1, CPU_BATCH_PIXELS // inputs[0, 0].numel()) if inputs.device.type == "cpu" else 64
    with torch.inference_mode(False), full_precision():
        inputs, reference, targets = inputs.clone(), reference.to(inputs, copy=True), targets.clone()
        explainer = DeepLift(FastModel(model, reference), reference)

        def finer(image: Tensor, target: Tensor) -> Attribution:
            exact = reference.cpu().double()
            return DeepLift(FastModel(in_double(model), exact), exact).attribute(image.cpu().double(), target.cpu())

        return Batcher(size).joined(lambda *batch: completed(explainer.attribute, finer, *batch).maps, inputs, targets)


def prepare(model: FastModel, example: Tensor, references: References) -> Callable[[Tensor], Attribution]:
    """Return a function that explains each image's predicted class, or raise IncompleteAttributionError.

    DeepLIFT is tried on a fixed image, so that every worker of a run comes to the same answer.
    """
    probe = torch.rand(example.shape, generator=torch.Generator().manual_seed(0)).to(example)
    if names := operations_without_rule(model.module, probe):
        raise IncompleteAttributionError(f"it has no rule for {', '.join(names)}")
    deep_lift = DeepLift(model, references(probe))
    deep_lift.attribute(probe)
    if references.constant:
        return deep_lift.attribute

    def attribute_each(images: Tensor) -> Attribution:
        pairs = zip(images.split(1), references(images).split(1), strict=True)
        return joined([DeepLift(model, reference).attribute(image) for image, reference in pairs])

    return attribute_each


class DeepLift:
    """This explainer computes one reference's activations once and keeps them. Several threads may use it at once."""

    def __init__(self, model: FastModel, reference: Tensor) -> None:
        self._model = model
        self._reference = reference.detach()
        with torch.enable_grad(), _Recording() as recording:
            self._reference_logits = model.logits(self._reference.clone().requires_grad_()).detach()
        self._rules = recording.rules

    def attribute(self, inputs: Tensor, targets: Tensor | None = None) -> Attribution:
        """Explain each image's target. Without `targets`, explain its predicted class in the pass that predicts it."""
        try:
            return self._attribute(inputs, targets)
        except DivergedError:
            if len(inputs) == 1:
                raise IncompleteAttributionError("the operations it runs depend on the image") from None
        # Some models mix the batch axis with others; one image alone always lines up with the reference.
        parts = [
            self.attribute(inputs[at : at + 1], None if targets is None else targets[at : at + 1])
            for at in range(len(inputs))
        ]
        return joined(parts)

    def _attribute(self, inputs: Tensor, targets: Tensor | None) -> Attribution:
        inputs = inputs.detach().requires_grad_()
        with torch.enable_grad():
            with _Replay(iter(self._rules)):
                logits = self._model(inputs)
            if not logits.requires_grad:
                raise IncompleteAttributionError("no gradient flows from its output to its input")
            targets = logits.argmax(1) if targets is None else targets
            chosen = logits.gather(1, targets[:, None])[:, 0]
            [multipliers] = torch.autograd.grad(chosen.sum(), inputs, materialize_grads=True)
        maps, logits = multipliers * (inputs.detach() - self._reference), logits.detach()
        self._require_complete(maps, logits, chosen.detach() - self._reference_logits[0, targets])
        return Attribution(maps, logits)

    def _require_complete(self, maps: Tensor, logits: Tensor, change: Tensor) -> None:
        values = maps.flatten(1)
        gap = (values.sum(1) - change).abs()
        # Where the logit hardly changes, rounding alone would pass a purely relative limit.
        rounding = 1e-6 * values.abs().sum(1) + 1e-5 * logits.abs().amax(1)
        is_complete = gap <= (TOLERANCE * change.abs() + rounding) * (COARSER if self._model.is_coarse else 1)
        if is_complete.all():
            return
        if not logits.isfinite().all():
            raise InputError("The model's output is not finite. Check its weights and its preprocessing.")
        names = operations_without_rule(self._model.module, self._reference)
        missed = f"its attributions miss the change in the logit by {(gap / change.abs()).max():.1%}"
        error = IncompleteAttributionError(f"it has no rule for {', '.join(names)}" if names else missed)
        error.found, error.missed = Attribution(maps, logits), (~is_complete).tolist()
        raise error


class _Recording(Interceptor):
    def __init__(self) -> None:
        super().__init__()
        self.rules: list[tuple[Callable[..., Any], DeepLiftRule]] = []

    def handle(self, call: Call) -> Any:
        if rule := rule_for(call):
            self.rules.append((call.function, rule(call)))
        return call.run()


class _Replay(Interceptor):
    """A replay applies the recorded rules in their order, so an activation that a model uses twice gets two."""

    def __init__(self, rules: Iterator[tuple[Callable[..., Any], DeepLiftRule]]) -> None:
        super().__init__()
        self._rules = rules

    def handle(self, call: Call) -> Any:
        if rule_for(call) is None:
            return call.run()
        function, rule = next(self._rules, (None, None))
        if rule is None or function != call.function:
            raise DivergedError
        return rule.apply(call)
