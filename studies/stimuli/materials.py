"""This module loads the stored images and masks from which a pair's pictures are drawn."""

from functools import cache

from django.db.models import QuerySet

from oracle.core.imaging.images import decode_mask, encode_png
from oracle.platform import storage
from oracle.platform.compiled import Compiled
from studies.design.frames import reframed
from studies.design.stimuli import Material
from studies.models import Item


@Compiled
def _with_pair(pk: int) -> QuerySet[Item]:
    of_pair = "run", "image", "mask", "mutated_mask", "drawn_mask", "original__image"
    own = "study", "number", "label", "source", "decisions", "outside__pair_set", "outside__files"
    items = Item.objects.filter(pk=pk).select_related("pair__original", "outside")
    return items.only(*own, *(f"pair__{name}" for name in of_pair))


def item_to_show(pk: int) -> Item:
    """Fetch an item together with its pair, and only the columns that drawing needs."""
    [item] = _with_pair(pk)
    return item


def material_of(item: Item) -> Material:
    """Return an item's files. Two rival decisions take the places of a pair's, both on the item's own image."""
    own = _files_of(item)
    if not item.decisions:
        return own

    def read(name: str) -> bytes | None:
        role = name.removeprefix("mutated_")
        if role not in ("mask", "decision"):
            return own.read("image") if role == "image" else None
        rival = item.decisions[name != role]
        data = _files_of(Item(pair_id=rival.get("pair"), outside_id=rival.get("outside"))).read(role)
        if not (data and role == "mask"):
            return data
        return encode_png(reframed(decode_mask(data), rival["box"], rival["shape"]))

    return Material(cache(read))


def _files_of(item: Item) -> Material:
    if pair := item.pair:
        keys = {"image": pair.original.image, "mutated_image": pair.image}
        masks = {"mask": pair.mask, "mutated_mask": pair.mutated_mask, "drawn_mask": pair.drawn_mask}
    else:
        keys, masks = item.outside.files if item.outside else {}, {}
    return Material(cache(lambda name: storage.read(keys[name]) if name in keys else bytes(masks.get(name) or b"")))
