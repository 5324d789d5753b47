"""This module reads each image's evidence for its predicted class at a model's inner layers.

Evidence is an activation times its multiplier, summed over channels. It has no term in the pixels themselves, so it
cannot follow a change that the network does not see.
"""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from oracle.core.errors import InputError
from oracle.engine.acceleration.fast_model import FastModel
from oracle.engine.attribution.deep_lift import COARSER, TOLERANCE
from oracle.engine.attribution.diagnosis import operations_without_rule
from oracle.engine.attribution.grids import Grid
from oracle.engine.attribution.held_rules import BY_NAME, FACTORS, PRODUCTS, QUOTIENTS
from oracle.engine.attribution.layer_passes import ImagePass, Reading, ReferencePass, totals, watch
from oracle.engine.attribution.layer_search import Layer, choose_layers, named_layers, readable_layers
from oracle.engine.attribution.redoing import Attribution, IncompleteAttributionError, joined
from oracle.engine.attribution.references import References
from oracle.engine.calls import DivergedError

SINK_NORM = 2  # times the median token's
TOKEN_POWER = 0.7  # a class token attends to a few of an object's patches, so their peaks are flattened
SAMPLED_FROM = 14  # on a grid with this many rows, a quarter of the cells give the median


class UnreadableLayersError(IncompleteAttributionError):
    title = "Evidence at inner layers"


def prepare(model: FastModel, example: Tensor, references: References, layers: Sequence[str]) -> "LayerEvidence":
    """Find the layers, or take the named ones, and try them on a fixed image. `model` must be the caller's own copy."""
    network = model.module.get_submodule("network")  # layers are named as in the user's own module
    readable = readable_layers(model.module, example, network)
    chosen = choose_layers(readable, example)
    if layers:
        usual = ",".join(layer.name for layer in chosen)
        suggested = f"These can be read: {usual}." if usual else "This model has none that can be read."
        chosen = named_layers(layers, network, readable, suggested)
    if not chosen:
        raise UnreadableLayersError("none of its layers gives a grid of cells that the whole image passes through")
    for layer in chosen:
        watch(network.get_submodule(layer.name), layer.name)
    probe = torch.rand(example.shape, generator=torch.Generator().manual_seed(0)).to(example)
    evidence = LayerEvidence(model, chosen, references, probe)
    idle = evidence.idle_layers(probe)
    if layers and idle:
        raise InputError(f"No evidence lies on the image at {idle[0]!r}, as after a transformer's last block.")
    if len(idle) in (0, len(chosen)):  # the probe may simply have switched every unit off
        return evidence
    return LayerEvidence(model, [layer for layer in chosen if layer.name not in idle], references, probe)


