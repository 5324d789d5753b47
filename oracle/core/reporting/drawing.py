"""This module sets the style of every figure, and renders a figure as SVG, PNG or PDF."""

import io
import threading
from collections.abc import Callable

import matplotlib
from matplotlib.figure import Figure

from oracle.core.reporting.fonts import with_spare_font

INK, SOFT, ACCENT, MARK, THIRD, GRID = "#1c2333", "#5a6378", "#3547c9", "#b4400f", "#17806b", "#e3e6ee"
MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png", "pdf": "application/pdf"}
STYLE = {
    "font.size": 10,
    "pdf.fonttype": 42,
    "svg.hashsalt": "sightjury",
    "text.color": INK,
    "text.parse_math": False,  # names come from users
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,  # automatic title placement takes longer than the drawing itself
    "legend.frameon": False,
}
WIDTH = 8.0  # inches

# Matplotlib's settings and font cache are shared by all threads.
_drawing = threading.Lock()


def render(draw: Callable[[], Figure], file_format: str = "svg") -> bytes:
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(file_format)
    with _drawing, matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        buffer = io.BytesIO()
        with_spare_font(draw()).savefig(buffer, format=file_format, dpi=200, metadata=undated)
    return buffer.getvalue()
