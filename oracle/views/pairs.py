from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from oracle.core.overlays import VIEWS, encode_jpeg
from oracle.models import Pair
from oracle.views.responses import picture


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    pair = get_object_or_404(Pair.objects.select_related("original", "run"), pk=pk)
    siblings = pair.original.pairs.exclude(pk=pk).select_related("original").order_by("number")[:18]
    return render(request, "oracle/pair.html", {"pair": pair, "concepts": pair.concepts, "siblings": siblings})


def view(request: HttpRequest, pk: int, name: str) -> HttpResponse:
    if name not in VIEWS:
        raise Http404
    pair = get_object_or_404(Pair.objects.select_related("original"), pk=pk)
    return picture(encode_jpeg(pair.pictures().draw(name)))
