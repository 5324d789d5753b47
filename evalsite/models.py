"""These models hold the site's key, API tokens and team invitations. Tokens and invitations are stored as hashes."""

import uuid

from django.db import models

from oracle.models.projects import Membership, Owned
from oracle.platform.scope import Role


def new_site_key() -> str:
    return uuid.uuid4().hex


class Site(models.Model):
    """The single row of this table holds the key that ties the database to its stored files."""

    key = models.CharField(max_length=32, default=new_site_key)
    is_marked = models.BooleanField(default=False)  # whether the key has been written to file storage


class ApiToken(models.Model):
    """An API token acts as one member in one project, and is deleted when the member leaves that project."""

    project_path = "membership__project"

    membership = models.ForeignKey(Membership, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=120)
    digest = models.CharField(max_length=64, unique=True)
    ending = models.CharField(max_length=4)  # the secret's last characters, shown to tell tokens apart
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
