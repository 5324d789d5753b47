"""What a rater's browser opens. The token in the address is the credential, so nothing here depends on cookies."""

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt

from studies import rating
from studies.models import Rater, Study, Trial
from studies.stimuli import SLOTS, picture_for

COOKIE, COOKIE_SECONDS = "rater", 90 * 24 * 3600


@login_not_required
@csrf_exempt
@never_cache
def entry(request: HttpRequest, link: str) -> HttpResponse:
    """Opening the link uses nothing up, since mail scanners open links too. Pressing Start does."""
    study = get_object_or_404(Study, link=link)
    if known := study.raters.filter(token=request.COOKIES.get(COOKIE, ""), origin=Rater.Origin.PERSON).first():
        return redirect(known)
    status = rating.obstacle(study)
    if request.method == "POST":
        try:
            rater = rating.join(study)
        except rating.NoRoomError as refusal:
            status = refusal.status
        else:
            response = redirect(rater)
            # Only so that reopening the link leads back to the same place.
            response.set_cookie(
                COOKIE,
                rater.token,
                COOKIE_SECONDS,
                path=request.path,
                secure=request.is_secure(),
                httponly=True,
                samesite="Lax",
            )
            return response
    return render(request, "rater/entry.html", {"study": study, "status": status})


def preview(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    if request.method == "POST":
        return redirect(rating.join(study, Rater.Origin.PREVIEW))
    return render(request, "rater/entry.html", {"study": study, "is_preview": True})


@login_not_required
@never_cache
def rate(request: HttpRequest, token: str) -> HttpResponse:
    rater = rater_for(request, token)
    return render(request, "rater/rate.html", {"study": rater.study, "rater": rater, "is_preview": rater.is_preview})


@login_not_required
@never_cache
def picture(request: HttpRequest, token: str, number: int, slot: str) -> HttpResponse:
    rater = rater_for(request, token)
    pending = rater.trials.filter(state=Trial.State.PENDING).select_related("item__pair__original")
    trial = get_object_or_404(pending, number=number)
    if slot not in SLOTS or (trial.exposed_at and slot != "original") or rating.obstacle(rater.study, rater.origin):
        raise Http404
    return HttpResponse(picture_for(trial, slot), content_type="image/png")


def rater_for(request: HttpRequest, token: str) -> Rater:
    raters = Rater.objects.select_related("study").exclude(origin=Rater.Origin.SIMULATED)
    rater = get_object_or_404(raters, token=token)
    if rater.is_preview and not request.user.is_authenticated:
        raise Http404
    return rater
