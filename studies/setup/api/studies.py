"""This module lets the API design and run studies."""

from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from oracle.core.errors import InputError
from oracle.models import Run
from oracle.platform.addresses import site_address
from oracle.platform.api.base import JobSerializer, with_jobs
from oracle.platform.api.forms import checked
from oracle.platform.api.schema import a_file, gives, takes
from oracle.platform.responses import account
from oracle.platform.scope import Role
from studies.design.presets import preset
from studies.design.spec import Design
from studies.design.yaml_files import MOST_BYTES
from studies.models import Rater, Study
from studies.rating import joining
from studies.recruiting.api import LedgerActions, RaterActions
from studies.recruiting.prolific import steering
from studies.recruiting.prolific.api import ProlificActions
from studies.results.api import Monitored, Reported
from studies.results.consensus import use_as_objects
from studies.results.downloads import preregistration_file
from studies.setup import drafting, lifecycle
from studies.setup.api.serializers import (
    DeletionQuery,
    LogEntrySerializer,
    NewStudySerializer,
    NotesSerializer,
    ObjectsSerializer,
    PreviewSerializer,
    SimulationSerializer,
    StudyChangeSerializer,
    StudySerializer,
    WordingFileSerializer,
)
from studies.setup.checklist import Checklist, checklist_of
from studies.setup.downloads import study_file, wording_file
from studies.setup.simulating import start_simulation
from studies.setup.summaries import StudyPlan, plan_with_sample


class Studies(RaterActions, LedgerActions, ProlificActions, Monitored, Reported):
    """A study shows pairs to raters and collects their answers. A new study is a draft."""

    queryset, serializer_class = with_jobs(Study).defer("sample", "frozen_wording", "registered"), StudySerializer
    filterset_fields = ("state", "simulated")

    @extend_schema(request=NewStudySerializer, responses={201: StudySerializer})
    def create(self, request: Request) -> Response:
        given = checked(NewStudySerializer, request.data, partial=True)
        start = preset(given.pop("preset", "recommended"))
        return self.shown(self._drafted(Study(created_by=account(request)), start, given), status=201)

    @extend_schema(request=StudyChangeSerializer, responses=StudySerializer)
    def partial_update(self, request: Request, pk: int) -> Response:
        """Change a study. A draft is sampled afresh. Once opened, only its N, caps, codes and pay can change."""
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
        steering.check_draft(self.get_object())
        return super().destroy(request, *args, **options)

    @takes(None, StudySerializer, 200)
    @action(["post"], detail=True)
    def open(self, request: Request, pk: int) -> Response:
        """Let raters in. Opening a draft also fixes its design and its wording."""
        return self._moved(Study.State.OPEN)

    @takes(None, StudySerializer, 200)
    @action(["post"], detail=True)
    def pause(self, request: Request, pk: int) -> Response:
        """Pause the study. Raters wait until it is opened again."""
        return self._moved(Study.State.PAUSED)

    @takes(None, StudySerializer, 200)
    @action(["post"], detail=True)
    def close(self, request: Request, pk: int) -> Response:
        """Close the study. This also ends it for the raters who are still at work."""
        return self._moved(Study.State.CLOSED)

    @takes(None, StudySerializer)
    @action(["post"], detail=True)
    def copy(self, request: Request, pk: int) -> Response:
        """Make a new draft with the same pairs and design."""
        return self.shown(drafting.copy_as_draft(self.get_object(), account(request)), status=201)

    @extend_schema(request=SimulationSerializer, responses={201: StudySerializer})
    @action(["post"], detail=True)
    def simulate(self, request: Request, pk: int) -> Response:
        """Make a copy of the study, which simulated raters then fill."""
        given = checked(SimulationSerializer, request.data)
        return self.shown(start_simulation(self.get_object(), user=account(request), **given), status=201)

    @takes(None, PreviewSerializer)
    @action(["post"], detail=True)
    def preview(self, request: Request, pk: int) -> Response:
        """Return a `link` at which a signed-in member can try the study. Nothing from it is counted."""
        rater = joining.join(self.get_object(), Rater.Origin.PREVIEW)
        return self.shown({"link": site_address(request) + rater.get_absolute_url()}, PreviewSerializer, 201)

    @gives(StudyPlan)
    @action(detail=True)
    def plan(self, request: Request, pk: int) -> Response:
        """Estimate answers, time, cost and precision with simulated raters, and show how the sample was drawn."""
        return Response(plan_with_sample(self.get_object()).as_json())

    @a_file
    @action(detail=True, url_path="design.yaml")
    def design(self, request: Request, pk: int) -> HttpResponseBase:
        return study_file(self.get_object())

    @gives(Checklist)
    @action(detail=True)
    def checklist(self, request: Request, pk: int) -> Response:
        """List what the study still lacks before it is opened to strangers."""
        return Response(checklist_of(self.get_object(), site_address(request)).as_json())

    @a_file
    @action(detail=True, url_path="wording.yaml")
    def wording(self, request: Request, pk: int) -> HttpResponseBase:
        """Download all that raters see as one file, to translate."""
        return wording_file(self.get_object())

    @extend_schema(request={"multipart/form-data": WordingFileSerializer}, responses=NotesSerializer)
    @action(["post"], detail=True)
    def reword(self, request: Request, pk: int) -> Response:
        """Give a draft the texts of a wording file."""
        study, file = self.get_object(), checked(WordingFileSerializer, request.data)["file"]
        return Response({"notes": drafting.reword_from_file(study, file.name, file.read(MOST_BYTES + 1))})

    @a_file
    @action(detail=True, url_path="preregistration.<slug:ending>", to_read=Role.RESEARCHER)
    def preregistration(self, request: Request, pk: int, ending: str) -> HttpResponseBase:
        """Download the frozen design and the planned analysis. `ending` is pdf, html, json or zip."""
        return preregistration_file(request, self.get_object(), ending)

    @extend_schema(request=ObjectsSerializer, responses={202: JobSerializer})
    @action(["post"], detail=True, url_path="objects")
    def use_as_objects(self, request: Request, pk: int) -> Response:
        """Give a run the consensus of the marked regions as its objects, and return the job that reads them."""
        study, run = self.get_object(), get_object_or_404(Run, pk=checked(ObjectsSerializer, request.data)["run"])
        use_as_objects(study, run)
        return self.shown(run.annotation_job, JobSerializer, 202)

    @extend_schema(responses=LogEntrySerializer(many=True), filters=False)
    @action(detail=True)
    def log(self, request: Request, pk: int) -> Response:
        return self.paged(self.get_object().log.all(), LogEntrySerializer)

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
