import json
import secrets
from functools import lru_cache
from typing import Any

from django.apps import apps
from django.contrib.auth.models import User
from django.db import models
from django.urls import reverse

from oracle.core.errors import InputError
from oracle.models import Job, Pair, Run
from oracle.models.base import Counted
from oracle.models.fields import JSONText
from oracle.platform import audit, scope
from oracle.platform.compiled import Compiled
from studies.design.spec import Design
from studies.design.wording import wording_for
from studies.models.locks import lock_study
from studies.models.pair_sets import OutsidePair, PairSet

# The columns that rating needs. Some of the others are large.
FOR_RATERS = ("project", "name", "state", "link", "simulated", "stored_design", "pairs", "rounds", "stop")


def new_token() -> str:
    return secrets.token_urlsafe(16)


@lru_cache(maxsize=64)
def _design_in(text: str) -> Design:
    return Design.of(json.loads(text))


class Study(Counted):
    """A Study collects raters' answers on a sample of pairs, following a design."""

    class State(models.TextChoices):
        DRAFT = "draft"
        OPEN = "open"
        PAUSED = "paused"
        CLOSED = "closed"

    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    link = models.CharField(max_length=32, unique=True, default=new_token)
    # A study is rated by people or by simulated raters, never by both.
    simulated = models.BooleanField(default=False)
    job = models.OneToOneField(Job, models.PROTECT, null=True, related_name="study")  # the simulation's job
    stored_design = JSONText()
    frozen_wording = JSONText(default=dict)  # every text as it was at opening, the built-in ones too
    registered = JSONText(null=True)  # the design as it was at opening, with the time and its fingerprint
    explanation = JSONText(null=True)  # how its runs' masks were made
    pairs = models.PositiveIntegerField(default=0)  # the number of pairs sampled
    sample = JSONText(default=dict)  # the strata, and the edges of the bins
    # An adaptive design records its rounds so far and, once it stops, the reason and the number of answers.
    rounds = models.PositiveIntegerField(default=0)
    stop = JSONText(default=dict)

    _parsed_design: tuple[object, Design] | None = None

    class Meta(Counted.Meta):
        verbose_name_plural = "studies"

    def get_absolute_url(self) -> str:
        return reverse("study", args=[self.pk])

    @property
    def design(self) -> Design:
        """Return the parsed design. It is cached until `stored_design` is replaced, as it is by a refresh."""
        if self._parsed_design is None or self._parsed_design[0] is not self.stored_design:
            self._parsed_design = self.stored_design, _design_in(json.dumps(self.stored_design))
        return self._parsed_design[1]

    def set_design(self, design: Design) -> None:
        self.stored_design = design.as_json()

    @property
    def wording(self) -> dict[str, str]:
        return wording_for(self.design.task.question, self.frozen_wording or self.design.wording)

    @property
    def sampled(self) -> "models.QuerySet[Item]":
        """Return the items that raters rate. The gold items are numbered after them, in the design's order."""
        return self.items.filter(number__lt=self.pairs)

    @property
    def runs(self) -> list[Run]:
        return [source.run for source in self.sources.select_related("run") if source.run]

    @property
    def pair_sets(self) -> list[PairSet]:
        return [source.pair_set for source in self.sources.select_related("pair_set") if source.pair_set]

    @property
    def is_sampled(self) -> bool:
        """Tell whether the study has its items. A draft lacks them until the job that samples them is done."""
        return self.pairs > 0 and not (
            self.state == Study.State.DRAFT and self.change_job and self.change_job.is_active
        )

    def require_sampled(self) -> None:
        if not self.is_sampled:
            raise InputError(f"{self.name} does not have its pairs yet. Its page shows why.")

    def job_ids(self) -> list[int]:
        return [*super().job_ids(), *filter(None, [self.twin.job_id if hasattr(self, "twin") else None])]

    def reported_job_ids(self) -> list[int]:
        return super().job_ids()  # not the twin's, which runs again for every poll

    def bulk(self) -> list[models.QuerySet[Any]]:
        trials = apps.get_model("studies.Trial").objects.filter(rater__study=self)
        return [self.places.all(), trials, self.items.all(), self.raters.all()]

    def hide(self) -> None:
        if hasattr(self, "twin") and self.twin.may_recruit:
            raise InputError(
                f"{self.name} has not been stopped on Prolific. Close it first, or stop it there and sync."
            )
        lock_study(self.pk)
        super().hide()

    @property
    def is_changing(self) -> bool:
        return self.state == Study.State.OPEN

    def revision(self) -> list[object]:
        """Return values that change with the answers, without reading those: each one moves its rater's `seen_at`.

        Whatever a researcher changes goes into the log.
        """
        columns = "pk", "seen_at", "leased_until", "stage", "ending", "failed_checks", "excluded", "demographics"
        raters = self.raters.exclude(origin="preview").order_by("pk").values_list(*columns)
        sources = self.sources.values_list("run__name", "run__stored_provenance", "pair_set__name")
        return [*super().revision(), self.log.values_list("pk").first(), *raters, *sources]

    def note(self, text: str, user: User | None = None) -> None:
        LogEntry.objects.create(study=self, text=text, by=user.username if user else "")
        if user or scope.current().actor == scope.COMMAND_LINE:
            audit.record(audit.Action.CHANGE, f"In {self.in_words}: {text}", self.project_id)

    def lock(self) -> "Study":
        """Lock the study and return a fresh copy. Nobody else writes to it or its raters until the transaction ends."""
        lock_study(self.pk)
        return Study.for_raters(self.pk)

    @staticmethod
    def for_raters(pk: int) -> "Study":
        """Fetch a study without the large columns that rating does not need. The caller has checked access to it."""
        for study in _for_raters(pk):
            return study
        raise Study.DoesNotExist


