"""This module builds a study's YAML file as a download, which the pages and the API share."""

from django.http import StreamingHttpResponse

from oracle.platform.responses import download
from studies.models import Study
from studies.setup import drafting


def study_file(study: Study) -> StreamingHttpResponse:
    return download([drafting.as_file(study)], study.name, ".yaml", "application/yaml; charset=utf-8")
