"""Nobody who joins or founds a project seems to have given themselves a role."""

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse

from evalsite.teams import projects
from oracle.models import AuditEntry, Membership
from tests.support.api import call

pytestmark = pytest.mark.django_db


def entries(project):
    return list(AuditEntry.objects.filter(project=project).order_by("pk").values_list("actor", "text"))


def test_joining_is_logged_with_the_inviter(admin):
    _, secret = projects.invite(admin.member, "Ada", "admin")
    guest = Client()
    guest.force_login(User.objects.create_user("ada"), "django.contrib.auth.backends.ModelBackend")
    guest.post(reverse("team-join", args=[secret]))
    assert Membership.objects.get(user__username="ada").role == "admin"
    assert entries(admin.member.project) == [("ada", "Joined with the role admin, by admin's invitation for “Ada”.")]


def test_founding_a_project_is_one_entry(admin):
    User.objects.update(is_staff=True)
    project = call(admin, "post", "projects/", {"name": "Second"})["id"]
    assert Membership.objects.get(project=project).role == "admin"
    assert entries(project) == [("admin", "Made the project “Second”, with admin as its admin.")]
