"""These pages let a researcher review raters' checks, overrule exclusions, invite raters and settle pay."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from oracle.core.reporting.words import counted
from oracle.platform.addresses import site_address
from oracle.platform.fields import errors_beside
from oracle.platform.responses import account, csv_download, form_for, page_of, refusals_as_messages
from studies.design.checks import CHECKS
from studies.models import Invitation, Study
from studies.recruiting import invitations, pay
from studies.recruiting.downloads import pay_file
from studies.recruiting.entry import entry_link
from studies.recruiting.erasure import erase_if_due
from studies.recruiting.forms import InvitationsForm, OverruleForm, TermsForm
from studies.results.monitor import raters_shown
from studies.results.tallies import raters_of

FILTERS = {"": "Everyone", "excluded": "Excluded", "flagged": "Flagged", "unfinished": "Not finished"}


def raters(request: HttpRequest, pk: int) -> HttpResponse:
    study, only = get_object_or_404(Study, pk=pk), request.GET.get("only", "")
    context = {
        "study": study,
        "page": page_of(raters_shown(study, only), request, 100),
        "filters": FILTERS,
        "only": only,
    }
    return render(request, "recruiting/raters.html", context)


def rater(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    found, user, action = (
        get_object_or_404(raters_of(study), number=number),
        account(request),
        request.POST.get("action"),
    )
    overruling = OverruleForm(request.POST if action == "overrule" else None, rater=found)
    terms = TermsForm(request.POST if action == "terms" else None, rater=found)
    if overruling.is_valid():
        overruling.save(user)
    if terms.is_valid():
        with errors_beside(terms, "refusal"):
            terms.save(user)
    if overruling.is_valid() or terms.is_valid():
        messages.success(request, "That is saved, and is in the study's log.")
        return redirect(request.path)
    scores = found.conduct.scores
    context = {
        "study": study,
        "rater": found,
        "scores": {kind: scores[kind] for kind in CHECKS if kind in scores},
        "survey": [
            *zip(study.design.screening, found.screening_answers or [], strict=False),
            *zip(study.design.closing_survey, found.closing_answers or [], strict=False),
        ],
        "bonus": pay.bonus_of(found),
        "is_approved": pay.is_approved(found),
    }
    return render(request, "recruiting/rater.html", context | {"overruling": overruling, "terms": terms})


def recruiting(request: HttpRequest, pk: int) -> HttpResponse:
    study, form = get_object_or_404(Study, pk=pk, simulated=False), form_for(InvitationsForm, request)
    erase_if_due(study)
    if form.is_valid():
        with errors_beside(form, "labels"):
            made = len(invitations.invite(study, form.cleaned_data["labels"], account(request)))
            known = len(form.cleaned_data["labels"]) - made
            skipped = f" {counted(known, 'name{s}')} had one already." if known else ""
            messages.success(request, f"Made {counted(made, 'invitation{s}')}.{skipped}")
            return redirect(request.path)
    site = site_address(request)
    context = {
        "study": study,
        "form": form,
        "site": site,
        "link": entry_link(study, site),
        "page": page_of(study.invitations.select_related("rater"), request),
        "approved": raters_of(study).filter(pay_refusal="").exclude(completed_at=None).count(),
    }
    return render(request, "recruiting/recruiting.html", context)


@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    invitation = get_object_or_404(Invitation, pk=pk)
    with refusals_as_messages(request):
        invitations.revoke(invitation, account(request))
    return redirect("study-recruiting", invitation.study_id)


def invitation_links(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    study = get_object_or_404(Study, pk=pk)
    return csv_download(invitations.invitations_csv(study, site_address(request)), study.name, "-invitations")


def pay_list(request: HttpRequest, pk: int, name: str) -> StreamingHttpResponse:
    return pay_file(get_object_or_404(Study, pk=pk), name)
