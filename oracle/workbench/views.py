"""These pages show workbenches and experiments. A workbench is a single page that works through the API."""

from dataclasses import asdict

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render

from oracle.core.workbench.rates import RATES, SCORES
from oracle.core.workbench.settings import axes_of
from oracle.models import Bench, Dataset, Experiment, StoredModel
from oracle.platform.documents import shown_context
from oracle.platform.prefilling import asked_object, warn_on_opening
from oracle.platform.responses import confirm_deletion, form_for, form_page, page_of
from oracle.workbench.downloads import experiment_file, report_page
from oracle.workbench.forms import BenchForm, ExperimentForm, SearchForm


def index(request: HttpRequest) -> HttpResponse:
    context = {
        "page": page_of(Bench.objects.select_related("job", "dataset"), request),
        "experiments": page_of(Experiment.objects.select_related("job"), request, key="experiments"),
    }
    return render(request, "workbench/index.html", context)


def create(request: HttpRequest) -> HttpResponse:
    initial: dict[str, object] = {"dataset": asked_object(request, "dataset", Dataset.objects), "kind": "tree"}
    if model := asked_object(request, "model", StoredModel.objects):
        initial |= {"kind": "network", "network": f"stored:{model.pk}"}
    if (like := asked_object(request, "like", Bench.objects)) and like.training:
        initial |= asdict(like.tree_settings) | {
            "dataset": like.dataset_id,
            "with_training_images": like.with_training_images,
        }
    return form_page(request, form_for(BenchForm, request, initial=initial), "workbench/bench_form.html")


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    bench = get_object_or_404(Bench.objects.select_related("job", "dataset"), pk=pk)
    context: dict[str, object] = {"bench": bench}
    if bench.facts:
        framing = bench.framing
        axes = axes_of((framing.height, framing.width, framing.channels))
        context |= {
            "form": SearchForm(bench=bench),
            "axes": axes,
            "rates": RATES,
            "parts": ("general", "positive", "negative"),
            "scores": SCORES,
        }
    return render(request, "workbench/bench.html", context)


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(
        request, get_object_or_404(Bench, pk=pk), also_deleted="its tree and its attacks", then="benches"
    )


def new_experiment(request: HttpRequest, pk: int) -> HttpResponse:
    bench = get_object_or_404(Bench, pk=pk)
    initial = {"sweep": "depth", "values": [2, 4, 6, 8]} if bench.training else {}
    if like := asked_object(request, "like", bench.experiments):
        initial = like.plan | like.plan["settings"]
        if gone := len(like.plan["others"]) - Bench.objects.filter(pk__in=like.plan["others"]).count():
            warn_on_opening(
                request,
                f"“{like}” compared {1 + len(like.plan['others'])} workbenches, and {gone} of them "
                f"{'has' if gone == 1 else 'have'} been deleted since. This will be a different experiment.",
            )
    form = form_for(ExperimentForm, request, bench=bench, initial=initial)
    return form_page(request, form, "workbench/experiment_form.html", bench=bench)


def experiment(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Experiment.objects.select_related("job", "bench"), pk=pk)
    report = shown_context(request, report_page(found), "document") if found.is_ready else {}
    return render(request, "workbench/experiment.html", {"experiment": found, "may_download": True} | report)


def delete_experiment(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(request, get_object_or_404(Experiment, pk=pk), also_deleted="its results", then="benches")


def file(request: HttpRequest, pk: int, name: str, ending: str) -> HttpResponseBase:
    return experiment_file(request, get_object_or_404(Experiment, pk=pk), name, ending)
