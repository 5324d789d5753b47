"""The pictures of a trial."""

from oracle.core.imaging.overlays import SMALLEST_SIDE, enlarged
from oracle.core.imaging.png import is_bare_png, quick_png
from studies.design.checks import Kind
from studies.design.spec import Design
from studies.design.stimuli import Material, draw
from studies.models import Item, Trial
from studies.stimuli.cache import decisions_of
from studies.stimuli.materials import item_to_show, material_of


def pictures_for(design: Design, trial: Trial) -> dict[str, bytes]:
    """By slot. A stored file is passed on only where it has no metadata, which could tell a rater of the pair."""
    item, kind = item_to_show(trial.item_id), Kind(trial.kind)
    material, is_real = material_of(item), kind in (Kind.PAIR, Kind.REPEAT)

    if is_real and design.question.shows_decisions:
        compared = decisions_of(design, item, material)
    else:
        stranger = _stranger(item) if kind == Kind.DISJOINT and not design.question.shows_decisions else None
        compared = [
            quick_png(draw(design, kind, material, mutated=mutated, stranger=stranger, seed=item.number))
            for mutated in (False, True)
        ]
    pictures = {"left": compared[trial.swapped], "right": compared[not trial.swapped]}
    if not design.question.shows_decisions:
        return pictures
    stored = material.read("image") or b""
    is_fit = is_bare_png(stored, SMALLEST_SIDE)
    return {"original": stored if is_fit else quick_png(enlarged(material.photograph(mutated=False))), **pictures}


def _stranger(item: Item) -> Material | None:
    """Without labels, another image may well show the same kind of object, so noise is used."""
    others = (
        Item.objects.filter(study=item.study_id, unshowable=False)
        .exclude(label__in=(item.label, ""))
        .exclude(source=item.source)
    )
    others = others.order_by("number").select_related("pair__original", "outside")
    other = others.filter(number__gt=item.number).first() or others.first()
    return material_of(other) if other and item.label else None
