"""These pages add, show and delete pair sets, which hold pairs that no oracle run made."""

from urllib.parse import urlencode

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from oracle.core.imaging.images import thumbnail
from oracle.models import Evaluation
from oracle.platform import storage
from oracle.platform.reading_views import reading_context
from oracle.platform.responses import account, confirm_deletion, form_for, form_page, page_of, picture
from studies.models import OutsidePair, PairSet
from studies.setup.forms.pair_sets import PairReadingForm, PairSetForm
from studies.setup.pair_sets import from_evaluation


def create(request: HttpRequest) -> HttpResponse:
    return form_page(request, form_for(PairSetForm, request), "setup/pair_set_form.html")


@require_POST
def from_attacks(request: HttpRequest, pk: int) -> HttpResponse:
    return redirect(from_evaluation(get_object_or_404(Evaluation, pk=pk, has_pairs=True), account(request)))


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    pair_set = get_object_or_404(PairSet.objects.select_related("job"), pk=pk)
    some = pair_set.pairs.all()[:100]
    has_decisions = any({"mask", "decision"} & set(pair.files) for pair in some)
    # A pair without the metric would be left out of the study.
    complete = [name for name in ("sars_term", "strength") if all(name in pair.numbers for pair in some)]
    metrics = [name for name in ("iou" if has_decisions else "", *complete) if name in pair_set.columns]
    start = {
        "preset": "recommended" if has_decisions else "which-altered",
        "metric": [*metrics, *pair_set.columns, ""][0],
    }
    context = {"pair_set": pair_set, "start": urlencode(start), "page": page_of(pair_set.pairs.all(), request, 24)}
    return render(request, "setup/pair_set.html", context | reading_context(pair_set, PairReadingForm))


def preview(request: HttpRequest, pk: int, name: str) -> HttpResponse:
    files = get_object_or_404(OutsidePair, pk=pk).files
    if name not in files:
        raise Http404
    return picture(thumbnail(storage.read(files[name])))


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(request, get_object_or_404(PairSet, pk=pk), also_deleted="all its pairs", then="studies")
