"""This module starts runs, and splits them into chunks that any number of workers can share."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from oracle.core.errors import InputError
from oracle.core.model_spec import PRETRAINED
from oracle.core.readers.limits import MAX_STYLES
from oracle.core.runs.plan import ImageTask, PlannedPair, fills_a_batch, plan_rounds
from oracle.core.runs.settings import RunSettings
from oracle.models import Chunk, Dataset, Job, Run, StoredModel
from oracle.platform.jobs import queue
from oracle.platform.jobs.leases import Lease
from oracle.platform.naming import unused_name

# Small runs get small chunks so that workers can share them. A worker with a GPU merges several.
FEWEST_CHUNK_PAIRS, MOST_CHUNK_PAIRS, CHUNKS_WANTED = 48, 4_096, 24


def start_run(
    *,
    name: str = "",
    dataset: Dataset,
    model: str | StoredModel,
    settings: RunSettings,
    styles: Dataset | None = None,
    user: User | None = None,
) -> Run:
    if styles and styles.size > MAX_STYLES:
        raise InputError(f"{styles.name} has {styles.size:,} images; a set of styles may have {MAX_STYLES:,}.")
    settings.require_calibration_to_fit()
    chunks = round_chunks(dataset.size, settings, 0)
    with transaction.atomic():
        job = Job.objects.create(kind="run")
        queue.add_chunks(job, chunks)
        return Run.objects.create(
            name=name or unused_name(Run.objects, f"{PRETRAINED.get(str(model), model)} on {dataset}"),
            job=job,
            dataset=dataset,
            model=str(model),
            stored_model=model if isinstance(model, StoredModel) else None,
            styles=styles,
            stored_settings=settings.as_json(),
            created_by=user,
        )


def round_chunks(images: int, settings: RunSettings, number: int) -> list[Chunk]:
    """Return the chunks of round `number`: those that make its pairs, then one that reviews the run so far.

    The list is empty if the plan has no such round.
    """
    tasks = next(islice(plan_rounds(images, settings), number, None), None)
    if tasks is None:
        return []
    chunks = [
        Chunk(stage=2 * number, payload={"tasks": _as_json(group)}, size=sum(len(task.pairs) for task in group))
        for group in _grouped(tasks)
    ]
    return [*chunks, Chunk(stage=2 * number + 1, payload={"review": number})]


def tasks_of(chunk: Chunk) -> list[ImageTask]:
    return [ImageTask(source, tuple(PlannedPair(*pair) for pair in pairs)) for source, pairs in chunk.payload["tasks"]]


def take_over_chunks(lease: Lease, batch_size: int) -> None:
    """Merge chunks that no worker has begun into the leased one, until its pairs fill batches of this size."""
    chunk, tasks = lease.chunk, tasks_of(lease.chunk)
    untouched = lease.job.chunks.filter(stage=chunk.stage, attempt=0)
    with lease.writing():
        while not fills_a_batch(tasks, batch_size) and (other := untouched.order_by("pk").first()):
            if untouched.filter(pk=other.pk).delete()[0]:  # unless another worker has just claimed it
                tasks += tasks_of(other)
                chunk.size += other.size
        chunk.payload = {"tasks": _as_json(tasks)}
        lease.held().update(payload=chunk.payload, size=chunk.size)


def _as_json(tasks: Sequence[ImageTask]) -> list[Any]:
    return [[task.source, [[pair.number, pair.mutation, pair.repeat] for pair in task.pairs]] for task in tasks]


def _grouped(tasks: Sequence[ImageTask]) -> list[list[ImageTask]]:
    """Split tasks into one group for each chunk. An image's pairs stay together, so that it is explained once."""
    total = sum(len(task.pairs) for task in tasks)
    wanted = min(MOST_CHUNK_PAIRS, max(FEWEST_CHUNK_PAIRS, total // CHUNKS_WANTED))
    groups: list[list[ImageTask]] = []
    room = 0
    for task in tasks:
        if room <= 0:
            groups.append([])
            room = wanted
        groups[-1].append(task)
        room -= len(task.pairs)
    return groups
