"""This module notices labels that probably stand for no answer, such as `None`, `.` or `-99`."""

import re
from collections.abc import Collection

from oracle.core.errors import InputError
from oracle.core.readers.classes import label_key
from oracle.core.readers.numbers import parse_number
from studies.analysis.labels import WORD_SCORES

# These never name a category. The words below them sometimes do.
SYMBOL = re.compile(
    r"(?i)[.\u2026]+|[-\u2013\u2014_]{3,}|\.[a-z]|\\n|n\.a\.?|#[a-z/0]+[!?]|#n/?[abdv]|nat|undefined|\{\}|\[\]"
)
WORD = re.compile(
    r"(?i)[-\u2013\u2014_?*/]+|[(<\[]?(none|nil|missing|blank|empty|skip(ped)?|k\.?a\.?|n\.?d\.?|"
    r"(no|not|un)[ _-]?(answer(ed)?|coded|response|rated|rating|data|applicable|available|label+ed))[)>\]]?"
)
CODE = re.compile(r"-?(9+|8{2,}|7{2,}|6{2,}|9+[678])|-[1-8]")


def likely_codes(labels: Collection[str]) -> dict[str, bool]:
    """Return the labels that look like missing codes, each with whether it is too unlike the others to be a rating."""
    numbers = {label: parse_number(label) for label in labels}
    words = {label for label in labels if SYMBOL.fullmatch(label) or WORD.fullmatch(label)}
    codes = {label: number for label, number in numbers.items() if number is not None and CODE.fullmatch(f"{number:g}")}
    rest = [label for label in labels if label not in words and label not in codes]
    scale = sorted(number for label in rest if (number := numbers[label]) is not None)
    is_numeric = len(scale) == len(rest) > 0
    is_yes_or_no = bool(rest) and all(label_key(label) in WORD_SCORES for label in rest)
    is_plus_or_minus = "+" in labels
    found = {
        label: bool(SYMBOL.fullmatch(label)) or is_numeric or is_yes_or_no
        for label in labels
        if label in words and not (is_plus_or_minus and not label.strip("-/"))
    }
    few, many = sorted(
        ([label for label in rest if (numbers[label] is None) == is_text] for is_text in (True, False)), key=len
    )
    if len(few) == 1 and len(many) + len(codes) > 1:  # a lone word among numbers, or a lone number among words
        found[few[0]] = False
    if len(scale) > 2 and scale[-1] - scale[-2] > 10 * (scale[-2] - scale[0]):
        found[max(rest, key=lambda label: numbers[label] or 0)] = False
    if not scale:
        return found | dict.fromkeys(codes if rest else (), True)
    low, high = scale[0], scale[-1]
    is_symmetric = all(-number in numbers.values() for number in scale)
    for label, number in sorted(codes.items(), key=lambda code: abs(code[1])):
        gap = max(low - number, number - high)
        if gap <= max(1, (high - low) / 2 if number > 0 else 0) or (is_symmetric and -number in scale):
            low, high = min(low, number), max(high, number)
        else:
            found[label] = abs(number) > 9 and gap > high - low + 5
    return found


def check_for_codes(name: str, counts: dict[str, int], warnings: list[str]) -> None:
    """Refuse a label that is surely a missing code, and warn of one that may be. `counts` gives each label's uses."""
    first: dict[str, str] = {}
    for label in counts:
        if (key := label_key(label.rstrip(".,;:!"))) and first.setdefault(key, label) != label:
            warnings.append(f"{first[key]!r} and {label!r} count as two labels.")
    for label, is_sure in likely_codes(counts).items():
        cause = (
            f"The label {label!r}, given {counts[label]:,} of {sum(counts.values()):,} times, looks like a code for "
            f"no answer. If it is, give it in --missing. If it is a rating, list all the labels in --categories."
        )
        if is_sure:
            raise InputError(f"{name}: {cause}")
        warnings.append(cause)
