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
from studies.models import Invitation, ProlificStudy, Study
from studies.recruiting import grounds, invitations, ledger, pay
from studies.recruiting.downloads import batch_file, pay_file
from studies.recruiting.entry import entry_link
from studies.recruiting.erasure import erase_if_due
from studies.recruiting.forms import InvitationsForm, OverruleForm, SettlingForm, TermsForm
from studies.recruiting.prolific.tokens import connection_of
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
        "bonus": ledger.bonus_of(found),
        "is_approved": ledger.is_approved(found),
        "balance": ledger.balance_of(found),
        "grounds": {grounds.GROUNDS[name]: text for name, text in grounds.grounds_for(found).items()}
        if study.design.recruiting.via == "prolific"
        else None,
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
        "twin": ProlificStudy.of(study),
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


def show_ledger(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk, simulated=False)
    erase_if_due(study)
    twin = ProlificStudy.of(study)
    context = {
        "study": study,
        "twin": twin,
        "can_send": twin and twin.is_published and not twin.is_erased and connection_of(study.project_id).source,
        "totals": ledger.totals_of(study),
        "warnings": pay.pay_warnings(study),
        "page": page_of(study.batches.reverse().prefetch_related("payments"), request),
    }
    return render(request, "recruiting/ledger.html", context)


@require_POST
def take_list(request: HttpRequest, pk: int) -> HttpResponse:
    with refusals_as_messages(request):
        return redirect(pay.take_list(get_object_or_404(Study, pk=pk), request.POST.get("kind", ""), account(request)))
    return redirect("study-ledger", pk)


def batch(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    study, form = get_object_or_404(Study, pk=pk), form_for(SettlingForm, request)
    found = get_object_or_404(study.batches, number=number)
    if form.is_valid():
        with errors_beside(form, None):
            form.save(found, account(request))
            return redirect("study-ledger", pk)
    context = {
        "study": study,
        "batch": found,
        "form": form,
        "payments": found.payments.select_related("rater"),
        "has_list": pay.has_list(found),
        "may_confirm": not ledger.obstacle_to_settling(found, went_through=True),
        "obstacle": ledger.obstacle_to_settling(found, went_through=False),
    }
    return render(request, "recruiting/batch.html", context)


def batch_list(request: HttpRequest, pk: int, number: int) -> StreamingHttpResponse:
    return batch_file(get_object_or_404(get_object_or_404(Study, pk=pk).batches, number=number))
