"""A researcher's pages about raters: their checks, overruling, invitations and pay."""

from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from oracle.core.errors import InputError
from oracle.forms.fields import errors_beside
from oracle.views.responses import account, csv_download, download, form_for, page_of
from studies import judging, lifecycle
from studies.design.checks import CHECKS
from studies.forms.people import InvitationsForm, OverruleForm, TermsForm
from studies.models import Invitation, Study
from studies.recruiting import invitations, pay
from studies.recruiting.entry import entry_link
from studies.tallies import counted_trials, raters_of
from studies.views.context import site_address
from studies.views.reports import require_admin

FILTERS = {"": "Everyone", "excluded": "Excluded", "flagged": "Flagged", "unfinished": "Not finished"}


def raters(request: HttpRequest, pk: int) -> HttpResponse:
    study, only = get_object_or_404(Study, pk=pk), request.GET.get("only", "")
    judging.sweep(study)
    shown = [
        rater
        for rater in raters_of(study)
        if {"excluded": rater.excluded, "flagged": rater.flags, "unfinished": not rater.ending}.get(only, True)
    ]
    context = {"study": study, "page": page_of(shown, request, 100), "filters": FILTERS, "only": only}
    return render(request, "studies/raters.html", context)


def rater(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    found, user, action = (
        get_object_or_404(raters_of(study), number=number),
        account(request),
        request.POST.get("action"),
    )
    overruling = OverruleForm(request.POST if action == "overrule" else None, initial={"verdict": found.overruled})
    standing = {"own_cap": found.own_cap, "bonus": found.bonus, "refusal": found.pay_refusal}
    terms = TermsForm(request.POST if action == "terms" else None, initial=standing)
    if overruling.is_valid():
        judging.overrule(found, overruling.cleaned_data["verdict"], overruling.cleaned_data["reason"], user)
    if terms.is_valid():
        with errors_beside(terms, "refusal"), transaction.atomic():
            pay.set_pay(found, refusal=terms.cleaned_data["refusal"], bonus=terms.cleaned_data["bonus"], user=user)
            lifecycle.set_cap(found, terms.cleaned_data["own_cap"], user)
    if overruling.is_valid() or terms.is_valid():
        messages.success(request, "That is saved, and is in the study's log.")
        return redirect(request.path)
    scores = found.conduct.scores
    context = {
        "study": study,
        "rater": found,
        "scores": {kind: scores[kind] for kind in CHECKS if kind in scores},
        "counted": counted_trials(study).filter(rater=found).count(),
        "closing": list(zip(study.design.task.closing_questions, found.closing_answers or [], strict=False)),
        "bonus": pay.bonus_of(found),
        "is_approved": pay.is_approved(found),
    }
    return render(request, "studies/rater.html", context | {"overruling": overruling, "terms": terms})


def recruiting(request: HttpRequest, pk: int) -> HttpResponse:
    study, form = get_object_or_404(Study, pk=pk, simulated=False), form_for(InvitationsForm, request)
    if form.is_valid():
        with errors_beside(form, "labels"):
            invitations.invite(study, form.cleaned_data["labels"], account(request))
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
    return render(request, "studies/recruiting.html", context)


@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    invitation = get_object_or_404(Invitation, pk=pk)
    try:
        invitations.revoke(invitation, account(request))
    except InputError as error:
        messages.error(request, str(error))
    return redirect("study-recruiting", invitation.study_id)


def invitation_links(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    study = get_object_or_404(Study, pk=pk)
    return csv_download(invitations.invitations_csv(study, site_address(request)), study.name, "-invitations")


def pay_list(request: HttpRequest, pk: int, name: str) -> StreamingHttpResponse:
    require_admin(request)
    study = get_object_or_404(Study, pk=pk)
    if name == "table":
        return csv_download(pay.pay_table(study), study.name, "-pay")
    if name not in ("approvals", "bonuses"):
        raise Http404
    lines = pay.approval_list(study) if name == "approvals" else pay.bonus_list(study)
    return download(lines, study.name, f"-{name}.txt", "text/plain; charset=utf-8")
