"""This module plots a run for a notebook, in the reports' style."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import matplotlib
from matplotlib.figure import Figure

from oracle.core.audits import figures
from oracle.core.audits.figures import Plot
from oracle.core.imaging.overlays import PairPictures
from oracle.core.mutations import described
from oracle.core.reporting.drawing import STYLE, WIDTH
from oracle.core.reporting.fonts import with_spare_font
from oracle.core.runs.records import PairRecord, Verdict
from oracle.core.runs.run_folder import StoredPair

Arguments = ParamSpec("Arguments")
Drawn = TypeVar("Drawn", bound=Figure)


def styled(draw: Callable[Arguments, Drawn]) -> Callable[Arguments, Drawn]:
    @wraps(draw)
    def drawn(*args: Arguments.args, **options: Arguments.kwargs) -> Drawn:
        with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
            with_spare_font(figure := draw(*args, **options))
        return figure

    return drawn


histogram, strengths = styled(figures.histogram), styled(figures.strengths)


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
