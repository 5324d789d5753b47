import secrets
from enum import StrEnum
from functools import cached_property

from django.db import models
from django.urls import reverse

from oracle.models.fields import JSONText
from oracle.platform.compiled import Compiled
from studies.design.checks import Conduct, Kind
from studies.design.spec import Design
from studies.models.study import FOR_RATERS, Item, Study, new_token

CODE_ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"


def new_code() -> str:
    """Return a random completion code. It starts with C, so that no spreadsheet takes it for a number."""
    return "C" + "".join(secrets.choice(CODE_ALPHABET) for _ in range(7))


def _choices(kinds: type[StrEnum]) -> list[tuple[str, str]]:
    return [(kind.value, kind.value) for kind in kinds]


class Rater(models.Model):
    """A Rater is one participant in one study. The row is created only when they consent."""

    class Origin(models.TextChoices):
        PERSON = "person"
        SIMULATED = "simulated"
        PREVIEW = "preview"  # a researcher trying the study out; holds no answer slots and is in no report

    class Stage(models.TextChoices):
        SCREENING = "screening"
        INSTRUCTIONS = "instructions"
        RATING = "rating"
        CLOSING = "closing"
        ENDED = "ended"

    class Ending(models.TextChoices):
        COMPLETED = "completed"
        SCREENED = "screened", "Screened out"
        PRACTICE = "practice", "Failed practice"
        DEVICE = "device", "Unfit device"
        NO_ROOM = "no_room", "Nothing left to rate"
        WITHDRAWN = "withdrawn", "Withdrew"

    study = models.ForeignKey(Study, models.CASCADE, related_name="raters")
    origin = models.CharField(max_length=10, choices=Origin)
    number = models.PositiveIntegerField()  # from 1, counted separately for each origin
    token = models.CharField(max_length=32, unique=True, default=new_token)  # their only credential
    identity = models.CharField(max_length=120)  # a visitor who returns with the same identity is the same rater
    panel_id = models.CharField(max_length=100, blank=True)  # this and the next two are for paying only
    submission_id = models.CharField(max_length=100, blank=True)
    panel_study = models.CharField(max_length=100, blank=True)
    code = models.CharField(max_length=10, default=new_code)

    condition = models.PositiveSmallIntegerField(default=0)  # its position among the design's conditions
    stage = models.CharField(max_length=12, choices=Stage, default=Stage.INSTRUCTIONS)
    ending = models.CharField(max_length=10, choices=Ending, blank=True)
    blocks = models.PositiveSmallIntegerField(default=0)  # the number assigned so far
    blocks_done = models.PositiveSmallIntegerField(default=0)
    own_cap = models.PositiveSmallIntegerField(null=True)  # overrides the design's limit on blocks
    leased_until = models.DateTimeField(null=True)  # set while they are active; their checks are judged on release
    stored_conduct = JSONText(default=dict)
    screening_answers = JSONText(null=True)
    closing_answers = JSONText(null=True)
    demographics = JSONText(null=True)  # from Prolific, by the names in `studies.results.rater_groups`

    failed_checks = models.BooleanField(default=False)
    overruled = models.CharField(max_length=8, blank=True)  # "count" or "exclude"
    overrule_reason = models.TextField(blank=True)
    excluded = models.BooleanField(default=False)  # the result of `failed_checks` and `overruled`
    pay_refusal = models.TextField(blank=True)  # the reason why pay was refused, if it was
    refusal_ground = models.CharField(max_length=20, blank=True)  # for Prolific: the category, and what bore it out
    refusal_evidence = models.TextField(blank=True)
    bonus = models.DecimalField(max_digits=9, decimal_places=2, default=0)

    joined_at = models.DateTimeField(auto_now_add=True)
    seen_at = models.DateTimeField(auto_now_add=True)
    completed_at = models.DateTimeField(null=True)  # kept if they return for more, since the pay is already earned

    class Meta:
        indexes = [models.Index(fields=["study", "leased_until"])]
        constraints = [
            models.UniqueConstraint(fields=["study", "identity"], name="one_rater_with_an_identity"),
            models.UniqueConstraint(fields=["study", "origin", "number"], name="one_rater_with_a_number"),
        ]

    def get_absolute_url(self) -> str:
        return reverse("rate", args=[self.token])

    @property
    def pseudonym(self) -> str:
        prefix = {"person": "R", "simulated": "SIM", "preview": "PREVIEW"}[self.origin]
        return f"{prefix}{self.number:03}"

    @property
    def is_preview(self) -> bool:
        return self.origin == self.Origin.PREVIEW

    @property
    def design(self) -> Design:
        """Return the study's design as this rater's condition shapes it."""
        return self.study.design.in_condition(self.condition)

    @property
    def condition_name(self) -> str:
        conditions = self.study.design.conditions
        return conditions[self.condition].name if conditions else ""

    @cached_property
    def counted(self) -> int:
        """Count their answers that hold an answer slot. `with_counts` does so for many raters at once."""
        return self.trials.filter(state=Trial.State.ANSWERED, place__isnull=False).count()

    @property
    def conduct(self) -> Conduct:
        return Conduct.from_json(self.stored_conduct)

    @property
    def flags(self) -> list[str]:
        return self.conduct.flags(self.study.design.checks)

    @property
    def status_text(self) -> str:
        if self.ending:
            return self.get_ending_display()
        return self.get_stage_display() if self.leased_until or self.completed_at else "Away"

    @property
    def cap(self) -> int:
        return self.own_cap or self.study.design.task.blocks_per_rater

    @property
    def takes_slots(self) -> bool:
        return not (self.is_preview or self.excluded)

    @property
    def pending(self) -> "models.QuerySet[Trial]":
        """Return the pending trials in the order in which they are shown.

        Practice sorts first, because a second attempt at it is assigned after the first block but shown before it.
        """
        return _pending(self.pk)

    def coming(self, count: int | None = None) -> "list[Trial]":
        """Return the first `count` trials of `pending`, or all of them."""
        return _coming(self.pk, count=count)

    def trial_numbered(self, number: int) -> "Trial | None":
        return next(iter(_numbered(self.pk, number)), None) if number < 2**31 else None

    def lock(self) -> "Rater":
        """Lock this rater's row until the transaction ends, and return a fresh copy with a fresh study."""
        for rater in _locked(self.pk):
            return rater
        raise Rater.DoesNotExist

    def store(self, *fields: str) -> None:
        """Save these fields, as `save` does, but faster."""
        _rater.update(self.pk, **{name: getattr(self, name) for name in fields})


