"""This module measures attacks from their (truth, before, after) labels: eight cases, four scores and six rates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from oracle.core.json_form import JsonResult, Reason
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


@dataclass(frozen=True)
class Rates(JsonResult):
    """Breach is any change of label, and impact is a right label turned wrong. Every other change is unintended."""

    robustness: float | None
    breach: float | None
    impact: float | None
    failure: float | None
    intended: float | None
    unintended: float | None
    images: int
    attacks: int
    reason: Reason = ""


@dataclass(frozen=True)
class Scores:
    accuracy: float | None = None
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    reason: Reason = ""


@dataclass(frozen=True)
class EightCases:
    """Each case counts the attacks by their truth, label before and label after: P is positive and N negative."""

    PPP: int | None = None
    PPN: int | None = None
    PNP: int | None = None
    PNN: int | None = None
    NPP: int | None = None
    NPN: int | None = None
    NNP: int | None = None
    NNN: int | None = None
    reason: Reason = ""


@dataclass(frozen=True)
class AttackMeasures(JsonResult):
    images: int
    attacks: int
    corrected: int
    general: Rates
    before: Scores
    after: Scores
    positive: Rates
    negative: Rates
    cases: EightCases


def measure(truth: Codes, before: Codes, after: Codes, images: Codes, positive: int | None) -> Measures:
    """Return `measure_attacks` as a plain dict."""
    return measure_attacks(truth, before, after, images, positive).as_json()


def six_rates(truth: Codes, before: Codes, after: Codes, images: Codes) -> Measures:
    """Return the attacks' `Rates` as a plain dict. Each rate lies from 0 to 1, or is None if nothing counts for it."""
    return _rates(truth, before, after, images).as_json()


def measure_attacks(truth: Codes, before: Codes, after: Codes, images: Codes, positive: int | None) -> AttackMeasures:
    """Measure attacks from (attacks,) arrays of class numbers and image numbers.

    The eight cases and the positive and negative rates set `positive` against all other classes, and are blank without.
    """
    positives = negatives = Rates(None, None, None, None, None, None, 0, 0, NO_POSITIVE)
    cases = EightCases(reason=NO_POSITIVE)
    if positive is not None:
        two_way = [(each != positive).astype(np.intp) for each in (truth, before, after)]
        cases = EightCases(*np.bincount(4 * two_way[0] + 2 * two_way[1] + two_way[2], minlength=8).tolist())
        positives, negatives = (
            _two_way_rates(*(each[chosen] for each in (*two_way, images)))
            for chosen in (truth == positive, truth != positive)
        )
    general, corrected = _rates(truth, before, after, images), int(((before != truth) & (after == truth)).sum())
    scores = _scores(truth, before, positive), _scores(truth, after, positive)
    return AttackMeasures(general.images, general.attacks, corrected, general, *scores, positives, negatives, cases)


def _rates(truth: Codes, before: Codes, after: Codes, images: Codes) -> Rates:
    attacks, changed = len(truth), int((after != before).sum())
    harmed = int(((before == truth) & (after != truth)).sum())
    reason = "no attack changed a label" if attacks else "there is no attack on such an image"
    return Rates(
        robustness=(attacks - changed) / attacks if attacks else None,
        breach=changed / attacks if attacks else None,
        impact=harmed / attacks if attacks else None,
        failure=(attacks - harmed) / attacks if attacks else None,
        intended=harmed / changed if changed else None,
        unintended=(changed - harmed) / changed if changed else None,
        images=len(np.unique(images)),
        attacks=attacks,
        reason="" if changed else reason,
    )


def _two_way_rates(truth: Codes, before: Codes, after: Codes, images: Codes) -> Rates:
    rates = _rates(truth, before, after, images)
    if rates.attacks and rates.reason:
        return replace(rates, reason="no attack changed a label to or from the positive class")
    return rates


def _scores(truth: Codes, predicted: Codes, positive: int | None) -> Scores:
    """Score the positive class. Without one, average over the classes that occur, counting an undefined score as 0."""
    if not len(truth):
        return Scores(reason="there are no attacks")
    if positive is not None:
        truth, predicted = (truth == positive).astype(np.intp), (predicted == positive).astype(np.intp)
    classes: Sequence[int] = np.union1d(truth, predicted).tolist() if positive is None else [1]
    hits, called, real = (
        np.bincount(each, minlength=classes[-1] + 1)[classes] for each in (truth[truth == predicted], predicted, truth)
    )
    precision, recall, f1 = (
        float((above / np.maximum(below, 1)).mean()) if below.any() else None
        for above, below in ((hits, called), (hits, real), (2 * hits, called + real))
    )
    reason = "the positive class is never predicted, or never true" if None in (precision, recall, f1) else ""
    return Scores(float((truth == predicted).mean()), precision, recall, f1, reason)
