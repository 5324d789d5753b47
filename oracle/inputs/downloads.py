"""This module builds the file replies for image sets and models, which the pages and the API share."""

from django.http import FileResponse, Http404, HttpRequest, HttpResponse, HttpResponseBase

from oracle.inputs.image_sets import preview_of
from oracle.models import SourceImage, StoredModel
from oracle.platform import storage
from oracle.platform.documents import result_download
from oracle.platform.responses import picture
from oracle.robustness.downloads import result_file
from oracle.runs.computed import repair_file


def preview(image: SourceImage) -> HttpResponse:
    return picture(preview_of(image))


def weights(model: StoredModel) -> FileResponse:
    if not model.job.is_done:
        raise Http404
    file = storage.open_stored(model.weights)
    return FileResponse(file, as_attachment=True, filename=model.file_name, content_type="application/octet-stream")


def report_file(request: HttpRequest, model: StoredModel, name: str, ending: str) -> HttpResponseBase:
    if model.repair:
        return result_download(request, repair_file(model, file=f"{name}.{ending}"), model.name, f"{name}.{ending}")
    return result_file(request, model, name, ending)
