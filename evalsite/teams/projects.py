"""This module creates, renames and deletes projects, and manages their members and invitations."""

import secrets
from datetime import timedelta

from django.apps import apps
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import ProtectedError, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from evalsite.models import ApiToken, TeamInvitation
from evalsite.teams.tokens import digest_of
from oracle.core.errors import InputError
from oracle.models import Job, Membership, Project
from oracle.models.base import Named
from oracle.platform import audit, scope
from oracle.platform.addresses import site_address
from oracle.platform.scope import Role

INVITATION_DAYS = 7


def memberships_of(user: User) -> QuerySet[Membership]:
    """Return the user's memberships in all projects, regardless of the current scope."""
    return Membership._base_manager.filter(user=user).select_related("project", "user").order_by("project")


def tokens_seen_by(member: Membership) -> QuerySet[ApiToken]:
    """Return the tokens that a member may see and revoke: their own, or all of the project's for an admin."""
    tokens = ApiToken.objects.filter(membership__project=member.project_id).select_related("membership__user")
    return tokens if member.role == Role.ADMIN else tokens.filter(membership=member)


@transaction.atomic
def create_project(name: str, founder: User | None = None) -> Project:
    if founder and not founder.is_staff:
        raise PermissionDenied("Your account may not make projects. Whoever runs this site can make one for you.")
    _require_unused_name(name, Project.objects.all())
    project = Project.objects.create(name=name)
    if founder:
        Membership._base_manager.create(project=project, user=founder, role=Role.ADMIN)
    admin = f", with {founder.username} as its admin" if founder else ""
    audit.record(audit.Action.CREATE, f"Made the project “{name}”{admin}.", project.pk)
    return project


@transaction.atomic
def rename(project: Project, name: str) -> None:
    _require_unused_name(name, Project.objects.exclude(pk=project.pk))
    audit.record(audit.Action.CHANGE, f"Renamed the project from “{project.name}” to “{name}”.", project.pk)
    project.name = name
    project.save()


def delete_project(project: Project) -> None:
    """Delete a project. It must be empty, so that a single click cannot destroy a study."""
    try:
        with transaction.atomic(), scope.inside(project.pk, scope.current().actor):
            Job.objects.all().delete()  # only orphaned jobs can go; one that is in use raises ProtectedError
            Membership.objects.all().delete()
            project.delete()
            audit.record(audit.Action.DELETE, f"Deleted the project “{project.name}”.", None)
    except ProtectedError as error:
        raise _not_empty(project) from error


def require_empty(project: Project) -> None:
    kinds = (model for model in apps.get_models() if issubclass(model, Named))
    if any(kind._base_manager.filter(project=project).exists() for kind in kinds):
        raise _not_empty(project)


@transaction.atomic
def set_role(project: Project, user: User, role: Role | None) -> None:
    """Give a user a role in a project, or remove them and their tokens from it if `role` is None.

    Any change of role also deletes the invitations that they have issued.
    """
    Project.objects.select_for_update().get(pk=project.pk)  # lock, so that two admins cannot demote each other
    members = Membership._base_manager.filter(project=project)
    before = members.filter(user=user).first()
    if (before.role if before else None) == role:
        return
    if before:
        require_another_admin(before)
    TeamInvitation._base_manager.filter(invited_by__in=members.filter(user=user)).delete()
    if role:
        members.update_or_create(project=project, user=user, defaults={"role": role})
    else:
        members.filter(user=user).delete()
    text = f"Gave {user.username} the role {Role(role).label.lower()}." if role else f"Removed {user.username}."
    audit.record(audit.Action.TEAM, text, project.pk)


def require_another_admin(member: Membership) -> None:
    admins = Membership._base_manager.filter(project=member.project_id, role=Role.ADMIN)
    if member.role == Role.ADMIN and admins.count() == 1:
        raise InputError(
            f"{member.user.username} is the only admin of {member.project.name}. Make someone else one first."
        )


@transaction.atomic
def invite(by: Membership, label: str, role: Role) -> tuple[TeamInvitation, str]:
    secret = secrets.token_urlsafe(32)
    invitation = TeamInvitation.objects.create(
        project=by.project,
        label=label,
        role=role,
        digest=digest_of(secret),
        invited_by=by,
        expires_at=timezone.now() + timedelta(days=INVITATION_DAYS),
    )
    audit.record(audit.Action.TEAM, f"Invited “{label}” with the role {Role(role).label.lower()}.", by.project_id)
    return invitation, secret


@transaction.atomic
def withdraw(invitation: TeamInvitation) -> None:
    invitation.delete()
    audit.record(audit.Action.TEAM, f"Withdrew the invitation for “{invitation.label}”.", invitation.project_id)


def open_invitations() -> QuerySet[TeamInvitation]:
    return TeamInvitation.objects.filter(expires_at__gt=timezone.now()).select_related("project")


@transaction.atomic
def accept(invitation: TeamInvitation, user: User) -> None:
    if memberships_of(user).filter(project=invitation.project_id).exists():
        raise InputError(f"You are in {invitation.project.name} already, so the invitation stays unused.")
    with scope.inside(invitation.project_id, user.username):
        Project.objects.select_for_update().get(pk=invitation.project_id)  # lock, as every change to the team does
        if not TeamInvitation.objects.filter(pk=invitation.pk).delete()[0]:
            raise InputError("This invitation has just been used.")
        role, inviter = Role(invitation.role), invitation.invited_by.user.username
        Membership.objects.create(project=invitation.project, user=user, role=role)
        text = f"Joined with the role {role.label.lower()}, by {inviter}'s invitation for “{invitation.label}”."
        audit.record(audit.Action.TEAM, text, invitation.project_id)


def _not_empty(project: Project) -> InputError:
    return InputError(f"{project.name} cannot be deleted while there is anything in it.")


def _require_unused_name(name: str, others: QuerySet[Project]) -> None:
    if others.filter(name__iexact=name).exists():
        raise InputError(f"Another project is called {name}.")


def invitation_link(request: HttpRequest, secret: str) -> str:
    return site_address(request) + reverse("team-join", args=[secret])
