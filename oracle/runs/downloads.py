"""This module builds the file replies for runs, pairs and calibrations, which the pages and the API share."""

import json
from collections.abc import Sequence
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse

from oracle.core.imaging.overlays import VIEWS, encode_jpeg
from oracle.core.runs.reliance import HIDDEN_VIEWS
from oracle.models import Pair, Run, SavedCalibration
from oracle.platform.documents import missing_as_404, result_download
from oracle.platform.responses import download, picture
from oracle.runs import computed
from oracle.runs.reports import require_comparable


def pairs_table(request: HttpRequest, run: Run) -> HttpResponseBase:
    return result_download(request, computed.pairs_file(run), run.name, "pairs.csv")


def diagnosis(request: HttpRequest, run: Run, file: str, **options: Any) -> HttpResponseBase:
    return result_download(request, computed.diagnosis_file(run, file=file, **options), run.name, file)


def comparison(request: HttpRequest, runs: Sequence[Run], file: str, **options: Any) -> HttpResponseBase:
    with missing_as_404():
        require_comparable(runs)
    return result_download(request, computed.comparison_file(*runs, file=file, **options), "comparison", file)


def pair_picture(pair: Pair, view: str) -> HttpResponse:
    if view not in VIEWS and not (view in HIDDEN_VIEWS and pair.reliance):
        raise Http404
    return picture(encode_jpeg(pair.pictures().draw(view)))


def calibration_file(saved: SavedCalibration) -> StreamingHttpResponse:
    return download([json.dumps(saved.stored, indent=1)], saved.name, "-calibration.json", "application/json")
