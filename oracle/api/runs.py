"""Oracle runs, calibrations and robustness evaluations."""

from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from oracle.api import replies
from oracle.api.base import FILE, NamedResource, NamedSerializer, WorkedSerializer, with_jobs
from oracle.api.forms import serializer_for
from oracle.api.inputs import ModelSerializer
from oracle.api.schema import a_file, gives, takes
from oracle.core.errors import InputError
from oracle.findings import MOST_COMPARED, compare_runs, run_report
from oracle.forms.calibrations import CalibrationFileForm, ThresholdForm
from oracle.forms.gallery import GalleryForm
from oracle.forms.robustness import AttacksForm, EvaluationForm, HardeningForm
from oracle.forms.runs import RunForm
from oracle.forms.uploads import RunImportForm
from oracle.models import Evaluation, Pair, Run, SavedCalibration
from oracle.views import calibrations, pairs, robustness, runs


class RunSerializer(WorkedSerializer):
    settings = serializers.JSONField(source="stored_settings")

    class Meta:
        model, fields = Run, (*WorkedSerializer.Meta.fields, "dataset", "model", "stored_model", "settings", "facts")


class PairSerializer(serializers.ModelSerializer[Pair]):
    source = serializers.CharField(source="original.name")  # type: ignore[assignment]
    label = serializers.CharField(source="original.label_name")  # type: ignore[assignment]
    mutated_label = serializers.CharField(source="label_name")
    sars_term = serializers.FloatField(allow_null=True)

    class Meta:
        model = Pair
        fields: tuple[str, ...] = (
            "number",
            "source",
            "mutation",
            "parameters",
            "strength",
            "label",
            "mutated_label",
            "iou",
            "verdict",
            "l0",
            "l1",
            "l2",
            "dp",
            "sars_term",
        )


class ConceptSerializer(serializers.Serializer[Any]):
    area = serializers.FloatField(help_text="As a share of the image.")
    box = serializers.ListField(child=serializers.IntegerField(), help_text="Left, top, right and bottom, in pixels.")
    covered = serializers.FloatField(help_text="The share of it that the other decision holds.")


class PairDetailSerializer(PairSerializer):
    missing_concepts = ConceptSerializer(source="concepts.missing", many=True)
    new_concepts = ConceptSerializer(source="concepts.new", many=True)

    class Meta(PairSerializer.Meta):
        fields = (*PairSerializer.Meta.fields, "missing_concepts", "new_concepts")


class ComparisonQuery(serializers.Serializer[Any]):
    run = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**31), min_length=2, max_length=MOST_COMPARED
    )


class CalibrationSerializer(NamedSerializer):
    calibration = serializers.JSONField(source="stored")

    class Meta:
        model, fields = SavedCalibration, (*NamedSerializer.Meta.fields, "calibration")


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


