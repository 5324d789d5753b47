"""The calls that the rating page makes. A reply tells the rater's own progress, and nothing about the pair."""

from dataclasses import asdict
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from oracle.core.errors import InputError
from studies import joining, rating
from studies.design import questions
from studies.models import Rater, Trial
from studies.recruiting.entry import exit_for
from studies.steps import Status, Step
from studies.views.rater_pages import rater_for

A_YEAR_MS = 366 * 24 * 3600 * 1000
LONGEST_CLOSING_ANSWER = 1_500  # ten of them, in any script, fit the limit on a request without a sign-in


class AnswerSerializer(serializers.Serializer[Any]):
    response = serializers.ChoiceField(list(questions.Response))
    response_ms = serializers.IntegerField(required=False, min_value=0, max_value=A_YEAR_MS)
    exposure_ms = serializers.FloatField(required=False, min_value=0, max_value=A_YEAR_MS)
    frame_ms = serializers.FloatField(required=False, min_value=0, max_value=A_YEAR_MS)
    viewport_width = serializers.IntegerField(required=False, min_value=0, max_value=100_000)
    viewport_height = serializers.IntegerField(required=False, min_value=0, max_value=100_000)
    pixel_ratio = serializers.FloatField(required=False, min_value=0, max_value=100)


class BreakSerializer(serializers.Serializer[Any]):
    go_on = serializers.BooleanField()


class ClosingSerializer(serializers.Serializer[Any]):
    answers = serializers.ListField(
        child=serializers.CharField(allow_blank=True, max_length=LONGEST_CLOSING_ANSWER), max_length=10
    )


class RaterView(APIView):
    schema = None  # these calls serve our own page, and are no part of the API
    authentication_classes = ()
    permission_classes = ()
    rater: Rater

    def perform_authentication(self, request: Request) -> None:
        """The token is the credential. The plain request is used, as it still knows a previewer's sign-in."""
        self.rater = rater_for(request._request, self.kwargs["token"])

    def handle_exception(self, exc: Exception) -> Response:
        return Response({"detail": str(exc)}, 409) if isinstance(exc, InputError) else super().handle_exception(exc)

    def sent(self, kind: type[serializers.Serializer[Any]]) -> dict[str, Any]:
        serializer = kind(data=self.request.data)
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)

    def reply(self, step: Step) -> Response:
        rater = self.rater
        body = vars(step) | {
            "trials": [self._describe(trial) for trial in step.trials],
            "feedback": step.feedback and asdict(step.feedback),
        }
        if step.status == Status.DONE:
            earned = Rater.Ending.COMPLETED if rater.completed_at else step.ending  # a later withdrawal keeps the code
            body |= asdict(exit_for(rater.study, earned, panel_id=rater.panel_id, own_code=rater.code))
        return Response(body, headers={"Cache-Control": "no-store"})

    @staticmethod
    def _describe(trial: Trial) -> dict[str, Any]:
        """An instructed response is the one check that is meant to be recognised."""
        return {
            "number": trial.number,
            "practice": trial.practice,
            "seen": trial.exposed_at is not None,
            "instruction": None if trial.has_pictures else trial.expected,
        }


class StepView(RaterView):
    def get(self, request: Request, token: str) -> Response:
        return self.reply(rating.current_step(self.rater))


class BeginView(RaterView):
    def post(self, request: Request, token: str) -> Response:
        return self.reply(rating.begin(self.rater))


class AnswerView(RaterView):
    def post(self, request: Request, token: str, number: int) -> Response:
        reported = self.sent(AnswerSerializer)
        return self.reply(rating.answer(self.rater, number, questions.Response(reported.pop("response")), reported))


class ExposureView(RaterView):
    def post(self, request: Request, token: str, number: int) -> Response:
        return Response({"allowed": rating.start_exposure(self.rater, number)})


class VoidView(RaterView):
    def post(self, request: Request, token: str, number: int) -> Response:
        return self.reply(rating.void(self.rater, number))


class BreakView(RaterView):
    def post(self, request: Request, token: str) -> Response:
        return self.reply(rating.end_break(self.rater, go_on=self.sent(BreakSerializer)["go_on"]))


class ClosingView(RaterView):
    def post(self, request: Request, token: str) -> Response:
        return self.reply(rating.answer_closing_questions(self.rater, self.sent(ClosingSerializer)["answers"]))


class UnfitDeviceView(RaterView):
    def post(self, request: Request, token: str) -> Response:
        return self.reply(rating.give_up_on_device(self.rater))


class WithdrawView(RaterView):
    def post(self, request: Request, token: str) -> Response:
        return self.reply(joining.withdraw(self.rater))
