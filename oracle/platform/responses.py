"""This module holds the request and response helpers that many views share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import quote

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.core.files import File
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render, resolve_url
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.text import slugify

from oracle.core.errors import InputError
from oracle.models.base import Named
from oracle.platform.deletion import delete, users_of
from oracle.platform.fields import errors_beside
from oracle.platform.jobs.waiting import patience_of
from oracle.platform.rereading import in_site_words

Form = TypeVar("Form", bound=forms.BaseForm)


def account(request: HttpRequest) -> User:
    if not isinstance(request.user, User):
        raise PermissionDenied
    return request.user


def form_for(kind: type[Form], request: HttpRequest, **options: Any) -> Form:
    return kind(request.POST, request.FILES, **options) if request.method == "POST" else kind(**options)


def page_of(items: Any, request: HttpRequest, size: int = 50, key: str = "page") -> Page[Any]:
    return Paginator(items, size).get_page(request.GET.get(key))


def form_page(request: HttpRequest, form: Any, template: str, **context: Any) -> HttpResponse:
    """Save a valid form and redirect to the result, or else render the form.

    The form needs a `save(user)` method, which the API calls too. An InputError from it is shown beside the form's
    `main_field`, if it has one.
    """
    if form.is_valid():
        with errors_beside(form, getattr(form, "main_field", None)):
            return redirect(form.save(account(request)))
    return render(request, template, {"form": form, **context})


@contextmanager
def refusals_as_messages(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        messages.error(request, in_site_words(str(error)))


def asked_id(request: HttpRequest, name: str) -> int | None:
    asked = request.GET.get(name, "")
    return int(asked) if asked.isdecimal() and len(asked) < 10 else None


def picture(data: bytes, media_type: str = "image/jpeg") -> HttpResponse:
    return HttpResponse(data, content_type=media_type, headers={"Cache-Control": "private, max-age=3600"})


def file_name(title: str, ending: str) -> str:
    """Return a download's name. It is in ASCII, unless that would drop some of the title's letters."""
    plain, whole = slugify(title), slugify(title, allow_unicode=True)
    return f"{plain or 'sightjury' if len(plain) >= len(whole) else whole}{ending}"


def download(parts: Iterable[Any], title: str, ending: str, media_type: str) -> StreamingHttpResponse:
    """Serve a stream of parts, or an open file."""
    name = file_name(title, ending)
    disposition = f'attachment; filename="{name if name.isascii() else "sightjury" + ending}"'
    if not name.isascii():  # the plain name stays for clients that know no other, as curl does not
        disposition += f"; filename*=utf-8''{quote(name)}"
    headers = {"Content-Disposition": disposition}
    if isinstance(parts, File):
        headers["Content-Length"], parts = str(parts.size), _chunks_of(parts)
    return StreamingHttpResponse(parts, content_type=media_type, headers=headers)


def _chunks_of(file: "File[bytes]") -> Iterator[bytes]:
    with file:
        yield from file.chunks()


def csv_download(lines: Iterable[str] | Iterable[bytes], title: str, ending: str) -> StreamingHttpResponse:
    return download(lines, title, f"{ending}.csv", "text/csv; charset=utf-8")


def confirm_deletion(request: HttpRequest, thing: Named, *, also_deleted: str, then: str) -> HttpResponse:
    """Ask whether to delete `thing`. On POST, delete it and redirect to `then`.

    `also_deleted` tells the user what else will be deleted.
    """
    error = ""
    if request.method == "POST":
        try:
            job = delete(thing, patience_of(request))
        except InputError as refusal:
            error = str(refusal)
        else:
            if job:
                return redirect(f"{reverse('job', args=[job.pk])}?{urlencode({'next': resolve_url(then)})}")
            messages.success(request, f"Deleted {thing.name}.")
            return redirect(then)
    context = {"thing": thing, "also_deleted": also_deleted, "error": error, "users": users_of(thing)}
    return render(request, "platform/confirm_deletion.html", context)
