"""Report figures. One drawing serves the page and every download."""

import io
import threading

import matplotlib
from matplotlib.figure import Figure

from studies.analysis.calibration import LEVELS, SCORE_LEVELS, Calibration

INK, ACCENT, MARK, GRID = "#1c2333", "#3547c9", "#b4400f", "#e3e6ee"
MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png", "pdf": "application/pdf"}

# Matplotlib's settings and font cache are shared by all threads.
_drawing = threading.Lock()


def score_curve_figure(calibration: Calibration, metric: str, *, simulated: bool, file_format: str = "svg") -> bytes:
    style = {
        "font.size": 10,
        "pdf.fonttype": 42,
        "svg.hashsalt": "sightjury",
        "text.color": INK,
        "text.parse_math": False,
    }
    with _drawing, matplotlib.rc_context(style):  # type: ignore[arg-type]
        buffer = io.BytesIO()
        _score_curve(calibration, metric, simulated).savefig(buffer, format=file_format, dpi=200)
    return buffer.getvalue()


def _score_curve(calibration: Calibration, metric: str, simulated: bool) -> Figure:
    figure = Figure(figsize=(8, 4.4), layout="constrained")
    axes = figure.add_subplot(ylim=(-1.12, 1.12), xlabel=metric, ylabel="Mean score")
    axes.set_yticks([-1, -0.75, 0, 0.75, 1], ["No −1", "−0.75", "0", "+0.75", "Yes +1"])
    axes.spines[["top", "right"]].set_visible(False)
    for level in LEVELS.values():
        axes.axhline(level, color=GRID, zorder=0)
    if curve := calibration.curve:
        axes.fill_between(curve.metric, curve.low, curve.high, color=ACCENT, alpha=0.16, lw=0, label="95% band")
        axes.plot(curve.metric, curve.score, color=ACCENT, lw=2, label="Monotone fit")
        bins = calibration.bins
        axes.plot(
            [each.metric for each in bins], [each.score for each in bins], "o", color=INK, ms=4, label="Answers (n)"
        )
        for each in bins:
            axes.annotate(
                str(each.answers), (each.metric, each.score), (-4, 5), textcoords="offset points", ha="right", size=7
            )
        axes.legend(loc="upper left", frameon=False)
    for name, threshold in calibration.thresholds.items():
        if threshold.value is not None and threshold.ci:
            level, text = SCORE_LEVELS[name], f"{name} {threshold.value:.2f}"
            axes.plot(threshold.ci, [level, level], color=MARK, lw=2, marker="|", ms=8)
            axes.plot(threshold.value, level, "D", color=MARK, ms=5)
            axes.annotate(
                text, (threshold.value, level), (8, -14), textcoords="offset points", color=MARK, weight="bold"
            )
    if simulated:
        axes.set_title("SIMULATED RATERS: no person gave these answers", color=MARK, weight="bold", size=11)
    return figure
