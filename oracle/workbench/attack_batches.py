"""This module starts attack batches on a workbench, and measures them."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass

import numpy as np
from django.contrib.auth.models import User
from django.db import transaction

from oracle.core.errors import InputError
from oracle.core.imaging.images import encode_png
from oracle.core.imaging.overlays import PairPictures
from oracle.core.json_form import Inline, JsonResult
from oracle.core.readers.classes import spread_over_groups
from oracle.core.reporting.words import counted
from oracle.core.workbench.attacking import changed
from oracle.core.workbench.rates import AttackMeasures, measure_attacks
from oracle.core.workbench.settings import SearchSettings, axes_of, require_few_enough
from oracle.models import Bench, Launch, PixelAttack
from oracle.platform.jobs import queue
from oracle.platform.naming import unused_name
from oracle.workbench.benches import image_of, require_class, rows_of

AMONG = {"all": "Any", "right": "Classified correctly", "wrong": "Classified wrongly"}


@dataclass(frozen=True)
class ExactCounts:
    """The exact search proves an image `safe` or finds it `weak`. The evolution `missed` some of the weak ones."""

    safe: int
    weak: int
    missed: int


@dataclass(frozen=True)
class BatchMeasures(JsonResult):
    measures: Inline[AttackMeasures]
    successes: int
    exact: ExactCounts | None


def random_images(bench: Bench, count: int, among: str, seed: int) -> list[int]:
    """Pick up to `count` images at random, spread evenly over the true classes."""
    rows = rows_of(bench)
    is_right = np.equal(rows["truth"], rows["predicted"]).tolist()
    pool = [at for at, right in enumerate(is_right) if among in ("all", "right" if right else "wrong")]
    return [rows["image"][at] for at in spread_over_groups(pool, rows["truth"], count, seed)]


def start_batch(bench: Bench, images: Sequence[int], settings: SearchSettings, user: User | None = None) -> Launch:
    """Queue an attack batch. Images that already get the target class are left out, as they need no attack."""
    rows, framing = rows_of(bench), bench.framing
    predicted = dict(zip(rows["image"], rows["predicted"], strict=True))
    settings.box(shape := (framing.height, framing.width, framing.channels))
    if strange := [position for position in images if position not in predicted]:
        raise InputError(f"Image {strange[0]} is not one of this workbench's.")
    require_class("target", settings.target, len(rows["classes"]))
    chosen = [position for position in dict.fromkeys(images) if predicted[position] != settings.target]
    if not chosen:
        raise InputError(
            "The model already gives the target class to these images." if images else "Choose at least one image."
        )
    require_few_enough(len(chosen), settings)
    with transaction.atomic():
        return Launch.objects.create(
            name=_name_for(bench, chosen, settings, rows["classes"], shape),
            job=queue.enqueue("launch", urgent=True),
            bench=bench,
            stored_settings=asdict(settings),
            images=chosen,
            created_by=user,
        )


def _name_for(
    bench: Bench, chosen: list[int], settings: SearchSettings, classes: list[str], shape: tuple[int, int, int]
) -> str:
    what = f"Image {chosen[0]}" if len(chosen) == 1 else counted(len(chosen), "image{s}")
    aim = "" if settings.target is None else f", towards {classes[settings.target][:30]}"
    aim += "".join(
        f", {axis} {low}–{high}"
        for axis, (low, high) in settings.bounds.items()
        if (low, high) != (0, axes_of(shape)[axis])
    )
    # A repeat's number comes before the settings, because the menu of batches shows only the start of a name.
    return unused_name(bench.launches, f"{what} × {settings.attacks}", f"{aim}: {settings}")


def measures_of(batch: Launch, positive: int | None = None, images: Collection[int] | None = None) -> BatchMeasures:
    """Measure a batch's attacks. `exact` compares the evolution with the exact search, image by image."""
    require_class("positive class", positive, batch.bench.fact("classes"))
    columns = "truth", "before", "after", "image", "success", "weak_pixels"
    rows = [row for row in batch.attacks.values_list(*columns) if images is None or row[3] in images]
    truth, before, after, image, success = np.array([row[:5] for row in rows], dtype=np.intp).reshape(-1, 5).T
    weak, beaten = {row[3] for row in rows if row[5]}, set(image[success > 0].tolist())
    exact = None
    if rows and rows[0][5] is not None:
        exact = ExactCounts(safe=len(set(image.tolist()) - weak), weak=len(weak), missed=len(weak - beaten))
    return BatchMeasures(measure_attacks(truth, before, after, image, positive), int(success.sum()), exact)


def attacks_csv_rows(batch: Launch) -> list[Sequence[object]]:
    rows = rows_of(batch.bench)
    names, classes = dict(zip(rows["image"], rows["name"], strict=True)), rows["classes"]
    numbers = "first_success", "weak_pixels", "l0", "l1", "l2", "dp", "iou"
    return [
        ("attack", "image", "name", "truth", "before", "after", "success", "pixels", *numbers),
        *(
            (
                *(each.number, each.image, names[each.image]),
                *(classes[label] for label in (each.truth, each.before, each.after)),
                *("yes" if each.success else "no", each.pixels),
                *(getattr(each, name) for name in numbers),
            )
            for each in batch.attacks.defer("path", "features", "mask", "attacked_mask")
        ),
    ]


def pictures_of(attack: PixelAttack) -> PairPictures:
    image = image_of(attack.launch.bench, attack.image)
    masks = (bytes(mask or b"") for mask in (attack.mask, attack.attacked_mask))
    return PairPictures(
        lambda: encode_png(image), lambda: encode_png(changed(image, attack.pixels)), next(masks), next(masks), None
    )


def require_settled(batch: Launch) -> None:
    if batch.job.is_active:
        raise InputError("Wait for these attacks to end, or stop them.")
    if not batch.attacks.exists():
        raise InputError("No attack was finished.")
