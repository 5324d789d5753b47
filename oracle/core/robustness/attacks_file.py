"""This module reads attacks that other tools made from an npz file."""

import io
import zipfile
from itertools import permutations
from typing import Any

import numpy as np

from oracle.core.errors import InputError, LimitError
from oracle.core.numeric import Values
from oracle.core.readers.archives import READ_ERRORS, check_totals
from oracle.core.readers.as_read import AsRead
from oracle.core.readers.limits import MAX_UPLOAD_BYTES, gigabytes
from oracle.core.readers.text import decode_text
from oracle.core.robustness.attempts import SLACK, AttackResults, Attempts

NEEDED = ("original", "adversarial", "p_original", "p_adversarial", "success")
CELLS_AT_A_TIME = 4_000_000


def read_attacks(
    name: str, data: bytes, epsilon: float | None = None, as_read: AsRead | None = None
) -> tuple[AttackResults, list[str]]:
    """Read an npz file of attacks, and return the attack results and a list of warnings.

    There is no model to verify a claimed success, so it is only checked for plausibility. An attack that goes past
    `epsilon` counts as failed. `as_read` is told which arrays were used.
    """
    arrays = _arrays(name, data, as_read or AsRead())
    original = arrays["original"]
    if original.ndim < 2 or not original.size or arrays["adversarial"].shape != original.shape:
        shapes = f"{original.shape} and {arrays['adversarial'].shape}"
        raise InputError(f"{name}: original and adversarial must both be attacks × features, but they are {shapes}.")
    count = len(original)
    original, changed = both = [arrays[key].reshape(count, -1) for key in ("original", "adversarial")]
    for key in (*NEEDED[2:], "group"):
        if key in arrays and arrays[key].size != count:
            raise InputError(
                f"{name}: {key} has shape {arrays[key].shape}, but needs one value for each of {count:,} attacks."
            )
    before, after, claimed = (arrays[key].ravel().astype(float) for key in NEEDED[2:])
    for key, faulty, cause in (
        ("original", ~np.isfinite(original).all(1), "is not finite"),
        ("adversarial", ~np.isfinite(changed).all(1), "is not finite"),
        ("p_original", ~(abs(before - 0.5) <= 0.5 + SLACK), "is no probability from 0 to 1"),
        ("p_adversarial", ~(abs(after - 0.5) <= 0.5 + SLACK), "is no probability from 0 to 1"),
        ("success", ~np.isin(claimed, (0, 1)), "is neither true nor false"),
    ):
        if faulty.any():
            raise InputError(f"{name}: {key}[{faulty.argmax()}] {cause}.")
    if any(a.dtype == np.uint8 and b.dtype.kind == "f" and b.max() <= 1 < a.max() for a, b in permutations(both)):
        raise InputError(f"{name}: of original and adversarial, one runs from 0 to 255 and the other from 0 to 1.")
    changed = _without_rounding(original, changed)
    warnings: list[str] = []
    ranges = _ranges(name, arrays, original, changed, warnings)
    seen: dict[tuple[str, bytes], int] = {}
    groups = _texts(arrays["group"].ravel()) if "group" in arrays else ["all"] * count
    inputs = np.array(
        [seen.setdefault((group, row.tobytes()), len(seen)) for group, row in zip(groups, original, strict=True)]
    )
    parts, sizes = [], []
    for rows in np.array_split(np.arange(count), min(count, 1 + original.size // CELLS_AT_A_TIME)):
        change = (changed[rows].astype(float) - original[rows]) / ranges
        sizes.append(np.abs(change).max(1))
        is_allowed = sizes[-1] <= (np.inf if epsilon is None else epsilon + SLACK)
        parts.append(
            Attempts.measure(inputs[rows], change, ranges, (before - after)[rows], (claimed[rows] > 0) & is_allowed)
        )
    size, won = np.concatenate(sizes), claimed > 0
    for doubtful, text in (
        (won & (size > (epsilon or np.inf) + SLACK), "go past the budget, and count as failed"),
        (size > 1 + SLACK, "move a feature by more than its whole range"),
        (won & (size == 0), "are marked as successes but change nothing. Leave out inputs that the model got wrong"),
        (won & (after > 0.5), "are marked as successes although the original class keeps most of the probability"),
    ):
        if doubtful.any():
            warnings.append(f"{doubtful.sum():,} of the attacks {text}. The first is number {doubtful.argmax()}.")
    names = [f"input {number}" for number in range(len(seen))]
    return AttackResults(
        names, [group for group, _ in seen], np.ones(len(seen), dtype=bool), Attempts.joined(parts), False
    ), warnings


def _arrays(name: str, data: bytes, as_read: AsRead) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
            check_totals(name, len(archive.infolist()), size)
        if size > MAX_UPLOAD_BYTES:
            raise LimitError(f"{name} unpacks to more than {gigabytes(MAX_UPLOAD_BYTES)}, which is the limit.")
        with np.load(io.BytesIO(data), allow_pickle=False) as file:
            stored = {key.strip().lower(): key for key in file.files}
            if missing := [key for key in NEEDED if key not in stored]:
                raise InputError(
                    f"{name} has no array called {missing[0]!r}. It has: {', '.join(file.files) or 'none'}."
                )
            arrays = {key: np.asarray(file[stored[key]]) for key in (*NEEDED, "ranges", "group") if key in stored}
            as_read.layout, as_read.columns_used = "attacks from another tool", {"arrays": list(arrays)}
            as_read.columns_left_out = {own: "an unknown name" for key, own in stored.items() if key not in arrays}
    except InputError:
        raise
    except (*READ_ERRORS, ValueError, MemoryError) as error:
        hint = (
            "Save text as np.array(names, dtype=str): pickled objects are never loaded."
            if "pickle" in str(error)
            else str(error)
        )
        raise InputError(f"{name} is not a readable npz file. {hint}") from error
    for key, values in arrays.items():
        if key != "group" and values.dtype.kind not in "biuf":
            raise InputError(f"{name}: {key} holds {values.dtype}, not numbers.")
    return arrays


def _ranges(name: str, arrays: dict[str, Any], original: Any, changed: Any, warnings: list[str]) -> Values:
    """Return each feature's range, from the file or else inferred from the values. A range of 0 becomes 1."""
    features = original.shape[1]
    if "ranges" in arrays:
        ranges = arrays["ranges"].astype(float).ravel()
        if len(ranges) not in (1, features) or not (np.isfinite(ranges) & (ranges >= 0)).all():
            raise InputError(f"{name}: ranges needs one size, of zero or more, for each of the {features:,} features.")
        ranges = np.broadcast_to(ranges, features)
        if (moved := (ranges == 0) & (original != changed).any(0)).any():
            raise InputError(f"{name}: ranges[{moved.argmax()}] is 0, but that feature changes.")
    elif original.dtype == np.uint8:
        ranges = np.full(features, 255.0)
    elif original.min() >= 0 and original.max() <= 1:
        ranges = np.ones(features)
    else:
        warnings.append("The file has no ranges, so each feature's is taken from its lowest and highest value there.")
        ranges = np.maximum(original.max(0), changed.max(0)).astype(float) - np.minimum(original.min(0), changed.min(0))
    return np.where(ranges > 0, ranges, 1)


def _without_rounding(original: Any, changed: Any) -> Any:
    """Restore the original values that were only rounded to a coarser type, so that they do not count towards L0."""
    if original.dtype.kind != "f" or changed.dtype.kind != "f":
        return changed
    coarse = min(original.dtype, changed.dtype, np.dtype(np.float32))
    with np.errstate(over="ignore"):
        is_same = (original.astype(coarse) == changed) | (changed.astype(coarse) == original)
    return np.where(is_same, original, changed)


def _texts(groups: Any) -> list[str]:
    if groups.dtype.kind == "f":
        return [text.removesuffix(".0") for text in groups.astype(str).tolist()]
    return [decode_text(each) if isinstance(each, bytes) else str(each) for each in groups.tolist()]
