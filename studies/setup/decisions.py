"""This module lists the items of the questions that are about decisions on unmutated images.

A *contender* is a model together with its way of making masks. Images are matched between sources by their names.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from django.db.models import Min

from oracle.core.errors import InputError
from oracle.core.imaging.images import Mask, decode_mask
from oracle.core.iou import iou
from oracle.core.runs.details import ImageDetails
from oracle.models import Run
from oracle.platform import storage
from studies.analysis.marks import encode_marks, on_the_grid
from studies.design.frames import WHOLE, box_within, reframed
from studies.models import PairSet

Fields = dict[str, Any]  # the field values of an Item
MOST_CONTENDERS = 12
# The numbers that each kind of item has, besides a pair set's own columns.
COLUMNS = {"decision": ("area", "confidence"), "rivals": ("iou", "first_area", "second_area"), "image": ()}


@dataclass(frozen=True)
class Decision:
    name: str
    image: str
    contender: str
    label: str
    numbers: dict[str, float]
    details: ImageDetails
    origin: dict[str, int]  # the id of its "pair" or its "outside" pair
    mask: bytes | None  # None where it is a finished picture, or is missing
    is_drawn: bool = False

    @property
    def fields(self) -> Fields:
        ids = {f"{kind}_id": pk for kind, pk in self.origin.items()}
        return ids | {"source": self.image, "label": self.label, "family": "", "mutation": ""}

    @property
    def view(self) -> float:
        """Return the area of the image's file that the model saw, or 0 if that is not known."""
        left, top, right, bottom = self.details.seen or (0, 0, 0, 0)
        return (right - left) * (bottom - top)


def decision_items(unit: str, runs: Sequence[Run], pair_sets: Sequence[PairSet]) -> list[Fields]:
    """Return the items of one unit: each "decision", each two "rivals" on an image, or each "image"."""
    found = [each for run, name in zip(runs, contender_names(runs), strict=True) for each in _of_run(run, name)]
    images: dict[str, dict[str, Decision]] = defaultdict(dict)
    for decision in [*found, *(each for pair_set in pair_sets for each in _of_pair_set(pair_set))]:
        if unit == "image" or decision.mask or decision.is_drawn:
            images[decision.image].setdefault(decision.contender, decision)
    contenders = {name for own in images.values() for name in own}
    if len(contenders) > MOST_CONTENDERS:
        raise InputError(
            f"These hold {len(contenders)} models or methods, and a study compares up to {MOST_CONTENDERS}."
        )
    make = {"decision": _singles, "rivals": _rivals, "image": _image}[unit]
    items = [item for own in images.values() for item in make([own[name] for name in sorted(own)])]
    if not items and unit == "rivals":
        raise InputError(
            "A preference needs two models or methods that gave one class to the same image. Choose two or more runs "
            "on one image set, which differ in their model or in how they make masks."
        )
    if not items:
        raise InputError("These pairs have no masks and no drawn decisions.")
    return items


def contender_names(runs: Sequence[Run]) -> list[str]:
    """Name each run's contender by whatever tells it from the others. Runs that are alike in all that share a name.

    The names must not change: they are part of items' names, by which study files refer to gold items.
    """
    models = [(run.model, run.stored_model_id) for run in runs]
    masks = [run.explanation.identity for run in runs]
    is_method_enough = len({each[0] for each in masks}) == len(set(masks))
    names = []
    for run in runs:
        is_namesake = any(name == run.model and pk != run.stored_model_id for name, pk in models)
        model = f"{run.model} (model {run.stored_model_id})" if is_namesake else run.model
        method = run.explanation.method_definition.title if is_method_enough else str(run.explanation)
        names.append(model if len(set(masks)) == 1 else method if len(set(models)) == 1 else f"{model} with {method}")
    return names


