"""This module splits work into batches that fit a device's memory."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Protocol, Self, TypeVar

import torch
from torch import Tensor, nn

from oracle.engine.calls import Call, Interceptor, tensors_in
from oracle.engine.devices import VALUES_IN_A_BATCH, inputs_in_a_batch, memory_of

MEMORY_SHARE = 0.25  # of an accelerator's memory, for a batch's activations; the backward pass needs more beside them
USUAL_BYTES = 2**31  # for those, on a CPU and where the memory is not known
OUT_OF_MEMORY = re.compile(
    r"out of memory"  # CUDA, MPS and XPU
    r"|_ALLOC_FAILED|_ALLOCATION_FAILED"  # cuBLAS, cuDNN and cuSOLVER, which allocate for themselves
    r"|unable to find an engine"  # cuDNN, where no algorithm's workspace fits
    r"|Invalid buffer size"  # MPS, for one tensor that is too large
    r"|DefaultCPUAllocator"
)


class Sliceable(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> Any: ...


Items = TypeVar("Items", bound=Sliceable)
Result = TypeVar("Result")


class Batcher:
    """A batcher runs work on batches. Whenever memory runs out, it halves its size for good and tries again."""

    def __init__(self, size: int) -> None:
        self.size = size

    @classmethod
    def fitting(cls, model: nn.Module, example: Tensor, *, most: int = VALUES_IN_A_BATCH) -> Self:
        """Size batches by the activations that the model makes of one (1, C, H, W) input. `most` applies to a CPU."""
        with torch.no_grad(), _Activations() as made:
            model(example.clone())
        memory = memory_of(example.device)
        room = int(MEMORY_SHARE * memory) if memory else USUAL_BYTES
        return cls(
            max(1, min(room // max(1, made.bytes), inputs_in_a_batch(example.numel(), example.device, most=most)))
        )

    def split(self, items: Items) -> Iterator[Items]:
        start = 0
        while start < len(items):
            batch = items[start : start + self.size]
            start += len(batch)
            yield batch

    def map(self, work: Callable[[Items], Result], items: Items) -> list[Result]:
        """Return the result of `work` on each batch. Work that runs out of memory must leave nothing changed."""
        results, start = [], 0
        while start < len(items):
            batch = items[start : start + self.size]
            try:
                results.append(work(batch))
                start += len(batch)
                continue
            except (RuntimeError, MemoryError) as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
            # Only here, past the handler, are the failed pass's tensors free.
            self.size = min(self.size, (len(batch) + 1) // 2)
            torch.cuda.empty_cache()
        return results

    def joined(self, work: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
        """Apply `work` to the same rows of each tensor, a batch at a time, and join the results."""
        rows = range(len(tensors[0]))
        return torch.cat(self.map(lambda at: work(*(each[at.start : at.stop] for each in tensors)), rows))


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(OUT_OF_MEMORY.search(str(error)))


class _Activations(Interceptor):
    """This interceptor adds up the bytes of every new tensor, all of which a backward pass may need."""

    def __init__(self) -> None:
        super().__init__()
        self.bytes = 0

    def handle(self, call: Call) -> Any:
        result, given = call.run(), set(map(id, call.tensors()))
        new = (each for each in tensors_in(result) if id(each) not in given and each._base is None)
        self.bytes += sum(each.numel() * each.element_size() for each in new)
        return result
