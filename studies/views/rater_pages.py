"""What a rater's browser opens. The token in the address is the credential, so nothing here depends on cookies."""

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache

from oracle.core.errors import InputError
from studies import lifecycle
from studies.models import Rater
from studies.steps import obstacle
from studies.stimuli import picture_for
from studies.views.context import rater_context, site_address


@login_not_required
@never_cache
def rate(request: HttpRequest, token: str) -> HttpResponse:
    rater = rater_for(request, token)
    own = {"rater": rater, "is_preview": rater.is_preview, "own_link": site_address(request) + rater.get_absolute_url()}
    return render(request, "rater/rate.html", rater_context(rater.study) | own)


@login_not_required
@never_cache
def picture(request: HttpRequest, token: str, number: int, slot: str) -> HttpResponse:
    rater = rater_for(request, token)
    study = rater.study
    trial = get_object_or_404(rater.pending.select_related("item__pair__original", "item__outside"), number=number)
    was_shown = trial.exposed_at and slot != "original"
    if slot not in study.design.question.slots or was_shown or not trial.has_pictures or obstacle(study, rater.origin):
        raise Http404
    try:
        return HttpResponse(picture_for(study.design, trial, slot), content_type="image/png")
    except (FileNotFoundError, InputError) as error:
        lifecycle.set_aside(study, trial.item, str(error) if isinstance(error, InputError) else "a file is missing")
        raise Http404 from error


def rater_for(request: HttpRequest, token: str) -> Rater:
    raters = Rater.objects.select_related("study").defer("study__sample", "study__frozen_wording")
    rater = get_object_or_404(raters.exclude(origin=Rater.Origin.SIMULATED), token=token)
    if rater.is_preview and not request.user.is_authenticated:
        raise Http404
    return rater
