"""This module plots a run. Its figures show themselves in a notebook, and need no pyplot."""

import io
from collections.abc import Callable, Sequence
from math import ceil
from typing import TypeVar

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from oracle.core.errors import InputError
from oracle.core.imaging.overlays import PairPictures
from oracle.core.mutations import described
from oracle.core.reporting.drawing import ACCENT, GRID, INK, MARK, SOFT, STYLE, WIDTH
from oracle.core.runs.records import PairRecord, Verdict
from oracle.core.runs.run_folder import StoredPair
from oracle.core.runs.run_report import RunReport
from oracle.core.runs.strength import StrengthCurve

MOST_COLUMNS = 4
Draw = TypeVar("Draw", bound=Callable[..., Figure])


class Plot(Figure):
    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png", dpi=110)
        return file.getvalue()


def styled(draw: Draw) -> Draw:
    return matplotlib.rc_context(STYLE)(draw)  # type: ignore[arg-type]


@styled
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


@styled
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


@styled
def pair(stored: StoredPair, pictures: PairPictures) -> Plot:
    record, figure = stored.pair, Plot((WIDTH + 2, 2.8), layout="constrained")
    before, after = (
        f"{each.name.partition(',')[0][:20]}, {each.confidence:.0%}"
        for each in (record.original.prediction, record.prediction)
    )
    views = {
        "original": f"Original\n{before}",
        "decision": "\nIts decision",
        "mutated": f"{described(record.mutation).title}\n{after}",
        "mutated-decision": "\nIts decision",
        "overlap": "\nNo IoU" if record.iou is None else f"Shared in white\nIoU {record.iou:.2f}",
    }
    for axes, (view, title) in zip(figure.subplots(1, len(views)), views.items(), strict=True):
        axes.imshow(pictures.draw(view))
        axes.set_title(title, fontsize="medium")
        axes.set_axis_off()
    figure.suptitle(f"Pair {record.number}, {stored.source[-60:]}: {verdict_of(record).lower()}")
    return figure


def verdict_of(record: PairRecord) -> str:
    if record.verdict != Verdict.HIDDEN_DEFECT or record.confirmed is None:
        return record.verdict.label
    return "Confirmed defect" if record.confirmed else "Unconfirmed defect"
