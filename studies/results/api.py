"""This module serves reports, rating sets and a study's progress through the API."""

from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from oracle.platform import scope
from oracle.platform.api.base import FILE, NamedResource, Resource, with_jobs
from oracle.platform.api.schema import a_file, gives, takes
from oracle.platform.api.uploads import UploadSerializer, read_again_with
from oracle.platform.scope import Role
from oracle.runs.api import CalibrationSerializer
from studies.models import RatingSet
from studies.publishing.publication import Publication
from studies.results.computed import report_numbers
from studies.results.downloads import report_file, requested, saved_calibration
from studies.results.forms import RatingSetForm, ReadingForm
from studies.results.monitor import StudyProgress, progress_of
from studies.results.rater_groups import TRAITS


class RatingSetSerializer(UploadSerializer):
    class Meta:
        model, fields = RatingSet, (*UploadSerializer.Meta.fields, "metrics")

    @extend_schema_field({"type": "object", "nullable": True})
    def get_reading(self, thing: RatingSet) -> Any:
        return thing.reading if scope.current().may(Role.RESEARCHER) else None  # a column's title may name a rater


class ReportQuery(serializers.Serializer[Any]):
    metric = serializers.CharField(required=False, help_text="Another numeric column to set the answers against.")
    beside = serializers.IntegerField(
        required=False, min_value=1, max_value=10**9 - 1, help_text="For a study: another to compare with."
    )
    by = serializers.CharField(
        required=False, help_text=f"For a study with demographics, a trait to group raters by: {', '.join(TRAITS)}."
    )


class Reported(NamedResource):
    @gives(Publication, ReportQuery)
    @action(detail=True)
    def report(self, request: Request, pk: int) -> Response:
        """Return every number of the report, without any single answer."""
        self.asked(ReportQuery)
        return Response(requested(request, report_numbers, self.get_object()).value())

    @a_file
    @extend_schema(parameters=[ReportQuery])
    @action(detail=True, url_path=FILE, to_read=Role.ADMIN, to_write=Role.ADMIN)
    def file(self, request: Request, pk: int, name: str, ending: str) -> HttpResponseBase:
        """Download a report's file, which only admins may do.

        The files are report.zip, .pdf, .html and .json, tables.tex, answers.csv, data.xlsx, data.json and the figures.
        A study of marked regions also has consensus.zip.
        """
        self.asked(ReportQuery)
        return report_file(request, self.get_object(), name, ending)

    @extend_schema(parameters=[ReportQuery], request=None, responses={201: CalibrationSerializer})
    @action(["post"], detail=True)
    def calibrate(self, request: Request, pk: int) -> Response:
        """Save the report's threshold as a calibration."""
        self.asked(ReportQuery)
        return self.shown(saved_calibration(request, self.get_object()), CalibrationSerializer, 201)


class RatingSets(Reported):
    """A rating set holds ratings that were collected elsewhere."""

    queryset, serializer_class = with_jobs(RatingSet), RatingSetSerializer

    @takes(RatingSetForm, RatingSetSerializer)
    def create(self, request: Request) -> Response:
        return self.saved(RatingSetForm)

    @takes(ReadingForm, RatingSetSerializer, 200)
    def partial_update(self, request: Request, pk: int) -> Response:
        """Rename the rating set, or read its file again with other options."""
        return read_again_with(self, request, ReadingForm)


class Monitored(Resource):
    """This part of the studies resource tells how far a study has come."""

    @gives(StudyProgress)
    @action(detail=True)
    def progress(self, request: Request, pk: int) -> Response:
        """Return the answers needed, counted and leased, the raters and their checks, and `is_complete`."""
        return Response(progress_of(self.get_object()).as_json())
