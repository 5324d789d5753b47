"""This module serves image sets, feature tables and models through the API."""

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from oracle.inputs import downloads
from oracle.inputs.forms.models import TableTrainingForm, TrainingForm, WeightsForm, WeightsReadingForm
from oracle.inputs.forms.uploads import DatasetForm, ImageReadingForm, TableForm, TableReadingForm
from oracle.models import Dataset, FeatureTable, SourceImage, StoredModel
from oracle.platform.api.base import FILE, NamedResource, with_jobs
from oracle.platform.api.schema import a_file, takes
from oracle.platform.api.uploads import UploadSerializer, read_again_with


class ImageSetSerializer(UploadSerializer):
    class Meta:
        model, fields = Dataset, (*UploadSerializer.Meta.fields, "size", "classes", "skipped")


class ImageSerializer(serializers.ModelSerializer[SourceImage]):
    class Meta:
        model, fields = SourceImage, ("position", "name", "label", "columns")


class TableSerializer(UploadSerializer):
    class Meta:
        model, fields = FeatureTable, (*UploadSerializer.Meta.fields, "summary")


class ModelSerializer(UploadSerializer):
    hardening = serializers.JSONField(source="findings", read_only=True, allow_null=True)

    class Meta:
        model = StoredModel
        fields = (
            *UploadSerializer.Meta.fields,
            "architecture",
            "classes",
            "preprocessing",
            "training",
            "trained_on",
            "table",
            "hardened_after",
            "hardening",
            "repaired_after",
            "repair",
        )


class ImageSets(NamedResource):
    """An image set holds uploaded images. Send them as multipart form data."""

    queryset, serializer_class = with_jobs(Dataset), ImageSetSerializer

    @takes(DatasetForm, ImageSetSerializer)
    def create(self, request: Request) -> Response:
        return self.saved(DatasetForm)

    @takes(ImageReadingForm, ImageSetSerializer, 200)
    def partial_update(self, request: Request, pk: int) -> Response:
        """Rename the upload, or read it again with other options, which is refused once something uses it."""
        return read_again_with(self, request, ImageReadingForm)

    @extend_schema(responses=ImageSerializer(many=True), filters=False)
    @action(detail=True)
    def images(self, request: Request, pk: int) -> Response:
        return self.paged(self.get_object().images.all(), ImageSerializer)

    @a_file
    @action(detail=True, url_path="images/<int:position>.jpg")
    def preview(self, request: Request, pk: int, position: int) -> HttpResponseBase:
        return downloads.preview(get_object_or_404(SourceImage, dataset=pk, position=position))


class Tables(NamedResource):
    """A feature table holds the inputs of a robustness evaluation on tabular data."""

    queryset, serializer_class = with_jobs(FeatureTable), TableSerializer

    @takes(TableForm, TableSerializer)
    def create(self, request: Request) -> Response:
        return self.saved(TableForm)

    @takes(TableReadingForm, TableSerializer, 200)
    def partial_update(self, request: Request, pk: int) -> Response:
        """Rename the upload, or read it again with other options, which is refused once something uses it."""
        return read_again_with(self, request, TableReadingForm)

    @takes(TableTrainingForm, ModelSerializer)
    @action(["post"], detail=True)
    def train(self, request: Request, pk: int) -> Response:
        return self.saved(TableTrainingForm, ModelSerializer, table=self.get_object())


class Models(NamedResource):
    """A model is a network that was uploaded, trained or hardened. Other routes name one as `stored:ID`."""

    queryset, serializer_class = with_jobs(StoredModel), ModelSerializer
    filterset_fields = ("job__state", "architecture", "trained_on", "hardened_after")

    @takes(WeightsForm, ModelSerializer)
    def create(self, request: Request) -> Response:
        return self.saved(WeightsForm)

    @takes(WeightsReadingForm, ModelSerializer, 200)
    def partial_update(self, request: Request, pk: int) -> Response:
        """Rename the upload, or read it again with other options, which is refused once something uses it."""
        return read_again_with(self, request, WeightsReadingForm)

    @takes(TrainingForm, ModelSerializer)
    @action(["post"], detail=False)
    def train(self, request: Request) -> Response:
        return self.saved(TrainingForm)

    @a_file
    @action(detail=True)
    def weights(self, request: Request, pk: int) -> HttpResponseBase:
        return downloads.weights(self.get_object())

    @a_file
    @action(detail=True, url_path=FILE)
    def file(self, request: Request, pk: int, name: str, ending: str) -> HttpResponseBase:
        """Download a file of a hardened or a repaired model's report, such as report.pdf, or one of its figures."""
        return downloads.report_file(request, self.get_object(), name, ending)
