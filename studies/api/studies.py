"""Designing and running a study."""

from dataclasses import asdict
from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from oracle.api.base import with_jobs
from oracle.api.forms import checked, filled
from oracle.api.schema import a_file, gives, takes
from oracle.core.errors import InputError
from oracle.scope import Role
from oracle.views.responses import account
from studies import drafting, joining, lifecycle
from studies.api import replies
from studies.api.outside import Reported
from studies.api.serializers import (
    DeletionQuery,
    InvitationSerializer,
    LogEntrySerializer,
    NewInvitationsSerializer,
    NewStudySerializer,
    PreviewSerializer,
    RaterSerializer,
    RatersQuery,
    SimulationSerializer,
    StudyChangeSerializer,
    StudySerializer,
)
from studies.design.presets import preset
from studies.design.spec import Design
from studies.design.study_file import MOST_BYTES
from studies.forms.people import InvitationsForm, OverruleForm, TermsForm
from studies.models import Rater, Study
from studies.recruiting import invitations
from studies.simulating import start_simulation
from studies.summaries import plan_for, sample_table
from studies.tallies import raters_of
from studies.views import designing, people
from studies.views.context import site_address
from studies.watching import pulse_of, raters_shown


class Studies(Reported):
    """Studies. A new one is a draft."""

    queryset, serializer_class = with_jobs(Study).defer("sample", "frozen_wording"), StudySerializer
    filterset_fields = ("state", "simulated")

    @extend_schema(request=NewStudySerializer, responses={201: StudySerializer})
    def create(self, request: Request) -> Response:
        given = checked(NewStudySerializer, request.data, partial=True)
        start = preset(given.pop("preset", "recommended"))
        return self.shown(self._drafted(Study(created_by=account(request)), start, given), status=201)

    @extend_schema(request=StudyChangeSerializer, responses=StudySerializer)
    def partial_update(self, request: Request, pk: int) -> Response:
        """A draft is sampled afresh. Once it has been opened, only N, caps, codes and pay can change."""
        study, given = self.get_object(), checked(StudyChangeSerializer, request.data, partial=True)
        if study.state == Study.State.DRAFT:
            return self.shown(self._drafted(study, study.design, given))
        if set(given) - {"design"} or study.simulated:
            raise InputError(drafting.FROZEN)
        lifecycle.amend(study, study.design.changed(**given.get("design", {})), account(request))
        return self.shown(study)

    @extend_schema(parameters=[DeletionQuery])
    def destroy(self, request: Request, *args: Any, **options: Any) -> Response:
        people_lost = lifecycle.people_lost_with(self.get_object())
        if people_lost and not self.asked(DeletionQuery).get("erase_answers"):
            raise InputError(
                f"This would erase the answers of {people_lost:,} of its raters. To do so, add ?erase_answers=true."
            )
        return super().destroy(request, *args, **options)

    @takes(None, StudySerializer, 200)
    @action(["post"], detail=True)
    def open(self, request: Request, pk: int) -> Response:
        """Lets raters in. For a draft, it also fixes the design and the wording."""
        return self._moved(Study.State.OPEN)

    @takes(None, StudySerializer, 200)
    @action(["post"], detail=True)
    def pause(self, request: Request, pk: int) -> Response:
        """Raters wait until it is opened again."""
        return self._moved(Study.State.PAUSED)

    @takes(None, StudySerializer, 200)
    @action(["post"], detail=True)
    def close(self, request: Request, pk: int) -> Response:
        """It also ends the study for those who are at work."""
        return self._moved(Study.State.CLOSED)

    @takes(None, StudySerializer)
    @action(["post"], detail=True)
    def copy(self, request: Request, pk: int) -> Response:
        """Gives a new draft with the same pairs and design."""
        return self.shown(drafting.copy_as_draft(self.get_object(), account(request)), status=201)

    @extend_schema(request=SimulationSerializer, responses={201: StudySerializer})
    @action(["post"], detail=True)
    def simulate(self, request: Request, pk: int) -> Response:
        """Gives a copy, which simulated raters then fill."""
        given = checked(SimulationSerializer, request.data)
        return self.shown(start_simulation(self.get_object(), user=account(request), **given), status=201)

    @takes(None, PreviewSerializer)
    @action(["post"], detail=True)
    def preview(self, request: Request, pk: int) -> Response:
        """Gives a `link` at which a signed-in member can try the study. Nothing from it is counted."""
        rater = joining.join(self.get_object(), Rater.Origin.PREVIEW)
        return self.shown({"link": site_address(request) + rater.get_absolute_url()}, PreviewSerializer, 201)

    @gives(replies.Plan)
    @action(detail=True)
    def plan(self, request: Request, pk: int) -> Response:
        """Answers, time, cost and precision, estimated with simulated raters; and how the sample was drawn."""
        study = self.get_object()
        return Response(
            plan_for(study).as_json() | {"sample": study.sample, "shortfall": sample_table(study).shortfall()}
        )

    @gives(replies.Progress)
    @action(detail=True)
    def progress(self, request: Request, pk: int) -> Response:
        """Answers needed, counted and leased; raters and their checks; and `is_complete`."""
        study = self.get_object()
        pulse = pulse_of(study)
        names = "active", "completed", "flagged", "seconds_left", "minutes_each", "stop", "left_out"
        checks = {kind: asdict(score) for kind, score in pulse.scores.items()}
        state = {"simulated": study.simulated, "is_complete": pulse.tally.is_complete, "checks": checks}
        return Response(asdict(pulse.tally) | {name: getattr(pulse, name) for name in names} | state)

    @a_file
    @action(detail=True, url_path="design.yaml")
    def design(self, request: Request, pk: int) -> HttpResponseBase:
        return designing.as_file(request, pk)

    @extend_schema(responses=LogEntrySerializer(many=True), filters=False)
    @action(detail=True)
    def log(self, request: Request, pk: int) -> Response:
        return self.paged(self.get_object().log.all(), LogEntrySerializer)

    @extend_schema(parameters=[RatersQuery], responses=RaterSerializer(many=True), filters=False)
    @action(detail=True)
    def raters(self, request: Request, pk: int) -> Response:
        return self.paged(raters_shown(self.get_object(), self.asked(RatersQuery).get("only", "")), RaterSerializer)

    @extend_schema(responses=RaterSerializer, operation_id="studies_rater")
    @action(detail=True, url_path="raters/<int:number>")
    def rater(self, request: Request, pk: int, number: int) -> Response:
        return self.shown(self._rater(number), RaterSerializer)

    @takes(OverruleForm, RaterSerializer, 200)
    @action(["post"], detail=True, url_path="raters/<int:number>/overrule")
    def overrule(self, request: Request, pk: int, number: int) -> Response:
        """Counts or excludes one rater's answers, whatever the rule says."""
        filled(OverruleForm, request.data, rater=self._rater(number)).save(account(request))
        return self.shown(self._rater(number), RaterSerializer)

    @takes(TermsForm, RaterSerializer, 200)
    @action(["post"], detail=True, url_path="raters/<int:number>/terms")
    def terms(self, request: Request, pk: int, number: int) -> Response:
        """One rater's cap, bonus and pay. What is left out stays as it is."""
        filled(TermsForm, request.data, rater=self._rater(number)).save(account(request))
        return self.shown(self._rater(number), RaterSerializer)

    @extend_schema(responses=InvitationSerializer(many=True), filters=False)
    @action(detail=True, to_read=Role.RESEARCHER)
    def invitations(self, request: Request, pk: int) -> Response:
        return self.paged(self.get_object().invitations.select_related("rater"), InvitationSerializer)

    @takes(InvitationsForm, NewInvitationsSerializer)
    @invitations.mapping.post
    def invite(self, request: Request, pk: int) -> Response:
        made = invitations.invite(
            self.get_object(), filled(InvitationsForm, request.data).cleaned_data["labels"], account(request)
        )
        return self.shown({"results": made}, NewInvitationsSerializer, 201)

    @takes(None, None, 204)
    @action(["delete"], detail=True, url_path="invitations/<int:invitation>")
    def revoke(self, request: Request, pk: int, invitation: int) -> Response:
        invitations.revoke(get_object_or_404(self.get_object().invitations, pk=invitation), account(request))
        return Response(status=204)

    @a_file
    @action(detail=True, url_path="pay/<slug:name>", to_read=Role.ADMIN, to_write=Role.ADMIN)
    def pay(self, request: Request, pk: int, name: str) -> HttpResponseBase:
        """For admins: table, approvals or bonuses."""
        return people.pay_list(request, pk, name)

    def _drafted(self, study: Study, start: Design, given: dict[str, Any]) -> Study:
        if file := given.pop("file", None):
            if given:
                raise InputError("A file says everything, so send no other field with it.")
            return drafting.draft_from_file(study, file.name, file.read(MOST_BYTES + 1), account(self.request))
        runs, pair_sets = (study.runs, study.pair_sets) if study.pk else ([], [])
        if "runs" in given:
            runs = [drafting.named(drafting.usable_runs(), "run", f"#{pk}") for pk in given["runs"]]
        if "pair_sets" in given:
            pair_sets = [drafting.named(drafting.usable_pair_sets(), "pair set", f"#{pk}") for pk in given["pair_sets"]]
        study.name = given.get("name", study.name)
        return drafting.save_draft(study, start.changed(**given.get("design", {})), runs=runs, pair_sets=pair_sets)

    def _moved(self, state: Study.State) -> Response:
        study = self.get_object()
        lifecycle.move(study, state, account(self.request))
        return self.shown(study)

    def _rater(self, number: int) -> Rater:
        return get_object_or_404(raters_of(self.get_object()), number=number)
