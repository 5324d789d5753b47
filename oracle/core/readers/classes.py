"""This module derives a classifier's classes from labels, and matches, splits and samples labelled inputs."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from oracle.core.errors import InputError
from oracle.core.readers.numbers import parse_number
from oracle.core.readers.tables import from_text_cell

SYNSET = re.compile(r"n\d{8}(?!\d)")  # a WordNet id, as ImageNet names its folders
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
    return tuple(
        sorted(set(labels), key=lambda name: (int(name) if name.isdecimal() and len(name) < 19 else math.inf, name))
    )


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


def split_by_class(labels: Sequence[str], seed: int, share: float = HELD_OUT) -> tuple[list[int], list[int]]:
    """Split as `split` does, and hold out as many inputs, but take about the same share of each class.

    Both parts are in random order. A class's last input is held out only if no other is left to take.
    """
    held, rest = split(labels, seed, share)
    order, sizes, seen = held + rest, Counter(labels), Counter[str]()
    turns: dict[int, tuple[bool, float]] = {}
    for at in order:
        seen[label := labels[at]] += 1
        # This is the Sainte-Laguë method, which shares out places in proportion and does not favour large classes.
        turns[at] = seen[label] == sizes[label], (seen[label] - 0.5) / sizes[label]
    chosen = set(sorted(order, key=turns.__getitem__)[: len(held)])
    return [at for at in order if at in chosen], [at for at in order if at not in chosen]


def match_labels(
    labels: Sequence[str], classes: Sequence[str], count: int, aliases: Sequence[Sequence[str]] = ()
) -> tuple[NDArray[np.intp], list[str]]:
    """Return each label's class number in a model of `count` classes, and a list of warnings.

    A label is matched by class name, by one of a class's `aliases`, or else by number. One that is unknown, or that
    fits two classes, gets -1 and causes a warning.
    """
    is_numbered = any(name.isdecimal() for name in classes)  # with classes 1 to 5, a label 0 is not the first
    tiers = [
        _numbers_by([[name, *(aliases[at] if aliases else ())] for at, name in enumerate(classes)], str),
        _numbers_by(
            [[name, name.partition(",")[0], *(aliases[at] if aliases else ())] for at, name in enumerate(classes)],
            _plain,
        ),
        {} if is_numbered else {_plain(str(number)): {number} for number in range(count)},
    ]

    def fitting(label: str) -> set[int]:
        synset = SYNSET.match(label)
        spellings = (0, label), (0, synset[0] if synset else label), (1, _plain(label)), (2, _plain(label))
        return next((tiers[tier][key] for tier, key in spellings if key in tiers[tier]), set())

    options = {label: fitting(label) for label in dict.fromkeys(labels)}
    taken = {number for found in options.values() if len(found) == 1 for number in found}
    options = {label: found if len(found) == 1 else found - taken or found for label, found in options.items()}
    numbers = np.array([min(options[label]) if len(options[label]) == 1 else -1 for label in labels], dtype=np.intp)
    unknown, warnings = [label for label, found in options.items() if not found], []
    for label, found in options.items():
        if len(found) > 1:
            which = " and ".join(f"{number} ({classes[number]})" for number in sorted(found))
            warnings.append(f"Left out the inputs labelled {label!r}, which fits the classes {which}. Label by number.")
    if (numbers < 0).all():
        raise InputError(
            " ".join(warnings[:2])
            or f"None of the labels ({', '.join(unknown[:5])}) is a class of the model. "
            "Give it class names, or label by class number."
        )
    if unknown:
        left_out = sum(not options[label] for label in labels)
        warnings.append(f"Left out {left_out:,} inputs with no label that the model knows, such as {unknown[0]!r}.")
    if not is_numbered and str(count) in unknown and "0" not in options:
        warnings.append(f"The labels go up to {count}, but the model's classes are numbered from 0 to {count - 1}.")
    return numbers, warnings


def _numbers_by(names: Sequence[Sequence[str]], key: Callable[[str], str]) -> dict[str, set[int]]:
    found: dict[str, set[int]] = {}
    for number, own in enumerate(names):
        for name in own:
            found.setdefault(key(name), set()).add(number)
    return found


def spread_over_groups(pool: Sequence[int], groups: Sequence[object], most: int, seed: int) -> list[int]:
    """Choose up to `most` positions from `pool` at random, taking one from each group in rotation."""
    seen: dict[object, int] = {}
    order: list[tuple[int, int, int]] = []
    for at in np.random.default_rng(seed).permutation(sorted(pool)).tolist():
        seen[groups[at]] = seen.get(groups[at], 0) + 1
        order.append((seen[groups[at]], len(order), at))
    return sorted(at for *_, at in sorted(order)[:most])


def _plain(name: str) -> str:
    return label_key(name).strip()
