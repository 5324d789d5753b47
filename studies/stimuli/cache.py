"""This module is the picture cache, which stores the pictures of each pair's two decisions.

A worker fills it once a study opens. A picture that is not cached yet is drawn on request.
"""

from contextlib import suppress

from oracle.core.errors import InputError
from oracle.core.imaging.png import is_bare_png, quick_png
from oracle.models import Chunk, Job, Run
from oracle.platform import storage
from oracle.platform.jobs import queue
from oracle.platform.jobs.leases import Lease
from studies.design.checks import Kind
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
        job = Job.objects.create(kind="drawing", project_id=study.project_id)
        queue.add_chunks(job, (Chunk(payload={"study": study.pk, "start": start}) for start in starts))


def fill_picture_cache(lease: Lease) -> None:
    """Draw and cache one chunk of a study's pairs. Each file holds the first PNG's length, and then both PNGs."""
    study, start = Study.objects.filter(pk=lease.chunk.payload["study"]).first(), lease.chunk.payload["start"]
    items = (
        study.items.filter(number__range=(start, start + PAIRS_IN_A_CHUNK - 1), planned=True)
        if study
        else Item.objects.none()
    )
    for item in items.select_related("pair__original", "outside").order_by("number"):
        # A damaged pair is skipped here, and set aside when a rater requests its pictures.
        with suppress(FileNotFoundError, InputError):
            for design in study.design.in_each_condition if study else ():
                if not _cached(design, item):
                    first, second = _draw_decisions(design, item, material_of(item))
                    storage.save(_key(design, item), len(first).to_bytes(4) + first + second)
        lease.report(0, 0)


def decisions_of(design: Design, item: Item, material: Material) -> list[bytes]:
    """Return the decisions on the original and on the mutated image as PNG files, from the cache if it has them."""
    return _cached(design, item) or _draw_decisions(design, item, material)


def _draw_decisions(design: Design, item: Item, material: Material) -> list[bytes]:
    return [
        quick_png(draw(design, Kind.PAIR, material, mutated=mutated, stranger=None, seed=item.number))
        for mutated in (False, True)
    ]


def _cached(design: Design, item: Item) -> list[bytes] | None:
    try:
        data = storage.read(_key(design, item))
    except FileNotFoundError:
        return None
    middle = 4 + int.from_bytes(data[:4])
    both = [data[4:middle], data[middle:]]
    return both if all(is_bare_png(each, 1) for each in both) else None


def _key(design: Design, item: Item) -> str:
    """Return a pair's cache key. The file is stored with the pair's others, and is shared and deleted with them."""
    folder = (
        Run.folder_of(item.pair.run_id)
        if item.pair
        else PairSet.folder_of(item.outside.pair_set_id if item.outside else 0)
    )
    pair = item.pair_id or item.outside_id or 0
    display = design.task.drawn_on + ("-chequered" if design.task.is_chequered else "")
    return f"{folder}{storage.DISPOSABLE}{VERSION}-{display}/{pair // 1000}/{pair}"
