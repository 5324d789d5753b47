"""This module is the rating page's JSON API. A reply gives the rater's own progress, and nothing about the pair."""

import json
import logging
from collections.abc import Callable
from dataclasses import asdict
from functools import wraps
from typing import Annotated, Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from oracle.core.errors import InputError
from studies.design.around import LONGEST_ANSWER, MOST_QUESTIONS, MOST_TEXT_QUESTIONS
from studies.design.questions import Response
from studies.design.wording import as_html
from studies.models import Rater, Trial
from studies.rating import actions, form_data, joining
from studies.rating.credentials import rater_for
from studies.rating.steps import Status, Step
from studies.recruiting.entry import exit_for
from studies.stimuli.pictures import pictures_for

logger = logging.getLogger(__name__)

A_YEAR_MS = 366 * 24 * 3600 * 1000
STEP_HEADER, LONGEST_HEADER = "Sightjury-Step", 2_000  # a proxy may refuse a reply whose headers pass 4 kB


class Answer(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    response: str = Field(pattern=rf"^({'|'.join(Response)}|[0-9 ]+)$", max_length=10_000)  # a button, a point or marks
    response_ms: int | None = Field(None, ge=0, le=A_YEAR_MS)
    exposure_ms: float | None = Field(None, ge=0, le=A_YEAR_MS)
    frame_ms: float | None = Field(None, ge=0, le=A_YEAR_MS)
    viewport_width: int | None = Field(None, ge=0, le=100_000)
    viewport_height: int | None = Field(None, ge=0, le=100_000)
    pixel_ratio: float | None = Field(None, ge=0, le=100)


class Exposure(BaseModel):
    attempt: str = Field("", pattern=r"^[a-z0-9]*$", max_length=40)


class Break(BaseModel):
    go_on: bool


class Survey(BaseModel):
    answers: list[Annotated[str, StringConstraints(strip_whitespace=True, max_length=LONGEST_ANSWER)]] = Field(
        max_length=MOST_QUESTIONS + MOST_TEXT_QUESTIONS
    )

    @classmethod
    def answers_in(cls, body: bytes) -> list[str]:
        return [text.replace("\0", "") for text in cls.model_validate_json(body).answers]


def _endpoint(method: str) -> Callable[[Callable[..., Step | dict[str, Any]]], Callable[..., HttpResponse]]:
    """Turn an action into a view that authenticates by the rater's token. The action gets the rater and the body."""

    def decorate(action: Callable[..., Step | dict[str, Any]]) -> Callable[..., HttpResponse]:
        @login_not_required
        @csrf_exempt
        @require_http_methods([method])
        @wraps(action)
        def view(request: HttpRequest, token: str, **arguments: int) -> HttpResponse:
            rater = rater_for(request, token)
            try:
                outcome = action(rater, request.body, **arguments)
            except ValidationError as error:
                fault = error.errors()[0]
                return JsonResponse(
                    {"detail": f"{'.'.join(map(str, fault['loc'])) or 'The body'}: {fault['msg']}"}, status=400
                )
            except InputError as error:
                return JsonResponse({"detail": str(error)}, status=409)
            reply = _step_reply(request, rater, outcome) if isinstance(outcome, Step) else JsonResponse(outcome)
            reply["Cache-Control"] = "no-store"
            return reply

        return view

    return decorate


@_endpoint("GET")
def step(rater: Rater, body: bytes) -> Step:
    return actions.current_step(rater)


@_endpoint("POST")
def screening(rater: Rater, body: bytes) -> Step:
    return actions.answer_screening_questions(rater, Survey.answers_in(body))


@_endpoint("POST")
def begin(rater: Rater, body: bytes) -> Step:
    return actions.begin(rater)


@_endpoint("POST")
def answer(rater: Rater, body: bytes, number: int) -> Step:
    given = Answer.model_validate_json(body)
    return actions.answer(rater, number, given.response, given.model_dump(exclude={"response"}, exclude_none=True))


@_endpoint("POST")
def exposure(rater: Rater, body: bytes, number: int) -> dict[str, Any]:
    return {"allowed": actions.start_exposure(rater, number, Exposure.model_validate_json(body or b"{}").attempt)}


@_endpoint("POST")
def void(rater: Rater, body: bytes, number: int) -> Step:
    return actions.void(rater, number)


@_endpoint("POST")
def end_break(rater: Rater, body: bytes) -> Step:
    return actions.end_break(rater, go_on=Break.model_validate_json(body).go_on)


@_endpoint("POST")
def closing(rater: Rater, body: bytes) -> Step:
    return actions.answer_closing_questions(rater, Survey.answers_in(body))


@_endpoint("POST")
def unfit_device(rater: Rater, body: bytes) -> Step:
    return actions.give_up_on_device(rater)


@_endpoint("POST")
def withdraw(rater: Rater, body: bytes) -> Step:
    return joining.withdraw(rater)


def _step_reply(request: HttpRequest, rater: Rater, step: Step) -> HttpResponse:
    """Return a step as JSON or, to a page that accepts them, in a header before the pictures of the trial after next.

    That saves a request for each trial, and the page has the header without waiting for the pictures.
    """
    text, ahead = json.dumps(_step_as_json(rater, step)), step.trials[1] if step.trials[1:] else None
    is_wanted = form_data.MEDIA_TYPE in request.META.get("HTTP_ACCEPT", "") and len(text) <= LONGEST_HEADER
    if is_wanted and ahead and ahead.has_pictures:
        try:
            reply = form_data.as_form_data(pictures_for(rater.design, ahead))
        except Exception:  # the answer is stored; the page asks for the pictures again, and that deals with the fault
            logger.info("The pictures of trial %s were left out of a reply.", ahead.pk, exc_info=True)
        else:
            reply[STEP_HEADER] = text
            return reply
    return HttpResponse(text, "application/json")


def _step_as_json(rater: Rater, step: Step) -> dict[str, Any]:
    body = vars(step) | {
        "trials": [_describe(trial, shows_class=rater.design.shows_class) for trial in step.trials],
        "feedback": step.feedback and asdict(step.feedback),
    }
    if step.status == Status.DONE:
        earned = Rater.Ending.COMPLETED if rater.completed_at else step.ending  # a later withdrawal keeps the code
        body |= asdict(exit_for(rater.study, earned, panel_id=rater.panel_id, own_code=rater.code))
        # The debrief may give the study's purpose away, so no page holds it before the end.
        is_debriefed = step.ending != Rater.Ending.SCREENED
        body["debrief"] = as_html(rater.study.wording["debrief"]) if is_debriefed else ""
    return body


def _describe(trial: Trial, *, shows_class: bool) -> dict[str, Any]:
    """Describe a trial to the browser. Its kind stays hidden, except that an instructed check is meant to be seen."""
    return {
        "number": trial.number,
        "practice": trial.practice,
        "seen": trial.exposed_at is not None,
        "instruction": None if trial.has_pictures else trial.expected,
        **({"label": trial.item.label} if shows_class else {}),
    }
