"""Image sets, feature tables, models, and the jobs that work on them."""

from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from oracle import jobs
from oracle.api.base import FILE, JobSerializer, NamedResource, Resource, WorkedSerializer, with_jobs
from oracle.api.schema import a_file, takes
from oracle.forms.models import TrainingForm, WeightsForm
from oracle.forms.robustness import TableForm, TableTrainingForm
from oracle.forms.uploads import DatasetForm
from oracle.models import Dataset, FeatureTable, Job, SourceImage, StoredModel
from oracle.views import datasets, models, robustness


class ImageSetSerializer(WorkedSerializer):
    class Meta:
        model, fields = Dataset, (*WorkedSerializer.Meta.fields, "size", "classes", "skipped")


class ImageSerializer(serializers.ModelSerializer[SourceImage]):
    class Meta:
        model, fields = SourceImage, ("position", "name", "label")


class TableSerializer(WorkedSerializer):
    class Meta:
        model, fields = FeatureTable, (*WorkedSerializer.Meta.fields, "options", "summary")


class ModelSerializer(WorkedSerializer):
    hardening = serializers.JSONField(source="findings", read_only=True, allow_null=True)

    class Meta:
        model = StoredModel
        fields = (
            *WorkedSerializer.Meta.fields,
            "architecture",
            "classes",
            "preprocessing",
            "training",
            "trained_on",
            "table",
            "hardened_after",
            "hardening",
        )


class ProgressSerializer(JobSerializer):
    done = serializers.IntegerField(source="so_far.done")
    total = serializers.IntegerField(source="so_far.total")

    class Meta(JobSerializer.Meta):
        fields = (*JobSerializer.Meta.fields, "done", "total")

    def to_representation(self, instance: Any) -> dict[str, Any]:
        instance.so_far = instance.progress()
        return super().to_representation(instance)


class JobFilter(filters.FilterSet):  # type: ignore[misc]
    kind = filters.ChoiceFilter(choices=[(kind, kind) for kind in sorted(jobs.HANDLERS)])

    class Meta:
        model, fields = Job, ("kind", "state")


class ImageSets(NamedResource):
    """Uploaded images. Send them as multipart form data."""

    queryset, serializer_class = with_jobs(Dataset), ImageSetSerializer

    @takes(DatasetForm, ImageSetSerializer)
    def create(self, request: Request) -> Response:
        return self.saved(DatasetForm)

    @extend_schema(responses=ImageSerializer(many=True), filters=False)
    @action(detail=True)
    def images(self, request: Request, pk: int) -> Response:
        return self.paged(self.get_object().images.all(), ImageSerializer)

    @a_file
    @action(detail=True, url_path="images/<int:position>.jpg")
    def preview(self, request: Request, pk: int, position: int) -> HttpResponseBase:
        return datasets.preview(request, get_object_or_404(SourceImage, dataset=pk, position=position).pk)


class Tables(NamedResource):
    """Feature tables, for robustness evaluations."""

    queryset, serializer_class = with_jobs(FeatureTable), TableSerializer

    @takes(TableForm, TableSerializer)
    def create(self, request: Request) -> Response:
        return self.saved(TableForm)

    @takes(TableTrainingForm, ModelSerializer)
    @action(["post"], detail=True)
    def train(self, request: Request, pk: int) -> Response:
        return self.saved(TableTrainingForm, ModelSerializer, table=self.get_object())


class Models(NamedResource):
    """Networks that were uploaded, trained or hardened. Elsewhere, name one as `stored:ID`."""

    queryset, serializer_class = with_jobs(StoredModel), ModelSerializer
    filterset_fields = ("job__state", "architecture", "trained_on", "hardened_after")

    @takes(WeightsForm, ModelSerializer)
    def create(self, request: Request) -> Response:
        return self.saved(WeightsForm)

    @takes(TrainingForm, ModelSerializer)
    @action(["post"], detail=False)
    def train(self, request: Request) -> Response:
        return self.saved(TrainingForm)

    @a_file
    @action(detail=True)
    def weights(self, request: Request, pk: int) -> HttpResponseBase:
        return models.weights(request, pk)

    @a_file
    @action(detail=True, url_path=FILE)
    def file(self, request: Request, pk: int, name: str, ending: str) -> HttpResponseBase:
        """Of a hardened model: report.html, result.json, or a figure."""
        return robustness.file(request, StoredModel, pk, name, ending)


class Jobs(mixins.ListModelMixin, mixins.RetrieveModelMixin, Resource):
    """Whatever takes long has one. Ask for it until its state is done, failed or cancelled."""

    queryset, filterset_class = Job.objects.order_by("-pk"), JobFilter

    def get_serializer_class(self) -> Any:
        return JobSerializer if self.action == "list" else ProgressSerializer

    @takes(None, ProgressSerializer, 200)
    @action(["post"], detail=True)
    def cancel(self, request: Request, pk: int) -> Response:
        """What is stored so far stays."""
        jobs.cancel(self.get_object())
        return self.retrieve(request)

    @takes(None, ProgressSerializer, 200)
    @action(["post"], detail=True)
    def resume(self, request: Request, pk: int) -> Response:
        """Goes on with one that was cancelled or has failed."""
        jobs.resume(self.get_object())
        return self.retrieve(request)