@Compiled
def _for_raters(pk: int) -> models.QuerySet[Study]:
    return Study._base_manager.filter(pk=pk, hidden=False).only(*FOR_RATERS).order_by()


class Source(models.Model):
    """A Source is a run or a pair set that a study samples from."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="sources")
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="sources")
    pair_set = models.ForeignKey(PairSet, models.PROTECT, null=True, related_name="sources")

    class Meta:
        ordering = ["pk"]

    @property
    def owner(self) -> Study:
        return self.study


class Item(models.Model):
    """An Item is what a study's raters judge, with all that a report needs to know about it.

    For most questions it is a pair. For the others, `pair` or `outside` gives its image and its first decision.
    """

    project_path = "study__project"

    study = models.ForeignKey(Study, models.CASCADE, related_name="items")
    number = models.PositiveIntegerField()  # from 0, in the order of assignment
    pair = models.ForeignKey(Pair, models.PROTECT, null=True, related_name="+")
    outside = models.ForeignKey(OutsidePair, models.PROTECT, null=True, related_name="+")
    name = models.TextField()  # the same in every study that has this pair
    source = models.TextField()
    label = models.TextField()
    model = models.TextField()
    family = models.TextField()
    mutation = models.TextField()
    numbers = JSONText()
    decisions = JSONText(default=list)  # of several models on its image, as `studies.setup.decisions` describes them
    value = models.FloatField()  # the pair's value of the design's metric
    likeness = models.FloatField()  # how strongly the pair should draw a Yes, from 0 to 1
    stratum = models.PositiveIntegerField()
    planned = models.BooleanField()  # has all its answer slots from the start; adaptive rounds add the others'
    unshowable = models.BooleanField(default=False)  # one of its files is missing or damaged

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="one_item_with_a_number")]


class LogEntry(models.Model):
    """A LogEntry records something that happened to a study after it was drafted."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="log")
    at = models.DateTimeField(auto_now_add=True)
    by = models.CharField(max_length=150, blank=True)  # a name, so that it outlives the account
    text = models.TextField()

    class Meta:
        ordering = ["-pk"]
