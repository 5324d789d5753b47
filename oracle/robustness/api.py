"""This module serves robustness evaluations through the API."""

from django.http import HttpResponseBase
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from oracle.inputs.api import ModelSerializer
from oracle.models import Evaluation
from oracle.platform.api.base import FILE, NamedResource, WorkedSerializer, with_jobs
from oracle.platform.api.schema import a_file, takes
from oracle.robustness.downloads import result_file
from oracle.robustness.forms import AttacksForm, EvaluationForm, HardeningForm


class EvaluationSerializer(WorkedSerializer):
    settings = serializers.JSONField(source="stored_settings")
    result = serializers.JSONField(
        source="findings", allow_null=True, help_text="As `sightjury sars --json` prints it."
    )

    class Meta:
        model = Evaluation
        fields = (
            *WorkedSerializer.Meta.fields,
            "dataset",
            "table",
            "model",
            "stored_model",
            "settings",
            "has_pairs",
            "result",
        )


class Evaluations(NamedResource):
    """An evaluation gives a model's SARS for each group. `source` is `images:ID` or `table:ID`."""

    queryset, serializer_class = with_jobs(Evaluation).defer("groups"), EvaluationSerializer
    filterset_fields = ("job__state", "dataset", "table", "stored_model")

    @takes(EvaluationForm, EvaluationSerializer)
    def create(self, request: Request) -> Response:
        return self.saved(EvaluationForm)

    @takes(AttacksForm, EvaluationSerializer)
    @action(["post"], detail=False, url_path="import")
    def upload(self, request: Request) -> Response:
        """Score attacks that another tool made."""
        return self.saved(AttacksForm)

    @takes(HardeningForm, ModelSerializer)
    @action(["post"], detail=True)
    def harden(self, request: Request, pk: int) -> Response:
        """Harden the evaluated model on one group, which is the weakest by default."""
        return self.saved(HardeningForm, ModelSerializer, evaluation=self.get_object())

    @a_file
    @action(detail=True, url_path=FILE)
    def file(self, request: Request, pk: int, name: str, ending: str) -> HttpResponseBase:
        """Download report.html, result.json, attacks.csv, pairs.zip, or a figure."""
        return result_file(request, self.get_object(), name, ending)
