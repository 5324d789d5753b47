"""This module builds a study's pay lists as downloads, which the pages and the API share."""

from collections.abc import Iterator

from django.http import Http404, StreamingHttpResponse

from oracle.platform.documents import missing_as_404
from oracle.platform.responses import csv_download, download
from studies.models import PayBatch, Study
from studies.recruiting import pay
from studies.recruiting.erasure import erase_if_due


def pay_file(study: Study, name: str) -> StreamingHttpResponse:
    erase_if_due(study)
    if name == "table":
        return csv_download(pay.pay_table(study), study.name, "-pay")
    if name not in pay.LISTS:
        raise Http404
    return _list_file(pay.unpaid_list(study, name), study, name, f"-{name}")


def batch_file(batch: PayBatch) -> StreamingHttpResponse:
    erase_if_due(batch.study)
    with missing_as_404():
        return _list_file(pay.list_of(batch), batch.study, batch.kind, f"-{batch.kind}-{batch.number}")


def _list_file(lines: Iterator[str], study: Study, kind: str, ending: str) -> StreamingHttpResponse:
    if kind == PayBatch.Kind.REJECTIONS:
        return csv_download(lines, study.name, ending)
    return download(lines, study.name, f"{ending}.txt", "text/plain; charset=utf-8")
