"""This module serves the rating page and its pictures.

The token in the address is the rater's credential, so they need no cookies.
"""

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from oracle.core.errors import InputError
from oracle.platform.addresses import site_address
from studies.models import Trial
from studies.rating.credentials import rater_for
from studies.rating.form_data import as_form_data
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
    study, trial = rater.study, rater.trial_numbered(number)
    if (
        not trial
        or trial.state != Trial.State.PENDING
        or trial.exposed_at
        or not trial.has_pictures
        or obstacle(study, rater.origin)
    ):
        raise Http404
    try:
        return as_form_data(pictures_for(rater.design, trial))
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
