"""This module serves a study's raters, invitations and ledger through the API."""

from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from oracle.platform.addresses import site_address
from oracle.platform.api.base import Resource
from oracle.platform.api.forms import filled
from oracle.platform.api.schema import a_file, gives, takes
from oracle.platform.responses import account
from oracle.platform.scope import Role
from studies.models import Invitation, PayBatch, Payment, Rater
from studies.recruiting import invitations, ledger
from studies.recruiting.downloads import batch_file, pay_file
from studies.recruiting.forms import InvitationsForm, ListForm, OverruleForm, SettlingForm, TermsForm
from studies.recruiting.pay import take_list
from studies.results.monitor import raters_shown
from studies.results.tallies import raters_of

ADMINS: dict[str, Any] = {"to_read": Role.ADMIN, "to_write": Role.ADMIN}


class RaterSerializer(serializers.ModelSerializer[Rater]):
    """A rater's record holds their progress, checks and pay. It omits their token and anything that names a person."""

    pseudonym = serializers.CharField()
    simulated = serializers.SerializerMethodField()
    condition = serializers.CharField(source="condition_name", help_text="Blank where the design has no conditions.")
    counted = serializers.IntegerField(help_text="How many of their answers are in the report's figures.")
    conduct = serializers.JSONField(source="stored_conduct")
    flags = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Rater
        fields = (
            *("number", "pseudonym", "simulated", "stage", "ending", "blocks_done", "own_cap", "conduct", "flags"),
            *("failed_checks", "overruled", "overrule_reason", "excluded", "pay_refusal", "bonus", "closing_answers"),
            *("joined_at", "completed_at", "condition", "counted", "screening_answers", "refusal_ground"),
        )

    def get_simulated(self, rater: Rater) -> bool:
        return rater.origin == Rater.Origin.SIMULATED


class RatersQuery(serializers.Serializer[Any]):
    only = serializers.ChoiceField(["excluded", "flagged", "unfinished"], required=False)


class InvitationSerializer(serializers.ModelSerializer[Invitation]):
    link = serializers.SerializerMethodField(help_text="Until it is used: from then on it is that rater's credential.")
    rater = serializers.IntegerField(source="rater.number", allow_null=True, default=None)

    class Meta:
        model, fields = Invitation, ("id", "label", "link", "rater")

    def get_link(self, invitation: Invitation) -> str | None:
        return None if invitation.rater_id else site_address(self.context["request"]) + invitation.get_absolute_url()


class NewInvitationsSerializer(serializers.Serializer[Any]):
    results = InvitationSerializer(many=True)


class PaymentSerializer(serializers.ModelSerializer[Payment]):
    rater = serializers.IntegerField(source="rater.number", allow_null=True, default=None)
    amount = serializers.FloatField()
    is_confirmed = serializers.BooleanField()

    class Meta:
        model, fields = Payment, ("rater", "amount", "is_confirmed", "category", "message")


class BatchSerializer(serializers.ModelSerializer[PayBatch]):
    kind = serializers.CharField(help_text=f"One of: {', '.join(PayBatch.Kind.values)}.")
    state = serializers.CharField(help_text=f"One of: {', '.join(PayBatch.State.values)}.")
    amount = serializers.FloatField(help_text="Without the panel's fee.")
    charged = serializers.FloatField(allow_null=True, help_text="For bonuses, with Prolific's fee and VAT.")
    payments = PaymentSerializer(many=True)

    class Meta:
        model = PayBatch
        fields = (
            *("number", "kind", "route", "state", "amount", "charged", "currency", "note", "by", "created_at"),
            *("sent_at", "payments"),
        )


