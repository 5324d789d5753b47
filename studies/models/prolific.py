"""These models hold a project's Prolific token, and what Prolific last said about a study and its submissions."""

from typing import ClassVar, Self

from django.db import models

from oracle.models import Job, Project
from oracle.models.fields import JSONText
from oracle.platform import scope
from studies.models.rating import Rater
from studies.models.study import Study


class ProlificToken(models.Model):
    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    encrypted = models.TextField()
    saved_at = models.DateTimeField(auto_now=True)

    objects: ClassVar[scope.ScopedManager[Self]] = scope.ScopedManager()


class ProlificStudy(models.Model):
    """A ProlificStudy, or twin, is the study on Prolific that recruits for one of ours. Amounts are in `currency`."""

    DRAFT, ACTIVE, PAUSED = "UNPUBLISHED", "ACTIVE", "PAUSED"
    FINISHED = ("AWAITING REVIEW", "COMPLETED")

    study = models.OneToOneField(Study, models.CASCADE, related_name="twin")
    job = models.OneToOneField(Job, models.PROTECT, null=True, related_name="+")  # every sync runs it again
    remote_id = models.CharField(max_length=100, blank=True)  # blank until Prolific is known to have the draft
    was_sent = models.BooleanField(default=False)  # a draft may be there, even though `remote_id` is blank
    sending_until = models.DateTimeField(null=True)  # nobody else may send a draft before then
    children = JSONText(default=list)  # the ids of a quota sample's child studies
    workspace = models.CharField(max_length=100, blank=True)

    status = models.CharField(max_length=40, blank=True)
    places = models.PositiveIntegerField(default=0)
    minutes = models.PositiveIntegerField(default=0)
    drafted_for = models.PositiveIntegerField(default=0)  # the places and the limit that we last sent, or 0
    at_once = models.PositiveIntegerField(default=0)
    codes = JSONText(default=list)
    currency = models.CharField(max_length=8, blank=True)
    reward = models.DecimalField(max_digits=12, decimal_places=2, default=0)
    cost = models.DecimalField(max_digits=12, decimal_places=2, default=0)  # of all the places, with fees and VAT
    spent = models.DecimalField(max_digits=12, decimal_places=2, null=True)
    balance = models.DecimalField(max_digits=12, decimal_places=2, null=True)

    budget = models.DecimalField(max_digits=12, decimal_places=2, null=True)  # the most that `cost` may rise to
    places_lacking = models.PositiveIntegerField(default=0)
    held_by = models.CharField(max_length=8, blank=True)  # PAUSE or STOP, if we sent it; a person's is never undone
    problem = models.TextField(blank=True)
    listed_at = models.DateTimeField(null=True)  # the start of the last complete reading of the submissions
    due_at = models.DateTimeField(null=True, db_index=True)  # of the next sync
    is_erased = models.BooleanField(default=False)  # the participants' ids are gone, and are not read again

    @staticmethod
    def of(study: Study) -> "ProlificStudy | None":
        found = ProlificStudy.objects.filter(study=study).exclude(remote_id="").first()
        if found:
            found.study = study
        return found

    @property
    def is_published(self) -> bool:
        return self.status not in ("", self.DRAFT)

    @property
    def may_recruit(self) -> bool:
        return self.is_published and self.status not in self.FINISHED

    def store(self, **values: object) -> None:
        """Save these fields alone, so that a worker and a request do not undo each other's changes."""
        ProlificStudy.objects.filter(pk=self.pk).update(**values)
        for name, value in values.items():
            setattr(self, name, value)


class Submission(models.Model):
    """A Submission is one participant's attempt at a study, as Prolific lists it."""

    AT_WORK = ("RESERVED", "ACTIVE")
    AWAITING, TIMED_OUT, RETURNED, REJECTED = "AWAITING REVIEW", "TIMED-OUT", "RETURNED", "REJECTED"
    PAID = ("APPROVED", "PARTIALLY APPROVED")

    study = models.ForeignKey(Study, models.CASCADE, related_name="submissions")
    rater = models.ForeignKey(Rater, models.SET_NULL, null=True, related_name="submissions")
    remote_id = models.CharField(max_length=100)
    remote_study = models.CharField(max_length=100)  # the study's id, or that of a child study
    participant = models.CharField(max_length=100)
    status = models.CharField(max_length=40)
    code = models.CharField(max_length=100, blank=True)  # whatever the participant typed
    is_asked_to_return = models.BooleanField(default=False)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["study", "remote_id"], name="one_submission_with_an_id")]
