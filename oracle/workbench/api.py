"""This module serves workbenches, their attack batches and their experiments through the API."""

from typing import Any

from django.http import Http404, HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from oracle.core.errors import InputError
from oracle.core.imaging.images import encode_png
from oracle.core.imaging.overlays import CARD_VIEWS, VIEWS
from oracle.core.readers.tables import csv_lines
from oracle.core.workbench.settings import SearchSettings
from oracle.core.workbench.survey import Rows
from oracle.models import Bench, Experiment, Launch, PixelAttack
from oracle.platform import storage
from oracle.platform.api.base import FILE, NamedResource, WorkedSerializer, with_jobs
from oracle.platform.api.forms import filled, serializer_for
from oracle.platform.api.schema import a_file, gives, takes
from oracle.platform.responses import account, csv_download, picture
from oracle.robustness.api import EvaluationSerializer
from oracle.workbench import attack_batches, benches
from oracle.workbench.downloads import experiment_file
from oracle.workbench.forms import AimForm, BenchForm, ExperimentForm, LaunchForm
from oracle.workbench.scoring import start_scoring


class WorkbenchSerializer(WorkedSerializer):
    class Meta:
        model = Bench
        fields = (
            *WorkedSerializer.Meta.fields,
            "dataset",
            "model",
            "stored_model",
            "training",
            "with_training_images",
            "facts",
        )


class AttackSerializer(WorkedSerializer):
    settings = serializers.JSONField(source="stored_settings")

    class Meta:
        model, fields = Launch, (*WorkedSerializer.Meta.fields, "bench", "settings", "images", "under_way")


class ResultSerializer(serializers.ModelSerializer[PixelAttack]):
    class Meta:
        model = PixelAttack
        exclude: tuple[str, ...] = ("id", "launch", "mask", "attacked_mask", "path")


class PathSerializer(ResultSerializer):
    class Meta(ResultSerializer.Meta):
        exclude = ResultSerializer.Meta.exclude[:-1]


class ExperimentSerializer(WorkedSerializer):
    class Meta:
        model, fields = Experiment, (*WorkedSerializer.Meta.fields, "bench", "plan", "is_ready")


class MeasuresQuery(serializers.Serializer[Any]):
    positive = serializers.IntegerField(required=False, min_value=0, max_value=2**31, help_text="A class number.")
    images = serializers.RegexField(
        r"^[0-9a-f]*$",
        required=False,
        allow_blank=True,
        max_length=2_500,
        help_text="Only some of the attack's `images`: a hexadecimal number whose bit N stands for the Nth.",
    )


class Workbenches(NamedResource):
    """A workbench sets a model on an image set, to try one-pixel attacks on it."""

    queryset, serializer_class = with_jobs(Bench), WorkbenchSerializer
    filterset_fields = ("job__state", "dataset")

    @takes(BenchForm, WorkbenchSerializer)
    def create(self, request: Request) -> Response:
        return self.saved(BenchForm)

    @gives(Rows)
    @action(detail=True)
    def rows(self, request: Request, pk: int) -> HttpResponseBase:
        """Return each image's position, true and predicted class, features and leaf, by column, and the tree."""
        return picture(storage.read(benches.require_ready(self.get_object()).rows_file), "application/json")

    @a_file
    @action(detail=True, url_path="images/<int:position>.png")
    def image(self, request: Request, pk: int, position: int) -> HttpResponseBase:
        """Download an image as the model sees it."""
        return picture(encode_png(benches.image_of(self.get_object(), position)), "image/png")

    @gives(benches.WeakPixels, serializer_for(AimForm))
    @action(detail=True, url_path="images/<int:position>/exact")
    def exact(self, request: Request, pk: int, position: int) -> Response:
        """Try every one-pixel change. For each weak pixel, `pixels` has x, y and the size of a change that works."""
        aim = filled(AimForm, self.asked(serializer_for(AimForm))).aim()
        return Response(benches.weakness_of(self.get_object(), position, SearchSettings(**aim)).as_json())

    @takes(None, None, 204)
    @action(["post"], detail=True, url_path="warm-up")
    def warm_up(self, request: Request, pk: int) -> Response:
        """Have a worker load the network ahead of the first attack."""
        benches.warm_up(self.get_object())
        return Response(status=204)

    @takes(LaunchForm, AttackSerializer)
    @action(["post"], detail=True)
    def attack(self, request: Request, pk: int) -> Response:
        return self.saved(LaunchForm, AttackSerializer, bench=self.get_object())

    @takes(ExperimentForm, ExperimentSerializer)
    @action(["post"], detail=True)
    def experiment(self, request: Request, pk: int) -> Response:
        if isinstance(request.data, dict) and request.data.get("values") and not request.data.get("sweep"):
            raise InputError("Say in `sweep` which setting the values are for.")
        return self.saved(ExperimentForm, ExperimentSerializer, bench=self.get_object())


