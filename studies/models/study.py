import secrets

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.urls import reverse

from oracle.models import Job, Pair, Run
from oracle.models.base import Named


def new_token() -> str:
    return secrets.token_urlsafe(16)


def _between(low: int, high: int) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(low), MaxValueValidator(high)]


class Study(Named):
    class State(models.TextChoices):
        DRAFT = "draft"
        OPEN = "open"
        PAUSED = "paused"
        CLOSED = "closed"

    DESIGN = (
        *("pairs", "raters_per_pair", "exposure_ms", "set_size", "sets_per_rater"),
        *("identical_checks", "repeat_checks", "pass_mark", "seed"),
    )

    run = models.ForeignKey(Run, models.PROTECT, related_name="studies")
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    link = models.CharField(max_length=32, unique=True, default=new_token)
    # A study is rated by people or by simulated raters, never by both.
    simulated = models.BooleanField(default=False)
    job = models.OneToOneField(Job, models.PROTECT, null=True, related_name="study")  # of the simulation

    pairs = models.PositiveIntegerField(default=100, validators=_between(1, 100_000))
    raters_per_pair = models.PositiveSmallIntegerField(default=3, validators=_between(1, 100))
    exposure_ms = models.PositiveIntegerField(default=0)  # 0 is untimed
    set_size = models.PositiveSmallIntegerField(default=30, validators=_between(1, 1_000))
    sets_per_rater = models.PositiveSmallIntegerField(default=1, validators=_between(1, 1_000))
    identical_checks = models.PositiveSmallIntegerField(default=3, validators=_between(0, 100))
    repeat_checks = models.PositiveSmallIntegerField(default=3, validators=_between(0, 100))
    pass_mark = models.PositiveSmallIntegerField(default=80, validators=_between(0, 100))
    seed = models.PositiveIntegerField(default=0, validators=_between(0, 2**31 - 1))

    class Meta(Named.Meta):
        verbose_name_plural = "studies"

    def get_absolute_url(self) -> str:
        return reverse("study", args=[self.pk])

    @property
    def exposure_seconds(self) -> str:
        return f"{self.exposure_ms / 1000:g}"

    @property
    def trials_in_set(self) -> int:
        return min(self.set_size, self.pairs) + self.identical_checks + self.repeat_checks


class Item(models.Model):
    """A pair that is in a study."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="items")
    pair = models.ForeignKey(Pair, models.PROTECT, related_name="+")
    iou = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "pair"], name="a_pair_once_in_a_study")]
