"""Pairs and ratings that do not come from a run or a study."""

from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from oracle.api.base import FILE, NamedResource, WorkedSerializer, with_jobs
from oracle.api.forms import checked, filled
from oracle.api.runs import CalibrationSerializer
from oracle.api.schema import a_file, gives, takes
from oracle.core.errors import InputError
from oracle.models import Evaluation, Launch
from oracle.scope import Role
from oracle.views.responses import account
from studies import pair_sets, rating_sets
from studies.api import replies
from studies.forms.pair_sets import PairSetForm
from studies.forms.rating_sets import RatingSetForm, ReadingForm
from studies.models import OutsidePair, PairSet, RatingSet
from studies.views import reports


class PairSetSerializer(WorkedSerializer):
    class Meta:
        model, fields = PairSet, (*WorkedSerializer.Meta.fields, "size", "columns", "warnings")


class OutsidePairSerializer(serializers.ModelSerializer[OutsidePair]):
    class Meta:
        model, fields = OutsidePair, ("name", "source", "label", "model", "family", "mutation", "numbers")


class AttacksSourceSerializer(serializers.Serializer[Any]):
    evaluation = serializers.IntegerField(required=False)
    attack = serializers.IntegerField(required=False, help_text="From a workbench.")


class RatingSetSerializer(WorkedSerializer):
    class Meta:
        model, fields = RatingSet, (*WorkedSerializer.Meta.fields, "options", "metrics")


class ReportQuery(serializers.Serializer[Any]):
    metric = serializers.CharField(required=False, help_text="Another numeric column to set the answers against.")
    beside = serializers.IntegerField(
        required=False, min_value=1, max_value=10**9 - 1, help_text="For a study: another to compare with."
    )


class Reported(NamedResource):
    @gives(replies.Report, ReportQuery)
    @action(detail=True)
    def report(self, request: Request, pk: int) -> Response:
        """Every number of the report, and no single answer."""
        self.asked(ReportQuery)
        return Response(reports.publication_of(request, self.get_object()).numbers())

    @a_file
    @extend_schema(parameters=[ReportQuery])
    @action(detail=True, url_path=FILE, to_read=Role.ADMIN, to_write=Role.ADMIN)
    def file(self, request: Request, pk: int, name: str, ending: str) -> HttpResponseBase:
        """For admins: report.zip, .pdf, .html or .json, tables.tex, answers.csv, data.xlsx, data.json, or a figure."""
        self.asked(ReportQuery)
        return reports.file(request, self.get_model(), pk, name, ending)

    @extend_schema(parameters=[ReportQuery], request=None, responses={201: CalibrationSerializer})
    @action(["post"], detail=True)
    def calibrate(self, request: Request, pk: int) -> Response:
        """Saves the report's threshold as a calibration."""
        self.asked(ReportQuery)
        return self.shown(reports.saved_calibration(request, self.get_object()), CalibrationSerializer, 201)


class PairSets(NamedResource):
    """Pairs from other tools, from an evaluation or from a workbench."""

    queryset, serializer_class = with_jobs(PairSet), PairSetSerializer

    @takes(PairSetForm, PairSetSerializer)
    def create(self, request: Request) -> Response:
        return self.saved(PairSetForm)

    @extend_schema(request=AttacksSourceSerializer, responses={201: PairSetSerializer})
    @action(["post"], detail=False, url_path="from-attacks")
    def from_attacks(self, request: Request) -> Response:
        given, user = checked(AttacksSourceSerializer, request.data), account(request)
        if len(given) != 1:
            raise InputError("Name either an evaluation or an attack.")
        if "attack" in given:
            return self.shown(pair_sets.from_launch(get_object_or_404(Launch, pk=given["attack"]), user), status=201)
        return self.shown(
            pair_sets.from_evaluation(get_object_or_404(Evaluation, pk=given["evaluation"]), user), status=201
        )

    @extend_schema(responses=OutsidePairSerializer(many=True), filters=False)
    @action(detail=True)
    def pairs(self, request: Request, pk: int) -> Response:
        return self.paged(self.get_object().pairs.all(), OutsidePairSerializer)


class RatingSets(Reported):
    """Ratings that were collected elsewhere."""

    queryset, serializer_class = with_jobs(RatingSet), RatingSetSerializer

    @takes(RatingSetForm, RatingSetSerializer)
    def create(self, request: Request) -> Response:
        return self.saved(RatingSetForm)

    @takes(ReadingForm, RatingSetSerializer, 200)
    def partial_update(self, request: Request, pk: int) -> Response:
        """Reads the file again with other options."""
        found = self.get_object()
        rating_sets.read_again(
            found, filled(ReadingForm, request.data, initial=ReadingForm.initial_from(found.options)).options()
        )
        return self.retrieve(request)
