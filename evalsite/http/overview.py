"""This module serves the home page, which lists the project's latest runs and studies."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from oracle.models import Dataset, Run
from oracle.runs.findings import clearest_defect
from studies.models import Study, Trial


def home(request: HttpRequest) -> HttpResponse:
    runs = list(Run.objects.select_related("job")[:5])
    context = {
        "has_images": Dataset.objects.filter(size__gt=0).exists(),
        "runs": runs,
        "featured": clearest_defect(runs),
        "studies": list(Study.objects.all()[:5]),
        "reported": Study.objects.filter(places__trial__state=Trial.State.ANSWERED).first(),
    }
    return render(request, "http/home.html", context)
