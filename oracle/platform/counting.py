"""This module counts the rows of a list's objects, and keeps the counts of the large ones for the next list."""

from collections.abc import Callable, Mapping

from oracle.models import base
from oracle.models.base import Counted
from oracle.platform.results import digest_of

Counts = dict[str, int]


def kept_or_counted(
    stamps: Mapping[Counted, object], count: Callable[[list[int]], Mapping[int, Counts]]
) -> dict[int, Counts]:
    """Return each object's counts, by its id. `count` gives them for the ids of the objects whose stamp has changed.

    A stamp changes whenever the counts do. It is None for an object that is changing too fast to keep them.
    """
    digests = {thing: stamp and digest_of(stamp) for thing, stamp in stamps.items()}
    found = {
        thing.pk: thing.kept_counts["counts"]
        for thing, digest in digests.items()
        if thing.kept_counts and thing.kept_counts["stamp"] == digest
    }
    counted = count([thing.pk for thing in digests if thing.pk not in found])
    for thing, digest in digests.items():
        if digest and thing.pk in counted and max(counted[thing.pk].values()) > base.FEW_ROWS:
            kept = {"stamp": digest, "counts": counted[thing.pk]}
            type(thing).objects.filter(pk=thing.pk).update(kept_counts=kept)
    return {**found, **counted}