class Trial(models.Model):
    """A Trial is one screen for one rater, with their answer to it."""

    class State(models.TextChoices):
        PENDING = "pending"
        ANSWERED = "answered"
        VOID = "void"  # its timed display was interrupted
        DROPPED = "dropped"  # it lost its answer slot, it repeats a trial that was set aside, or the rater ended

    rater = models.ForeignKey(Rater, models.CASCADE, related_name="trials", db_index=False)
    number = models.PositiveIntegerField()  # the only identifier that the rater's browser sees
    practice = models.BooleanField(default=False)
    block = models.PositiveSmallIntegerField()  # for practice, the number of the attempt
    kind = models.CharField(max_length=10, choices=_choices(Kind))
    item = models.ForeignKey(Item, models.CASCADE, related_name="trials")
    swapped = models.BooleanField()  # the mutated image is on the left
    expected = models.TextField(blank=True)  # the right response, where there is one
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    exposed_at = models.DateTimeField(null=True)

    response = models.TextField(blank=True)
    choice = models.CharField(max_length=10, blank=True)  # blank where the question has no categories
    passed = models.BooleanField(null=True)  # for a check and for practice
    reported = JSONText(default=dict)  # by the browser, unverified: times in milliseconds, and the screen
    answered_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["rater", "number"], name="one_trial_with_a_number"),
            models.UniqueConstraint(
                fields=["rater", "item"], condition=models.Q(kind=Kind.PAIR.value), name="a_pair_once_for_a_rater"
            ),
        ]

    @property
    def has_pictures(self) -> bool:
        return self.kind != Kind.INSTRUCTED

    def states_in_block(self) -> dict[str, int]:
        return dict(_states(self.rater_id, self.block, practice=self.practice))


