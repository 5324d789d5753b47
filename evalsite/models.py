"""The site itself, and the two kinds of secret that let someone into a project. Only their hashes are kept."""

import uuid

from django.db import models

from oracle.models.projects import Membership, Owned
from oracle.platform.scope import Role


def new_site_key() -> str:
    return uuid.uuid4().hex


class Site(models.Model):
    """One row, which ties the database to its files."""

    key = models.CharField(max_length=32, default=new_site_key)
    is_marked = models.BooleanField(default=False)  # the key has been written among the files


class ApiToken(models.Model):
    """It acts as its member, in that one project, and goes when they leave it."""

    project_path = "membership__project"

    membership = models.ForeignKey(Membership, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=120)
    digest = models.CharField(max_length=64, unique=True)
    ending = models.CharField(max_length=4)  # to tell tokens apart by
    created_at = models.DateTimeField(auto_now_add=True)
    used_on = models.DateField(null=True)

    class Meta:
        ordering = ["-pk"]


class TeamInvitation(Owned):
    label = models.CharField(max_length=200)  # who it is for
    role = models.CharField(max_length=10, choices=Role)
    digest = models.CharField(max_length=64, unique=True)
    invited_by = models.ForeignKey(Membership, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()

    class Meta:
        ordering = ["-pk"]
