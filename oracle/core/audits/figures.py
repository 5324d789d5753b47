"""This module draws the figures of runs: IoUs, rates against strength, intervals, and sheets of examples."""

import io
from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image
from scipy import ndimage

from oracle.core.errors import InputError
from oracle.core.estimate import Estimate
from oracle.core.imaging.images import Mask, Pixels
from oracle.core.imaging.overlays import MISSING_COLOUR, NEW_COLOUR, PairPictures, enlarged, highlighted
from oracle.core.reporting.drawing import ACCENT, GRID, INK, MARK, SOFT, THIRD, WIDTH
from oracle.core.runs.histogram import Histogram
from oracle.core.runs.run_report import RunReport
from oracle.core.runs.strength import StrengthCurve

MOST_COLUMNS = 4
TILE, GAP, OUTLINE = 168, 5, 4  # in pixels
OBJECT_COLOUR = (60, 230, 110)
COLOURS = (SOFT, ACCENT, MARK, THIRD, "#8a4fbf", "#9a7b00")
Example = tuple[str, Sequence[Pixels | None]]  # a title, and pictures with None for a gap


class Plot(Figure):
    """A plot shows itself in a notebook, and needs no pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png", dpi=110)
        return file.getvalue()


def histogram(report: RunReport) -> Plot:
    figure, threshold = Plot((WIDTH, 3), layout="constrained"), report.settings.threshold
    axes, bars, checks = figure.subplots(), report.summary.overall.histogram.bars, report.faithfulness
    colours = [MARK if bar.high <= threshold else ACCENT for bar in bars]
    widths = [0.94 * (bar.high - bar.low) for bar in bars]
    axes.bar([(bar.low + bar.high) / 2 for bar in bars], [bar.count for bar in bars], widths, color=colours, alpha=0.8)
    axes.axvline(threshold, color=INK, linestyle="--", label=f"Threshold ({threshold:.2g})")
    for title, iou, style in (("Unrelated masks", "chance_iou", ":"), ("Noise alone", "noise_floor", "-.")):
        if (value := getattr(checks, iou, None)) is not None:
            axes.axvline(value, color=SOFT, linestyle=style, linewidth=1, label=f"{title} ({value:.2f})")
    axes.set(xlim=(0, 1), xlabel="IoU of the two decisions", ylabel="Pairs that kept their label")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, nbins=5))
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def strengths(curves: Sequence[StrengthCurve]) -> Plot:
    if not curves:
        raise InputError("No mutation of this run has pairs at more than one strength.")
    columns = min(MOST_COLUMNS, len(curves))
    rows = ceil(len(curves) / columns)
    figure = Plot((WIDTH, 0.7 + 1.9 * rows), layout="constrained")
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    lines = (
        ("label_change_rate", "Label changes, of all pairs", -0.015, {"color": ACCENT, "fmt": "o--", "mfc": "white"}),
        ("confirmed_defect_rate", "Confirmed defects, of those that kept it", 0.015, {"color": MARK, "fmt": "o-"}),
    )
    for axes, curve in zip(panels, curves, strict=False):
        for name, title, offset, style in lines:
            rates = [getattr(band, name) for band in curve.bands]
            value, low, high = np.array([(each.value, *(each.ci or [each.value] * 2)) for each in rates], float).T
            middles = [(band.low + band.high) / 2 + offset for band in curve.bands]
            errors = np.abs([value - low, high - value])
            axes.errorbar(middles, value, errors, label=title, markersize=4, elinewidth=0.5, **style)
        axes.set(title=curve.title, xlim=(0, 1), ylim=(-0.04, 1.04), xticks=(0, 0.5, 1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="y", color=GRID)
    for axes in panels[len(curves) :]:
        axes.remove()
    figure.supxlabel("Strength", fontsize="medium")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def histograms(named: Sequence[tuple[str, Histogram]], threshold: float) -> Plot:
    figure = Plot((WIDTH, 3.2), layout="constrained")
    axes = figure.subplots()
    for at, (name, own) in enumerate(named):
        edges = [*(bar.low for bar in own.bars), own.bars[-1].high]
        style: Any = {"color": COLOURS[at], "linewidth": 1.8} if at else {"color": SOFT, "alpha": 0.3, "fill": True}
        axes.stairs([bar.count for bar in own.bars], edges, label=shortened(name, 48), **style)
    axes.axvline(threshold, color=INK, linestyle="--", label=f"Threshold ({threshold:.2g})")
    axes.set(xlim=(0, 1), xlabel="IoU of the two decisions", ylabel="Pairs that kept their label")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, nbins=5))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def intervals(names: Sequence[str], series: Sequence[tuple[str, Sequence[Estimate]]], label: str) -> Plot:
    """Draw shares with their intervals: one row for each name, with one dot from each titled series."""
    figure = Plot((WIDTH, 1.1 + len(names) * (0.16 + 0.14 * len(series))), layout="constrained")
    axes = figure.subplots()
    for at, (title, estimates) in enumerate(series):
        value, low, high = np.array([(each.value, *(each.ci or [each.value] * 2)) for each in estimates], float).T
        rows = np.arange(len(names)) + (at - (len(series) - 1) / 2) * 0.7 / len(series)
        style: Any = {"fmt": "osD^v<"[at], "color": COLOURS[at], "markersize": 4.5, "elinewidth": 1.2, "clip_on": False}
        axes.errorbar(value, rows, xerr=np.abs([value - low, high - value]), label=shortened(title, 40), **style)
    axes.set_yticks(range(len(names)), [shortened(name, 64) for name in names], fontsize=9)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=label, xlim=(0, min(1, axes.get_xlim()[1])))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", color=GRID)
    figure.legend(loc="outside upper center", ncols=min(3, len(series)))
    return figure


def sheet(examples: Sequence[Example], across: int) -> Plot:
    """Draw titled strips of pictures, `across` of them in each row."""
    strips = [_strip(pictures) for _, pictures in examples]
    widest, width = max(strip.shape[1] for strip in strips), WIDTH / across - 0.14
    row = width * TILE / widest + 0.36
    height = ceil(len(strips) / across) * row
    figure = Plot((WIDTH, height))
    for at, ((title, _), strip) in enumerate(zip(examples, strips, strict=True)):
        left, bottom = (at % across + 0.005) / across, 1 - ((at // across + 1) * row - 0.08) / height
        axes = figure.add_axes((left, bottom, width * strip.shape[1] / widest / WIDTH, (row - 0.36) / height))
        axes.imshow(strip, interpolation="none")
        axes.set_title(shortened(title, 118 // across), loc="left", fontsize=9 if across == 1 else 8, pad=4)
        axes.set_axis_off()
    return figure


def decisions(pictures: PairPictures, thing: Mask | None = None) -> list[Pixels]:
    """Draw a pair's two decisions. The object is outlined on the original, and on a mutation that moved nothing."""
    drawn = [
        highlighted(*pictures.decision(mutated=side), colour, OUTLINE)
        for side, colour in ((False, MISSING_COLOUR), (True, NEW_COLOUR))
    ]
    if thing is not None:
        inside = enlarged(thing[..., None].astype(np.uint8))[..., 0] > 0
        for picture in drawn[: 1 if pictures.drawn_mask else 2]:
            picture[inside & ~ndimage.binary_erosion(inside, iterations=2)] = OBJECT_COLOUR
    return drawn


def average_move(regions: Sequence[tuple[Mask, Mask]]) -> Pixels:
    """Draw how often each pixel is in the old regions, in orange, and in the new ones, in blue."""
    old, new = np.mean([each for each in regions if each[0].shape == regions[0][0].shape], 0)[..., None]
    return enlarged(np.clip(24 + old * MISSING_COLOUR + new * NEW_COLOUR, 0, 255).astype(np.uint8))


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _strip(pictures: Sequence[Pixels | None]) -> Pixels:
    parts = []
    for picture in pictures:
        if picture is not None:
            size = max(1, round(TILE * picture.shape[1] / picture.shape[0])), TILE
            parts.append(np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.LANCZOS)))
        parts.append(np.full((TILE, GAP if picture is not None else 3 * GAP, 3), 255, np.uint8))
    return np.concatenate(parts[:-1], 1)