def with_study() -> models.QuerySet[Rater]:
    """Return the raters of the studies that are not being deleted, each with what rating needs of their study."""
    own = [field.name for field in Rater._meta.concrete_fields]
    raters = Rater.objects.filter(study__hidden=False).select_related("study")
    return raters.only(*own, *(f"study__{name}" for name in FOR_RATERS))


def _pending(rater: int) -> models.QuerySet[Trial]:
    return Trial.objects.filter(rater=rater, state=Trial.State.PENDING).order_by("-practice", "number")


@Compiled
def _coming(rater: int, *, count: int | None) -> models.QuerySet[Trial]:
    return _pending(rater)[:count]


@Compiled
def _numbered(rater: int, number: int) -> models.QuerySet[Trial]:
    return Trial.objects.filter(rater=rater, number=number)


@Compiled
def _states(rater: int, block: int, *, practice: bool) -> models.QuerySet[Trial, tuple[str, int]]:
    trials = Trial.objects.filter(rater=rater, block=block, practice=practice)
    return trials.values_list("state").annotate(models.Count("pk"))


@Compiled
def _rater(pk: int) -> models.QuerySet[Rater]:
    return Rater.objects.filter(pk=pk)


@Compiled
def _locked(pk: int) -> models.QuerySet[Rater]:
    return with_study().filter(pk=pk).select_for_update(of=["self"])


class Place(models.Model):
    """A Place is an answer slot: one of the N answers that an item needs.

    An answer counts only while its trial holds a slot, so an item never has more than N counted answers.
    """

    study = models.ForeignKey(Study, models.CASCADE, related_name="places")
    item = models.ForeignKey(Item, models.CASCADE, related_name="places", db_index=False)
    seat = models.PositiveSmallIntegerField()  # a pair's seats go to the design's conditions in turn
    swapped = models.BooleanField()
    trial = models.ForeignKey(Trial, models.SET_NULL, null=True, related_query_name="place", db_index=False)

    class Meta:
        indexes = [models.Index(fields=["study", "item", "seat"], condition=models.Q(trial=None), name="free_places")]
        constraints = [
            models.UniqueConstraint(fields=["item", "seat"], name="one_place_on_a_seat"),
            # This index leaves out free slots. Otherwise SQLite would use it to find them, and then sort them all.
            models.UniqueConstraint(
                fields=["trial"], condition=models.Q(trial__isnull=False), name="one_place_for_a_trial"
            ),
        ]


class Invitation(models.Model):
    """An Invitation is a personal link that admits one rater to a study."""

    project_path = "study__project"

    study = models.ForeignKey(Study, models.CASCADE, related_name="invitations")
    token = models.CharField(max_length=32, unique=True, default=new_token)
    label = models.CharField(max_length=200, blank=True)  # who it is for; raters never see it
    rater = models.OneToOneField(Rater, models.SET_NULL, null=True, related_name="invitation")

    class Meta:
        ordering = ["pk"]

    def get_absolute_url(self) -> str:
        return reverse("invitation", args=[self.token])


class Arrivals(models.Model):
    """An Arrivals row counts the raters who joined a study from one address in one time window, and then expires."""

    key = models.CharField(max_length=64, primary_key=True)  # a keyed hash of the study, window and address
    count = models.PositiveIntegerField()
    until = models.DateTimeField(db_index=True)
