"""This module groups confirmed defects by the place that the model's reliance moved from, and the one it moved to."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated

import numpy as np

from oracle.core.audits.audit import Audit, PairRow, lies_off
from oracle.core.imaging.images import Mask, decode_mask
from oracle.core.json_form import Hidden, JsonResult, Key
from oracle.core.mutations import described
from oracle.core.numeric import Values
from oracle.core.runs.reliance import own_regions

MOST_PLACED = 1_000  # each needs its masks decoded
LEAST_CORRELATION = 0.2
CORNER, EDGE, BORDER, CENTRE = 0.36, 0.22, 0.12, 0.6  # as shares of the side
OBJECT, SCATTERED = "the object", "scattered places"


@dataclass(frozen=True)
class Move(JsonResult):
    """A move is a group of confirmed defects. `share` is of those that were placed, and `mutations` counts them."""

    origin: Annotated[str, Key("from")]
    target: Annotated[str, Key("to")]
    defects: int
    images: int
    share: float
    mutations: dict[str, int]
    examples: list[int]  # pair numbers
    rows: Hidden[list[PairRow]]


def with_places(audit: Audit) -> Audit:
    """Name the places of up to MOST_PLACED confirmed defects, spread over the run. Steering chooses its own places."""
    defects = [
        row for row in audit.rows if row.is_confirmed(audit.threshold) and not described(row.outcome.mutation).searches
    ]
    count = min(len(defects), MOST_PLACED)
    places = {}
    for row in (defects[step * len(defects) // count] for step in range(count)):
        old, new = (place_of(region, audit.objects(row)) for region in regions_of(audit, row))
        places[row.number] = old, f"another part of {OBJECT}" if old == new == OBJECT else new
    rows = [replace(row, moved=places[row.number]) if row.number in places else row for row in audit.rows]
    return replace(audit, rows=rows)


def regions_of(audit: Audit, row: PairRow) -> tuple[Mask, Mask]:
    """Return the regions that were hidden to confirm a defect, in the original's frame."""
    assert audit.pictures
    pictures = audit.pictures(row)
    return own_regions(decode_mask(pictures.mask), decode_mask(pictures.mutated_mask))


def place_of(region: Mask, thing: Mask | None = None) -> str:
    """Name the corner, edge, border or centre with which an (H, W) region correlates most, or else its object."""
    if not region.any() or region.all():
        return SCATTERED
    knows_object = thing is not None and bool(thing.any())
    if thing is not None and knows_object and not lies_off(float(thing[region].mean()), float(thing.mean())):
        return OBJECT
    names, templates = _places(*region.shape)
    correlations = templates @ region.ravel() / np.sqrt(region.sum() * (1 - region.mean()))
    place = names[correlations.argmax()] if correlations.max() >= LEAST_CORRELATION else SCATTERED
    return f"{place}, off the object" if knows_object else place


def moves_of(rows: Sequence[PairRow], examples: int) -> list[Move]:
    """Return the groups, the largest first. A group's examples are its lowest IoUs, from different images."""
    groups = defaultdict(list)
    for row in rows:
        if row.moved:
            groups[row.moved].append(row)
    placed, found = sum(map(len, groups.values())), []
    for places, own in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])):
        by_image = {row.outcome.source: row for row in sorted(own, key=lambda row: -(row.outcome.iou or 0))}
        clearest = sorted(by_image.values(), key=lambda row: (row.outcome.iou, row.number))
        mutations = dict(Counter(row.outcome.mutation for row in own).most_common())
        numbers = [row.number for row in clearest[:examples]]
        found.append(Move(*places, len(own), len(by_image), len(own) / placed, mutations, numbers, own))
    return found


@lru_cache(4)
def _places(height: int, width: int) -> tuple[list[str], Values]:
    """Return the places' names, and their masks as rows with a mean of 0 and a length of 1."""
    down, across = (np.indices((height, width)) + 0.5) / np.array([height, width])[:, None, None]
    depth = {"top": down, "bottom": 1 - down, "left": across, "right": 1 - across}
    inward = np.min(list(depth.values()), 0)
    places = {
        **{
            f"the {row} {column} corner": (depth[row] < CORNER) & (depth[column] < CORNER)
            for row in ("top", "bottom")
            for column in ("left", "right")
        },
        **{f"the {side} edge": distance < EDGE for side, distance in depth.items()},
        "the border": inward < BORDER,
        "the centre": inward > (1 - CENTRE) / 2,
    }
    centred = np.array([mask.ravel() - mask.mean() for mask in places.values()])
    return list(places), centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-9)
