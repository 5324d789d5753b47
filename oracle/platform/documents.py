"""This module renders the report of a stored result for a page, and serves the report or its figures as files."""

import hashlib
from collections.abc import Callable
from typing import Any

from django.core.cache import cache
from django.http import Http404, StreamingHttpResponse
from django.template.loader import render_to_string

from oracle.core.reporting.document import Document
from oracle.core.reporting.drawing import MEDIA_TYPES
from oracle.platform.responses import download


def cached_for_page(content: str, document: Callable[[], Document]) -> Any:
    """Return the document rendered for a page, cached for an hour because drawing its charts takes a second.

    `content` is the cache key, so it must change whenever the document does.
    """
    key = hashlib.sha256(content.encode()).hexdigest()
    return cache.get_or_set(f"document-{key}", lambda: document().for_a_page(), 3600)


def document_file(document: Document, name: str, ending: str) -> StreamingHttpResponse:
    if (name, ending) == ("report", "html"):
        page = render_to_string("platform/document_file.html", {"document": document.for_a_page()})
        return download([page], document.title, "-report.html", "text/html; charset=utf-8")
    charts = {chart.name: chart for chart in document.charts}
    if name not in charts or ending not in MEDIA_TYPES:
        raise Http404
    return download([charts[name].file(ending)], document.title, f"-{name}.{ending}", MEDIA_TYPES[ending])