class Runs(NamedResource):
    """Oracle runs. `model` is a pretrained model's name, `stored:ID`, or `other` together with `other_model`."""

    queryset, serializer_class = with_jobs(Run), RunSerializer
    filterset_fields = ("job__state", "dataset", "model")

    @takes(RunForm, RunSerializer)
    def create(self, request: Request) -> Response:
        return self.saved(RunForm)

    @takes(RunImportForm, RunSerializer)
    @action(["post"], detail=False, url_path="import")
    def upload(self, request: Request) -> Response:
        return self.saved(RunImportForm)

    @gives(replies.RunReport)
    @action(detail=True)
    def report(self, request: Request, pk: int) -> Response:
        """As `sightjury oracle --json` prints it."""
        return Response(run_report(self.get_object()).as_json())

    @gives(replies.RunComparison, ComparisonQuery)
    @action(detail=False)
    def compare(self, request: Request) -> Response:
        """Several runs on the pairs that they share, at the first one's threshold."""
        found = [get_object_or_404(Run, pk=pk) for pk in dict.fromkeys(self.asked(ComparisonQuery).get("run", ()))]
        if len(found) < 2:
            raise InputError("Name at least two runs, as in ?run=1&run=2.")
        comparison, _ = compare_runs(found)
        summaries = [
            {"id": run.pk, "name": name, **summary.as_json()}
            for run, (name, summary) in zip(found, comparison.summaries, strict=True)
        ]
        return Response(
            {"shared_pairs": len(comparison.shared), "threshold": found[0].settings.threshold, "runs": summaries}
        )

    @takes(ThresholdForm, RunSerializer, 200)
    @action(["post"], detail=True)
    def threshold(self, request: Request, pk: int) -> Response:
        """Judges every pair again, by either a calibration or a plain threshold."""
        return self.saved(ThresholdForm, status=200, run=self.get_object())

    @extend_schema(parameters=[serializer_for(GalleryForm)], responses=PairSerializer(many=True), filters=False)
    @action(detail=True)
    def pairs(self, request: Request, pk: int) -> Response:
        gallery = GalleryForm(self.get_object(), self.asked(serializer_for(GalleryForm)))
        if not gallery.is_valid():
            raise serializers.ValidationError(dict(gallery.errors))
        return self.paged(gallery.pairs(), PairSerializer)

    @extend_schema(responses=PairDetailSerializer, operation_id="runs_pair")
    @action(detail=True, url_path="pairs/<int:number>")
    def pair(self, request: Request, pk: int, number: int) -> Response:
        """With the concepts that one decision has and the other lacks."""
        return self.shown(get_object_or_404(self.get_object().pairs, number=number), PairDetailSerializer)

    @a_file
    @action(detail=True, url_path="pairs.csv")
    def table(self, request: Request, pk: int) -> HttpResponseBase:
        return runs.table(request, pk)

    @a_file
    @action(detail=True, url_path="pairs/<int:number>/<slug:view>.jpg")
    def picture(self, request: Request, pk: int, number: int, view: str) -> HttpResponseBase:
        """The views are original, mutated, decision, mutated-decision and overlap."""
        return pairs.view(request, get_object_or_404(Pair.objects.only("pk"), run=pk, number=number).pk, view)


class Calibrations(NamedResource):
    """Thresholds that raters set."""

    queryset, serializer_class, filterset_fields = SavedCalibration.objects.all(), CalibrationSerializer, ()

    @takes(CalibrationFileForm, CalibrationSerializer)
    def create(self, request: Request) -> Response:
        return self.saved(CalibrationFileForm)

    @a_file
    @action(detail=True, url_path="calibration.json")
    def file(self, request: Request, pk: int) -> HttpResponseBase:
        return calibrations.as_file(request, pk)


class Evaluations(NamedResource):
    """SARS for each group. `source` is `images:ID` or `table:ID`."""

    queryset, serializer_class = with_jobs(Evaluation).defer("groups"), EvaluationSerializer
    filterset_fields = ("job__state", "dataset", "table", "stored_model")

    @takes(EvaluationForm, EvaluationSerializer)
    def create(self, request: Request) -> Response:
        return self.saved(EvaluationForm)

    @takes(AttacksForm, EvaluationSerializer)
    @action(["post"], detail=False, url_path="import")
    def upload(self, request: Request) -> Response:
        """Scores attacks from another tool."""
        return self.saved(AttacksForm)

    @takes(HardeningForm, ModelSerializer)
    @action(["post"], detail=True)
    def harden(self, request: Request, pk: int) -> Response:
        """The default is the weakest group."""
        return self.saved(HardeningForm, ModelSerializer, evaluation=self.get_object())

    @a_file
    @action(detail=True, url_path=FILE)
    def file(self, request: Request, pk: int, name: str, ending: str) -> HttpResponseBase:
        """report.html, result.json, attacks.csv, pairs.zip, or a figure."""
        return robustness.file(request, Evaluation, pk, name, ending)
