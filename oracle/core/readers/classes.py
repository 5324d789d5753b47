"""This module derives a classifier's classes from labels, and matches, splits and samples labelled inputs."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from oracle.core.errors import InputError
from oracle.core.readers.tables import from_text_cell, parse_number

HELD_OUT = 0.1
FEWEST_IMAGES = 20


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """Return a key that all spellings of a label share, such as `Not sure` and `not_sure`, or `1` and `1.0`."""
    number = parse_number(label)
    return (
        repr(number + 0.0)
        if number is not None
        else re.sub(r"[\s_]+", " ", normalize("NFKC", from_text_cell(label)).casefold())
    )


def class_order(labels: Sequence[str]) -> tuple[str, ...]:
    """Sort the distinct labels: numbers first and by value, so that digit 7 is class 7, then names alphabetically."""
    return tuple(sorted(set(labels), key=lambda name: (int(name) if name.isdecimal() else math.inf, name)))


def classes_to_learn(labels: Sequence[str]) -> tuple[str, ...]:
    labelled = [label for label in labels if label]
    classes = class_order(labelled)
    if len(classes) < 2 or len(labelled) < FEWEST_IMAGES:
        raise InputError(
            f"Training needs at least {FEWEST_IMAGES} labelled images in two or more classes; there are "
            f"{len(labelled)} in {len(classes)}. Put the images in class folders, or add a table of file and label."
        )
    return classes


def split(labels: Sequence[str], seed: int, share: float = HELD_OUT) -> tuple[list[int], list[int]]:
    """Split the positions of the labelled inputs at random, and return the held-out share and the rest.

    With the same seed, a larger held-out share contains every smaller one.
    """
    order = np.random.default_rng(seed).permutation([at for at, label in enumerate(labels) if label]).tolist()
    held_out = max(1, round(share * len(order)))
    return order[:held_out], order[held_out:]


def match_labels(labels: Sequence[str], classes: Sequence[str], count: int) -> tuple[NDArray[np.intp], list[str]]:
    """Return each label's class number in a model of `count` classes, and a list of warnings.

    A label is matched by class name, or else by number. An unknown label gets -1, and causes a warning.
    """
    known = {_plain(str(number)): number for number in range(count)}
    known |= {_plain(name.partition(",")[0]): number for number, name in enumerate(classes)}
    known |= {_plain(name): number for number, name in enumerate(classes)}
    known |= {name: number for number, name in enumerate(classes)}  # two classes may differ only in their spelling
    numbers = np.array([known.get(label, known.get(_plain(label), -1)) for label in labels], dtype=np.intp)
    unknown = list(dict.fromkeys(labels[at] for at in np.flatnonzero(numbers < 0).tolist()))
    if (numbers < 0).all():
        raise InputError(
            f"None of the labels ({', '.join(unknown[:5])}) is a class of the model. "
            "Give it class names, or label by class number."
        )
    left_out = f"Left out {(numbers < 0).sum():,} inputs with no label that the model knows, such as"
    return numbers, [f"{left_out} {name!r}." for name in unknown[:1]]


def spread_over_groups(pool: Sequence[int], groups: Sequence[object], most: int, seed: int) -> list[int]:
    """Choose up to `most` positions from `pool` at random, taking one from each group in rotation."""
    seen: dict[object, int] = {}
    order: list[tuple[int, int, int]] = []
    for at in np.random.default_rng(seed).permutation(sorted(pool)).tolist():
        seen[groups[at]] = seen.get(groups[at], 0) + 1
        order.append((seen[groups[at]], len(order), at))
    return sorted(at for *_, at in sorted(order)[:most])


def _plain(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())