def _of_run(run: Run, contender: str) -> Iterator[Decision]:
    # Where a mutation moves pixels, the original's mask is cut to what both images show, and is not the whole decision.
    whole = run.pairs.filter(drawn_mask=None)
    if not whole.exists():
        raise InputError(f"Every mutation of {run.name} moves pixels, so its masks are cut. Make a run with a blur.")
    first_pairs = whole.values("original").annotate(first=Min("pk")).values("first")
    pairs = run.pairs.filter(pk__in=first_pairs).select_related("original").order_by("original__source")
    for pair in pairs.defer("mutated_mask", "drawn_mask", "original__object_mask").iterator(2_000):
        original, details = pair.original, ImageDetails.from_json(pair.original.details)
        correct = {} if details.true_class is None else {"correct": float(details.true_class == original.label)}
        numbers = {"confidence": original.confidence, **correct}
        name = f"run{run.pk}-{original.name}"
        yield Decision(
            name, original.name, contender, original.label_name, numbers, details, {"pair": pair.pk}, bytes(pair.mask)
        )


def _of_pair_set(pair_set: PairSet) -> Iterator[Decision]:
    for pair in pair_set.pairs.iterator(5_000):
        mask, name = storage.read(pair.files["mask"]) if "mask" in pair.files else None, f"set{pair_set.pk}-{pair.name}"
        about = pair.source, pair.model or pair_set.name, pair.label, pair.numbers, ImageDetails()
        yield Decision(name, *about, {"outside": pair.pk}, mask, "decision" in pair.files)


def _singles(decisions: list[Decision]) -> Iterator[Fields]:
    for each in decisions:
        area = {"area": float(decode_mask(each.mask).mean())} if each.mask else {}
        yield each.fields | {"name": each.name, "model": each.contender, "numbers": area | each.numbers}


def _rivals(decisions: list[Decision]) -> Iterator[Fields]:
    """Pair the decisions that explain the same class. Those for different classes would answer different questions."""
    for both in combinations(decisions, 2):
        if len({each.label.partition(",")[0].strip().casefold() for each in both} - {""}) < 2:
            shown, entries, masks = _in_one_frame(both)
            numbers = {name: shown.numbers[name] for name in shown.numbers.keys() & {"correct"}}
            if masks[0] is not None and masks[1] is not None:
                numbers |= {"iou": iou(masks[0], masks[1]) or 0.0, "first_area": float(masks[0].mean())}
                numbers |= {"second_area": float(masks[1].mean())}
            model = " or ".join(each.contender for each in both)
            yield shown.fields | {
                "name": f"{shown.image}: {model}",
                "model": model,
                "numbers": numbers,
                "decisions": entries,
            }


def _image(decisions: list[Decision]) -> Iterator[Fields]:
    shown, _, masks = _in_one_frame(decisions)
    regions = [
        {"name": each.contender, "region": encode_marks(on_the_grid(mask))}
        for each, mask in zip(decisions, masks, strict=True)
        if mask is not None
    ]
    # Raters are never told a class that is known to be wrong.
    labels = [each.label for each in decisions if each.numbers.get("correct") == 1] or [
        each.label for each in decisions if "correct" not in each.numbers
    ]
    yield shown.fields | {
        "name": shown.image,
        "model": "",
        "label": next(iter(labels), ""),
        "numbers": {},
        "decisions": regions,
    }


def _in_one_frame(decisions: Sequence[Decision]) -> tuple[Decision, list[dict[str, Any]], list[Mask | None]]:
    """Return the decision with the narrowest view of the image, how each moves into that, and the masks there."""
    if len({each.details.sha256 for each in decisions} - {""}) > 1:
        raise InputError(f"The runs have different files called {decisions[0].image}. Choose runs on one image set.")
    masks = [decode_mask(each.mask) if each.mask else None for each in decisions]
    at = min(range(len(decisions)), key=lambda at: (masks[at] is None, decisions[at].view))
    shown, shape = decisions[at], getattr(masks[at], "shape", ())
    entries: list[dict[str, Any]] = []
    for each, mask in zip(decisions, masks, strict=True):
        box = WHOLE
        if each.details.seen and shown.details.seen:
            box = box_within(each.details.seen, shown.details.seen)
        elif mask is not None and mask.shape != shape:
            raise InputError(
                f"The masks of {each.image} differ in size between {each.contender} and {shown.contender}, and it is "
                "not recorded how each was cropped. Make the older run again, or save the masks at one size."
            )
        entries.append({"name": each.contender, **each.origin, "box": box, "shape": shape})
    moved = [
        None if mask is None else reframed(mask, entry["box"], shape)
        for mask, entry in zip(masks, entries, strict=True)
    ]
    return shown, entries, moved
