"""This module serves oracle runs and calibrations through the API."""

from typing import Any

from django.http import Http404, HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from oracle.core.audits.comparison import Comparison
from oracle.core.audits.diagnosis import Diagnosis
from oracle.core.runs.run_report import RunReport
from oracle.inputs.api import ModelSerializer
from oracle.models import Pair, Run, SavedCalibration
from oracle.platform.api.base import FILE, JobSerializer, NamedResource, NamedSerializer, WorkedSerializer, with_jobs
from oracle.platform.api.forms import serializer_for
from oracle.platform.api.schema import a_file, gives, takes
from oracle.runs import computed, downloads
from oracle.runs.confirmation import confirm_run
from oracle.runs.findings import run_report
from oracle.runs.forms.calibrations import CalibrationFileForm, ThresholdForm
from oracle.runs.forms.gallery import GalleryForm
from oracle.runs.forms.reports import AnnotationForm, RepairForm
from oracle.runs.forms.runs import RunForm, RunImportForm
from oracle.runs.reports import MOST_COMPARED, require_comparable


class RunSerializer(WorkedSerializer):
    settings = serializers.JSONField(source="stored_settings")
    provenance = serializers.JSONField(source="stored_provenance", read_only=True, allow_null=True)
    annotation_job = JobSerializer(read_only=True, allow_null=True)
    notice = serializers.CharField(read_only=True, help_text="How the settings were read, in the reply to a new run.")

    class Meta:
        model, fields = (
            Run,
            (
                *WorkedSerializer.Meta.fields,
                "dataset",
                "model",
                "stored_model",
                "settings",
                "facts",
                "notice",
                "provenance",
                "annotation_job",
                "annotations",
            ),
        )


class PairSerializer(serializers.ModelSerializer[Pair]):
    source = serializers.CharField(source="original.name")  # type: ignore[assignment]
    label = serializers.CharField(source="original.label_name")  # type: ignore[assignment]
    mutated_label = serializers.CharField(source="label_name")
    confirmed = serializers.BooleanField(
        source="is_confirmed_defect", allow_null=True, help_text="Null unless a hidden defect was put to the model."
    )
    shift = serializers.FloatField(source="reliance.shift", allow_null=True)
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
            "confirmed",
            "shift",
            "l0",
            "l1",
            "l2",
            "dp",
            "sars_term",
        )


class ConceptSerializer(serializers.Serializer[Any]):
    area = serializers.FloatField(help_text="The concept's share of the image.")
    box = serializers.ListField(child=serializers.IntegerField(), help_text="Left, top, right and bottom, in pixels.")
    covered = serializers.FloatField(help_text="The share of the concept that the other decision covers.")


class AnswerSerializer(serializers.Serializer[Any]):
    view = serializers.CharField(help_text="The hidden image's name, for the picture route.")
    predicted = serializers.CharField(source="answer.name")
    probability = serializers.FloatField(source="answer.probability", help_text="Of the pair's own label.")
    loss = serializers.FloatField(source="answer.loss", help_text="The share of the label's lead that is gone.")


class PairDetailSerializer(PairSerializer):
    hidden_images = AnswerSerializer(source="hidden_views", many=True)
    missing_concepts = ConceptSerializer(source="concepts.missing", many=True)
    new_concepts = ConceptSerializer(source="concepts.new", many=True)

    class Meta(PairSerializer.Meta):
        fields = (*PairSerializer.Meta.fields, "missing_concepts", "new_concepts", "hidden_images")


class SlicingQuery(serializers.Serializer[Any]):
    by = serializers.ListField(
        child=serializers.CharField(max_length=250),
        required=False,
        max_length=20,
        help_text="`class`, `prediction`, or a column of the label table.",
    )


class ComparisonQuery(SlicingQuery):
    threshold = serializers.FloatField(
        required=False, min_value=0, max_value=1, help_text="The default is the first run's."
    )
    margin = serializers.FloatField(
        required=False, min_value=0, max_value=1, help_text="The rise that `is_worse` tolerates."
    )
    run = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**31), min_length=2, max_length=MOST_COMPARED
    )


class CalibrationSerializer(NamedSerializer):
    calibration = serializers.JSONField(source="stored")

    class Meta:
        model, fields = SavedCalibration, (*NamedSerializer.Meta.fields, "calibration")