class Attacks(NamedResource):
    """An attack batch holds attacks started together. Cancelling its job stops them, and keeps the results so far."""

    queryset, serializer_class = with_jobs(Launch), AttackSerializer
    filterset_fields = ("job__state", "bench")

    @extend_schema(responses=ResultSerializer(many=True), filters=False)
    @action(detail=True)
    def results(self, request: Request, pk: int) -> Response:
        """List the finished attacks in the order in which they were made, so that `offset` gives the new ones."""
        return self.paged(self.get_object().attacks.defer("path", "mask", "attacked_mask"), ResultSerializer)

    @extend_schema(responses=PathSerializer, operation_id="attacks_result")
    @action(detail=True, url_path="results/<int:number>")
    def result(self, request: Request, pk: int, number: int) -> Response:
        """Return one attack with its `path`.

        For each iteration, `path` has the best pixels, their label, the old label's probability, and success.
        """
        return self.shown(get_object_or_404(PixelAttack, launch=pk, number=number), PathSerializer)

    @a_file
    @action(detail=True, url_path="results/<int:number>/<slug:view>.png")
    def picture(self, request: Request, pk: int, number: int, view: str) -> HttpResponseBase:
        """Download a picture of an attack.

        The views are original and mutated. A network also has decision, mutated-decision and overlap.
        """
        attack = get_object_or_404(PixelAttack, launch=pk, number=number)
        if view not in VIEWS or (view in CARD_VIEWS and attack.mask is None):
            raise Http404
        return picture(encode_png(attack_batches.pictures_of(attack).draw(view)), "image/png")

    @a_file
    @action(detail=True, url_path="attacks.csv")
    def table(self, request: Request, pk: int) -> HttpResponseBase:
        batch = self.get_object()
        return csv_download(csv_lines(attack_batches.attacks_csv_rows(batch)), batch.bench.name, f"-attacks-{pk}")

    @gives(attack_batches.BatchMeasures, MeasuresQuery)
    @action(detail=True)
    def measures(self, request: Request, pk: int) -> Response:
        """Return the measures that `sightjury attack-rates --json` prints, and the exact search's counts."""
        batch, asked = self.get_object(), self.asked(MeasuresQuery)
        bits = int(asked["images"] or "0", 16) if "images" in asked else -1
        images = {image for at, image in enumerate(batch.images) if bits >> at & 1}
        return Response(attack_batches.measures_of(batch, asked.get("positive"), images).as_json())

    @takes(None, EvaluationSerializer)
    @action(["post"], detail=True)
    def score(self, request: Request, pk: int) -> Response:
        """Start an evaluation that gives these attacks' SARS."""
        return self.shown(start_scoring(self.get_object(), account(request)), EvaluationSerializer, 201)


class Experiments(NamedResource):
    """An experiment runs the same attacks on several models."""

    queryset, serializer_class = with_jobs(Experiment), ExperimentSerializer
    filterset_fields = ("job__state", "bench")

    @a_file
    @action(detail=True, url_path=FILE)
    def file(self, request: Request, pk: int, name: str, ending: str) -> HttpResponseBase:
        """Download result.json, report.html, attacks.csv, rates.csv, classes.csv, or a figure."""
        return experiment_file(request, self.get_object(), name, ending)
