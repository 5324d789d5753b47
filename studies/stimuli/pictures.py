"""This module produces the PNG files that one trial shows."""

from functools import partial

import numpy as np
from PIL import Image

from oracle.core.imaging.images import Mask
from oracle.core.imaging.overlays import MISSING_COLOUR, SMALLEST_SIDE, enlarged, highlighted
from oracle.core.imaging.png import is_bare_png, quick_png
from studies.analysis.marks import decode_marks
from studies.design.checks import Kind
from studies.design.spec import Design
from studies.design.stimuli import Material, Stimulus
from studies.models import Item, Trial
from studies.stimuli.cache import decisions_of
from studies.stimuli.materials import item_to_show, material_of


def pictures_for(design: Design, trial: Trial) -> dict[str, bytes]:
    """Return a trial's PNG files, by the names in its question's `slots`."""
    return _pictures(design, item_to_show(trial.item_id), Kind(trial.kind), trial.swapped, trial.expected)


def still_pictures(design: Design, item: Item, answer: str = "") -> dict[str, bytes]:
    """Return an item's pictures for an example or a researcher's page. An `answer` that is a region is drawn in."""
    if design.question.categories or not answer:
        return _pictures(design, item, Kind.PAIR, False, "")
    return {"single": with_region(item, decode_marks(answer))}


def with_region(item: Item, region: Mask) -> bytes:
    """Draw an item's image with a region on the grid of marks outlined, and the rest dimmed."""
    pixels = enlarged(material_of(item).photograph(mutated=False))
    mask = Image.fromarray(region).resize(pixels.shape[1::-1], Image.Resampling.NEAREST)
    return quick_png(highlighted(pixels, np.asarray(mask), MISSING_COLOUR, 2))


def _pictures(design: Design, item: Item, kind: Kind, swapped: bool, expected: str) -> dict[str, bytes]:
    """Draw a trial. A stored file is sent as it is only if it has no metadata, which could tell the rater something."""
    question, material = design.question, material_of(item)
    stimulus = Stimulus(kind, material, item.number, partial(_unrelated_pair, item), expected)
    if question.compares_masks:
        drawn = decisions_of(design, item, material, kind)
    else:
        drawn = [
            quick_png(question.draw(design.task, stimulus, second))
            for second in (False, True)[: 1 + question.has_sides]
        ]
    pictures = {"left": drawn[swapped], "right": drawn[not swapped]} if question.has_sides else {"single": drawn[0]}
    if not question.shows_decisions:
        return pictures
    stored = material.read("image") or b""
    can_send_as_is = is_bare_png(stored, SMALLEST_SIDE)
    return {
        "original": stored if can_send_as_is else quick_png(enlarged(material.photograph(mutated=False))),
        **pictures,
    }


def _unrelated_pair(item: Item) -> Material | None:
    """Find a pair with another label and another source image, for a disjoint check.

    Return None, so that noise is shown, if there is no such pair or the item has no label. Without labels, another
    image may well show the same kind of object.
    """
    others = (
        Item.objects.filter(study=item.study_id, unshowable=False)
        .exclude(label__in=(item.label, ""))
        .exclude(source=item.source)
    )
    others = others.order_by("number").select_related("pair__original", "outside")
    other = others.filter(number__gt=item.number).first() or others.first()
    return material_of(other) if other and item.label else None
