from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django.db import models
from django.urls import reverse

from oracle.core.imaging.images import Framing
from oracle.core.workbench.settings import SearchSettings, TreeSettings
from oracle.models.base import Named
from oracle.models.datasets import Dataset
from oracle.models.fields import JSONText
from oracle.models.jobs import Job
from oracle.models.stored_models import StoredModel


class Bench(Named):
    """A workbench sets up one model on one image set for pixel attacks.

    The model is the workbench's own decision tree, a stored network or a pretrained network.
    """

    job = models.OneToOneField(Job, models.PROTECT, related_name="bench")
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="benches")
    training = JSONText(null=True)  # TreeSettings, for a tree that is trained here
    importing = JSONText(null=True)  # how to read an uploaded tree
    stored_model = models.ForeignKey(StoredModel, models.PROTECT, null=True, related_name="benches")
    model = models.CharField(max_length=200)  # the model's title; a pretrained network is loaded by this name
    with_training_images = models.BooleanField(default=False)
    facts = JSONText(null=True)  # what preparing found, such as the accuracy; null until it is ready

    class Meta(Named.Meta):
        verbose_name = "workbench"
        verbose_name_plural = "workbenches"

    def get_absolute_url(self) -> str:
        return reverse("bench", args=[self.pk])

    @property
    def is_tree(self) -> bool:
        return bool(self.training or self.importing)

    @property
    def tree_settings(self) -> TreeSettings:
        return TreeSettings(**(self.training or {}))

    def fact(self, name: str) -> Any:
        """Return one of the facts that were found when the workbench was prepared."""
        return (self.facts or {})[name]

    @property
    def framing(self) -> Framing:
        return Framing(**self.fact("framing"))

    @property
    def tree_file(self) -> str:
        return f"{self.folder}/tree.npz"

    @property
    def rows_file(self) -> str:
        return f"{self.folder}/rows.json"

    def job_ids(self) -> list[int]:
        return [self.job_id, *self.launches.values_list("job", flat=True)]

    def bulk(self) -> list[models.QuerySet[Any]]:
        return [PixelAttack.objects.filter(launch__bench=self)]

    def stored_files(self) -> Iterable[str]:
        if not self.facts:
            return ()
        return [self.rows_file, self.tree_file] if self.is_tree else [self.rows_file]


class Launch(Named):
    """An attack batch holds attacks that were started together, with the same settings, on a workbench's images."""

    job = models.OneToOneField(Job, models.PROTECT, related_name="launch")
    bench = models.ForeignKey(Bench, models.CASCADE, related_name="launches")
    stored_settings = JSONText()
    images = JSONText()  # positions in the image set
    under_way = JSONText(null=True)  # the image and the search path so far of an attack that is still running

    class Meta(Named.Meta):
        verbose_name = "attack"

    def get_absolute_url(self) -> str:
        return f"{reverse('bench', args=[self.bench_id])}?attack={self.pk}"

    def bulk(self) -> list[models.QuerySet[Any]]:
        return [self.attacks.all()]

    @cached_property
    def settings(self) -> SearchSettings:
        return SearchSettings(**self.stored_settings)


class PixelAttack(models.Model):
    """A pixel attack is one evolutionary search on one image, with the best change that it found."""

    launch = models.ForeignKey(Launch, models.CASCADE, related_name="attacks", db_index=False)
    number = models.PositiveIntegerField()  # from 1, in the order that the attacks ran
    image = models.PositiveIntegerField()  # its position in the image set
    # These three are class numbers: the true class, and the prediction before and after the attack.
    truth = models.PositiveIntegerField()
    before = models.PositiveIntegerField()
    after = models.PositiveIntegerField()
    success = models.BooleanField()
    first_success = models.PositiveIntegerField(null=True)  # the first iteration that succeeded
    pixels = JSONText()  # each is x, y and its colour values
    path = JSONText()  # for each iteration: the pixels, the label, the old label's probability, and success
    features = JSONText()  # the attacked image's values of the features that the workbench shows
    leaf = models.PositiveIntegerField(null=True)
    l0 = models.FloatField()
    l1 = models.FloatField()
    l2 = models.FloatField()
    dp = models.FloatField()
    weak_pixels = models.PositiveIntegerField(null=True)  # counted by the exact search; 0 proves the image safe
    mask = models.BinaryField(null=True)  # this and the next two are set only if the model is a network
    attacked_mask = models.BinaryField(null=True)
    iou = models.FloatField(null=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["launch", "number"], name="one_attack_with_a_number")]


class Experiment(Named):
    """An experiment runs the same attacks on several models.

    The models are those of several workbenches, or trees that differ in one setting.
    """

    job = models.OneToOneField(Job, models.PROTECT, related_name="experiment")
    bench = models.ForeignKey(Bench, models.PROTECT, related_name="experiments")
    plan = JSONText()  # the sweep or the other workbenches, the number of images, and SearchSettings
    is_ready = models.BooleanField(default=False)

    def get_absolute_url(self) -> str:
        return reverse("experiment", args=[self.pk])

    @property
    def result_file(self) -> str:
        return f"{self.folder}/result.json"

    def stored_files(self) -> Iterable[str]:
        return [self.result_file, f"{self.folder}/attacks.csv"] if self.is_ready else ()
