"""This module serves pair sets through the API."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from oracle.core.errors import InputError
from oracle.models import Evaluation, Launch
from oracle.platform.api.base import NamedResource, with_jobs
from oracle.platform.api.forms import checked
from oracle.platform.api.schema import takes
from oracle.platform.api.uploads import UploadSerializer, read_again_with
from oracle.platform.responses import account
from studies.models import OutsidePair, PairSet
from studies.setup import pair_sets
from studies.setup.forms.pair_sets import PairReadingForm, PairSetForm


class PairSetSerializer(UploadSerializer):
    class Meta:
        model, fields = PairSet, (*UploadSerializer.Meta.fields, "size", "columns", "warnings")


class OutsidePairSerializer(serializers.ModelSerializer[OutsidePair]):
    class Meta:
        model, fields = OutsidePair, ("name", "source", "label", "model", "family", "mutation", "numbers")


class AttacksSourceSerializer(serializers.Serializer[Any]):
    evaluation = serializers.IntegerField(required=False)
    attack = serializers.IntegerField(required=False, help_text="The id of an attack batch on a workbench.")


class PairSets(NamedResource):
    """A pair set holds pairs from another tool, from an evaluation or from a workbench."""

    queryset, serializer_class = with_jobs(PairSet), PairSetSerializer

    @takes(PairSetForm, PairSetSerializer)
    def create(self, request: Request) -> Response:
        return self.saved(PairSetForm)

    @takes(PairReadingForm, PairSetSerializer, 200)
    def partial_update(self, request: Request, pk: int) -> Response:
        """Rename the upload, or read it again with other options, which is refused once something uses it."""
        return read_again_with(self, request, PairReadingForm)

    @extend_schema(request=AttacksSourceSerializer, responses={201: PairSetSerializer})
    @action(["post"], detail=False, url_path="from-attacks")
    def from_attacks(self, request: Request) -> Response:
        given, user = checked(AttacksSourceSerializer, request.data), account(request)
        if len(given) != 1:
            raise InputError("Name either an evaluation or an attack.")
        if "attack" in given:
            return self.shown(
                pair_sets.from_attack_batch(get_object_or_404(Launch, pk=given["attack"]), user), status=201
            )
        return self.shown(
            pair_sets.from_evaluation(get_object_or_404(Evaluation, pk=given["evaluation"]), user), status=201
        )

    @extend_schema(responses=OutsidePairSerializer(many=True), filters=False)
    @action(detail=True)
    def pairs(self, request: Request, pk: int) -> Response:
        return self.paged(self.get_object().pairs.all(), OutsidePairSerializer)
