"""A pair's stored images and masks."""

from functools import cache

from oracle.models import Original, Pair
from oracle.platform import storage
from studies.design.stimuli import Material
from studies.models import Item, OutsidePair
from studies.models.raw_sql import Select, Selection

_PAIR = Selection(Pair, ["parameters"], original=Selection(Original))
_ITEM = Select(Selection(Item, ["numbers"], pair=_PAIR), "WHERE this.id = %s")
_OUTSIDE = Select(Selection(OutsidePair, ["numbers"]), "WHERE id = %s")


def item_to_show(pk: int) -> Item:
    item = _ITEM.one(pk)
    if item.outside_id:
        item.outside = _OUTSIDE.one(item.outside_id)
    return item


def material_of(item: Item) -> Material:
    if pair := item.pair:
        keys = {"image": pair.original.image, "mutated_image": pair.image}
        masks = {"mask": pair.mask, "mutated_mask": pair.mutated_mask, "drawn_mask": pair.drawn_mask}
    else:
        keys, masks = item.outside.files if item.outside else {}, {}
    return Material(cache(lambda name: storage.read(keys[name]) if name in keys else bytes(masks.get(name) or b"")))
