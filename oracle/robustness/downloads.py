"""This module builds the files of an evaluation or a hardened model, which the pages and the API share."""

from django.http import Http404, StreamingHttpResponse

from oracle.core.reporting.document import Document
from oracle.core.robustness.report import evaluation_document, hardening_document
from oracle.models import Evaluation, StoredModel
from oracle.platform import storage
from oracle.platform.documents import document_file
from oracle.platform.responses import download

STORED_FILES = {"attacks.csv": "text/csv; charset=utf-8", "pairs.zip": "application/zip"}


def result_file(subject: Evaluation | StoredModel, name: str, ending: str) -> StreamingHttpResponse:
    result, whole = subject.result if isinstance(subject, Evaluation) else subject.hardening, f"{name}.{ending}"
    if not result:
        raise Http404
    if isinstance(subject, Evaluation) and whole in STORED_FILES and (subject.has_pairs or name != "pairs"):
        return download([storage.read(f"{subject.folder}/{whole}")], subject.name, f"-{whole}", STORED_FILES[whole])
    if whole == "result.json":
        return download([result], subject.name, f"-{whole}", "application/json")
    return document_file(document_of(subject), name, ending)


def document_of(subject: Evaluation | StoredModel) -> Document:
    lay_out = evaluation_document if isinstance(subject, Evaluation) else hardening_document
    return lay_out(subject.name, subject.findings or {})
