"""These pages edit, upload, amend, show and copy a study's design."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from oracle.core.errors import InputError
from oracle.platform.documents import fragment
from oracle.platform.fields import errors_beside
from oracle.platform.jobs.waiting import patience_of
from oracle.platform.responses import account, form_for, refusals_as_messages
from studies.design.presets import PRESETS, preset
from studies.design.sections import DesignError
from studies.design.yaml_files import MOST_BYTES
from studies.models import Study
from studies.setup import drafting, lifecycle
from studies.setup.downloads import study_file, wording_file
from studies.setup.forms.design import AmendForm, DesignForm, StudyFileForm, WordingFileForm, WordingForm
from studies.setup.summaries import sample_table, settings_in_words, stored_plan


def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk) if pk else Study(created_by=account(request))
    if study.state != Study.State.DRAFT:
        return refuse_as_frozen(request, study)
    chosen = request.GET.get("preset", "recommended")
    if chosen not in PRESETS:
        raise Http404
    runs, pair_sets = drafting.usable_runs(), drafting.usable_pair_sets()
    initial: dict[str, Any] = {"runs": request.GET.getlist("run"), "pair_sets": request.GET.getlist("pair_set")}
    if metric := request.GET.get("metric"):
        initial["sample-metric"] = metric
    if pk:
        initial = {"name": study.name, "runs": study.runs, "pair_sets": study.pair_sets}
    elif not any(initial.values()):
        initial = {"runs": runs[:1]} if runs.exists() else {"pair_sets": pair_sets[:1]}
    form = form_for(
        DesignForm, request, design=drafting.design_to_edit(study) if pk else preset(chosen), initial=initial
    )
    if form.is_valid():
        with form.catching():
            given = form.cleaned_data
            study.name = given["name"]
            sources = {"runs": given["runs"], "pair_sets": given["pair_sets"]}
            return redirect(drafting.save_draft(study, form.design, **sources, patience=patience_of(request)))
    context = {"has_runs": runs.exists(), "has_pair_sets": pair_sets.exists(), "presets": PRESETS, "chosen": chosen}
    return render(request, "setup/study_form.html", context | {"form": form, "study": study})


def upload(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk) if pk else Study()
    form = form_for(StudyFileForm, request)
    if form.is_valid():
        with errors_beside(form, "file"):
            file = form.cleaned_data["file"]
            data = file.read(MOST_BYTES + 1)
            return redirect(drafting.draft_from_file(study, file.name, data, account(request), patience_of(request)))
    return render(request, "setup/file_form.html", {"form": form, "study": study})


def wording(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    if study.state != Study.State.DRAFT:
        return refuse_as_frozen(request, study)
    form = form_for(WordingForm, request, texts=study.wording, own=study.design.own_texts)
    if form.is_valid():
        try:
            drafting.reword(study, form.texts(), form.translations())
        except InputError as error:
            form.add_error(
                error.path[-1] if isinstance(error, DesignError) and error.path[-1] in form.fields else None, str(error)
            )
        else:
            messages.success(request, "The wording is saved. Preview the study to see it.")
            return redirect(study)
    return render(request, "setup/wording_form.html", {"form": form, "study": study, "upload": WordingFileForm()})


def download_wording(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    return wording_file(get_object_or_404(Study, pk=pk))


@require_POST
def upload_wording(request: HttpRequest, pk: int) -> HttpResponse:
    study, form = get_object_or_404(Study, pk=pk), form_for(WordingFileForm, request)
    with refusals_as_messages(request):
        if not form.is_valid():
            raise InputError("Choose a wording file that is not empty.")
        file = form.cleaned_data["file"]
        for note in drafting.reword_from_file(study, file.name, file.read(MOST_BYTES + 1)):
            messages.warning(request, note)
        messages.success(request, f"The wording of {file.name} is saved. Preview the study to see it.")
    return redirect("study-wording", pk)


def amend(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk, simulated=False)
    if study.state == Study.State.DRAFT:
        return redirect("study-edit", pk)
    form = form_for(AmendForm, request, design=study.design)
    if form.is_valid():
        with form.catching():
            lifecycle.amend(study, form.design, account(request), patience_of(request))
            return redirect("study-log", pk)
    return render(request, "setup/amend_form.html", {"form": form, "study": study})


def design(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    context = {"study": study, "sample": sample_table(study), "facts": settings_in_words(study)}
    return render(request, "setup/design_page.html", context)


def plan(request: HttpRequest, pk: int) -> HttpResponse:
    """Render the plan as a page fragment that loads separately, since computing it takes a second or two."""
    study = get_object_or_404(Study, pk=pk)
    return fragment(request, stored_plan(study), "setup/plan.html", "plan", study=study)


def as_file(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    return study_file(get_object_or_404(Study, pk=pk))


@require_POST
def copy(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    return redirect(drafting.copy_as_draft(study, account(request), patience_of(request)))


def refuse_as_frozen(request: HttpRequest, study: Study) -> HttpResponse:
    messages.error(request, drafting.FROZEN)
    return redirect(study)
