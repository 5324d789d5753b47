"""This module wraps models that give scores and nothing else: ONNX files, and functions."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from oracle.core.errors import InputError
from oracle.core.provenance import digest_of
from oracle.core.readers.as_read import listed
from oracle.engine.extras import import_extra
from oracle.engine.models.evaluation_mode import in_evaluation_mode
from oracle.engine.user_code import run_alone

INPUT_TYPES = {f"tensor({name})": kind for name, kind in (("float", "f4"), ("float16", "f2"), ("double", "f8"))}
GREY_LEVELS = "tensor(uint8)"


class BlackBox(nn.Module):
    """A black box takes (N, C, H, W) images on any device, and returns scores without gradients on the same one."""

    def forward(self, images: Tensor) -> Any:
        return _as_tensors(self.answer(images.detach().cpu().contiguous()), images.device)

    def answer(self, images: Tensor) -> object:
        raise NotImplementedError

    def __deepcopy__(self, memo: object) -> Self:
        return self


class FunctionModel(BlackBox):
    def __init__(self, function: Callable[[Tensor], object]) -> None:
        super().__init__()
        self._call = in_evaluation_mode(function)

    def answer(self, images: Tensor) -> object:
        def call() -> object:
            with torch.no_grad():
                return self._call(images)

        return run_alone(call)


class OnnxModel(BlackBox):
    """An ONNX model runs on the CPU. `shape` is its input's channels, height and width, each None if it is free."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._session, self.digest = _open(path), digest_of([path.read_bytes()])
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in (*INPUT_TYPES, GREY_LEVELS):
            taken = listed([f"{each.name} ({each.type}, {each.shape})" for each in inputs])
            raise InputError(f"{path.name} must take one batch of images with four axes, but it takes {taken}.")
        [self._input] = inputs
        self._batch, *sizes = (size if isinstance(size, int) and size > 0 else None for size in self._input.shape)
        self.channels_last = sizes[2] in (1, 3) and sizes[0] not in (1, 3)
        self.takes_grey_levels = self._input.type == GREY_LEVELS
        self.shape = (sizes[2], sizes[0], sizes[1]) if self.channels_last else (sizes[0], sizes[1], sizes[2])

    def answer(self, images: Tensor) -> object:
        values = (images.permute(0, 2, 3, 1) if self.channels_last else images).numpy()
        values = (values * 255).round().clip(0, 255) if self.takes_grey_levels else values
        values = values.astype(INPUT_TYPES.get(self._input.type, "u1"), order="C")
        size, names = self._batch or len(values), [each.name for each in self._session.get_outputs()]
        # A graph that was exported for one batch size gets whole batches of that size, filled up with repeats.
        batches = (np.resize(values[at : at + size], (size, *values.shape[1:])) for at in range(0, len(values), size))
        parts = zip(*(self._session.run(names, {self._input.name: batch}) for batch in batches), strict=True)
        return {
            name: np.concatenate(own)[: len(values)]
            for name, own in zip(names, parts, strict=True)
            if isinstance(own[0], np.ndarray) and own[0].shape[:1] == (size,)
        }


def _open(path: Path) -> Any:
    runtime = import_extra("onnxruntime", "onnx", "An ONNX model")
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1  # each core already has an image of its own
    options.log_severity_level = 4
    try:
        return runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # the runtime's errors share no base class
        cause = str(error).replace(str(path), path.name).replace(f"{path.parent}/", "").strip()[:300]
        if "external" in cause.lower() or "No such file" in cause:
            cause = "it keeps its weights in another file, which is not beside it. Export it with external_data=False"
        raise InputError(f"{path.name} cannot be loaded as an ONNX model: {cause.rstrip('.')}.") from error


def _as_tensors(result: object, device: torch.device) -> Any:
    """Return each array, tensor or list of numbers in a result as a tensor, and drop whatever is none of those."""
    if isinstance(result, Mapping):
        return {name: _as_tensors(each, device) for name, each in result.items()}
    if isinstance(result, tuple):
        return [_as_tensors(each, device) for each in result]
    try:
        is_rows = isinstance(result, list) and result and isinstance(result[0], Tensor)
        scores = torch.stack(result) if is_rows else result  # type: ignore[arg-type]
        scores = scores.detach() if isinstance(scores, Tensor) else torch.from_numpy(np.array(scores))
    except (TypeError, ValueError, RuntimeError):
        return None
    return scores.to(device, torch.float32 if scores.is_floating_point() else None)
