"""This module serves the pages for projects, members, invitations, tokens and the audit log."""

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse, reverse_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from evalsite.http.errors import refusal
from evalsite.models import TeamInvitation
from evalsite.teams import projects, tokens
from evalsite.teams.access import CHOSEN, member_of
from evalsite.teams.forms import InviteForm, NewAccountForm, ProjectForm, RoleForm, TokenForm
from evalsite.teams.projects import invitation_link
from oracle.core.readers.tables import csv_lines
from oracle.models import AuditEntry, Membership, Project
from oracle.platform import scope
from oracle.platform.addresses import site_address
from oracle.platform.audit import Action
from oracle.platform.fields import errors_beside
from oracle.platform.responses import account, csv_download, form_for, page_of, refusals_as_messages
from oracle.platform.scope import Role


def project_list(request: HttpRequest) -> HttpResponse:
    form = form_for(ProjectForm, request)
    if form.is_valid():
        with errors_beside(form, "name"):
            return _redirect_in(projects.create_project(form.cleaned_data["name"], account(request)), "team")
    return render(request, "teams/projects.html", {"form": form})


@never_cache
def team(request: HttpRequest) -> HttpResponse:
    member, form, link = member_of(request), form_for(InviteForm, request), ""
    if form.is_valid():
        link, form = invitation_link(request, projects.invite(member, **form.cleaned_data)[1]), InviteForm()
    context = {
        "members": Membership.objects.select_related("user"),
        "invitations": projects.open_invitations(),
        "roles": Role.choices,
        "naming": ProjectForm(initial={"name": member.project.name}),
    }
    return render(request, "teams/team.html", context | {"form": form, "link": link})


@require_POST
def change_member(request: HttpRequest, pk: int) -> HttpResponse:
    member, form = get_object_or_404(Membership, pk=pk), RoleForm(request.POST)
    with refusals_as_messages(request):
        if form.is_valid():
            projects.set_role(member.project, member.user, form.cleaned_data["role"])
            messages.success(
                request, f"The role of {member.user} is now {Role(form.cleaned_data['role']).label.lower()}."
            )
    return _redirect_in(member.project, "team")


def remove_member(request: HttpRequest, pk: int) -> HttpResponse:
    member = get_object_or_404(Membership, pk=pk)
    with refusals_as_messages(request):
        if request.method != "POST":
            projects.require_another_admin(member)
            text = "Their tokens and open invitations stop working. What they made stays."
            return _confirm(request, f"Remove {member.user} from {member.project}?", text, "Remove")
        projects.set_role(member.project, member.user, None)
        if member.user == request.user:
            return redirect("projects")
    return _redirect_in(member.project, "team")


@require_POST
def withdraw_invitation(request: HttpRequest, pk: int) -> HttpResponse:
    invitation = get_object_or_404(TeamInvitation, pk=pk)
    projects.withdraw(invitation)
    return _redirect_in(invitation.project, "team")


@require_POST
def rename(request: HttpRequest, pk: int) -> HttpResponse:
    project, form = member_of(request).project, ProjectForm(request.POST)
    if form.is_valid():
        with refusals_as_messages(request):
            projects.rename(project, form.cleaned_data["name"])
    return _redirect_in(project, "team")


def delete(request: HttpRequest, pk: int) -> HttpResponse:
    project = member_of(request).project
    with refusals_as_messages(request):
        if request.method != "POST":
            projects.require_empty(project)
            return _confirm(request, f"Delete {project}?", "Its members keep their accounts.", "Delete")
        projects.delete_project(project)
        messages.success(request, f"Deleted {project.name}.")
        return redirect("projects")
    return _redirect_in(project, "team")


@login_not_required
@never_cache
def join(request: HttpRequest, secret: str) -> HttpResponse:
    """Show an invitation, and accept it on POST.

    Opening the link uses nothing up, since mail scanners open links too.
    """
    with scope.everywhere():
        invitation = projects.open_invitations().filter(digest=tokens.digest_of(secret)).first()
    if invitation is None:
        return refusal(
            request,
            404,
            "This invitation no longer works",
            "It has been used or withdrawn, or is over a week old. Ask for a new one.",
        )
    form = None if request.user.is_authenticated else form_for(NewAccountForm, request)
    if request.method == "POST" and (form is None or form.is_valid()):
        with refusals_as_messages(request):
            with transaction.atomic():
                user = form.save() if form else account(request)
                projects.accept(invitation, user)
            if form:
                login(request, user, "django.contrib.auth.backends.ModelBackend")
            return _redirect_in(invitation.project, "home")
    return render(request, "teams/join.html", {"invitation": invitation, "form": form})


@never_cache
def token_list(request: HttpRequest) -> HttpResponse:
    member, form, secret = member_of(request), form_for(TokenForm, request), ""
    if form.is_valid():
        secret, form = tokens.issue(member, form.cleaned_data["name"])[1], TokenForm()
    context = {"tokens": projects.tokens_seen_by(member), "form": form, "link": secret, "site": site_address(request)}
    return render(request, "teams/tokens.html", context)


@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    member = member_of(request)
    tokens.revoke(get_object_or_404(projects.tokens_seen_by(member), pk=pk))
    messages.success(request, "The token is revoked.")
    return _redirect_in(member.project, "tokens")


def audit_log(request: HttpRequest) -> HttpResponse:
    only, entries = request.GET.get("only", ""), _entries_asked_for(request)
    kinds = [action for action in Action if action != Action.ACCOUNT]
    return render(request, "teams/audit.html", {"page": page_of(entries, request, 100), "kinds": kinds, "only": only})


def audit_file(request: HttpRequest) -> StreamingHttpResponse:
    project, columns = member_of(request).project, ("at", "actor", "action", "text")
    return csv_download(
        csv_lines([columns, *_entries_asked_for(request).values_list(*columns)]), project.name, "-audit"
    )


def _entries_asked_for(request: HttpRequest) -> QuerySet[AuditEntry]:
    only = request.GET.get("only", "")
    return AuditEntry.objects.filter(action=only) if only in list(Action) else AuditEntry.objects.all()


def _confirm(request: HttpRequest, question: str, text: str, button: str) -> HttpResponse:
    return render(request, "teams/confirm.html", {"question": question, "text": text, "button": button})


def _redirect_in(project: Project, page: str) -> HttpResponse:
    return redirect(f"{reverse(page)}?{CHOSEN}={project.pk}")


class ChangePassword(SuccessMessageMixin, PasswordChangeView):  # type: ignore[type-arg]
    template_name = "teams/password.html"
    success_url = reverse_lazy("home")
    success_message = "Your password is changed."
