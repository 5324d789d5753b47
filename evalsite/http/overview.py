"""This module serves the home page, which lists the project's latest runs and studies."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from oracle.models import Dataset, Run
from studies.models import Study, Trial


def home(request: HttpRequest) -> HttpResponse:
    context = {
        "has_images": Dataset.objects.filter(size__gt=0).exists(),
        "runs": list(Run.objects.select_related("job")[:5]),
        "studies": list(Study.objects.all()[:5]),
        "reported": Study.objects.filter(places__trial__state=Trial.State.ANSWERED).first(),
    }
    return render(request, "http/home.html", context)
