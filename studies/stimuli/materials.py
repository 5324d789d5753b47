"""This module loads the stored images and masks from which a pair's pictures are drawn."""

from functools import cache

from oracle.core.imaging.images import decode_mask, encode_png
from oracle.models import Original, Pair
from oracle.platform import storage
from studies.design.frames import reframed
from studies.design.stimuli import Material
from studies.models import Item, OutsidePair

_PAIR = (
    "SELECT pair.id, pair.run_id, original_id, pair.image, mask, mutated_mask, drawn_mask, "
    "original.image AS original_image FROM oracle_pair pair JOIN oracle_original original ON original.id = original_id "
    "WHERE pair.id = %s"
)


def item_to_show(pk: int) -> Item:
    """Fetch an item together with its pair. The SQL is raw for speed, since it runs for every trial."""
    [item] = Item.objects.raw(
        "SELECT id, study_id, number, pair_id, outside_id, decisions FROM studies_item WHERE id = %s", [pk]
    )
    if item.pair_id:
        [pair] = Pair.objects.raw(_PAIR, [item.pair_id])
        pair.original = Original.from_db(
            pair._state.db, ["id", "image"], [pair.original_id, vars(pair)["original_image"]]
        )
        item.pair = pair
    elif item.outside_id:
        [item.outside] = OutsidePair.objects.raw("SELECT * FROM studies_outsidepair WHERE id = %s", [item.outside_id])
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
