"""This module finds the objects that a link names to fill in a form, and warns if one of them is gone."""

from typing import TypeVar

from django.contrib import messages
from django.db.models import Manager
from django.http import HttpRequest

from oracle.models.base import Named
from oracle.platform.responses import asked_id

Thing = TypeVar("Thing", bound=Named)


def asked_object(request: HttpRequest, name: str, among: Manager[Thing]) -> Thing | None:
    """Return the object whose id is the query parameter `name`. If it is gone, warn on the page and return None."""
    if (pk := asked_id(request, name)) is None:
        return None
    found = among.filter(pk=pk).first()
    if found is None:
        kind = among.model._meta.verbose_name
        warn_on_opening(request, f"The {kind} that this link names is gone, so the form is not filled in from it.")
    return found


def warn_on_opening(request: HttpRequest, text: str) -> None:
    """Show a warning above a form. It is left out once the form is sent, or it would follow to the result's page."""
    if request.method == "GET":
        messages.warning(request, text)
