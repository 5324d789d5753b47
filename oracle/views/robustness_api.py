"""Evaluations and hardenings over HTTP. A call takes the fields of its form, with the same defaults."""

from typing import Any

from django import forms
from django.shortcuts import get_object_or_404
from rest_framework.authentication import SessionAuthentication
from rest_framework.exceptions import ValidationError
from rest_framework.pagination import LimitOffsetPagination
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from oracle import robustness
from oracle.core.errors import InputError
from oracle.forms.robustness import EvaluationForm, HardeningForm
from oracle.models import Evaluation, StoredModel
from oracle.views.responses import account

PAGE_SIZE = 50


class ResearcherView(APIView):
    authentication_classes = (SessionAuthentication,)
    permission_classes = (IsAuthenticated,)

    def handle_exception(self, exc: Exception) -> Response:
        if isinstance(exc, ValidationError):
            return Response({"detail": "Some fields are not valid.", "fields": exc.detail}, 400)
        return Response({"detail": str(exc)}, 400) if isinstance(exc, InputError) else super().handle_exception(exc)

    def valid(self, kind: Any, **options: Any) -> Any:
        if not isinstance(self.request.data, dict):
            raise InputError("Send a JSON object.")
        blank: forms.Form = kind(**options)
        if unknown := set(self.request.data) - set(blank.fields):
            raise ValidationError({name: ["There is no such field."] for name in unknown})
        form = kind({field.name: field.initial for field in blank} | self.request.data, **options)
        if not form.is_valid():
            raise ValidationError(form.errors)
        return form


class EvaluationsView(ResearcherView):
    def get(self, request: Request) -> Response:
        pages = LimitOffsetPagination()
        pages.default_limit = pages.max_limit = PAGE_SIZE
        found = pages.paginate_queryset(Evaluation.objects.select_related("job"), request) or []
        return pages.get_paginated_response([_standing(each) for each in found])

    def post(self, request: Request) -> Response:
        evaluation = robustness.start_evaluation(**self.valid(EvaluationForm).arguments(), user=account(request))
        return Response(_standing(evaluation), 201)


class EvaluationView(ResearcherView):
    def get(self, request: Request, pk: int) -> Response:
        evaluation = get_object_or_404(Evaluation, pk=pk)
        return Response(_standing(evaluation) | {"result": evaluation.findings})


class HardeningsView(ResearcherView):
    def get(self, request: Request, pk: int) -> Response:
        models = get_object_or_404(Evaluation, pk=pk).hardened_models.select_related("job")
        return Response([_standing(model) | {"result": model.findings} for model in models])

    def post(self, request: Request, pk: int) -> Response:
        evaluation = get_object_or_404(Evaluation, pk=pk)
        asked = self.valid(HardeningForm, evaluation=evaluation).cleaned_data
        return Response(
            _standing(robustness.start_hardening(evaluation=evaluation, **asked, user=account(request))), 201
        )


def _standing(subject: Evaluation | StoredModel) -> dict[str, Any]:
    return {"id": subject.pk, "name": subject.name, "state": subject.job.state, "error": subject.job.error}