class LayerEvidence:
    """This callable returns images' logits and (N, 1, H, W) maps of their evidence. Threads may share it."""

    def __init__(self, model: FastModel, layers: Sequence[Layer], references: References, example: Tensor) -> None:
        self.layers = [layer.name for layer in layers]
        self._model, self._layers, self._references = model, layers, references
        self._reference = self._record(example) if references.constant else None
        self._drawing = [layer.placement.drawing(layer.grid.size, example) for layer in layers]

    def __call__(self, images: Tensor) -> Attribution:
        if len(images) > 1 and not self._reference:
            return joined([self(image) for image in images.split(1)])
        try:
            logits, evidence = self.read(images)
        except UnreadableLayersError as error:
            if len(images) == 1 or error.missed:
                raise
            # Some models mix the batch axis with others; one image alone always lines up with the reference.
            return joined([self(image) for image in images.split(1)])
        return Attribution(self._drawn(evidence), logits)

    def idle_layers(self, image: Tensor) -> list[str]:
        return [name for name, cells in zip(self.layers, self.read(image)[1], strict=True) if not cells.any()]

    def read(self, images: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the logits, and each layer's signed evidence as (N, rows, columns), once it is known to add up."""
        reference = self._reference or self._record(images)
        running = ImagePass(reference, len(images))
        try:
            logits, scores = running.run(self._model, images)
            if not logits.isfinite().all():
                raise InputError("The model's output is not finite. Check its weights and its preprocessing.")
            labels = logits.argmax(1)
            with torch.enable_grad():
                chosen = scores.gather(1, labels[:, None])[:, 0]
            running.back_from(chosen)
        except DivergedError:
            raise UnreadableLayersError("the operations it runs depend on the image") from None
        evidence = [_evidence(layer.grid, each) for layer, each in zip(self._layers, running.readings, strict=True)]
        change = chosen.detach() - reference.scores[0, labels]
        gaps, is_complete = self._gaps(running.readings, reference, change)
        if not is_complete.all():
            ruled = {*BY_NAME, *FACTORS, *PRODUCTS, *QUOTIENTS, "log_softmax"}
            names = [name for name in operations_without_rule(self._model.module, images[:1]) if name not in ruled]
            missed = f"its evidence misses the change in the logit by {(gaps / change.abs()).max():.1%}"
            error = UnreadableLayersError(f"it has no rule for {', '.join(names)}" if names else missed)
            error.found, error.missed = Attribution(self._drawn(evidence), logits), (~is_complete).tolist()
            raise error
        return logits, evidence

    def _record(self, image: Tensor) -> ReferencePass:
        try:
            return ReferencePass(self._model, self.layers, self._references(image))
        except DivergedError:
            raise UnreadableLayersError("the operations it runs depend on the image") from None

    def _gaps(self, readings: list[Reading], reference: ReferencePass, change: Tensor) -> tuple[Tensor, Tensor]:
        """Check at each layer that the evidence and the later held operations' shares give the change in the score.

        Return each image's widest gap, and whether rounding explains all of its gaps.
        """
        later, size, gaps, limits = torch.zeros_like(change), 10 * reference.scores.abs().max(), [], []
        for reading, before in zip(reversed(readings), reversed(reference.readings), strict=True):
            later, size = later + sum(reading.shares), size + sum(10 * share.abs() for share in reading.shares)
            multipliers = torch.zeros_like(reading.activations) if reading.multipliers is None else reading.multipliers
            parts = (reading.activations - before.activations).mul_(multipliers)
            gaps.append((totals(parts, len(change)) + later - change).abs())
            # Where the score hardly changes, rounding alone would pass a purely relative limit.
            limits.append(TOLERANCE * change.abs() + 1e-5 * (totals(parts.abs_(), len(change)) + size))
        found = torch.stack(gaps)
        return found.amax(0), (found <= torch.stack(limits) * (COARSER if self._model.is_coarse else 1)).all(0)

    def _drawn(self, evidence: list[Tensor]) -> Tensor:
        """Average the layers' evidence at the image's size. Each size of grid weighs by its number of rows."""
        alike, total = Counter(layer.grid.size for layer in self._layers), torch.zeros(())
        for layer, cells, (down, across) in zip(self._layers, evidence, self._drawing, strict=True):
            size = cells.abs().mean((1, 2), keepdim=True).clamp(min=1e-30)
            total = total + down @ (cells / size * layer.grid.size[0] / alike[layer.grid.size]) @ across
        return total[:, None]


def _evidence(grid: Grid, reading: Reading) -> Tensor:
    """Return (N, rows, columns) evidence for how each cell differs from the image's median cell.

    What all cells have in common says nothing of where the evidence lies, and would light up a plain background.
    """
    activations = grid.cells(reading.activations).to(torch.promote_types(reading.activations.dtype, torch.float32))
    if reading.multipliers is None:
        return torch.zeros_like(activations[..., 0])
    step = 2 if min(grid.size) >= SAMPLED_FROM else 1
    usual = _median_cell(activations[:, ::step, ::step].flatten(1, 2))[:, None, None]
    cells: Tensor = torch.linalg.vecdot(grid.cells(reading.multipliers).to(activations), activations - usual)
    if not grid.extra_tokens:
        return cells
    cells = _without_sinks(cells, activations.norm(dim=3))
    return cells.sign() * cells.abs() ** TOKEN_POWER


def _median_cell(cells: Tensor) -> Tensor:
    """Return the lower median of (N, cells, channels) values, as (N, channels). On a CPU, NumPy sorts far faster."""
    if not cells.is_cpu:
        return cells.median(1).values
    rows = cells.mT.clone(memory_format=torch.contiguous_format).numpy()
    rows.sort()
    return torch.from_numpy(rows[..., (cells.shape[1] - 1) // 2].copy())


def _without_sinks(cells: Tensor, norms: Tensor) -> Tensor:
    """Give each attention sink its neighbours' mean evidence.

    A vision transformer parks what it knows of the whole image in a few background patches, whose norms stand out.
    """
    ordinary = (norms <= SINK_NORM * norms.flatten(1).median(1).values[:, None, None]).to(cells)
    nearby = F.avg_pool2d(cells * ordinary, 3, 1, 1) / F.avg_pool2d(ordinary, 3, 1, 1).clamp(min=1e-6)
    return torch.where(ordinary > 0, cells, nearby)
