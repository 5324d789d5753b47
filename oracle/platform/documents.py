"""This module renders the report of a stored result for a page, and serves the report or its figures as files."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.core.cache import cache
from django.http import Http404, StreamingHttpResponse
from django.template.loader import render_to_string

from oracle.core.errors import InputError
from oracle.core.publishing.exports import MEDIA_TYPES, Exporter, document_files, figure_file
from oracle.core.reporting.document import Document
from oracle.platform.responses import download


def cached_for_page(content: str, document: Callable[[], Document]) -> Any:
    """Return the document rendered for a page, cached for an hour because drawing its charts takes a second.

    `content` is the cache key, so it must change whenever the document does.
    """
    return cached(content, lambda: document().for_a_page())


def cached(content: str, compute: Callable[[], dict[str, Any]]) -> Any:
    return cache.get_or_set(f"document-{hashlib.sha256(content.encode()).hexdigest()}", compute, 3600)


def as_html(document: Document) -> str:
    return render_to_string("platform/document_file.html", {"document": document.for_a_page()})


def document_file(document: Document, name: str, ending: str) -> StreamingHttpResponse:
    """Serve one of the files that a document gives, or one of its figures."""
    make = document_files(lambda: document, as_html).get(f"{name}.{ending}")
    with missing_as_404():
        content = make() if make else figure_file(document, name, ending)
    return download([content], document.title, f"-{name}.{ending}", MEDIA_TYPES[ending])


def exported_file(exporter: Callable[[], Exporter[Any]], title: str, name: str, ending: str) -> StreamingHttpResponse:
    with missing_as_404():
        parts = exporter().export(f"{name}.{ending}", as_html)
    return download(parts, title, f"-{name}.{ending}", MEDIA_TYPES[ending])


@contextmanager
def missing_as_404() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise Http404(str(error)) from error
