"""This module has the views through which people enter a study: its link, an invitation and the preview.

Opening a link uses nothing up, since mail scanners open links too. Only consenting creates a rater.
"""

import re

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt

from oracle.core.errors import InputError
from oracle.platform import scope
from oracle.platform.addresses import client_address, site_address
from studies.models import Invitation, Rater, Study
from studies.models.study import new_token
from studies.rating import joining
from studies.rating.joining import Visitor
from studies.rating.steps import Status
from studies.rating.views.context import rater_context
from studies.recruiting.arrivals import CrowdedError
from studies.recruiting.entry import NO_CONSENT, TICKET, exit_for, panel_visitor, ticket_query

COOKIE, COOKIE_SECONDS = "rater", 90 * 24 * 3600


@login_not_required
@csrf_exempt
@never_cache
def entry(request: HttpRequest, link: str) -> HttpResponse:
    with scope.everywhere():
        study = get_object_or_404(Study, link=link)
    scope.enter(scope.Scope(study.project_id))
    recruiting = study.design.recruiting
    if recruiting.via == "invitations":
        return _notice(request, study, "bad_link", text="needs_invitation", status=403)
    if recruiting.is_panel:
        try:
            visitor = panel_visitor(study, request.GET.dict(), site_address(request) + request.path)
        except InputError as error:
            return _notice(request, study, "bad_link", detail=str(error), status=403)
        if (
            recruiting.via == "prolific"
            and recruiting.secured
            and TICKET not in request.GET
            and request.method == "GET"
        ):
            return redirect(f"{request.path}?{ticket_query(study, visitor)}")
        return _consent(request, study, visitor)
    if known := study.raters.filter(token=request.COOKIES.get(COOKIE, ""), origin=Rater.Origin.PERSON).first():
        # The cookie may be that of the last person who used this computer, so ask before showing their page.
        if request.GET.get("as") == "same" or (request.method == "POST" and request.GET.get("as") != "new"):
            return redirect(known)
        if request.GET.get("as") != "new":
            return render(request, "rating/returning.html", rater_context(study))
    # The consent form carries this token, so that sending it twice creates one rater even without cookies.
    visit = request.POST.get("visit", "")
    visit = visit if re.fullmatch(r"[\w-]{22}", visit) else new_token()
    return _consent(request, study, Visitor(f"visit:{visit}"), visit=visit)


@login_not_required
@csrf_exempt
@never_cache
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    found = get_object_or_404(Invitation.objects.select_related("study"), token=token, study__hidden=False)
    scope.enter(scope.Scope(found.study.project_id))
    return _consent(request, found.study, Visitor(f"invitation:{found.pk}", invitation=found))


def preview(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    if request.method != "POST":
        return render(request, "rating/entry.html", rater_context(study) | {"is_preview": True})
    return redirect(joining.join(study, Rater.Origin.PREVIEW) if "agree" in request.POST else study)


def _consent(request: HttpRequest, study: Study, visitor: Visitor, visit: str = "") -> HttpResponse:
    rater = study.raters.filter(identity=visitor.identity).first()
    if rater is None:
        if "decline" in request.POST:
            return _notice(request, study, "declined", exit=exit_for(study, NO_CONSENT, panel_id=visitor.panel_id))
        try:
            if "agree" not in request.POST:
                if status := joining.refusal(study):
                    raise joining.NoRoomError(status)
                return render(request, "rating/entry.html", rater_context(study) | {"visit": visit})
            rater = joining.join(study, visitor=visitor, address=client_address(request))
        except CrowdedError as crowded:
            response = _notice(request, study, Status.WAIT, text="crowded", status=429, may_retry=True)
            response["Retry-After"] = str(crowded.seconds_left)
            return response
        except joining.NoRoomError as refusal:
            may_retry = refusal.status in (Status.WAIT, Status.PAUSED)  # a code would make them give their place up
            way_out = None if may_retry else exit_for(study, Rater.Ending.NO_ROOM, panel_id=visitor.panel_id)
            return _notice(request, study, refusal.status, exit=way_out, may_retry=may_retry)
    response = redirect(rater)
    if visit:  # the cookie only serves to lead a rater who reopens the study's link back to their own page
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


def _notice(
    request: HttpRequest, study: Study, name: str, *, text: str = "", status: int = 200, **more: object
) -> HttpResponse:
    context = rater_context(study)
    words = context["words"]
    shown = {"heading": words.get(f"{name}_title", words["done_title"]), "text": words[text or name]}
    return render(request, "rating/notice.html", context | shown | more, status=status)
