"""This module draws the figures of a study's report. One drawing serves the page, the PDF and every download."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from oracle.core.estimate import in_digits
from oracle.core.reporting.document import SIMULATED_BANNER
from oracle.core.reporting.drawing import ACCENT, GRID, MARK, SOFT, THIRD, WIDTH
from studies.analysis.calibration import SCORE_LEVELS, Calibration
from studies.analysis.comparison import Comparison
from studies.analysis.detection import Detection
from studies.analysis.report import AgreementBin, Findings
from studies.analysis.scale import Scale
from studies.analysis.scale_report import ScaleFindings

MOST_ACROSS = 3  # panels in one row


@dataclass(frozen=True)
class Canvas:
    """A canvas holds what a report's figures share: the metric, its axis, and whether the raters are simulated."""

    metric: str
    scale: Scale
    simulated: bool
    ends: tuple[str, str] = ("No", "Yes")  # what the scores -1 and +1 stand for
    rating_range: tuple[float, float] | None = None  # a rating scale's ends, in whose units scores are then shown
    names_levels: bool = True  # whether a threshold's key, such as "same", is written beside it

    @property
    def mean(self) -> str:
        return "Mean rating" if self.rating_range else "Mean score"

    def panels(self, titles: Sequence[str], ylabel: str, *, legend: bool = False) -> tuple[Figure, list[Axes]]:
        across = min(MOST_ACROSS, len(titles)) if len(titles) != 4 else 2
        down, alone = -(-len(titles) // across), len(titles) == 1
        top = 0.12 + 0.3 * self.simulated + 0.3 * legend + 0.25 * (not alone)
        height = (3.7 if alone else 2.5 * down - 0.5) + top + 0.55
        figure = Figure(figsize=(WIDTH, height))
        spacing = {"left": 0.125 if alone else 0.09, "right": 0.98, "wspace": 0.1, "hspace": 0.32}
        grid = figure.add_gridspec(down, across, top=1 - top / height, bottom=0.55 / height, **spacing)
        panels = []
        for at, title in enumerate(titles):
            axes = figure.add_subplot(grid[at], xscale="log" if self.scale.log else "linear")
            if self.scale.high > self.scale.low:
                axes.set_xlim(*self.scale.value([-0.02, 1.02]))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            if not (alone or self.scale.log):
                axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
            axes.xaxis.set_minor_locator(NullLocator())
            axes.tick_params(labelleft=at % across == 0, labelsize=10 if alone else 8)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_label_coords(0, 0)  # the labels are blank, and automatic placement measures every tick
            axes.set_title(
                title if len(title) < 100 // across else title[: 97 // across] + "…", size=9.5, weight="bold"
            )
            panels.append(axes)
        figure.text(0.55, 0.08 / height, self.metric, ha="center", va="bottom")
        figure.text(0.008, 0.52, ylabel, rotation=90, ha="left", va="center")
        self.mark(figure)
        return figure, panels

    def mark(self, figure: Figure) -> None:
        """Add the warning banner to a figure if the raters are simulated."""
        if self.simulated:
            top = 1 - 0.08 / figure.get_figheight()
            figure.text(0.53, top, SIMULATED_BANNER, color=MARK, weight="bold", ha="center", va="top")


def score_curve(canvas: Canvas, calibration: Calibration) -> Figure:
    figure, [axes] = canvas.panels([""], canvas.mean, legend=True)
    _score_axis(axes, canvas, calibration, named=True)
    _curve(axes, calibration, ACCENT, "Monotone fit, with its 95% band")
    _counts(axes, [(each.metric, each.answers) for each in calibration.bins], -1.2)
    rising = not calibration.curve or calibration.curve.rising
    for name, threshold in calibration.thresholds.items():
        if threshold.value is not None and threshold.ci:
            level = SCORE_LEVELS[name]
            axes.plot(threshold.ci, [level, level], color=MARK, lw=2, marker="|", ms=8)
            axes.plot(threshold.value, level, "D", color=MARK, ms=5)
            is_late = canvas.scale.position(threshold.value) > 0.8
            offset = -8 if is_late else 8, -14 if rising != is_late else 7
            text, side = (
                f"{name if canvas.names_levels else ''} {in_digits(threshold.value, 2)}",
                "right" if is_late else "left",
            )
            axes.annotate(
                text, (threshold.value, level), offset, textcoords="offset points", ha=side, color=MARK, weight="bold"
            )
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, fontsize=9)
    return figure


def score_by_group(canvas: Canvas, groups: Sequence[Findings | ScaleFindings]) -> Figure:
    figure, panels = canvas.panels([group.name for group in groups], canvas.mean)
    for axes, calibration in zip(panels, (group.calibration for group in groups), strict=True):
        if calibration:
            _score_axis(axes, canvas, calibration)
            _curve(axes, calibration, ACCENT)
            _counts(axes, [(each.metric, each.answers) for each in calibration.bins], -1.2, small=True)
    return figure


