"""This module draws estimates side by side with their intervals, and the spread of ratings over a scale."""

from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from oracle.core.estimate import Estimate
from oracle.core.reporting.drawing import ACCENT, GRID, MARK, SOFT, THIRD, WIDTH
from studies.analysis.figures import Canvas
from studies.analysis.labels import scale_points

STYLES = ((ACCENT, "o"), (MARK, "s"), (SOFT, "^"), (THIRD, "D"))
LONGEST_NAME = 44


def intervals(
    canvas: Canvas,
    series: Mapping[str, Mapping[str, Estimate]],
    label: str,
    *,
    limits: tuple[float, float] | None = None,
    even: float | None = None,
    percent: bool = False,
) -> Figure:
    """Draw a row for each name, with a point and an interval from each series. `even` is marked by a line."""
    names = list(dict.fromkeys(name for own in series.values() for name in own))
    top = 0.15 + 0.3 * canvas.simulated + 0.3 * (len(series) > 1)
    height = top + 0.6 + len(names) * (0.28 + 0.14 * len(series))
    shown = ["\n".join(_shortened(line) for line in name.splitlines()) for name in names]
    left = 0.03 + 0.0098 * max((len(line) for name in shown for line in name.splitlines()), default=0)
    figure = Figure(figsize=(WIDTH, height))
    axes = figure.add_axes((left, 0.55 / height, 0.96 - left, 1 - (top + 0.55) / height), xlabel=label)
    axes.set_yticks(range(len(names)), shown, size=9)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x", color=GRID)
    for at, ((title, own), (colour, marker)) in enumerate(zip(series.items(), STYLES, strict=False)):
        shift = 0.7 * ((at + 0.5) / len(series) - 0.5)
        known = [(names.index(name) + shift, each) for name, each in own.items() if each.value is not None]
        for row, each in known:
            axes.plot(each.ci or (), [row, row] if each.ci else (), color=colour, lw=2)
        # A label that starts with an underscore would be left out of the legend.
        axes.plot(
            [each.value or 0 for _, each in known], [row for row, _ in known], marker, color=colour, label=f" {title}"
        )
    if even is not None:
        axes.axvline(even, color=SOFT, lw=1, ls="--")
    if limits:
        axes.set_xlim(limits[0] - 0.02 * (limits[1] - limits[0]), limits[1] + 0.02 * (limits[1] - limits[0]))
    if percent:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    if len(series) > 1:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(series), fontsize=9)
    canvas.mark(figure)
    return figure


def spread_of_ratings(canvas: Canvas, counts: Mapping[str, int]) -> Figure:
    figure, points = Figure(figsize=(WIDTH, 2.8)), scale_points(list(counts))
    axes = figure.add_axes((0.1, 0.2, 0.87, 0.72 - 0.08 * canvas.simulated), xlabel="Rating", ylabel="Answers")
    is_continuous = len(points) > 21
    bins = 20 if is_continuous else [points[0] - 0.5, *((points[1:] + points[:-1]) / 2), points[-1] + 0.5]
    axes.hist(points, bins, weights=list(counts.values()), color=ACCENT, rwidth=0.85)
    if not is_continuous:
        axes.set_xticks(points, [name[:12] for name in counts])
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    canvas.mark(figure)
    return figure


def _shortened(name: str) -> str:
    """Cut a long name in its middle, since models and methods often differ only at one end."""
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME // 2]}…{name[1 - LONGEST_NAME // 2 :]}"
