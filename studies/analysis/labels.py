"""What labels mean: which spellings are one, their order, and their scores."""

from collections.abc import Sequence

import numpy as np

from oracle.core.errors import InputError
from oracle.core.numeric import Values
from oracle.core.readers.classes import label_key
from oracle.core.readers.tables import parse_number

WORD_SCORES = {
    **dict.fromkeys(("yes", "y", "same", "true"), 1.0),
    **dict.fromkeys(("not sure", "notsure", "not-sure", "unsure"), 0.0),
    **dict.fromkeys(("no", "n", "different", "false"), -1.0),
}


def natural_order(categories: Sequence[str]) -> list[int] | None:
    """Positions from lowest to highest, where the labels are numbers or run from no to yes."""
    for ranks in (
        [WORD_SCORES.get(label_key(each)) for each in categories],
        [parse_number(each) for each in categories],
    ):
        if None not in ranks:
            return sorted(range(len(ranks)), key=lambda at: ranks[at] or 0)
    return None


def category_scores(categories: Sequence[str], *, ordered: bool = False) -> Values:
    """Yes is 1, Not sure 0 and No -1. `ordered` categories with other names are spread evenly from -1 to 1."""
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
