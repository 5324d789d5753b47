"""Pages of the attack workbench. The workbench itself is one page, which works through the API."""

from dataclasses import asdict

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render

from oracle import storage
from oracle.core.document import Document
from oracle.core.workbench.experiments import classes_csv, curves_csv
from oracle.core.workbench.rates import RATES, SCORES
from oracle.core.workbench.report import experiment_document
from oracle.core.workbench.settings import axes_of
from oracle.forms.workbench import BenchForm, ExperimentForm, SearchForm
from oracle.models import Bench, Experiment
from oracle.views.documents import document_file, shown_once
from oracle.views.responses import asked_id, confirm_deletion, csv_download, download, form_for, form_page, page_of
from oracle.workbench.experiments import result_of


def index(request: HttpRequest) -> HttpResponse:
    context = {
        "page": page_of(Bench.objects.select_related("job", "dataset"), request),
        "experiments": page_of(Experiment.objects.select_related("job"), request, key="experiments"),
    }
    return render(request, "oracle/workbench/index.html", context)


def create(request: HttpRequest) -> HttpResponse:
    initial: dict[str, object] = {"dataset": asked_id(request, "dataset"), "kind": "tree"}
    if model := asked_id(request, "model"):
        initial |= {"kind": "network", "network": f"stored:{model}"}
    if (like := Bench.objects.filter(pk=asked_id(request, "like") or 0).first()) and like.training:
        initial |= asdict(like.tree_settings) | {
            "dataset": like.dataset_id,
            "with_training_images": like.with_training_images,
        }
    return form_page(request, form_for(BenchForm, request, initial=initial), "oracle/workbench/bench_form.html")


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
    return render(request, "oracle/workbench/bench.html", context)


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(
        request, get_object_or_404(Bench, pk=pk), goes_too="its tree and its attacks", then="benches"
    )


def new_experiment(request: HttpRequest, pk: int) -> HttpResponse:
    bench = get_object_or_404(Bench, pk=pk)
    initial = {"sweep": "depth", "values": [2, 4, 6, 8]} if bench.training else {}
    if like := bench.experiments.filter(pk=asked_id(request, "like") or 0).first():
        initial = like.plan | like.plan["settings"]
    form = form_for(ExperimentForm, request, bench=bench, initial=initial)
    return form_page(request, form, "oracle/workbench/experiment_form.html", bench=bench)


def experiment(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Experiment.objects.select_related("job", "bench"), pk=pk)
    document = found.is_ready and shown_once(f"experiment {found.pk} {found.created_at}", lambda: _document(found))
    return render(
        request, "oracle/workbench/experiment.html", {"experiment": found, "document": document, "may_download": True}
    )


def experiment_file(request: HttpRequest, pk: int, name: str, ending: str) -> StreamingHttpResponse:
    found, whole = get_object_or_404(Experiment, pk=pk, is_ready=True), f"{name}.{ending}"
    if whole == "attacks.csv":
        return csv_download([storage.read(f"{found.folder}/{whole}").decode()], found.name, "-attacks")
    if whole in ("rates.csv", "classes.csv"):
        return csv_download(
            (curves_csv if name == "rates" else classes_csv)(result_of(found) or {}), found.name, f"-{name}"
        )
    if whole == "result.json":
        return download([storage.read(found.result_file)], found.name, f"-{whole}", "application/json")
    return document_file(_document(found), name, ending)


def delete_experiment(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(request, get_object_or_404(Experiment, pk=pk), goes_too="its results", then="benches")


def _document(found: Experiment) -> Document:
    return experiment_document(found.name, result_of(found) or {})
