"""These jobs prepare a workbench and keep its model loaded.

torch and scikit-learn are imported only in the functions that need them.
"""

import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

from django.conf import settings

from oracle.core.model_spec import ModelSpec
from oracle.core.workbench.attacking import TreeVictim, Victim
from oracle.core.workbench.settings import WHITES
from oracle.core.workbench.survey import survey
from oracle.core.workbench.trees import Tree
from oracle.models import Bench
from oracle.platform import storage
from oracle.platform.jobs.leases import Lease

if TYPE_CHECKING:
    from oracle.engine.pixel_victim import NetworkVictim
    from oracle.engine.trees.importing import SavedTree
    from oracle.engine.trees.training import TrainingSet

MODELS_KEPT = 3
_loaded: dict[object, Victim] = {}


def prepare(lease: Lease) -> None:
    """Train or import the workbench's tree, if it has one, then classify the images and store the results."""
    bench, uploads = Bench.objects.get(job=lease.job), lease.chunk.payload["uploads"]
    if not bench.facts:
        names, labels, files = bench.dataset.sources()
        options = bench.importing or {}
        imported = _read_upload(bench, storage.as_member(uploads[0]).read()) if options else None
        if bench.training:
            training_set = training_set_for(bench, lease)
            lease.announce("Training the tree")
            storage.save(bench.tree_file, training_set.train(bench.tree_settings).as_file())
        elif imported:
            storage.save(bench.tree_file, imported.as_tree(**options).as_file())
        lease.announce("Classifying the images")
        held_out = None if bench.with_training_images else _held_out(bench, labels)
        pool = range(len(names)) if held_out is None else held_out
        found = survey(victim_of(bench), names, labels, pool, lambda at: storage.read(files[at]), progress_of(lease))
        if imported and found.facts["accuracy"]:
            images = {at: storage.read(files[at]) for at in found.rows["image"][:: 1 + len(found.rows["image"]) // 300]}
            found.facts["warnings"] += _scale_warnings(options, imported, labels, images)
        storage.save(bench.rows_file, json.dumps(found.rows, separators=(",", ":"), allow_nan=False).encode())
        facts = found.facts | {"held_out": held_out is not None} | ({"split_by_class": True} if bench.training else {})
        with lease.writing():
            Bench.objects.filter(pk=bench.pk).update(facts=facts)
    storage.delete_uploads(uploads)


def warm_up(lease: Lease) -> None:
    if bench := Bench.objects.filter(pk=lease.chunk.payload["bench"]).first():
        victim_of(bench)


def victim_of(bench: Bench) -> Victim:
    """Return the workbench's model, ready to attack. The `MODELS_KEPT` most recently used models stay loaded."""
    key = bench.pk, bench.created_at
    victim = _loaded.pop(key, None) or _load(bench)
    _loaded[key] = victim
    for stale in list(_loaded)[:-MODELS_KEPT]:
        del _loaded[stale]
    return victim


def training_set_for(bench: Bench, lease: Lease) -> "TrainingSet":
    from oracle.engine.trees.training import read_training_set

    _, labels, files = bench.dataset.sources()
    lease.announce("Reading the images")
    # A sweep must train on its workbench's own split, or its trees would have seen images that they are attacked on.
    by_class = not bench.facts or bench.facts.get("split_by_class", False)
    return read_training_set(
        labels, lambda at: storage.read(files[at]), bench.tree_settings.side, progress_of(lease), by_class=by_class
    )


def progress_of(lease: Lease) -> Callable[[int, int], None]:
    """Return a callback that reports progress and lets urgent jobs run."""

    def report(done: int, total: int) -> None:
        lease.report(done, total)
        lease.run_urgent_chunks()

    return report


def _read_upload(bench: Bench, data: bytes) -> "SavedTree":
    from oracle.engine.trees.importing import SavedTree

    return SavedTree(bench.model, data)


def _held_out(bench: Bench, labels: Sequence[str]) -> list[int] | None:
    """Return the positions of the images that the model was not trained on, or None if they are not known."""
    if bench.training:
        from oracle.engine.trees.training import tree_split

        return tree_split(labels)[0]
    if bench.is_tree:
        return None
    return cast("NetworkVictim", victim_of(bench)).held_out(labels)


def _scale_warnings(
    options: dict[str, Any], saved: "SavedTree", labels: Sequence[str], images: dict[int, bytes]
) -> list[str]:
    """Return a warning if another pixel scale would make an imported tree clearly more accurate.

    A tree's file does not say how its pixels were scaled, and a wrong guess makes the tree look safe.
    """

    def accuracy(white: float) -> float:
        rescaled: dict[str, Any] = options | {"white": white}
        victim = TreeVictim(saved.as_tree(**rescaled))
        return float(survey(victim, labels, labels, list(images), images.__getitem__).facts["accuracy"]["value"])

    found = {white: accuracy(white) for white in WHITES}
    best, own = max(found, key=found.__getitem__), found[options["white"]]
    hint = f"Check its scale: with pixels from 0 to {best}, its accuracy would be {found[best]:.0%} and not {own:.0%}."
    return [hint] if found[best] > own + 0.05 else []


def _load(bench: Bench) -> Victim:
    if bench.is_tree:
        return TreeVictim(Tree.from_file(storage.read(bench.tree_file)))
    from oracle.engine.devices import pick_device
    from oracle.engine.models.loading import load_classifier
    from oracle.engine.pixel_victim import NetworkVictim
    from oracle.inputs.jobs import load_stored

    classifier = load_stored(bench.stored_model) if bench.stored_model else load_classifier(ModelSpec(bench.model))
    return NetworkVictim(classifier, pick_device(settings.DEVICE))
