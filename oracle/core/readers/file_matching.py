"""This module finds the image that each row of a table names, however its path, ending or number is written."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import PurePosixPath
from unicodedata import normalize

from oracle.core.readers.class_folders import split_in, split_of

IMAGE_ENDING = re.compile(r"(?i)\.(jpe?g|png|webp|gif|bmp|tiff?|avif|p[pg]m|jp2|dcm)$")

Parts = tuple[str, ...]


def match_rows(table: str, written: Collection[str], names: Sequence[str]) -> dict[int, list[str]]:
    """Return the rows that name each image, by the image's position in `names`. `table` is the table's own path.

    An exact path is tried first. Then come the end of a path, the name without its ending, and without leading zeros.
    A row that fits several images equally well names none.
    """
    beside = PurePosixPath(table).parent
    exact = {normalize("NFC", name): at for at, name in enumerate(names)}
    found: dict[int, list[str]] = defaultdict(list)
    left: list[str] = []
    for row in written:
        at = exact.get(posixpath.normpath(f"{beside}/{_slashes(row)}"))
        (left if at is None else found[at]).append(row)
    scope = _scope(table, names) if left else []
    for spell in (path_parts, without_ending, _without_zeros):
        if left:
            left = _match_endings(left, {at: spell(names[at]) for at in scope}, spell, found)
    return found


def _scope(table: str, names: Sequence[str]) -> list[int]:
    """Return the images that a table may mean: those in its folder, and for `train.csv` those in a `train` folder."""
    path = PurePosixPath(table)
    scope = [at for at, name in enumerate(names) if name.startswith(f"{path.parent}/")] or list(range(len(names)))
    if not (split := split_in(path.stem)):
        return scope
    splits = {at: _splits_of(names[at].split("/")) for at in scope}
    return [at for at in scope if split in splits[at]] or [at for at in scope if not _clash({split}, splits[at])]


def _splits_of(parts: Sequence[str]) -> set[str]:
    return set(map(split_of, parts[:-1])) - {""}


def _clash(one: set[str], other: set[str]) -> bool:
    """Tell whether just one of two paths lies in a test set. A training set may have been split again."""
    return bool(one and other) and ("test" in one) != ("test" in other)


def _match_endings(
    rows: list[str], images: dict[int, Parts], spell: Callable[[str], Parts], found: dict[int, list[str]]
) -> list[str]:
    """Add the rows that fit one image to `found`, and return those that fit none."""
    by_ending: dict[Parts, list[int]] = defaultdict(list)
    for at, parts in images.items():
        for start in range(len(parts)):
            by_ending[parts[start:]].append(at)
    taken, left = set(found), []
    doubtful: dict[int, list[str]] = defaultdict(list)
    for row in rows:
        parts = spell(row)
        ending = next((parts[start:] for start in range(len(parts)) if parts[start:] in by_ending), ())
        fitting = by_ending.get(ending, [])
        if not fitting:
            left.append(row)
        elif (
            len(fitting) == 1
            and fitting[0] not in taken
            and not _clash(_splits_of(parts), _splits_of(images[fitting[0]]))
        ):
            is_sure = len(ending) > 1 or ending in (parts, images[fitting[0]])
            (found if is_sure else doubtful)[fitting[0]].append(row)
    # A file in another folder is another file, unless no folder of the table's is here.
    found |= {} if found else doubtful
    return left


def _slashes(path: str) -> str:
    return normalize("NFC", path).replace("\\", "/")


def path_parts(path: str) -> Parts:
    """Return a path's folders and name, whatever their letter case, Unicode form and slashes."""
    return tuple(part for part in _slashes(path).casefold().split("/") if part not in ("", ".", ".."))


def without_ending(path: str) -> Parts:
    return path_parts(IMAGE_ENDING.sub("", path))


def _without_zeros(path: str) -> Parts:
    """Drop what a spreadsheet or pandas changes in a numeric id: the zeros before it, and a `.0` after it."""
    return tuple(re.sub(r"(?<!\d)0+(?=\d)|(?<=\d)\.0$", "", part) for part in without_ending(path))
