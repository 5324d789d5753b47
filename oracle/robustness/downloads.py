"""This module builds the files of an evaluation or a hardened model, which the pages and the API share."""

from collections.abc import Iterable
from typing import Any

from django.http import Http404, HttpRequest, HttpResponseBase

from oracle.core.reporting.document import Document
from oracle.core.robustness.report import evaluation_document, hardening_document
from oracle.models import Evaluation, StoredModel
from oracle.platform import storage
from oracle.platform.documents import LAYING_OUT, document_file, drawn, result_download
from oracle.platform.responses import download
from oracle.platform.results import computation

STORED_FILES = {"attacks.csv": "text/csv; charset=utf-8", "pairs.zip": "application/zip"}


def result_file(request: HttpRequest, subject: Evaluation | StoredModel, name: str, ending: str) -> HttpResponseBase:
    result, file = subject.result if isinstance(subject, Evaluation) else subject.hardening, f"{name}.{ending}"
    if not result:
        raise Http404
    if isinstance(subject, Evaluation) and file in STORED_FILES and (subject.has_pairs or name != "pairs"):
        return download(storage.open_stored(f"{subject.folder}/{file}"), subject.name, f"-{file}", STORED_FILES[file])
    if file == "result.json":
        return download([result], subject.name, f"-{file}", "application/json")
    return result_download(request, _report_file(subject, file=file), subject.name, file)


@computation(LAYING_OUT)
def report_page(subject: Evaluation | StoredModel) -> dict[str, Any]:
    return drawn(_document_of(subject))


@computation(LAYING_OUT)
def _report_file(subject: Evaluation | StoredModel, *, file: str) -> Iterable[bytes]:
    return document_file(_document_of(subject), file)


def _document_of(subject: Evaluation | StoredModel) -> Document:
    lay_out = evaluation_document if isinstance(subject, Evaluation) else hardening_document
    return lay_out(subject.name, subject.findings or {})
