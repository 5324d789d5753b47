"""This module builds the file replies for image sets and models, which the pages and the API share."""

from django.http import FileResponse, Http404, HttpResponse, StreamingHttpResponse

from oracle.inputs.image_sets import preview_of
from oracle.models import SourceImage, StoredModel
from oracle.platform import storage
from oracle.platform.documents import exported_file
from oracle.platform.responses import picture
from oracle.robustness.downloads import result_file
from oracle.runs.repairs import repair_of


def preview(image: SourceImage) -> HttpResponse:
    return picture(preview_of(image))


def weights(model: StoredModel) -> FileResponse:
    if not model.job.is_done:
        raise Http404
    file = storage.open_stored(model.weights)
    return FileResponse(file, as_attachment=True, filename=model.file_name, content_type="application/octet-stream")


def report_file(model: StoredModel, name: str, ending: str) -> StreamingHttpResponse:
    if model.repair:
        return exported_file(lambda: repair_of(model), model.name, name, ending)
    return result_file(model, name, ending)
