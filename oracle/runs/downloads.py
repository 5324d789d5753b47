"""This module builds the file replies for runs, pairs and calibrations, which the pages and the API share."""

import json

from django.http import Http404, HttpResponse, StreamingHttpResponse

from oracle.core.imaging.overlays import VIEWS, encode_jpeg
from oracle.core.runs.reliance import HIDDEN_VIEWS
from oracle.models import Pair, Run, SavedCalibration
from oracle.platform.responses import csv_download, download, picture
from oracle.runs.findings import pairs_csv


def pairs_table(run: Run) -> StreamingHttpResponse:
    return csv_download(pairs_csv(run), run.name, "-pairs")


def pair_picture(pair: Pair, view: str) -> HttpResponse:
    if view not in VIEWS and not (view in HIDDEN_VIEWS and pair.reliance):
        raise Http404
    return picture(encode_jpeg(pair.pictures().draw(view)))


def calibration_file(saved: SavedCalibration) -> StreamingHttpResponse:
    return download([json.dumps(saved.stored, indent=1)], saved.name, "-calibration.json", "application/json")
