"""This module matches the originals with the images that the user made of them."""

import re
from collections.abc import Callable
from os.path import commonprefix
from typing import Any

from oracle.core.errors import InputError
from oracle.core.imaging.images import Framing
from oracle.core.readers.file_matching import IMAGE_ENDING, without_ending
from oracle.core.readers.image_set import ImageSet
from oracle.engine.mutations.own import GivenImages
from sightjury.feedback import Feedback


def given_images(
    originals: ImageSet,
    mutated: ImageSet,
    framing: Framing,
    map_back: Callable[..., Any] | None,
    feedback: Feedback,
    *,
    by_name: bool,
) -> GivenImages:
    """Pair two sets of files by their names, whatever the endings, and any other sets by position."""
    order = _by_name(originals, mutated, feedback) if by_name else None
    if order is None and len(originals.entries) != len(mutated.entries):
        raise InputError(f"There are {len(originals.entries):,} images, but {len(mutated.entries):,} in --mutated.")
    entries = mutated.entries if order is None else [mutated.entries[at] for at in order]
    return GivenImages([each.name for each in entries], lambda at: framing.frame(mutated.read(entries[at])), map_back)


def _by_name(originals: ImageSet, mutated: ImageSet, feedback: Feedback) -> list[int] | None:
    first, second = ([entry.name for entry in each.entries] for each in (originals, mutated))
    if first == second:
        return None
    own, others = ([without_ending(name) for name in names] for names in (first, second))
    positions = {key: at for at, key in enumerate(others)}
    if not positions.keys() & set(own):
        if originals.skipped or mutated.skipped:
            raise InputError("The two sets share no file name, and with a file skipped they cannot be paired in order.")
        if len(first) != len(second) or "#" in first[0] + second[0]:
            return None
        pairs = list(zip(_in_order(first), _in_order(second), strict=True))
        ends = ", up to ".join(f"{first[one]} with {second[other]}" for one, other in (pairs[0], pairs[-1]))
        feedback.warn(f"The two sets share no file name, so they were paired in order: {ends}.")
        return [other for _, other in sorted(pairs)]
    if lacking := [name for name, key in zip(first, own, strict=True) if key not in positions]:
        raise InputError(f"--mutated has no partner for {len(lacking):,} of the images, such as {lacking[0]}.")
    if len(positions) < len(others):
        twice = next(name for at, name in enumerate(second) if positions[others[at]] != at)
        raise InputError(f"--mutated has two files that differ only in their case or ending, such as {twice}.")
    if spare := len(positions.keys() - set(own)):
        feedback.warn(f"{spare:,} of the images in --mutated have no original, and were left out.")
    return [positions[key] for key in own]


def _in_order(names: list[str]) -> list[int]:
    """Return the names' positions in the order in which people count: 2 before 10, whatever suffix they share."""
    stems = [IMAGE_ENDING.sub("", name) for name in names]
    suffix = len(commonprefix([stem[::-1] for stem in stems]))  # noqa: RUF071 - a suffix is characters
    keys = [re.sub(r"\d+", lambda digits: digits[0].zfill(30), stem[: len(stem) - suffix]) for stem in stems]
    return sorted(range(len(names)), key=keys.__getitem__)
