"""This module plans a run's pairs. The plan and every seed follow from the settings and the images alone."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from oracle.core.errors import InputError
from oracle.core.readers.limits import MAX_PAIRS
from oracle.core.runs.reliance import CONTROL_IMAGES
from oracle.core.runs.settings import RunSettings

MOST_BLOCK_BATCHES = 8  # a block holds its images in memory, at most this many batches of them
FEWEST_READ = 60  # enough for the control, and for a check of the model's accuracy


@dataclass(frozen=True)
class PlannedPair:
    number: int
    mutation: str
    repeat: int  # how many earlier pairs apply this mutation to this image


@dataclass(frozen=True)
class ImageTask:
    """An image task names one image and the pairs to make from it."""

    source: int
    pairs: tuple[PlannedPair, ...]


def pair_count(images: int, settings: RunSettings) -> int:
    count = settings.pairs or images * len(settings.mutations)
    if count > MAX_PAIRS:
        raise InputError(f"That would be {count:,} pairs; the limit for one run is {MAX_PAIRS:,}. Ask for fewer.")
    return count


def plan_rounds(images: int, settings: RunSettings) -> Iterator[list[ImageTask]]:
    """Yield one round with every pair or, with a quota, a series of rounds. The caller checks the quota after each."""
    if settings.quota:
        yield from _quota_rounds(images, settings)
    else:
        yield _even_plan(images, settings)


def control_sources(images: int, pairs: int, settings: RunSettings) -> list[int]:
    """Return the images on which masks are checked. The default keeps the checks to about a tenth of the run."""
    count = min(100, max(8, pairs // 50)) if settings.controls is None else settings.controls
    return _shuffled(images, settings.seed)[:count]


def cutoff_sources(images: int, settings: RunSettings) -> list[int]:
    """Return the images of the control that sets the cutoff for confirming a defect."""
    return _shuffled(images, settings.seed)[:CONTROL_IMAGES]


def used_sources(images: int, settings: RunSettings) -> set[int] | None:
    """Return the images that a run can come to read, or None for all. The first shows the model's likely input size."""
    if settings.pairs is None:
        return None
    controls = len(control_sources(images, settings.pairs, settings))
    return {0, *_shuffled(images, settings.seed)[: max(settings.pairs, controls, FEWEST_READ)]}


def remaining_tasks(tasks: Sequence[ImageTask], made: Container[int]) -> list[ImageTask]:
    """Return the tasks without the pairs whose numbers have been made."""
    left = (replace(task, pairs=tuple(pair for pair in task.pairs if pair.number not in made)) for task in tasks)
    return [task for task in left if task.pairs]


def blocks_of(tasks: Iterable[ImageTask], batch_size: int) -> Iterator[list[ImageTask]]:
    """Group tasks, in order, into the smallest blocks that fill a batch."""
    block: list[ImageTask] = []
    for task in tasks:
        block.append(task)
        if fills_a_batch(block, batch_size):
            yield block
            block = []
    if block:
        yield block


def fills_a_batch(tasks: Sequence[ImageTask], batch_size: int) -> bool:
    """Tell whether the tasks have a batch of pairs with one mutation, or as many images as a block may hold."""
    pairs = Counter(pair.mutation for task in tasks for pair in task.pairs)
    return max(pairs.values(), default=0) >= batch_size or len(tasks) >= MOST_BLOCK_BATCHES * batch_size


def stable_seed(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8])


def _even_plan(images: int, settings: RunSettings) -> list[ImageTask]:
    """Spread the pairs evenly over images and mutations, to within one. No combination repeats before all are used."""
    order, mutations = _shuffled(images, settings.seed), settings.mutations
    cycle = math.lcm(images, len(mutations))
    cells = defaultdict(list)
    for step in range(pair_count(images, settings)):
        mutation = (step + step // cycle) % len(mutations)
        cells[order[step % images]].append((step // (images * len(mutations)), mutation))
    tasks, made = [], 0
    for source in sorted(cells):
        numbered = enumerate(sorted(cells[source]), made + 1)
        tasks.append(ImageTask(source, tuple(PlannedPair(n, mutations[at], repeat) for n, (repeat, at) in numbered)))
        made += len(cells[source])
    return tasks


def _quota_rounds(images: int, settings: RunSettings) -> Iterator[list[ImageTask]]:
    """Yield rounds of whole images in random order. They grow so that a run overshoots its quota by 25% at most."""
    order, budget = _shuffled(images, settings.seed), pair_count(images, settings)
    visits = made = 0
    while made < budget:
        tasks = []
        for _ in range(max(4, visits // 4)):
            numbered = enumerate(settings.mutations[: budget - made], made + 1)
            pairs = tuple(PlannedPair(number, mutation, visits // images) for number, mutation in numbered)
            if pairs:
                tasks.append(ImageTask(order[visits % images], pairs))
            visits, made = visits + 1, made + len(pairs)
        yield tasks


def _shuffled(images: int, seed: int) -> list[int]:
    order: list[int] = np.random.default_rng(seed).permutation(images).tolist()
    return order
