"""This module builds an experiment's files, which its page and the API share."""

from django.http import Http404, StreamingHttpResponse

from oracle.core.reporting.document import Document
from oracle.core.workbench.experiments import classes_csv, curves_csv
from oracle.core.workbench.report import experiment_document
from oracle.models import Experiment
from oracle.platform import storage
from oracle.platform.documents import document_file
from oracle.platform.responses import csv_download, download
from oracle.workbench.experiments import result_of


def experiment_file(found: Experiment, name: str, ending: str) -> StreamingHttpResponse:
    if not found.is_ready:
        raise Http404
    whole = f"{name}.{ending}"
    if whole == "attacks.csv":
        return csv_download([storage.read(f"{found.folder}/{whole}").decode()], found.name, "-attacks")
    if whole in ("rates.csv", "classes.csv"):
        return csv_download(
            (curves_csv if name == "rates" else classes_csv)(result_of(found) or {}), found.name, f"-{name}"
        )
    if whole == "result.json":
        return download([storage.read(found.result_file)], found.name, f"-{whole}", "application/json")
    return document_file(document_of(found), name, ending)


def document_of(found: Experiment) -> Document:
    return experiment_document(found.name, result_of(found) or {})
