"""A pair's stored images and masks."""

from functools import cache

from oracle import storage
from oracle.models import Original, Pair
from studies.design.stimuli import Material
from studies.models import Item, OutsidePair
from studies.prepared import Select

ITEM, PAIR, ORIGINAL, OUTSIDE = (
    Select(Item, "WHERE id = %s", ["numbers"]),
    Select(Pair, "WHERE id = %s", ["parameters"]),
    Select(Original, "WHERE id = %s"),
    Select(OutsidePair, "WHERE id = %s", ["numbers"]),
)


def item_to_show(pk: int) -> Item:
    item = ITEM.one(pk)
    if item.pair_id:
        item.pair = PAIR.one(item.pair_id)
        item.pair.original = ORIGINAL.one(item.pair.original_id)
    else:
        item.outside = OUTSIDE.one(item.outside_id)
    return item


def material_of(item: Item) -> Material:
    if pair := item.pair:
        keys = {"image": pair.original.image, "mutated_image": pair.image}
        masks = {"mask": pair.mask, "mutated_mask": pair.mutated_mask, "drawn_mask": pair.drawn_mask}
    else:
        keys, masks = item.outside.files if item.outside else {}, {}
    return Material(cache(lambda name: storage.read(keys[name]) if name in keys else bytes(masks.get(name) or b"")))
