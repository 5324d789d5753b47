"""This module builds a study's pay lists as downloads, which the pages and the API share."""

from django.http import Http404, StreamingHttpResponse

from oracle.platform.responses import csv_download, download
from studies.models import Study
from studies.recruiting import pay
from studies.recruiting.erasure import erase_if_due

LISTS = {"approvals": pay.approval_list, "bonuses": pay.bonus_list}


def pay_file(study: Study, name: str) -> StreamingHttpResponse:
    erase_if_due(study)
    if name == "table":
        return csv_download(pay.pay_table(study), study.name, "-pay")
    if name not in LISTS:
        raise Http404
    return download(LISTS[name](study), study.name, f"-{name}.txt", "text/plain; charset=utf-8")
