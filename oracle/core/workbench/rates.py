"""What attacks did, from each one's (truth, before, after): the eight cases, four classic measures and six rates."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from oracle.core.numeric import Codes

RATES = {
    "robustness": "Model robustness",
    "breach": "Attack breach",
    "impact": "Adversarial impact",
    "failure": "Attack failure",
    "intended": "Intended perturbation",
    "unintended": "Unintended perturbation",
}
SCORES = {"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1"}
CASES = ["".join(letters) for letters in product("PN", repeat=3)]
NO_POSITIVE = "no class was named as the positive one"

Measures = dict[str, Any]


def measure(truth: Codes, before: Codes, after: Codes, images: Codes, positive: int | None) -> Measures:
    """One entry for each attack. The cases and the two specific forms take `positive` against all other classes."""
    found: Measures = {
        "images": len(np.unique(images)),
        "attacks": len(truth),
        "corrected": int(((before != truth) & (after == truth)).sum()),
        "general": six_rates(truth, before, after, images),
        "before": _scores(truth, before, positive),
        "after": _scores(truth, after, positive),
    }
    if positive is None:
        blank = dict.fromkeys(RATES) | {"images": 0, "attacks": 0, "reason": NO_POSITIVE}
        return found | {"positive": blank, "negative": blank, "cases": dict.fromkeys(CASES) | {"reason": NO_POSITIVE}}
    two_way = [(each != positive).astype(np.intp) for each in (truth, before, after)]
    counts = np.bincount(4 * two_way[0] + 2 * two_way[1] + two_way[2], minlength=8)
    for form, chosen in (("positive", truth == positive), ("negative", truth != positive)):
        found[form] = six_rates(*(each[chosen] for each in (*two_way, images)))
        if chosen.any() and "reason" in found[form]:
            found[form]["reason"] = "no attack changed a label to or from the positive class"
    return found | {"cases": dict(zip(CASES, counts.tolist(), strict=True))}


def six_rates(truth: Codes, before: Codes, after: Codes, images: Codes) -> Measures:
    """Breach is any change of label and impact a right one turned wrong. Every other change is unintended."""
    attacks, changed = len(truth), int((after != before).sum())
    harmed = int(((before == truth) & (after != truth)).sum())
    parts = [(attacks - changed, attacks), (changed, attacks), (harmed, attacks), (attacks - harmed, attacks)]
    parts += [(harmed, changed), (changed - harmed, changed)]
    rates: Measures = {name: hits / total if total else None for name, (hits, total) in zip(RATES, parts, strict=True)}
    reason = "no attack changed a label" if attacks else "there is no attack on such an image"
    return rates | {"images": len(np.unique(images)), "attacks": attacks} | ({} if changed else {"reason": reason})


def _scores(truth: Codes, predicted: Codes, positive: int | None) -> Measures:
    """Without a positive class: means over the classes that occur, in which an undefined one counts as 0."""
    if not len(truth):
        return dict.fromkeys(SCORES) | {"reason": "there are no attacks"}
    if positive is not None:
        truth, predicted = (truth == positive).astype(np.intp), (predicted == positive).astype(np.intp)
    classes: Sequence[int] = np.union1d(truth, predicted).tolist() if positive is None else [1]
    hits, called, real = (
        np.bincount(each, minlength=classes[-1] + 1)[classes] for each in (truth[truth == predicted], predicted, truth)
    )
    found: Measures = {"accuracy": float((truth == predicted).mean())}
    for name, above, below in (("precision", hits, called), ("recall", hits, real), ("f1", 2 * hits, called + real)):
        found[name] = float((above / np.maximum(below, 1)).mean()) if below.any() else None
    is_whole = None not in found.values()
    return found | ({} if is_whole else {"reason": "the positive class is never predicted, or never true"})
