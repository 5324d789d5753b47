"""This module creates workbenches, reads their images and runs the exact search on them."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from django.contrib.auth.models import User
from django.core.files import File
from django.db import transaction

from oracle.core.errors import InputError
from oracle.core.imaging.images import Pixels
from oracle.core.json_form import JsonResult
from oracle.core.model_spec import PRETRAINED
from oracle.core.workbench.attacking import changed
from oracle.core.workbench.evolution import Goal
from oracle.core.workbench.exact import search_exactly
from oracle.core.workbench.settings import SearchSettings, TreeSettings
from oracle.core.workbench.trees import Tree
from oracle.models import Bench, Dataset, Job, SourceImage, StoredModel
from oracle.platform import storage
from oracle.platform.jobs import queue
from oracle.platform.naming import unused_name


@dataclass(frozen=True)
class TreeFile:
    file: "File[bytes]"
    white: float = 1.0
    channels_first: bool = False
    width: int | None = None
    classes: Sequence[str] | None = None


@dataclass(frozen=True)
class WeakPixels(JsonResult):
    """`smallest` is x, y and the colour of the smallest change that works, and `after` is the label that it gives."""

    safe: bool
    before: int
    after: int | None
    smallest: list[int] | None
    pixels: list[tuple[int, int, int]]


def create_bench(
    *,
    name: str = "",
    dataset: Dataset,
    model: TreeSettings | TreeFile | StoredModel | str,
    with_training_images: bool = False,
    user: User | None = None,
) -> Bench:
    title = str(model.file.name if isinstance(model, TreeFile) else model)[:200]
    bench = Bench(dataset=dataset, model=title, with_training_images=with_training_images, created_by=user)
    bench.name = name or unused_name(Bench.objects, f"{PRETRAINED.get(title, title)[:70]} on {dataset}")
    if isinstance(model, TreeFile):
        bench.importing = {key: value for key, value in vars(model).items() if key != "file"}
    elif isinstance(model, TreeSettings):
        bench.training = asdict(model)
    elif isinstance(model, StoredModel):
        bench.stored_model = model
    files: Sequence[File[bytes]] = [model.file] if isinstance(model, TreeFile) else []
    with queue.for_uploads("bench", files) as bench.job:
        bench.save()
    return bench


@transaction.atomic
def warm_up(bench: Bench) -> None:
    """Have a worker load the network, which takes seconds, while the tester is still choosing an image."""
    earlier = Job.objects.filter(kind="warm-up")
    earlier.exclude(state__in=Job.ACTIVE).delete()
    if bench.facts and not bench.is_tree and not earlier.exists():
        queue.enqueue("warm-up", {"bench": bench.pk}, urgent=True)


def rows_of(bench: Bench) -> dict[str, Any]:
    rows: dict[str, Any] = json.loads(storage.read(require_ready(bench).rows_file))
    return rows


def require_ready(bench: Bench) -> Bench:
    if not bench.facts:
        raise InputError(f"{bench.name} is not ready. {bench.job.error}".strip())
    return bench


def require_class(what: str, number: int | None, classes: int) -> None:
    if number is not None and not 0 <= number < classes:
        raise InputError(f"The {what} is a class number from 0 to {classes - 1}.")


def image_of(bench: Bench, position: int) -> Pixels:
    """Return an image's (H,W,C) pixels as the model sees them."""
    source = SourceImage.objects.filter(dataset=require_ready(bench).dataset_id, position=position).first()
    if source is None:
        raise InputError(f"{bench.dataset} has no image {position}.")
    return bench.framing.frame(storage.read(source.file))


def weakness_of(bench: Bench, position: int, settings: SearchSettings) -> WeakPixels:
    """Run the exact search on one image. It takes milliseconds, so it needs no worker."""
    image = image_of(bench, position)
    if not bench.fact("has_exact_search"):
        raise InputError("Only a tree on PCA or raw pixels has an exact search.")
    tree, width = Tree.from_file(storage.read(bench.tree_file)), image.shape[1]
    require_class("target", settings.target, len(tree.classes))
    before = int(tree.predict(image[None]).argmax())
    if before == settings.target:
        raise InputError("The model already gives this image the target class.")
    found = search_exactly(tree, image, Goal(before, settings.target), settings)
    smallest = found.smallest(width)
    after = int(tree.predict(changed(image, [smallest])[None]).argmax()) if smallest else None
    pixels = zip((found.places % width).tolist(), (found.places // width).tolist(), found.sizes.tolist(), strict=True)
    return WeakPixels(found.is_safe, before, after, smallest, list(pixels))
