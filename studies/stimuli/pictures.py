"""This module produces the PNG files that one trial shows."""

from oracle.core.imaging.overlays import SMALLEST_SIDE, enlarged
from oracle.core.imaging.png import is_bare_png, quick_png
from studies.design.checks import Kind
from studies.design.spec import Design
from studies.design.stimuli import Material, draw
from studies.models import Item, Trial
from studies.stimuli.cache import decisions_of
from studies.stimuli.materials import item_to_show, material_of


def pictures_for(design: Design, trial: Trial) -> dict[str, bytes]:
    """Return a trial's PNG files by position: "left", "right" and, if the question shows decisions, "original".

    A stored file is sent as it is only if it has no metadata, which could tell the rater something about the pair.
    """
    item, kind = item_to_show(trial.item_id), Kind(trial.kind)
    material, is_real = material_of(item), kind in (Kind.PAIR, Kind.REPEAT)

    if is_real and design.question.shows_decisions:
        compared = decisions_of(design, item, material)
    else:
        unrelated = _unrelated_pair(item) if kind == Kind.DISJOINT and not design.question.shows_decisions else None
        compared = [
            quick_png(draw(design, kind, material, mutated=mutated, stranger=unrelated, seed=item.number))
            for mutated in (False, True)
        ]
    pictures = {"left": compared[trial.swapped], "right": compared[not trial.swapped]}
    if not design.question.shows_decisions:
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
