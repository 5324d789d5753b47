"""This module is the picture cache, which stores the pictures of each pair's two decisions, and of the checks.

A worker fills it once a study opens. A picture that is not cached yet is drawn on request.
"""

from contextlib import suppress
from itertools import product

from oracle.core.errors import InputError
from oracle.core.imaging.png import is_bare_png, quick_png
from oracle.models import Chunk, Job, Run
from oracle.platform import storage
from oracle.platform.jobs import queue
from oracle.platform.jobs.leases import Lease
from studies.design.blocks import lent_numbers
from studies.design.checks import REAL, Kind
from studies.design.spec import Design
from studies.design.stimuli import Material, draw
from studies.models import Item, PairSet, Study
from studies.stimuli.materials import material_of

PAIRS_IN_A_CHUNK = 250
VERSION = 1  # part of the cache key; raise it when the way of drawing decisions changes


def queue_picture_cache(study: Study) -> None:
    """Queue a job that fills the picture cache, in the order in which pairs are assigned.

    An adaptive study rates few of its pairs, so only those of its pilot are drawn.
    """
    if study.design.question.compares_masks:
        starts = range(0, study.design.planned_pairs(study.pairs), PAIRS_IN_A_CHUNK)
        pairs = [{"start": start} for start in starts]
        checks = [{"lent": start} for start in range(0, len(lent_numbers(study.pairs)), PAIRS_IN_A_CHUNK)]
        job = Job.objects.create(kind="drawing", project_id=study.project_id)
        queue.add_chunks(job, (Chunk(payload={"study": study.pk, **each}) for each in [pairs[0], *checks, *pairs[1:]]))


def is_drawing(study: Study) -> bool:
    """Tell whether a worker has yet to draw some of the study's pictures."""
    waiting = Chunk.objects.filter(job__kind="drawing", job__state__in=Job.ACTIVE, finished=False)
    return any(payload["study"] == study.pk for payload in waiting.values_list("payload", flat=True))


def fill_picture_cache(lease: Lease) -> None:
    """Draw and cache one chunk of a study's pairs or checks. A file holds the first PNG's length, and then both."""
    asked = lease.chunk.payload
    if not (study := Study.objects.filter(pk=asked["study"]).first()):
        return
    if "lent" in asked:
        items = study.items.filter(number__in=lent_numbers(study.pairs)[asked["lent"] :][:PAIRS_IN_A_CHUNK])
        kinds = list(dict.fromkeys([*study.design.question.checks, *study.design.question.practice]))
    else:
        items = study.items.filter(number__range=(asked["start"], asked["start"] + PAIRS_IN_A_CHUNK - 1), planned=True)
        kinds = [Kind.PAIR]
    for item in items.select_related("pair__original", "outside").order_by("number"):
        material = material_of(item)
        # A damaged pair is skipped here, and set aside when a rater requests its pictures.
        with suppress(FileNotFoundError, InputError):
            for design, kind in product(study.design.in_each_condition, kinds):
                if not _cached(design, item, kind):
                    first, second = _draw_decisions(design, item, kind, material)
                    storage.save(_key(design, item, kind), len(first).to_bytes(4) + first + second)
        lease.report(0, 0)
        lease.run_urgent_chunks()


def decisions_of(design: Design, item: Item, material: Material, kind: Kind = Kind.PAIR) -> list[bytes]:
    """Return the decisions on the original and on the mutated image as PNG files, from the cache if it has them."""
    return _cached(design, item, kind) or _draw_decisions(design, item, kind, material)


def _draw_decisions(design: Design, item: Item, kind: Kind, material: Material) -> list[bytes]:
    return [
        quick_png(draw(design, kind, material, mutated=mutated, stranger=None, seed=item.number))
        for mutated in (False, True)
    ]


def _cached(design: Design, item: Item, kind: Kind) -> list[bytes] | None:
    try:
        data = storage.read(_key(design, item, kind))
    except FileNotFoundError:
        return None
    middle = 4 + int.from_bytes(data[:4])
    both = [data[4:middle], data[middle:]]
    return both if all(is_bare_png(each, 1) for each in both) else None


def _key(design: Design, item: Item, kind: Kind) -> str:
    """Return a pair's cache key. The file is stored with the pair's others, and is shared and deleted with them."""
    folder = (
        Run.folder_of(item.pair.run_id)
        if item.pair
        else PairSet.folder_of(item.outside.pair_set_id if item.outside else 0)
    )
    pair = item.pair_id or item.outside_id or 0
    display = design.task.drawn_on + ("-chequered" if design.task.is_chequered else "")
    check = "" if kind in REAL else f"-{kind}-{item.number}"  # the number seeds its drawing
    return f"{folder}{storage.DISPOSABLE}{VERSION}-{display}/{pair // 1000}/{pair}{check}"
