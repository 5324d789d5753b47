from django.db import models
from django.urls import reverse

from studies.design.checks import Choice
from studies.design.task_sets import Kind
from studies.models.study import Item, Study, new_token


class Rater(models.Model):
    class Origin(models.TextChoices):
        PERSON = "person"
        SIMULATED = "simulated"
        PREVIEW = "preview"  # a researcher trying the study out; takes no places and enters no report

    study = models.ForeignKey(Study, models.CASCADE, related_name="raters")
    origin = models.CharField(max_length=10, choices=Origin)
    pseudonym = models.CharField(max_length=20)
    token = models.CharField(max_length=32, unique=True, default=new_token)  # their only credential
    task_sets = models.PositiveSmallIntegerField(default=0)  # dealt so far
    leased_until = models.DateTimeField(null=True)  # set while they hold places that they have not answered
    excluded = models.BooleanField(default=False)
    joined_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["study", "leased_until"])]

    def get_absolute_url(self) -> str:
        return reverse("rate", args=[self.token])

    @property
    def is_preview(self) -> bool:
        return self.origin == self.Origin.PREVIEW


class Trial(models.Model):
    """One screen for one rater."""

    class State(models.TextChoices):
        PENDING = "pending"
        ANSWERED = "answered"
        VOID = "void"  # its timed display was interrupted
        DROPPED = "dropped"  # never shown: its place went to someone else, or its original was not answered

    rater = models.ForeignKey(Rater, models.CASCADE, related_name="trials")
    number = models.PositiveIntegerField()  # the only name that the rater's browser knows it by
    task_set = models.PositiveSmallIntegerField()
    kind = models.CharField(max_length=10, choices=[(kind.value, kind.value) for kind in Kind])
    item = models.ForeignKey(Item, models.CASCADE, related_name="trials")
    swapped = models.BooleanField()  # the mutated image's decision is on the left
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    exposed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["rater", "number"], name="one_trial_with_a_number"),
            models.UniqueConstraint(
                fields=["rater", "item"], condition=models.Q(kind=Kind.PAIR.value), name="a_pair_once_for_a_rater"
            ),
        ]


class Place(models.Model):
    """One of an item's N answers. An answer counts only while its trial holds a place, so N is never passed."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="places")
    item = models.ForeignKey(Item, models.CASCADE, related_name="places")
    swapped = models.BooleanField()
    trial = models.OneToOneField(Trial, models.SET_NULL, null=True, related_name="place")

    class Meta:
        indexes = [models.Index(fields=["study", "id"], condition=models.Q(trial=None), name="free_places")]


class Answer(models.Model):
    trial = models.OneToOneField(Trial, models.CASCADE, related_name="answer")
    choice = models.CharField(max_length=10, choices=[(choice.value, choice.value) for choice in Choice])
    passed = models.BooleanField(null=True)  # for a check
    simulated = models.BooleanField()
    reported = models.JSONField(default=dict)  # by the browser, unverified: times in milliseconds, and the screen
    answered_at = models.DateTimeField(auto_now_add=True)
