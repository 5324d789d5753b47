"""This module serves computed results: as part of a page, as a fragment that loads later, or as a file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.http import url_has_allowed_host_and_scheme

from oracle.core.errors import InputError
from oracle.core.publishing.exports import MEDIA_TYPES, Exporter, document_files, figure_file
from oracle.core.reporting.document import Document
from oracle.platform.jobs import waiting
from oracle.platform.lost_files import lost_file_message
from oracle.platform.rereading import in_site_words
from oracle.platform.responses import asked_id, download, file_name
from oracle.platform.results import Result, announce

LAYING_OUT = "Laying out the report"
WAITED_FOR = "result"  # the query parameter by which a progress page asks for the very file that it waited for


def as_html(document: Document) -> str:
    return render_to_string("platform/document_file.html", {"document": document.for_a_page()})


def drawn(document: Document) -> dict[str, Any]:
    announce("Drawing the figures")
    return document.for_a_page()


def exported(exporter: Exporter[Any], file: str) -> Iterable[bytes]:
    announce("Writing the file")
    return exporter.export(file, as_html)


def document_file(document: Document, file: str) -> Iterable[bytes]:
    """Make one of the files that a document gives, or one of its figures."""
    make, (name, _, ending) = document_files(lambda: document, as_html).get(file), file.rpartition(".")
    return [make() if make else figure_file(document, name, ending)]


def shown_context(request: HttpRequest, result: Result[Any], name: str = "") -> dict[str, Any]:
    """Return the context for platform/result.html, and the result if it is ready: as `name`, or else spread out."""
    try:
        shown = result.shown(waiting.patience_of(request))
    except (InputError, waiting.JobError) as error:
        return {"problem": lost_file_message(error) or in_site_words(str(error))}
    return {"shown": shown} | ({name: shown.value} if name else shown.value or {})


def fragment(request: HttpRequest, result: Result[Any], template: str, name: str, **context: Any) -> HttpResponse:
    """Render a template with the result as `name`, or else its problem, or a progress bar that asks again."""
    found = shown_context(request, result, name)
    return render(request, template if found.get(name) else "platform/fragment_pending.html", context | found)


def result_download(request: HttpRequest, result: Result[Iterable[bytes]], title: str, file: str) -> HttpResponseBase:
    """Serve a computed file. A browser that would have to wait for it gets a progress page, which then fetches it."""
    if not (media_type := MEDIA_TYPES.get(file.rpartition(".")[2])):
        raise Http404
    with missing_as_404():
        if (patience := waiting.patience_of(request)) is None:
            return download(result.file(), title, f"-{file}", media_type)
        stored = result.stored().filter(pk=asked_id(request, WAITED_FOR) or 0).first() or result.started(patience)
        is_polling = "HX-Request" in request.headers
        if not is_polling and not stored.job.is_active:
            return download(result.opened(stored) or result.file(), title, f"-{file}", media_type)
    waiting.find_a_worker(stored.job)
    query = request.GET.copy()
    query[WAITED_FOR] = str(stored.pk)
    came_from = request.headers.get("Referer", "")
    is_own = url_has_allowed_host_and_scheme(came_from, request.get_host())
    context = {
        "job": stored.job,
        "name": file_name(title, f"-{file}"),
        "address": f"{request.path}?{query.urlencode()}",
        "back": came_from if is_own else result.subjects[0].get_absolute_url(),
    }
    return render(request, "platform/download_progress.html" if is_polling else "platform/download.html", context)


@contextmanager
def missing_as_404() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise Http404(str(error)) from error
