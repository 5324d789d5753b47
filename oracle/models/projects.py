"""These models hold projects, their members and the audit log."""

from typing import Any, ClassVar, Self

from django.conf import settings
from django.db import models

from oracle.core.errors import InputError
from oracle.platform import scope

FIRST_PROJECT = "Main"


class Project(models.Model):
    """A project is a team's workspace. It owns everything that its members create in it."""

    project_path = "pk"

    name = models.CharField(max_length=120)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name


def current_project() -> int:
    """Return the id of the project that has been entered.

    Under `scope.everywhere()`, return the site's only project, and create it if there is none. Raise InputError if
    there are several.
    """
    if (inside := scope.visible_project()) is not None:
        return inside
    found = list(Project.objects.all()[:10]) or [Project.objects.create(name=FIRST_PROJECT)]
    if len(found) > 1:
        listed = ", ".join(f"{each.pk} ({each.name})" for each in found)
        raise InputError(f"This site has several projects. Choose one with --project: {listed}.")
    return found[0].pk


class Owned(models.Model):
    """This is the base of every model that belongs to a project. Its `objects` manager sees only the current scope."""

    project_path = "project"  # the lookup from a model to its project; every model in a route's rule needs one

    project = models.ForeignKey(Project, models.PROTECT, related_name="+")

    objects: ClassVar[scope.ScopedManager[Self]] = scope.ScopedManager()

    class Meta:
        abstract = True

    def save(self, *args: Any, **options: Any) -> None:
        if self.project_id is None:  # set here, because migrations would call a field default
            self.project_id = current_project()
        super().save(*args, **options)


class Membership(Owned):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    role = models.CharField(max_length=10, choices=scope.Role)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["user", "project"], name="one_role_in_a_project")]


class AuditEntry(models.Model):
    """An audit entry records who did what. It stores names as text, so it outlives accounts and projects."""

    # The project is null for an account event, and after the project has been deleted.
    project = models.ForeignKey(Project, models.SET_NULL, null=True, related_name="+")
    at = models.DateTimeField(auto_now_add=True)
    actor = models.CharField(max_length=150)
    action = models.CharField(max_length=20)
    text = models.TextField()

    objects: ClassVar[scope.ScopedManager[Self]] = scope.ScopedManager()

    class Meta:
        ordering = ["-pk"]
