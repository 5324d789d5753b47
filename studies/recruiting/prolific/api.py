"""This module lets the API store a Prolific token, and draft, publish, sync and pay a study there."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from oracle.models.projects import current_project
from oracle.platform.addresses import site_address
from oracle.platform.api.base import JobSerializer, Resource
from oracle.platform.api.forms import filled
from oracle.platform.api.schema import gives, schema_of, takes
from oracle.platform.responses import account
from oracle.platform.scope import Role
from studies.models import ProlificStudy, ProlificToken
from studies.recruiting.api import ADMINS, BatchSerializer
from studies.recruiting.prolific import drafts, payments, publishing, syncing, tokens
from studies.recruiting.prolific.demographics import fetch_demographics
from studies.recruiting.prolific.forms import BudgetForm, DecisionForm, PayForm, ProlificTokenForm, PublishForm
from studies.recruiting.prolific.overview import Overview, overview_of

OVERVIEW, CONNECTION = schema_of(Overview), schema_of(tokens.Connection)


class QueuedPaymentsSerializer(serializers.Serializer[Any]):
    batches = BatchSerializer(many=True)
    job = JobSerializer(allow_null=True)


class FetchedSerializer(serializers.Serializer[Any]):
    raters = serializers.IntegerField(help_text="How many raters have demographics.")


class ProlificConnection(Resource):
    """This resource stores the project's Prolific token. No reply holds the token."""

    queryset = ProlificToken.objects.all()
    to_read = to_write = Role.ADMIN

    @extend_schema(responses={200: CONNECTION})
    @action(detail=False)
    def token(self, request: Request) -> Response:
        """Say whose token the project uses."""
        return self._connection()

    @takes(ProlificTokenForm, CONNECTION, 200)
    @token.mapping.post
    def store(self, request: Request) -> Response:
        """Store a token, if Prolific accepts it."""
        tokens.save_token(current_project(), filled(ProlificTokenForm, request.data).cleaned_data["token"])
        return self._connection()

    @takes(None, CONNECTION, 200)
    @token.mapping.delete
    def forget(self, request: Request) -> Response:
        """Remove the project's token."""
        tokens.forget_token(current_project())
        return self._connection()

    def _connection(self) -> Response:
        return Response(tokens.connection_of(current_project()).as_json())


class ProlificActions(Resource):
    """This part of the studies resource runs a study on Prolific. Pausing or closing the study acts there too."""

    @gives(Overview)
    @action(detail=True, to_read=Role.RESEARCHER)
    def prolific(self, request: Request, pk: int) -> Response:
        """Return the study's state on Prolific as of the last sync, with the submissions that do not match."""
        return self._overview()

    @takes(None, OVERVIEW, 200)
    @action(["post"], detail=True, url_path="prolific/draft", to_read=Role.RESEARCHER)
    def prolific_draft(self, request: Request, pk: int) -> Response:
        """Create the draft on Prolific, or bring it up to date. It spends nothing."""
        drafts.draft(self.get_object(), site_address(request), account(request))
        return self._overview()

    @takes(PublishForm, OVERVIEW, 200)
    @action(["post"], detail=True, url_path="prolific/publish", **ADMINS)
    def prolific_publish(self, request: Request, pk: int) -> Response:
        """Open the study and publish it on Prolific. `amount` has to be its `cost`. Only admins may do this."""
        publishing.publish(self.get_object(), **filled(PublishForm, request.data).cleaned_data, user=account(request))
        return self._overview()

    @takes(BudgetForm, OVERVIEW, 200)
    @action(["post"], detail=True, url_path="prolific/budget", **ADMINS)
    def prolific_budget(self, request: Request, pk: int) -> Response:
        """Set the budget up to which places are added. Only admins may do this."""
        publishing.set_budget(
            self.get_object(), filled(BudgetForm, request.data).cleaned_data["budget"], account(request)
        )
        return self._overview()

    @takes(None, JobSerializer, 202)
    @action(["post"], detail=True, url_path="prolific/sync", to_read=Role.RESEARCHER)
    def prolific_sync(self, request: Request, pk: int) -> Response:
        """Read the submissions, confirm payments and keep the study filled now, ahead of the next poll."""
        return self.shown(syncing.start_sync(self.get_object()), JobSerializer, 202)

    @takes(PayForm, QueuedPaymentsSerializer, 202)
    @action(["post"], detail=True, url_path="prolific/pay", **ADMINS)
    def prolific_pay(self, request: Request, pk: int) -> Response:
        """Send the approvals, bonuses and rejections that are owed. `amount` has to be `payable`. For admins."""
        study, given = self.get_object(), filled(PayForm, request.data).cleaned_data
        batches, twin = payments.pay(study, **given, user=account(request)), ProlificStudy.of(study)
        return self.shown({"batches": batches, "job": twin and twin.job}, QueuedPaymentsSerializer, 202)

    @takes(DecisionForm, BatchSerializer, 202)
    @action(["post"], detail=True, url_path="prolific/submissions/<int:submission>", **ADMINS)
    def prolific_decide(self, request: Request, pk: int, submission: int) -> Response:
        """Take one of the `actions` that a mismatch offers. Only admins may do this."""
        found = get_object_or_404(self.get_object().submissions, pk=submission)
        batch = payments.decide(found, filled(DecisionForm, request.data).cleaned_data["action"], account(request))
        return self.shown(batch, BatchSerializer, 202)

    @extend_schema(request=None, responses=FetchedSerializer)
    @action(["post"], detail=True, url_path="prolific/demographics", **ADMINS)
    def prolific_demographics(self, request: Request, pk: int) -> Response:
        """Fetch the raters' demographics, which a report's `by` then groups them by. Only admins may do this."""
        return Response({"raters": fetch_demographics(self.get_object(), account(request))})

    def _overview(self) -> Response:
        return Response(overview_of(self.get_object()).as_json())
