"""These pages edit a draft's survey questions, conditions and gold items."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from oracle.core.errors import InputError
from oracle.platform.jobs.waiting import patience_of
from oracle.platform.responses import page_of, refusals_as_messages
from studies.analysis.scale import metric_title
from studies.design.sections import DesignError
from studies.design.spec import Design
from studies.models import Study
from studies.setup import drafting
from studies.setup.forms.lists import GoldForm, list_forms
from studies.setup.views.design import refuse_as_frozen

ITEMS_ON_A_PAGE = 6
LEADS = {
    "screening": "They follow the consent. Someone whose answers do not fit is turned away, with no second try.",
    "closing": "They follow the last block, after the free-text ones in the design.",
    "conditions": "Each rater is assigned to one at random, and every item gets its full number of raters in each.",
}


def edit_list(request: HttpRequest, pk: int, name: str) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    if study.state != Study.State.DRAFT:
        return refuse_as_frozen(request, study)
    entries, problem = list_forms(study.design, name, request.POST if request.method == "POST" else None), ""
    if entries.is_valid():
        kept = [form for form in entries if form.cleaned_data and not form.cleaned_data.get("DELETE")]
        try:
            drafting.redesign(study, patience=patience_of(request), **{name: [form.entry() for form in kept]})
        except InputError as error:
            path = error.path if isinstance(error, DesignError) else ()
            if len(path) > 1 and path[0] == name:
                kept[int(path[1]) - 1].add_error(path[2] if len(path) > 2 else None, str(error))
            else:
                problem = str(error)
        else:
            if not study.is_sampled:
                return redirect(study)
            messages.success(request, "That is saved. Preview the study to see it.")
            return redirect(request.path if "another" in request.POST else study)
    about = {"title": Design.model_fields[name].title, "lead": LEADS[name], "problem": problem}
    return render(request, "setup/list_form.html", {"study": study, "entries": entries, **about})


def gold(request: HttpRequest, pk: int) -> HttpResponse:
    """List a draft's gold items above a gallery of its sample, from which more can be made."""
    study = get_object_or_404(Study, pk=pk)
    if study.state != Study.State.DRAFT:
        return refuse_as_frozen(request, study)
    if not study.is_sampled:
        return redirect(study)
    design, texts = study.design, study.wording
    if request.method == "POST":
        with refusals_as_messages(request):
            _change_gold(request, study)
        return redirect(request.get_full_path())
    page = page_of(study.sampled.order_by("-value", "name"), request, ITEMS_ON_A_PAGE)
    offered = [
        (item, GoldForm(design=design, texts=texts, initial={"item": item.name}, prefix=str(item.pk))) for item in page
    ]
    names = dict(getattr(GoldForm(design=design, texts=texts).fields["answer"], "choices", ()))
    chosen = [
        (item, each, names.get(design.question.gold_choice(each.answer), ""))
        for item, each in zip(study.items.filter(number__gte=study.pairs).order_by("number"), design.gold, strict=True)
    ]
    context = {"study": study, "question": design.question, "page": page, "offered": offered, "chosen": chosen}
    return render(request, "setup/gold.html", context | {"metric": metric_title(design.metric)})


def _change_gold(request: HttpRequest, study: Study) -> None:
    patience = patience_of(request)
    if "remove" in request.POST:
        kept = [each for each in study.design.gold if each.item != request.POST["remove"]]
        drafting.redesign(study, patience=patience, gold=kept)
        return
    form = GoldForm(request.POST, design=study.design, texts=study.wording, prefix=request.POST.get("form"))
    if not form.is_valid():
        raise InputError(str(next(iter(form.errors.values()))[0]))
    others = [each for each in study.design.gold if each.item != form.cleaned_data["item"]]
    drafting.redesign(study, patience=patience, gold=[*others, form.entry()])
    if study.is_sampled:
        messages.success(request, f"{form.cleaned_data['item']} is a gold item, and has left the sample.")
