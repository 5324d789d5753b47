"""This module turns the labels that are in memory, such as numbers and one-hot or multi-hot vectors, into text."""

from typing import Any

import numpy as np
import torch

SET_MARK = "classes:"  # starts a multi-hot label, until the model says which of its classes is explained


def label_text(label: Any, *, multi_label: bool = False) -> str:
    """Return a label as text. A one-hot vector gives its class, and anything that is not one label gives a blank.

    With `multi_label`, any vector of zeros and ones gives a list of its classes, which `presence_of` reads.
    """
    if isinstance(label, str):
        return label
    values = np.asarray(label.detach().cpu().double() if isinstance(label, torch.Tensor) else label, object).squeeze()
    if values.ndim == 1 and len(values) and all(_is_number(each) and each in (0, 1) for each in values):
        present = " ".join(map(str, np.flatnonzero(values)))
        return f"{SET_MARK} {present}" if multi_label else present if present.isdecimal() else ""
    value = None if values.ndim else values.item()
    if _is_number(value):
        return "" if value != value else f"{float(value):.15g}"  # type: ignore[arg-type]
    return value if isinstance(value, str) else ""


def presence_of(column: int, text: str) -> str:
    """Return 1 or 0 for whether a multi-hot label has this class. Any other label stays as it is."""
    return str(int(str(column) in text.split())) if text.startswith(SET_MARK) else text


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | np.number | np.bool_)
