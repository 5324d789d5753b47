"""This module shows how an upload was read on its page, and takes the user's correction."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from oracle.platform.rereading import OptionsForm, why_fixed
from oracle.platform.responses import refusals_as_messages


def reading_context(thing: Any, form: type[OptionsForm]) -> dict[str, Any]:
    """Return what `platform/reading.html` needs."""
    return {
        "upload": thing,
        "reading_form": form(initial=form.initial_for(thing), auto_id="reading_%s").with_asked_first(thing.job.error),
        "why_fixed": why_fixed(thing),
    }


@require_POST
def correct_reading(request: HttpRequest, pk: int, kind: Any, form: type[OptionsForm]) -> HttpResponse:
    thing, filled = get_object_or_404(kind, pk=pk), form(request.POST)
    for errors in filled.errors.values():
        messages.error(request, " ".join(map(str, errors)))
    if filled.is_valid():
        with refusals_as_messages(request):
            filled.apply(thing)
    return redirect(thing)