class Runs(NamedResource):
    """A run tests a model on mutated images.

    `model` is a pretrained model's name, `stored:ID`, or `other` together with `other_model`. Left out, `recipe`,
    `method` and `reference` come from the calibration, or else are the default masks. A `threshold`, `method` or
    `reference` with no `recipe` means the `paper` recipe, and the reply's `notice` says so.
    """

    queryset, serializer_class = with_jobs(Run).select_related("annotation_job"), RunSerializer
    filterset_fields = ("job__state", "dataset", "model")

    @takes(RunForm, RunSerializer)
    def create(self, request: Request) -> Response:
        return self.saved(RunForm)

    @takes(RunImportForm, RunSerializer)
    @action(["post"], detail=False, url_path="import")
    def upload(self, request: Request) -> Response:
        return self.saved(RunImportForm)

    @gives(RunReport)
    @action(detail=True)
    def report(self, request: Request, pk: int) -> Response:
        """Return the run's findings, as `sightjury oracle --json` prints them."""
        run = self.get_object()
        return Response((computed.findings(run).value() if run.is_large() else run_report(run)).as_json())

    @gives(Diagnosis, SlicingQuery)
    @action(detail=True)
    def diagnosis(self, request: Request, pk: int) -> Response:
        """Return where the run fails, as `sightjury diagnose --json` prints it."""
        return Response(computed.diagnosis_numbers(self.get_object(), **self.asked(SlicingQuery)).value())

    @a_file
    @extend_schema(parameters=[SlicingQuery])
    @action(detail=True, url_path=FILE)
    def file(self, request: Request, pk: int, name: str, ending: str) -> HttpResponseBase:
        """Download report.zip, .pdf, .html or .json, tables.tex, methods.tex, references.bib, the data, or a figure."""
        return downloads.diagnosis(request, self.get_object(), f"{name}.{ending}", **self.asked(SlicingQuery))

    @takes(AnnotationForm, RunSerializer, 200)
    @action(["post"], detail=True)
    def annotate(self, request: Request, pk: int) -> Response:
        """Add the objects' masks or boxes, or a table with more columns. Poll `annotation_job` until they are read."""
        return self.saved(AnnotationForm, status=200, run=self.get_object())

    @takes(RepairForm, ModelSerializer)
    @action(["post"], detail=True)
    def repair(self, request: Request, pk: int) -> Response:
        """Repair a copy of the run's model. By default it tries this run's failing mutations on its images."""
        return self.saved(RepairForm, ModelSerializer, run=self.get_object())

    @gives(Comparison, ComparisonQuery)
    @action(detail=False)
    def compare(self, request: Request) -> Response:
        """Compare runs with the first, on the pairs that they share. Their masks must be made in the same way."""
        runs, options = self._compared()
        return Response(computed.comparison_numbers(*runs, **options).value())

    @a_file
    @extend_schema(parameters=[ComparisonQuery], operation_id="runs_compare_file")
    @action(detail=False, url_path=f"compare/{FILE}", url_name="compare-file")
    def comparison_file(self, request: Request, name: str, ending: str) -> HttpResponseBase:
        """Download a comparison's file. It has those of a run, and changed-pairs.csv."""
        runs, options = self._compared()
        try:
            return downloads.comparison(request, runs, f"{name}.{ending}", **options)
        except Http404:
            computed.comparison_numbers(*runs, **options).value()  # runs that cannot be compared are a bad request
            raise

    def _compared(self) -> tuple[list[Run], dict[str, Any]]:
        options = self.asked(ComparisonQuery)
        runs = [get_object_or_404(Run, pk=pk) for pk in dict.fromkeys(options.pop("run", ()))]
        require_comparable(runs)
        return runs, {"threshold": runs[0].settings.threshold} | options

    @takes(ThresholdForm, RunSerializer, 200)
    @action(["post"], detail=True)
    def threshold(self, request: Request, pk: int) -> Response:
        """Recompute every pair's verdict, by either a calibration or a plain threshold."""
        return self.saved(ThresholdForm, status=200, run=self.get_object())

    @extend_schema(request=None, responses=RunSerializer)
    @action(["post"], detail=True)
    def confirm(self, request: Request, pk: int) -> Response:
        """Put the hidden defects that have no answer yet to the model. The run's job is active until that is done."""
        confirm_run(run := self.get_object())
        return self.shown(run, RunSerializer)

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
        """Return one pair, with the concepts that one decision has and the other lacks."""
        return self.shown(get_object_or_404(self.get_object().pairs, number=number), PairDetailSerializer)

    @a_file
    @action(detail=True, url_path="pairs.csv")
    def table(self, request: Request, pk: int) -> HttpResponseBase:
        return downloads.pairs_table(request, self.get_object())

    @a_file
    @action(detail=True, url_path="pairs/<int:number>/<slug:view>.jpg")
    def picture(self, request: Request, pk: int, number: int, view: str) -> HttpResponseBase:
        """Download a picture of a pair. The views are original, mutated, decision, mutated-decision and overlap.

        A pair that was put to the model also has the four views that its `hidden_images` name.
        """
        pair = get_object_or_404(Pair.objects.select_related("original"), run=pk, number=number)
        return downloads.pair_picture(pair, view)


class Calibrations(NamedResource):
    """A calibration holds a threshold that raters set."""

    queryset, serializer_class, filterset_fields = SavedCalibration.objects.all(), CalibrationSerializer, ()

    @takes(CalibrationFileForm, CalibrationSerializer)
    def create(self, request: Request) -> Response:
        return self.saved(CalibrationFileForm)

    @a_file
    @action(detail=True, url_path="calibration.json")
    def file(self, request: Request, pk: int) -> HttpResponseBase:
        return downloads.calibration_file(self.get_object())
