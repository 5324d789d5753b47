"""The calls that the rating page makes. A reply tells the rater's own progress, and nothing about the pair."""

from typing import Any

from django.urls import reverse
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from oracle.core.errors import InputError
from studies import rating
from studies.design.checks import Choice
from studies.models import Rater
from studies.stimuli import SLOTS
from studies.views.rater_pages import rater_for

A_WEEK_MS = 7 * 24 * 3600 * 1000


class AnswerSerializer(serializers.Serializer[Any]):
    choice = serializers.ChoiceField(list(Choice))
    response_ms = serializers.IntegerField(required=False, min_value=0, max_value=A_WEEK_MS)
    exposure_ms = serializers.FloatField(required=False, min_value=0, max_value=A_WEEK_MS)
    frame_ms = serializers.FloatField(required=False, min_value=0, max_value=A_WEEK_MS)
    viewport_width = serializers.IntegerField(required=False, min_value=0, max_value=100_000)
    viewport_height = serializers.IntegerField(required=False, min_value=0, max_value=100_000)
    pixel_ratio = serializers.FloatField(required=False, min_value=0, max_value=100)


class BreakSerializer(serializers.Serializer[Any]):
    go_on = serializers.BooleanField()


class RaterView(APIView):
    authentication_classes = ()
    permission_classes = ()
    rater: Rater

    def perform_authentication(self, request: Request) -> None:
        """The token is the credential. The plain request is used, as it still knows a previewer's sign-in."""
        self.rater = rater_for(request._request, self.kwargs["token"])

    def handle_exception(self, exc: Exception) -> Response:
        return Response({"detail": str(exc)}, 409) if isinstance(exc, InputError) else super().handle_exception(exc)

    def reply(self, step: rating.Step) -> Response:
        trials = [
            {
                "number": trial.number,
                "seen": trial.exposed_at is not None,
                "pictures": {
                    slot: reverse("rate-picture", args=[self.rater.token, trial.number, slot]) for slot in SLOTS
                },
            }
            for trial in step.trials
        ]
        body = vars(step) | {"trials": trials}
        return Response(body, headers={"Cache-Control": "no-store"})


class StepView(RaterView):
    def get(self, request: Request, token: str) -> Response:
        return self.reply(rating.current_step(self.rater))


class AnswerView(RaterView):
    def post(self, request: Request, token: str, number: int) -> Response:
        sent = AnswerSerializer(data=request.data)
        sent.is_valid(raise_exception=True)
        reported = dict(sent.validated_data)
        return self.reply(rating.answer(self.rater, number, Choice(reported.pop("choice")), reported))


class ExposureView(RaterView):
    def post(self, request: Request, token: str, number: int) -> Response:
        return Response({"allowed": rating.start_exposure(self.rater, number)})


class VoidView(RaterView):
    def post(self, request: Request, token: str, number: int) -> Response:
        return self.reply(rating.void(self.rater, number))


class BreakView(RaterView):
    def post(self, request: Request, token: str) -> Response:
        sent = BreakSerializer(data=request.data)
        sent.is_valid(raise_exception=True)
        return self.reply(rating.end_break(self.rater, go_on=sent.validated_data["go_on"]))