class LedgerActions(Resource):
    """This part of the studies resource reads the ledger, takes lists from it, and settles its batches."""

    @gives(ledger.Totals)
    @action(detail=True, to_read=Role.RESEARCHER)
    def ledger(self, request: Request, pk: int) -> Response:
        """Return what is owed, sent and confirmed."""
        return Response(ledger.totals_of(self.get_object()).as_json())

    @extend_schema(responses=BatchSerializer(many=True), filters=False)
    @action(detail=True, to_read=Role.RESEARCHER, to_write=Role.ADMIN)
    def batches(self, request: Request, pk: int) -> Response:
        """List the ledger's batches."""
        return self.paged(self.get_object().batches.prefetch_related("payments__rater"), BatchSerializer)

    @takes(ListForm, BatchSerializer)
    @batches.mapping.post
    def take_list(self, request: Request, pk: int) -> Response:
        """Record what is still owed as sent, in a batch that you then pay by hand. Only admins may do this."""
        kind = filled(ListForm, request.data).cleaned_data["kind"]
        return self.shown(take_list(self.get_object(), kind, account(request)), BatchSerializer, 201)

    @a_file
    @action(detail=True, url_path="batches/<int:number>/list", **ADMINS)
    def batch_list(self, request: Request, pk: int, number: int) -> HttpResponseBase:
        """Download a batch's list, until it is settled. Only admins may do this."""
        return batch_file(get_object_or_404(self.get_object().batches, number=number))

    @takes(SettlingForm, BatchSerializer, 200)
    @action(["post"], detail=True, url_path="batches/<int:number>/settle", **ADMINS)
    def settle(self, request: Request, pk: int, number: int) -> Response:
        """Say whether a batch was paid. Only admins may do this."""
        batch = get_object_or_404(self.get_object().batches, number=number)
        filled(SettlingForm, request.data).save(batch, account(request))
        return self.shown(batch, BatchSerializer)


class RaterActions(Resource):
    """This part of the studies resource lists raters and invitations, and settles pay."""

    @extend_schema(parameters=[RatersQuery], responses=RaterSerializer(many=True), filters=False)
    @action(detail=True)
    def raters(self, request: Request, pk: int) -> Response:
        """List the study's raters, or only those who are excluded, flagged or unfinished."""
        return self.paged(raters_shown(self.get_object(), self.asked(RatersQuery).get("only", "")), RaterSerializer)

    @extend_schema(responses=RaterSerializer, operation_id="studies_rater")
    @action(detail=True, url_path="raters/<int:number>")
    def rater(self, request: Request, pk: int, number: int) -> Response:
        """Return one rater, by their number in the study."""
        return self.shown(self._rater(number), RaterSerializer)

    @takes(OverruleForm, RaterSerializer, 200)
    @action(["post"], detail=True, url_path="raters/<int:number>/overrule")
    def overrule(self, request: Request, pk: int, number: int) -> Response:
        """Count or exclude one rater's answers, whatever the exclusion rule says.

        A blank `verdict` lets the rule decide again.
        """
        filled(OverruleForm, request.data, rater=self._rater(number)).save(account(request))
        return self.shown(self._rater(number), RaterSerializer)

    @takes(TermsForm, RaterSerializer, 200)
    @action(["post"], detail=True, url_path="raters/<int:number>/terms")
    def terms(self, request: Request, pk: int, number: int) -> Response:
        """Set one rater's block cap, extra bonus or reason for refusing pay. Omitted fields keep their values."""
        filled(TermsForm, request.data, rater=self._rater(number)).save(account(request))
        return self.shown(self._rater(number), RaterSerializer)

    @extend_schema(responses=InvitationSerializer(many=True), filters=False)
    @action(detail=True, to_read=Role.RESEARCHER)
    def invitations(self, request: Request, pk: int) -> Response:
        """List the study's invitations."""
        return self.paged(self.get_object().invitations.select_related("rater"), InvitationSerializer)

    @takes(InvitationsForm, NewInvitationsSerializer)
    @invitations.mapping.post
    def invite(self, request: Request, pk: int) -> Response:
        """Create invitations and return the new ones. A label that already has an invitation is skipped."""
        made = invitations.invite(
            self.get_object(), filled(InvitationsForm, request.data).cleaned_data["labels"], account(request)
        )
        return self.shown({"results": made}, NewInvitationsSerializer, 201)

    @takes(None, None, 204)
    @action(["delete"], detail=True, url_path="invitations/<int:invitation>")
    def revoke(self, request: Request, pk: int, invitation: int) -> Response:
        """Revoke an invitation that has not been used."""
        invitations.revoke(get_object_or_404(self.get_object().invitations, pk=invitation), account(request))
        return Response(status=204)

    @a_file
    @action(detail=True, url_path="pay/<slug:name>", **ADMINS)
    def pay(self, request: Request, pk: int, name: str) -> HttpResponseBase:
        """Download the pay `table`, or the `approvals`, `bonuses` or `rejections` that are still owed. For admins.

        This records nothing. To pay from a list, take it as one of the `batches`.
        """
        return pay_file(self.get_object(), name)

    def _rater(self, number: int) -> Rater:
        return get_object_or_404(raters_of(self.get_object()), number=number)
