"""This module builds the file replies for image sets and models, which the pages and the API share."""

from django.http import FileResponse, Http404, HttpResponse

from oracle.inputs.image_sets import preview_of
from oracle.models import SourceImage, StoredModel
from oracle.platform import storage
from oracle.platform.responses import picture


def preview(image: SourceImage) -> HttpResponse:
    return picture(preview_of(image))


def weights(model: StoredModel) -> FileResponse:
    if not model.job.is_done:
        raise Http404
    file = storage.open_stored(model.weights)
    return FileResponse(file, as_attachment=True, filename=model.file_name, content_type="application/octet-stream")
