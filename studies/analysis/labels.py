"""This module gives the labels of ratings their order and their scores, however they are spelled."""

from collections.abc import Sequence

import numpy as np

from oracle.core.errors import InputError
from oracle.core.numeric import Values
from oracle.core.readers.classes import label_key
from oracle.core.readers.numbers import parse_number

MOST_POINTS = 100
WORD_SCORES = {
    **dict.fromkeys(("yes", "y", "same", "true"), 1.0),
    **dict.fromkeys(("not sure", "notsure", "not-sure", "unsure"), 0.0),
    **dict.fromkeys(("no", "n", "different", "false"), -1.0),
}


def natural_order(categories: Sequence[str]) -> list[int] | None:
    """Return the categories' positions from lowest to highest.

    The result is None unless the categories are all numbers, or all words that run from no to yes.
    """
    for ranks in (
        [WORD_SCORES.get(label_key(each)) for each in categories],
        [parse_number(each) for each in categories],
    ):
        if None not in ranks:
            return sorted(range(len(ranks)), key=lambda at: ranks[at] or 0)
    return None


def on_scale(labels: Sequence[str], ends: tuple[float, float]) -> list[str]:
    """Return a scale's categories: its ends, the labels, and every whole number between if all those are whole."""
    values = {}
    for label in labels:
        if (value := parse_number(label)) is None or not ends[0] <= value <= ends[1]:
            raise InputError(
                f"the label {label!r} is not on the scale from {ends[0]:g} to {ends[1]:g}. If it stands for no answer, "
                "name it with --missing."
            )
        values[value] = label
    is_whole = all(value % 1 == 0 for value in (*values, *ends)) and ends[1] - ends[0] <= MOST_POINTS
    unused = range(int(ends[0]), int(ends[1]) + 1) if is_whole else ends
    values = {float(value): f"{value:.15g}" for value in unused} | values
    return [values[value] for value in sorted(values)]


def scale_points(categories: Sequence[str]) -> Values:
    """Return the value of each ordered category: its own, if they are all rising numbers, and otherwise its rank."""
    values = np.array([parse_number(each) for each in categories], dtype=float)
    return values if (np.diff(values) > 0).all() else np.arange(1.0, len(categories) + 1)


def category_scores(categories: Sequence[str], *, ordered: bool = False, scale: bool = False) -> Values:
    """Return each category's score: 1 for Yes, 0 for Not sure and -1 for No.

    `ordered` categories with other names are spread evenly from -1 to 1. The numbers of a `scale` are spread by
    their values. Any other labels are refused.
    """
    if scale:
        points = scale_points(categories)
        return np.asarray(2 * (points - points[0]) / np.ptp(points) - 1)
    keys = [label_key(category) for category in categories]
    if all(key in WORD_SCORES for key in keys):
        return np.array([WORD_SCORES[key] for key in keys])
    # Without a -1, a 0 could mean No as well as Not sure.
    if set(keys) <= {"-1.0", "0.0", "1.0"} and ("-1.0" in keys or ("0.0" not in keys and not ordered)):
        return np.array([float(key) for key in keys])
    if ordered and len(keys) > 1:
        return np.linspace(-1, 1, len(keys))
    raise InputError(
        f"it is unclear how to score the labels {', '.join(map(repr, categories[:8]))}. Use yes, no and not sure; "
        "list the labels from 'different' to 'same' with --categories; give a rating scale's ends with --scale; "
        "or name a column of right answers with --truth."
    )
