"""This module serves the rating page and its pictures.

The token in the address is the rater's credential, so they need no cookies.
"""

import secrets

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from oracle.core.errors import InputError
from oracle.platform.addresses import site_address
from studies.models import Study, Trial
from studies.rating.credentials import rater_for
from studies.rating.steps import obstacle
from studies.rating.views.context import rater_context
from studies.setup import lifecycle
from studies.stimuli.pictures import pictures_for, still_pictures


@login_not_required
@never_cache
def rate(request: HttpRequest, token: str) -> HttpResponse:
    rater = rater_for(request, token)
    own = {"rater": rater, "is_preview": rater.is_preview, "own_link": site_address(request) + rater.get_absolute_url()}
    return render(request, "rating/rate.html", rater_context(rater.study, rater.condition) | own)


@login_not_required
@never_cache
def pictures(request: HttpRequest, token: str, number: int) -> HttpResponse:
    """Return all of a trial's pictures in one reply, so that each stored image is decoded once."""
    rater = rater_for(request, token)
    study, trial = Study.for_raters(rater.study_id), rater.trial_numbered(number)
    if (
        not trial
        or trial.state != Trial.State.PENDING
        or trial.exposed_at
        or not trial.has_pictures
        or obstacle(study, rater.origin)
    ):
        raise Http404
    try:
        return _as_form_data(pictures_for(study.design.in_condition(rater.condition), trial))
    except (FileNotFoundError, InputError) as error:
        lifecycle.set_aside(study, trial.item, str(error) if isinstance(error, InputError) else "a file is missing")
        raise Http404 from error


@login_not_required
@never_cache
def example_picture(request: HttpRequest, token: str, number: int, name: str) -> HttpResponse:
    """Return one picture of a worked example. `number` is its position among the design's gold items."""
    rater = rater_for(request, token)
    design = rater.design
    if number not in design.gold_for("example") or name not in design.question.slots:
        raise Http404
    try:
        return HttpResponse(
            still_pictures(
                design, rater.study.items.get(number=rater.study.pairs + number), design.gold[number].answer
            )[name],
            "image/png",
        )
    except (FileNotFoundError, InputError) as error:
        raise Http404 from error


def _as_form_data(files: dict[str, bytes]) -> HttpResponse:
    """Pack PNG files as multipart form data, which a browser can parse without a library."""
    boundary = secrets.token_hex(16)
    heading = (
        '--{0}\r\nContent-Disposition: form-data; name="{1}"; filename="{1}.png"\r\nContent-Type: image/png\r\n\r\n'
    )
    parts = [part for name, data in files.items() for part in (heading.format(boundary, name).encode(), data, b"\r\n")]
    return HttpResponse(b"".join([*parts, f"--{boundary}--\r\n".encode()]), f"multipart/form-data; boundary={boundary}")
