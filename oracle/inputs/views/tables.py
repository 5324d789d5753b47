"""These pages add, show and delete feature tables."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from oracle.inputs.forms.models import TableTrainingForm
from oracle.inputs.forms.uploads import TableForm, TableReadingForm
from oracle.models import FeatureTable
from oracle.platform.reading_views import reading_context
from oracle.platform.responses import confirm_deletion, form_for, form_page


def upload_table(request: HttpRequest) -> HttpResponse:
    return form_page(request, form_for(TableForm, request), "platform/upload_form.html", title="Add a feature table")


def table(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(FeatureTable.objects.select_related("job"), pk=pk)
    return form_page(
        request,
        form_for(TableTrainingForm, request, table=found),
        "inputs/table.html",
        table=found,
        **reading_context(found, TableReadingForm),
    )


def delete_table(request: HttpRequest, pk: int) -> HttpResponse:
    return confirm_deletion(
        request, get_object_or_404(FeatureTable, pk=pk), also_deleted="its rows", then="evaluations"
    )
