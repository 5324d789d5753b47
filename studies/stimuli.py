"""The pictures of a trial."""

from functools import cache

from oracle import storage
from oracle.core.overlays import SMALLEST_SIDE, enlarged
from oracle.core.png import is_bare_png, quick_png
from studies.design.checks import Kind
from studies.design.spec import Design
from studies.design.stimuli import Material, draw
from studies.models import Item, Trial


def pictures_for(design: Design, trial: Trial) -> dict[str, bytes]:
    """By slot. A stored file is passed on only where it has no metadata, which could tell a rater of the pair."""
    item, kind = trial.item, Kind(trial.kind)
    material = material_of(item)

    def picture(slot: str) -> bytes:
        if slot == "original":
            stored = material.read("image") or b""
            return (
                stored
                if is_bare_png(stored, SMALLEST_SIDE)
                else quick_png(enlarged(material.photograph(mutated=False)))
            )
        mutated = (slot == "left") == trial.swapped
        stranger = (
            _stranger(item) if kind == Kind.DISJOINT and mutated and not design.question.shows_decisions else None
        )
        return quick_png(draw(design, kind, material, mutated=mutated, stranger=stranger, seed=item.number))

    return {slot: picture(slot) for slot in design.question.slots}


def material_of(item: Item) -> Material:
    if pair := item.pair:
        keys = {"image": pair.original.image, "mutated_image": pair.image}
        masks = {"mask": pair.mask, "mutated_mask": pair.mutated_mask, "drawn_mask": pair.drawn_mask}
    else:
        keys, masks = item.outside.files if item.outside else {}, {}
    return Material(cache(lambda name: storage.read(keys[name]) if name in keys else bytes(masks.get(name) or b"")))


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
