"""These pages store a project's Prolific token, and draft, publish, watch and pay a study there."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from oracle.core.errors import InputError
from oracle.core.reporting.words import counted
from oracle.models.projects import current_project
from oracle.platform.addresses import site_address
from oracle.platform.fields import errors_beside
from oracle.platform.responses import account, form_for, refusals_as_messages
from studies.models import ProlificStudy, Study
from studies.recruiting.prolific import drafts, payments, publishing, syncing, tokens
from studies.recruiting.prolific.demographics import fetch_demographics
from studies.recruiting.prolific.forms import BudgetForm, PayForm, ProlificTokenForm, PublishForm
from studies.recruiting.prolific.overview import overview_of
from studies.results import rater_groups
from studies.setup.checklist import checklist_of


@sensitive_post_parameters("token")
def token(request: HttpRequest) -> HttpResponse:
    project, form = current_project(), form_for(ProlificTokenForm, request)
    if "forget" in request.POST:
        tokens.forget_token(project)
        messages.success(request, "The token is removed. It works on Prolific until you delete it there.")
        return redirect(request.get_full_path())
    if form.is_valid():
        with errors_beside(form, "token"):
            tokens.save_token(project, form.cleaned_data["token"])
            messages.success(request, "Prolific accepts the token, and it is stored.")
            return redirect(request.get_full_path())
    return render(request, "prolific/token.html", {"form": form, "source": tokens.connection_of(project).source})


def overview(request: HttpRequest, pk: int) -> HttpResponse:
    study = _study(pk)
    twin = ProlificStudy.of(study)
    groups = rater_groups.all_groups(study).values() if rater_groups.has_demographics(study) else ()
    context = {
        "study": study,
        "twin": twin,
        "shown": overview_of(study),
        "budget_form": BudgetForm(initial={"budget": twin.budget if twin else None}),
        "groups": [(rater_groups.TRAITS[each.trait], each) for each in groups],
        "withholding": rater_groups.NOTE,
    }
    return render(request, "prolific/overview.html", context)


@require_POST
def draft(request: HttpRequest, pk: int) -> HttpResponse:
    with refusals_as_messages(request):
        twin = drafts.draft(_study(pk), site_address(request), account(request))
        done = "The study is published already." if twin.is_published else "The draft on Prolific matches the design."
        messages.success(request, done)
    return redirect("study-prolific", pk)


def publish(request: HttpRequest, pk: int) -> HttpResponse:
    """State what publishing costs. A POST with that amount publishes."""
    study, form = _study(pk), form_for(PublishForm, request)
    if form.is_valid():
        with errors_beside(form, None):
            publishing.publish(study, form.cleaned_data["amount"], form.cleaned_data["budget"], account(request))
            messages.success(request, "The study is published.")
            return redirect("study-prolific", pk)
    with refusals_as_messages(request):
        if not (twin := publishing.quote(study)).is_published:
            form.initial["budget"] = twin.budget
            concerns = [(each, "") for each in checklist_of(study, site_address(request)).concerns]
            context = {"twin": twin, "form": form, "offer": publishing.offer_in_words(twin), "concerns": concerns}
            return render(request, "prolific/confirm_publishing.html", context | {"study": study})
    return redirect("study-prolific", pk)


@require_POST
def budget(request: HttpRequest, pk: int) -> HttpResponse:
    study, form = _study(pk), BudgetForm(request.POST)
    with refusals_as_messages(request):
        if not form.is_valid():
            raise InputError(f"The budget is not saved. {form.errors['budget'][0]}")
        publishing.set_budget(study, form.cleaned_data["budget"], account(request))
        messages.success(request, "The budget is saved.")
    return redirect("study-prolific", pk)


@require_POST
def sync(request: HttpRequest, pk: int) -> HttpResponse:
    with refusals_as_messages(request):
        syncing.start_sync(_study(pk))
    return redirect("study-prolific", pk)


def pay(request: HttpRequest, pk: int) -> HttpResponse:
    """State what is owed. A POST with that amount queues it."""
    study, form = _study(pk), form_for(PayForm, request)
    if form.is_valid():
        with errors_beside(form, None):
            if not payments.pay(study, **form.cleaned_data, user=account(request)):
                messages.info(request, "Nothing is left to send.")
            return redirect("study-ledger", pk)
    if not (twin := ProlificStudy.of(study)):
        return redirect("study-prolific", pk)
    bill = payments.bill_for(twin)
    return render(request, "prolific/confirm_paying.html", {"study": study, "bill": bill, "form": form})


def decide(request: HttpRequest, pk: int, submission: int, action: str) -> HttpResponse:
    """Ask whether to approve or reject a submission, or to ask for its return. A POST queues that."""
    study = _study(pk)
    found = get_object_or_404(study.submissions, pk=submission)
    with refusals_as_messages(request):
        if request.method != "POST":
            payment = payments.payment_for(found, action)
            context = {"study": study, "payment": payment, "action": action}
            return render(request, "prolific/confirm_decision.html", context)
        batch = payments.decide(found, action, account(request))
        messages.success(request, f"That is batch {batch.number} in the ledger.")
    return redirect("study-prolific", pk)


@require_POST
def demographics(request: HttpRequest, pk: int) -> HttpResponse:
    with refusals_as_messages(request):
        known = fetch_demographics(_study(pk), account(request))
        messages.success(request, f"Prolific has the demographics of {counted(known, 'rater{s}')}.")
    return redirect("study-prolific", pk)


def _study(pk: int) -> Study:
    return get_object_or_404(Study, pk=pk, simulated=False)
