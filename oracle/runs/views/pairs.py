from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from oracle.models import Pair
from oracle.runs import downloads


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    pair = get_object_or_404(Pair.objects.select_related("original", "run"), pk=pk)
    siblings = pair.original.pairs.exclude(pk=pk).select_related("original").order_by("number")[:18]
    return render(request, "runs/pair.html", {"pair": pair, "concepts": pair.concepts, "siblings": siblings})


def view(request: HttpRequest, pk: int, name: str) -> HttpResponse:
    return downloads.pair_picture(get_object_or_404(Pair.objects.select_related("original"), pk=pk), name)
