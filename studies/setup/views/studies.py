"""These pages list and show studies, and open, pause, close, simulate and delete them."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from oracle.core.reporting.words import counted
from oracle.platform.addresses import site_address
from oracle.platform.jobs.waiting import patience_of
from oracle.platform.responses import account, confirm_deletion, page_of, refusals_as_messages
from studies.models import PairSet, ProlificStudy, RatingSet, Study
from studies.recruiting.entry import entry_link
from studies.recruiting.ledger import totals_of
from studies.recruiting.prolific import steering
from studies.results.monitor import progress_of
from studies.results.tallies import slot_counts
from studies.setup import lifecycle
from studies.setup.checklist import checklist_of, link_concerns
from studies.setup.simulating import start_simulation
from studies.setup.summaries import sample_table, settings_in_words


def index(request: HttpRequest) -> HttpResponse:
    page = page_of(Study.objects.select_related("change_job"), request)
    counts = slot_counts(list(page))
    context = {
        "page": page,
        "rows": [(study, counts[study.pk]) for study in page],
        "pair_sets": PairSet.objects.select_related("job"),
        "rating_sets": RatingSet.objects.select_related("job"),
    }
    return render(request, "setup/studies.html", context)


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study.objects.select_related("job"), pk=pk)
    if not study.is_sampled:
        return render(request, "setup/sampling.html", {"study": study})
    if study.state == Study.State.DRAFT:
        context = {"study": study, "sample": sample_table(study), "facts": settings_in_words(study)}
        return render(request, "setup/draft.html", context | _checklist(request, study))
    live = {"study": study, "pulse": progress_of(study)}
    if request.headers.get("HX-Target") == "pulse":
        return render(request, "results/monitor.html", live)
    site = site_address(request)
    link = {"link": entry_link(study, site), "link_concerns": list(link_concerns(site))}
    return render(request, "setup/study.html", live | link)


def log(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    return render(request, "setup/log.html", {"study": study, "page": page_of(study.log.all(), request)})


@require_POST
def move(request: HttpRequest, pk: int, state: Study.State) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    with refusals_as_messages(request):
        lifecycle.move(study, state, account(request))
    return redirect(study)


@require_POST
def open_up(request: HttpRequest, pk: int) -> HttpResponse:
    """Open a study. For a draft, ask for confirmation first, since opening fixes its design."""
    study = get_object_or_404(Study, pk=pk)
    if study.state == Study.State.DRAFT and "sure" not in request.POST:
        return render(request, "setup/confirm_opening.html", {"study": study} | _checklist(request, study))
    return move(request, pk, Study.State.OPEN)


def close(request: HttpRequest, pk: int) -> HttpResponse:
    """Close a study. Ask for confirmation first if that would end it for raters at work, or stop it on Prolific."""
    study = get_object_or_404(Study, pk=pk)
    at_work = study.raters.exclude(leased_until=None).count()
    is_recruiting = bool((twin := ProlificStudy.of(study)) and twin.may_recruit)
    if request.method != "POST" or ((at_work or is_recruiting) and "sure" not in request.POST):
        context = {"study": study, "at_work": at_work, "is_recruiting": is_recruiting}
        return render(request, "setup/confirm_closing.html", context)
    return move(request, pk, Study.State.CLOSED)


@require_POST
def simulate(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    return redirect(start_simulation(study, user=account(request), patience=patience_of(request)))


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    people = lifecycle.people_lost_with(study)
    own = "its design and its simulated answers" if study.simulated else "its design"
    also_deleted = f"the answers and pay records of {counted(people, 'rater{s}')}" if people else own
    if study.design.recruiting.is_panel and totals_of(study).is_owing:
        also_deleted += ", though the ledger shows payments that are still owed"
    if request.method == "POST":
        steering.check_draft(study)
    return confirm_deletion(request, study, also_deleted=also_deleted, then="studies")


def _checklist(request: HttpRequest, study: Study) -> dict[str, Any]:
    """Return the checklist's context: each concern, with the address of the field that mends it."""

    def field_of(setting: str) -> str:
        section, _, name = setting.partition(".")
        page, field = ("study-wording", name) if section == "wording" else ("study-edit", f"{section}-{name}")
        return setting and f"{reverse(page, args=[study.pk])}#field-{field}"

    concerns = checklist_of(study, site_address(request)).concerns
    return {
        "concerns": [(each, field_of(each.setting)) for each in concerns],
        "is_blocked": any(each.blocks for each in concerns),
    }
