"""This module finds the layers of an unmodified model at which evidence can be read, and chooses among them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn

from oracle.core.errors import InputError
from oracle.engine.attribution.grids import Grid, Placement
from oracle.engine.calls import Call, Interceptor, tensors_in

WEIGHTED = frozenset({"conv1d", "conv2d", "linear", "multi_head_attention_forward"})
# Earlier layers follow edges and cost more of the backward pass. Coarser ones cannot outline an object.
SHALLOWEST = 0.44  # as a share of the convolutions and linear maps; a ResNet-50's second stage ends at 0.45
WIDEST_CELL, FEWEST_CELLS, ENOUGH_CELLS = 16, 4, 12  # in pixels, and in cells along a side
MOST_LAYERS = 8
LEAST_LOCALITY = 1.1


@dataclass(frozen=True)
class Layer:
    """A layer here is a module that runs once, whose output is a grid, and that no path through the model bypasses."""

    name: str
    depth: int  # the convolutions and linear maps that have run by its end
    grid: Grid
    placement: Placement


def readable_layers(module: nn.Module, example: Tensor, network: nn.Module) -> list[Layer]:
    """Return the layers of `network`, a part of `module`, at which evidence can be read, in their order."""
    generator, (height, width) = torch.Generator().manual_seed(0), example.shape[2:]
    plain = example + 0.05 * torch.randn(example.shape, generator=generator).to(example)
    noise = torch.rand(example.shape, generator=generator).round().to(example)
    marked = plain.clone()
    marked[..., : height // 2, width // 2 :] = noise[..., : height // 2, width // 2 :]
    first, second = _Trace.of(module, network, plain), _Trace.of(module, network, marked)
    others = {each.name: each.value for each in second.outputs}
    found = []
    for output in first.bottlenecks():
        if len(output.value) == 1 and output.name in others and others[output.name].shape == output.value.shape:
            change = others[output.name] - output.value
            scores = {grid: grid.locality(change) for grid in Grid.readings(change.shape, (height, width))}
            if scores and max(scores.values()) >= LEAST_LOCALITY:
                grid = max(scores, key=scores.__getitem__)
                found.append(Layer(output.name, output.depth, grid, output.placement))
    return found


def choose_layers(readable: Sequence[Layer], example: Tensor) -> list[Layer]:
    """Choose the layers from the middle of the network on, for as long as their grids are fine enough."""
    learned = [layer for layer in readable if layer.depth]
    if not learned:
        return []
    fewest = min(max(FEWEST_CELLS, min(example.shape[2:]) / WIDEST_CELL - 1), ENOUGH_CELLS)
    fine = [layer for layer in learned if min(layer.grid.size) >= fewest] or learned[:1]
    deep = _ends([layer for layer in fine if layer.depth >= SHALLOWEST * learned[-1].depth]) or _ends(fine)[-1:]
    if len({layer.grid.size for layer in deep}) == 1:  # one grid alone would give blunt outlines
        deep = _ends([layer for layer in fine if layer.grid.size > deep[0].grid.size])[-1:] + deep
    if len(deep) <= MOST_LAYERS:
        return deep
    return [deep[round(at * (len(deep) - 1) / (MOST_LAYERS - 1))] for at in range(MOST_LAYERS)]


def _ends(layers: Sequence[Layer]) -> list[Layer]:
    """Keep one layer between each two weighted operations: the last, or a module around it with the same grid."""
    ends = []
    for _, group in groupby(layers, lambda layer: layer.depth):
        *earlier, last = group
        alike = [last, *(layer for layer in reversed(earlier) if layer.grid.size == last.grid.size)]
        ends.append(min(alike, key=lambda layer: layer.name.count(".")))
    return ends


def named_layers(names: Sequence[str], module: nn.Module, readable: Sequence[Layer], suggested: str) -> list[Layer]:
    """Return the layers that the user named, in the order in which they run, or say why one cannot be read."""
    known, usable = dict(module.named_modules()), {layer.name for layer in readable}
    for name in names:
        if name not in known:
            close = get_close_matches(name, sorted(usable), n=3)
            hint = f"Did you mean {' or '.join(close)}?" if close else suggested
            raise InputError(f"The model has no layer called {name!r}. {hint}")
        if name not in usable:
            raise InputError(
                f"Evidence cannot be read at {name!r}. A layer has to run once, give a grid of cells over the image, "
                f"and have no path around it, as the inside of a residual block has. {suggested}"
            )
    return [layer for layer in readable if layer.name in names]


@dataclass(frozen=True)
class _Output:
    name: str
    value: Tensor
    identity: int
    finished: int  # the number of calls by then
    depth: int
    placement: Placement


@dataclass
class _Life:
    tensor: Tensor  # an id is only unique while its tensor lives
    placement: Placement
    made: int
    last_used: int = 0


class _Trace(Interceptor):
    """A trace notes when each value that comes from the image is made and last used, and what each module returns."""

    def __init__(self, inputs: Tensor) -> None:
        super().__init__()
        self.outputs: list[_Output] = []
        self._lives = {id(inputs): _Life(inputs, Placement(), 0)}
        self._calls = self._depth = 0
        self._paused = False

    @classmethod
    def of(cls, module: nn.Module, network: nn.Module, inputs: Tensor) -> "_Trace":
        inputs = inputs.clone()
        trace = cls(inputs)
        # A scripted module takes no hooks, and its calls cannot be seen.
        layers = {
            name: layer for name, layer in network.named_modules() if not isinstance(layer, torch.jit.ScriptModule)
        }
        hooks = [layer.register_forward_hook(partial(trace._note, name)) for name, layer in layers.items() if name]
        try:
            with torch.no_grad(), trace:
                module(inputs)
        finally:
            for hook in hooks:
                hook.remove()
        return trace

    def handle(self, call: Call) -> Any:
        result = call.run()
        sources = [self._lives[id(tensor)] for tensor in call.tensors() if id(tensor) in self._lives]
        results = tensors_in(call.args[0] if call.name == "setitem" else result)
        if sources and results and not self._paused:
            self._calls += 1
            self._depth += call.name in WEIGHTED
            for life in sources:
                life.last_used = self._calls
            for tensor in results:
                self._lives.setdefault(id(tensor), _Life(tensor, sources[0].placement.after(call, tensor), self._calls))
        return result

    def bottlenecks(self) -> list[_Output]:
        """Return the outputs after which no earlier value is used again, of the modules that ran once."""
        runs = Counter(output.name for output in self.outputs)
        return [
            output
            for output in self.outputs
            if runs[output.name] == 1
            and [key for key, life in self._lives.items() if life.made <= output.finished < life.last_used]
            == [output.identity]
        ]

    def _note(self, name: str, layer: nn.Module, inputs: object, output: object) -> None:
        for tensor in tensors_in(output)[:1]:
            if life := self._lives.get(id(tensor)):
                self._paused = True
                value = tensor.clone()  # a later operation may overwrite it
                self._paused = False
                self.outputs.append(_Output(name, value, id(tensor), self._calls, self._depth, life.placement))
