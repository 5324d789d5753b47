"""This module builds a study's YAML files as downloads, which the pages and the API share."""

from django.http import StreamingHttpResponse

from oracle.platform.responses import download
from studies.design.wording_file import write_wording_file
from studies.models import Study
from studies.setup import drafting

YAML = "application/yaml; charset=utf-8"


def study_file(study: Study) -> StreamingHttpResponse:
    return download([drafting.as_file(study)], study.name, ".yaml", YAML)


def wording_file(study: Study) -> StreamingHttpResponse:
    return download([write_wording_file(study.design, study.wording)], study.name, "-wording.yaml", YAML)