def agreement_by_group(canvas: Canvas, groups: Sequence[Findings]) -> Figure:
    figure, panels = canvas.panels(
        [group.name if len(groups) > 1 else "" for group in groups], "Agreement", legend=True
    )
    for axes, group in zip(panels, groups, strict=True):
        axes.set(ylim=(-0.62, 1.06), yticks=[-0.5, 0, 0.5, 1])
        axes.axhline(0, color=GRID, zorder=0)
        _agreement(axes, group.bins)
        _counts(axes, [(each.metric, each.agreement.items) for each in group.bins], -0.6, small=len(groups) > 1)
    anchor = 0.53, 1 - (0.02 + 0.3 * canvas.simulated) / figure.get_figheight()
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="upper center", bbox_to_anchor=anchor, ncols=3, fontsize=9
    )
    return figure


def conditions(canvas: Canvas, comparison: Comparison) -> Figure:
    figure, [axes] = canvas.panels([""], "Mean score")
    calibrations = comparison.calibrations or ()
    for name, calibration, colour in zip(comparison.names, calibrations, (ACCENT, MARK), strict=False):
        _score_axis(axes, canvas, calibration, named=True)
        # A label that starts with an underscore would be left out of the legend.
        _curve(axes, calibration, colour, f" {name[:60]}: {calibration.ratings:,} answers", dashed=colour == MARK)
    is_falling = any(each.curve and not each.curve.rising for each in calibrations)
    axes.legend(loc="lower left" if is_falling else "lower right", fontsize=9)
    return figure


def roc_curve(canvas: Canvas, detection: Detection) -> Figure:
    figure = Figure(figsize=(WIDTH, 4))
    axes = figure.add_axes(
        (0.29, 0.13, 0.44, 0.77), xlim=(-0.02, 1), ylim=(0, 1.02), xlabel="False alarms", ylabel="Recall"
    )
    axes.plot([0, 1], [0, 1], color=GRID)
    axes.plot(*zip(*detection.roc, strict=True), color=ACCENT, lw=2)
    for (name, cut), marker in zip(detection.cuts.items(), "Dso", strict=False):
        if cut.recall.value is not None and cut.false_alarms.value is not None:
            label = f"{name} {in_digits(cut.threshold, 2)}"
            axes.plot(cut.false_alarms.value, cut.recall.value, marker, color=MARK, ms=6, label=label)
    if detection.cuts:
        axes.legend(loc="lower right", fontsize=9)
    canvas.mark(figure)
    return figure


def _score_axis(axes: Axes, canvas: Canvas, calibration: Calibration, *, named: bool = False) -> None:
    levels = [SCORE_LEVELS[name] for name in calibration.thresholds]
    ticks = sorted({-1, 0, 1, *levels}) if named else [-1, 0, 1]
    ends = dict(zip((-1, 1), canvas.ends, strict=True)) if named else {}
    texts = [
        f"{ends.get(int(tick), '') if abs(tick) == 1 else ''} {tick:{'+g' if tick else 'g'}}".replace("-", "−")
        for tick in ticks
    ]
    if canvas.rating_range:
        texts = [f"{np.interp(tick, (-1, 1), canvas.rating_range):g}" for tick in ticks]
    axes.set_ylim(-1.22, 1.1)
    axes.set_yticks(ticks, texts)
    axes.hlines(levels, 0, 1, transform=axes.get_yaxis_transform(), color=GRID, zorder=0)


def _curve(axes: Axes, calibration: Calibration, colour: str, label: str = "", *, dashed: bool = False) -> None:
    if curve := calibration.curve:
        axes.fill_between(curve.metric[::5], curve.low[::5], curve.high[::5], color=colour, alpha=0.16, lw=0)
        axes.plot(curve.metric[::5], curve.score[::5], "--" if dashed else "-", color=colour, lw=1.8, label=label)
        axes.plot(
            *zip(*((each.metric, each.score) for each in calibration.bins), strict=True), "o", color=colour, ms=3.5
        )
    else:
        axes.text(0.5, 0.6, "Too few pairs", transform=axes.transAxes, ha="center", color=SOFT)


def _agreement(axes: Axes, bins: Sequence[AgreementBin]) -> None:
    at = [each.metric for each in bins]
    for name, label, style, colour in (
        ("fleiss_kappa", "Fleiss' kappa, with its 95% band", "o-", ACCENT),
        ("gwet_ac1", "Gwet's AC1", "s--", MARK),
        ("raw_agreement", "Raw agreement", "^:", THIRD),
    ):
        estimates = [getattr(each.agreement, name) for each in bins]
        axes.plot(
            at,
            np.array([each.value for each in estimates], dtype=float),
            style,
            color=colour,
            ms=3.5,
            lw=1.3,
            label=label,
        )
        if name == "fleiss_kappa" and bins:
            low, high = np.array([each.ci or (np.nan, np.nan) for each in estimates]).T
            axes.fill_between(at, np.maximum(low, -0.5), high, color=colour, alpha=0.14, lw=0)


def _counts(axes: Axes, counts: Sequence[tuple[float, int]], height: float, *, small: bool = False) -> None:
    (start, stop), is_log, last = axes.get_xlim(), axes.get_xscale() == "log", -1.0
    for value, count in counts:
        position = float(Scale(start, stop, is_log).position(value))
        if position - last < (0.07 if small else 0.04):  # the count would overlap its neighbour
            continue
        last = position
        text = f"{count / 1000:.0f}k" if count >= 10_000 else str(count)
        axes.text(value, height, text, ha="center", va="bottom", size=5.5 if small else 8, color=SOFT)
