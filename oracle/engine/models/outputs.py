"""This module turns whatever a network returns into class scores, in the way that probing it found to be right."""

import threading
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, fields, is_dataclass
from math import log
from typing import Any

import torch
from torch import Tensor, nn

from oracle.engine.calls import Call, Interceptor, logits_of

SQUASHES = ("softmax", "sigmoid")
LEAST_PROBABILITY, LEAST_ODDS = 1e-30, 1e-7
_turn = threading.RLock()  # not a field, as a reading is copied with its classifier


def named_outputs(output: Any, name: str = "") -> dict[str, Tensor]:
    """Return each tensor in a network's result, under its key, its field's name or its position from 0."""
    if isinstance(output, Tensor):
        return {name or "0": output}
    if is_dataclass(output) and not isinstance(output, Mapping):
        output = {each.name: getattr(output, each.name) for each in fields(output)}
    if isinstance(output, tuple | list):
        output = dict(zip(getattr(output, "_fields", range(len(output))), output, strict=True))
    parts = output.items() if isinstance(output, Mapping) else ()
    return {
        key: tensor for own, part in parts for key, tensor in named_outputs(part, f"{name}.{own}".lstrip(".")).items()
    }


def as_rows(tensor: Tensor, count: int) -> Tensor | None:
    """Return an output as (count, scores), whichever axes of length 1 it has or lost, or None if it is not that."""
    long = [size for size in tensor.shape if size != 1]
    if count > 1 and (not long or long.pop(0) != count):
        return None
    return tensor.reshape(count, -1) if len(long) < 2 and tensor.is_floating_point() and tensor.numel() else None


@dataclass(frozen=True)
class ScoreReading:
    """A score reading says how to get logits from a network. The default suits one that returns just those."""

    output: str = ""  # which of several outputs holds the scores
    final_squash: int | None = None  # the softmax or sigmoid to leave out, counting such calls from 0
    takes_log: bool = False  # the scores are shares that no single softmax made
    takes_log_odds: bool = False  # each score is a probability that no single sigmoid made
    stops_dropout: bool = False
    column: int | None = None  # the one score to keep, of a multi-label network's
    takes_turns: bool = False  # the network keeps tensors between its steps, which two passes at once would mix up

    def logits(self, network: nn.Module, inputs: Tensor) -> Tensor:
        """Return (N, classes) logits. One score z becomes the two classes -z / 2 and z / 2."""
        stops_dropout = self.stops_dropout and not network.training
        is_plain = self.final_squash is None and not stops_dropout
        with (
            _turn if self.takes_turns else nullcontext(),
            nullcontext() if is_plain else Calls(self.final_squash, stops_dropout=stops_dropout),
        ):
            result = network(inputs)
        scores = named_outputs(result)[self.output] if self.output else logits_of(result)
        if scores.dim() != 2 and (rows := as_rows(scores, len(inputs))) is not None:
            scores = rows
        if self.takes_log:
            return scores.clamp_min(LEAST_PROBABILITY).log()
        if self.takes_log_odds:
            scores = scores.logit(LEAST_ODDS)
        if self.column is not None:
            scores = scores[:, self.column : self.column + 1]
        return torch.cat([scores * -0.5, scores * 0.5], 1) if scores.shape[1:] == (1,) else scores


class Calls(Interceptor):
    """This interceptor leaves out one softmax or sigmoid, and dropout if asked to. It notes both."""

    def __init__(self, left_out: int | None = None, *, stops_dropout: bool = False) -> None:
        super().__init__()
        self._left_out, self._stops_dropout = left_out, stops_dropout
        self.squashes: list[str] = []
        self.has_live_dropout = False

    def handle(self, call: Call) -> Any:
        if call.name in SQUASHES:
            self.squashes.append(call.name)
            if len(self.squashes) - 1 == self._left_out:
                return call.argument(0, "input")
        elif "dropout" in call.name:
            self.has_live_dropout |= bool(call.argument(1, "p", 0.5) and call.argument(2, "training", True))
            if self._stops_dropout:
                return call.argument(0, "input")
        return call.run()


def lead_of(logits: Tensor, labels: Tensor) -> Tensor:
    """Return how far each label's log-odds lie above a guess's, as (N,). Unlike a probability, this never saturates."""
    others = logits.scatter(1, labels[:, None], -torch.inf).logsumexp(1) - log(logits.shape[1] - 1)
    return logits.gather(1, labels[:, None])[:, 0] - others
