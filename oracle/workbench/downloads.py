"""This module builds an experiment's files, which its page and the API share."""

from collections.abc import Iterable
from typing import Any

from django.http import Http404, HttpRequest, HttpResponseBase

from oracle.core.reporting.document import Document
from oracle.core.workbench.experiments import classes_csv, curves_csv
from oracle.core.workbench.report import experiment_document
from oracle.models import Experiment
from oracle.platform import storage
from oracle.platform.documents import LAYING_OUT, document_file, drawn, result_download
from oracle.platform.responses import csv_download, download
from oracle.platform.results import computation
from oracle.workbench.experiments import result_of


def experiment_file(request: HttpRequest, found: Experiment, name: str, ending: str) -> HttpResponseBase:
    if not found.is_ready:
        raise Http404
    whole = f"{name}.{ending}"
    if whole == "attacks.csv":
        return csv_download(storage.open_stored(f"{found.folder}/{whole}"), found.name, "-attacks")
    if whole in ("rates.csv", "classes.csv"):
        return csv_download(
            (curves_csv if name == "rates" else classes_csv)(result_of(found) or {}), found.name, f"-{name}"
        )
    if whole == "result.json":
        return download([storage.read(found.result_file)], found.name, f"-{whole}", "application/json")
    return result_download(request, _report_file(found, file=whole), found.name, whole)


@computation(LAYING_OUT)
def report_page(found: Experiment) -> dict[str, Any]:
    return drawn(_document_of(found))


@computation(LAYING_OUT)
def _report_file(found: Experiment, *, file: str) -> Iterable[bytes]:
    return document_file(_document_of(found), file)


def _document_of(found: Experiment) -> Document:
    return experiment_document(found.name, result_of(found) or {})
