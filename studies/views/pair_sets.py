"""Pages for pairs that were made elsewhere."""

from pathlib import PurePath
from urllib.parse import urlencode

from django.core.files import File
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from oracle import storage
from oracle.core.images import thumbnail
from oracle.models import Evaluation
from oracle.views.responses import account, confirm_deletion, form_for, page_of, picture
from studies.forms.pair_sets import PairSetForm
from studies.models import OutsidePair, PairSet
from studies.pair_sets import create_pair_set


def create(request: HttpRequest) -> HttpResponse:
    form = form_for(PairSetForm, request)
    if not form.is_valid():
        return render(request, "studies/pair_set_form.html", {"form": form})
    files = form.cleaned_data["uploads"]
    table = next((file for file in files if file.name.lower().endswith((".csv", ".tsv", ".xlsx"))), files[0])
    name = form.cleaned_data["name"] or PurePath(table.name).stem[:120]
    return redirect(create_pair_set(name=name, files=files, user=account(request)))


@require_POST
def from_attacks(request: HttpRequest, pk: int) -> HttpResponse:
    evaluation = get_object_or_404(Evaluation, pk=pk, has_pairs=True)
    with storage.open_stored(f"{evaluation.folder}/pairs.zip") as file:
        name = f"Attacks: {evaluation.name}"[:120]
        return redirect(create_pair_set(name=name, files=[File(file, "pairs.zip")], user=account(request)))


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    pair_set = get_object_or_404(PairSet.objects.select_related("job"), pk=pk)
    has_decisions = any({"mask", "decision"} & set(pair.files) for pair in pair_set.pairs.all()[:100])
    metrics = [name for name in ("iou" * has_decisions, "sars_term", "strength") if name in pair_set.columns]
    start = {
        "preset": "recommended" if has_decisions else "which-altered",
        "metric": [*metrics, *pair_set.columns, ""][0],
    }
    context = {"pair_set": pair_set, "start": urlencode(start), "page": page_of(pair_set.pairs.all(), request, 24)}
    return render(request, "studies/pair_set.html", context)


def preview(request: HttpRequest, pk: int, name: str) -> HttpResponse:
    files = get_object_or_404(OutsidePair, pk=pk).files
    if name not in files:
        raise Http404
    return picture(thumbnail(storage.read(files[name])))


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(request, get_object_or_404(PairSet, pk=pk), goes_too="all its pairs", then="studies")
