"""This module draws the figures of a robustness report from its JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from oracle.core.reporting.drawing import ACCENT, GRID, INK, MARK, SOFT, THIRD, WIDTH

Scores = Mapping[str, Any]  # one group's scores, as JSON
Series = tuple[str, Sequence[float | None], Sequence[Sequence[float] | None]]  # title, values, intervals


def series(title: str, groups: Sequence[Scores], measure: str) -> Series:
    return title, [each[measure] for each in groups], [each["ci"][measure] for each in groups]


def bars(names: Sequence[str], many: Sequence[Series], ylabel: str, *, percent: bool = False) -> Figure:
    """Draw grouped bars with their intervals. A missing value is labelled, so that it is not mistaken for zero."""
    figure, axes = _axes(ylabel)
    width = 0.8 / len(many)
    for index, ((title, values, intervals), colour) in enumerate(zip(many, (ACCENT, MARK, THIRD), strict=False)):
        at = np.arange(len(names)) + (index - (len(many) - 1) / 2) * width
        axes.bar(at, np.nan_to_num(np.array(values, dtype=float)), 0.92 * width, color=colour, label=title)
        low, high = np.array([each or (np.nan, np.nan) for each in intervals], dtype=float).reshape(-1, 2).T
        axes.vlines(at, low, high, color=INK, lw=1)
        for x in at[[value is None for value in values]]:
            axes.text(
                x,
                0.02,
                "undefined",
                transform=axes.get_xaxis_transform(),
                rotation=90,
                ha="center",
                size=6,
                color=SOFT,
            )
    is_crowded = sum(map(len, names)) > 70
    shown = [name if len(name) <= 24 else f"{name[:23]}…" for name in names]
    axes.set_xticks(range(len(names)), shown, rotation=35 if is_crowded else 0, ha="right" if is_crowded else "center")
    axes.axhline(0, color=INK, lw=0.8)
    if percent:
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    if len(many) > 1:
        figure.legend(loc="outside upper center", ncols=3)
    return figure


def scaled(title: str, values: Sequence[float | None]) -> Series:
    """Scale values from 0 for the lowest group to 1 for the highest. If all are equal, all become None."""
    known = [value for value in values if value is not None]
    low, span = min(known, default=0), float(np.ptp(known)) if known else 0
    return (
        title,
        [None if value is None or not span else (value - low) / span for value in values],
        [None] * len(values),
    )


def against_budget(budgets: Sequence[Mapping[str, Any]], titles: Mapping[str, str], chosen: float) -> Figure:
    figure, axes = _axes("Attacks that succeed")
    at = [each["epsilon"] for each in budgets]
    for (name, title), style, colour in zip(titles.items(), ("o-", "s--", "^:"), (ACCENT, MARK, THIRD), strict=False):
        axes.plot(at, [each["success"][name] for each in budgets], style, color=colour, label=title)
    axes.axvline(chosen, color=GRID, zorder=0, lw=6)
    axes.set(xscale="log", ylim=(-0.02, 1.02), xlabel="Budget, as a share of each feature's range")
    axes.set_xticks(at, [f"{each:.3g}" for each in at])
    axes.minorticks_off()
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def _axes(ylabel: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(WIDTH, 3.7), layout="constrained")
    return figure, figure.add_subplot(ylabel=ylabel)
