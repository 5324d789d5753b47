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
    """One model on one image set. The model is a tree of its own, a stored network or a pretrained one."""

    job = models.OneToOneField(Job, models.PROTECT, related_name="bench")
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="benches")
    training = JSONText(null=True)  # TreeSettings, for a tree that is trained here
    importing = JSONText(null=True)  # how to read an uploaded tree
    stored_model = models.ForeignKey(StoredModel, models.PROTECT, null=True, related_name="benches")
    model = models.CharField(max_length=200)  # its title, which for a pretrained one is its name
    with_training_images = models.BooleanField(default=False)
    facts = JSONText(null=True)  # set once it is ready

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

    def stored_files(self) -> Iterable[str]:
        return [self.rows_file, *[self.tree_file] * self.is_tree] if self.facts else ()


class Launch(Named):
    """Attacks that were started together, with the same settings, on some of a workbench's images."""

    job = models.OneToOneField(Job, models.PROTECT, related_name="launch")
    bench = models.ForeignKey(Bench, models.CASCADE, related_name="launches")
    stored_settings = JSONText()
    images = JSONText()  # positions in the image set
    under_way = JSONText(null=True)  # the path so far of an attack that takes long

    class Meta(Named.Meta):
        verbose_name = "attack"

    def get_absolute_url(self) -> str:
        return f"{reverse('bench', args=[self.bench_id])}?attack={self.pk}"

    @cached_property
    def settings(self) -> SearchSettings:
        return SearchSettings(**self.stored_settings)


class PixelAttack(models.Model):
    """One evolution on one image, and the best change that it found."""

    launch = models.ForeignKey(Launch, models.CASCADE, related_name="attacks", db_index=False)
    number = models.PositiveIntegerField()  # from 1, in the order of making
    image = models.PositiveIntegerField()  # its position in the image set
    truth = models.PositiveIntegerField()
    before = models.PositiveIntegerField()
    after = models.PositiveIntegerField()
    success = models.BooleanField()
    first_success = models.PositiveIntegerField(null=True)  # the iteration
    pixels = JSONText()  # each is x, y and its colour values
    path = JSONText()  # for each iteration: the pixels, the label, the old label's probability, and success
    features = JSONText()  # those that the workbench shows
    leaf = models.PositiveIntegerField(null=True)
    l0 = models.FloatField()
    l1 = models.FloatField()
    l2 = models.FloatField()
    dp = models.FloatField()
    weak_pixels = models.PositiveIntegerField(null=True)  # by the exact search; 0 proves the image safe
    mask = models.BinaryField(null=True)  # this and the next two are for a network
    attacked_mask = models.BinaryField(null=True)
    iou = models.FloatField(null=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["launch", "number"], name="one_attack_with_a_number")]


class Experiment(Named):
    """The same attacks on several models: a workbench's own and others, or trees that differ in one setting."""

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
