"""This module gives the labels of ratings their order and their scores, however they are spelled."""

from collections.abc import Sequence

import numpy as np

from oracle.core.errors import InputError
from oracle.core.numeric import Values
from oracle.core.readers.classes import label_key
from oracle.core.readers.numbers import parse_number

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


def category_scores(categories: Sequence[str], *, ordered: bool = False) -> Values:
    """Return each category's score: 1 for Yes, 0 for Not sure and -1 for No.

    `ordered` categories with other names are spread evenly from -1 to 1. Any other labels are refused.
    """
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
        "list the labels from 'different' to 'same' with --categories; or name a column of right answers with --truth."
    )
