"""This module serves projects, members, invitations, tokens and the audit log through the API."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django_filters import rest_framework as filters
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from evalsite.models import ApiToken, TeamInvitation
from evalsite.teams import projects, tokens
from evalsite.teams.access import member_of
from evalsite.teams.forms import InviteForm, ProjectForm, RoleForm, TokenForm
from evalsite.teams.projects import invitation_link
from oracle.models import AuditEntry, Membership, Project
from oracle.platform import audit
from oracle.platform.api.base import Resource
from oracle.platform.api.forms import filled
from oracle.platform.api.schema import takes
from oracle.platform.responses import account
from oracle.platform.routes import AccessRule
from oracle.platform.scope import Role


class ProjectSerializer(serializers.ModelSerializer[Project]):
    class Meta:
        model, fields = Project, ("id", "name", "created_at")


class MemberSerializer(serializers.ModelSerializer[Membership]):
    user = serializers.CharField(source="user.username")

    class Meta:
        model, fields = Membership, ("id", "user", "role", "project")


class TeamInvitationSerializer(serializers.ModelSerializer[TeamInvitation]):
    link = serializers.CharField(required=False, help_text="Only in the reply that makes it.")

    class Meta:
        model, fields = TeamInvitation, ("id", "label", "role", "expires_at", "link")


class TokenSerializer(serializers.ModelSerializer[ApiToken]):
    user = serializers.CharField(source="membership.user.username")
    secret = serializers.CharField(required=False, help_text="Only in the reply that makes it.")

    class Meta:
        model, fields = ApiToken, ("id", "name", "user", "ending", "created_at", "used_on", "secret")


class AuditEntrySerializer(serializers.ModelSerializer[AuditEntry]):
    class Meta:
        model, fields = AuditEntry, ("id", "at", "actor", "action", "text")


class AuditFilter(filters.FilterSet):  # type: ignore[misc]
    actor = filters.CharFilter(method="by_actor", help_text="With what their tokens did.")
    action = filters.ChoiceFilter(choices=[(action.value, action.value) for action in audit.Action])

    class Meta:
        model, fields = AuditEntry, {"at": ["gte", "lt"]}

    def by_actor(self, entries: Any, name: str, actor: str) -> Any:
        return entries.filter(actor__in=(actor, actor + audit.BY_TOKEN))


class Projects(mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.DestroyModelMixin, Resource):
    """A project is a team's workspace. You see those that you belong to, and a token sees only its own.

    Only an empty project can be deleted.
    """

    queryset, serializer_class, to_write, search_fields = (
        Project.objects.all(),
        ProjectSerializer,
        Role.ADMIN,
        ("name",),
    )
    detail: bool = False

    def rule(self) -> AccessRule:
        return super().rule() if self.detail else AccessRule(None, None, None)

    def get_queryset(self) -> Any:
        return Project.objects.filter(pk__in=[each.project_id for each in getattr(self.request, "memberships", ())])

    @takes(ProjectForm, ProjectSerializer)
    def create(self, request: Any) -> Response:
        if request.token_member:
            raise PermissionDenied("A token works in its own project only, so it cannot make another.")
        return self.shown(
            projects.create_project(filled(ProjectForm, request.data).cleaned_data["name"], account(request)),
            status=201,
        )

    @takes(ProjectForm, ProjectSerializer, 200)
    def partial_update(self, request: Request, pk: int) -> Response:
        projects.rename(self.get_object(), filled(ProjectForm, request.data).cleaned_data["name"])
        return self.retrieve(request)

    def perform_destroy(self, instance: Project) -> None:
        projects.delete_project(instance)


class Members(mixins.ListModelMixin, mixins.DestroyModelMixin, Resource):
    """A member is an account with a role in the project. The last admin cannot be removed or demoted."""

    queryset, serializer_class, to_write = Membership.objects.select_related("user"), MemberSerializer, Role.ADMIN
    filterset_fields = ("role",)

    @takes(RoleForm, MemberSerializer, 200)
    def partial_update(self, request: Request, pk: int) -> Response:
        member = self.get_object()
        projects.set_role(
            member.project,
            member.user,
            filled(RoleForm, request.data, initial={"role": member.role}).cleaned_data["role"],
        )
        return self.shown(self.get_object())

    def perform_destroy(self, instance: Membership) -> None:
        projects.set_role(instance.project, instance.user, None)


class Invitations(mixins.ListModelMixin, mixins.DestroyModelMixin, Resource):
    """An invitation is a link that lets someone join the project. It works once, and expires after seven days."""

    queryset, serializer_class = TeamInvitation.objects.all(), TeamInvitationSerializer
    to_read = to_write = Role.ADMIN

    def get_queryset(self) -> Any:
        return projects.open_invitations()

    @takes(InviteForm, TeamInvitationSerializer)
    def create(self, request: Request) -> Response:
        invitation, secret = projects.invite(member_of(request), **filled(InviteForm, request.data).cleaned_data)
        return Response(TeamInvitationSerializer(invitation).data | {"link": invitation_link(request, secret)}, 201)

    def perform_destroy(self, instance: TeamInvitation) -> None:
        projects.withdraw(instance)


class Tokens(mixins.ListModelMixin, mixins.DestroyModelMixin, Resource):
    """A token gives API access to one project. You see your own, and an admin sees all. Deleting one revokes it."""

    queryset, serializer_class, to_write = ApiToken.objects.none(), TokenSerializer, Role.READER

    def get_queryset(self) -> Any:
        return (
            self.queryset
            if getattr(self, "swagger_fake_view", False)
            else projects.tokens_seen_by(member_of(self.request))
        )

    @takes(TokenForm, TokenSerializer)
    def create(self, request: Request) -> Response:
        token, secret = tokens.issue(member_of(request), filled(TokenForm, request.data).cleaned_data["name"])
        return Response(TokenSerializer(token).data | {"secret": secret}, 201)

    def perform_destroy(self, instance: ApiToken) -> None:
        tokens.revoke(instance)


class Audit(mixins.ListModelMixin, Resource):
    """The audit log lists who created, changed, deleted or downloaded what, newest first."""

    queryset, serializer_class = AuditEntry.objects.all(), AuditEntrySerializer
    to_read = to_write = Role.ADMIN
    filterset_class, search_fields = AuditFilter, ("text",)
