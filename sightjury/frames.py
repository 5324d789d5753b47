"""This module converts results to DataFrames, and the caller's DataFrames to the tables that the readers take."""

from collections.abc import Mapping, Sequence
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from oracle.core.errors import InputError
from oracle.core.estimate import Estimate
from oracle.core.paired import Change
from oracle.core.runs.strength import StrengthCurve
from oracle.core.runs.summary import PairFindings


def columns_of(**estimates: Estimate) -> dict[str, float]:
    """Return three columns for each estimate: its value, and the ends of its interval. Undefined ones are NaN."""
    return {
        f"{name}{ending}": nan if value is None else value
        for name, each in estimates.items()
        for ending, value in zip(("", "_low", "_high"), (each.value, *(each.ci or (None, None))), strict=True)
    }


def estimates_frame(estimates: Mapping[str, Estimate], index: str) -> pd.DataFrame:
    rows = [(*columns_of(value=each).values(), each.reason) for each in estimates.values()]
    return pd.DataFrame(rows, pd.Index(list(estimates), name=index), ["value", "low", "high", "reason"])


def findings_frame(groups: Sequence[PairFindings], index: str) -> pd.DataFrame:
    rows = [
        {
            "pairs": group.pairs,
            "label_changes": group.verdicts["label_changed"],
            "hidden_defects": group.verdicts["hidden_defect"],
            "confirmed_defects": group.confirmed_defects,
            "median_iou": nan if group.median_iou is None else group.median_iou,
            **columns_of(
                confirmed_defect_rate=group.confirmed_defect_rate,
                defect_rate=group.defect_rate,
                label_change_rate=group.label_change_rate,
            ),
        }
        for group in groups
    ]
    return pd.DataFrame(rows, pd.Index([group.key for group in groups], name=index))


def strength_frame(curves: Sequence[StrengthCurve]) -> pd.DataFrame:
    def rates(changes: Estimate, defects: Estimate) -> dict[str, float]:
        return columns_of(label_change_rate=changes, confirmed_defect_rate=defects)

    rows = [
        (
            curve.mutation,
            band.low,
            band.high,
            band.pairs,
            *rates(band.label_change_rate, band.confirmed_defect_rate).values(),
        )
        for curve in curves
        for band in curve.bands
    ]
    return pd.DataFrame(rows, columns=["mutation", "weakest", "strongest", "pairs", *rates(*[Estimate(None)] * 2)])


def changes_frame(changes: Mapping[Any, Change], *index: str) -> pd.DataFrame:
    rows = [
        columns_of(before=each.before, after=each.after, difference=each.difference)
        | {"p": nan if each.p is None else each.p}
        for each in changes.values()
    ]
    return pd.DataFrame(rows, pd.Index(list(changes)).set_names(list(index)))


def as_frame(given: Any) -> pd.DataFrame:
    """Return a copy of a DataFrame, a dict of columns, a list of rows, or a two-dimensional array or tensor."""
    values = given.detach().cpu().numpy() if hasattr(given, "detach") else given
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
    try:
        if not isinstance(values, pd.DataFrame | Mapping | np.ndarray | list | tuple):
            raise TypeError(f"it is a {type(given).__name__}")
        frame = pd.DataFrame(values).copy()
    except (TypeError, ValueError) as error:
        raise InputError(f"A table is a path, a DataFrame, or an array with two axes ({error}).") from error
    while frame.columns.nlevels > 1 and frame.columns.get_level_values(0).nunique() == 1:  # as `pivot` leaves it
        frame = frame.droplevel(0, axis=1)
    return frame


def has_titles(frame: pd.DataFrame) -> bool:
    return bool(frame.columns.name) or not frame.columns.equals(pd.RangeIndex(frame.shape[1]))


def as_csv(frame: pd.DataFrame, *, header: bool = True) -> bytes:
    """Write a frame for a reader. Its index is a column unless it only numbers the rows, and 2.0 is written as 2."""
    if isinstance(frame.columns, pd.MultiIndex):
        frame = frame.set_axis([" ".join(map(str, parts)) for parts in frame.columns], axis=1)
    has_index = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    return frame.to_csv(index=has_index, header=header, float_format=_number).encode()


def _number(value: Any) -> str:
    return repr(float(value)).removesuffix(".0")
