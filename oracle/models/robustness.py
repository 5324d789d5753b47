import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django.db import models
from django.urls import reverse

from oracle.core.robustness.settings import AttackSettings
from oracle.models.base import Named
from oracle.models.datasets import Dataset, FeatureTable
from oracle.models.fields import JSONText
from oracle.models.jobs import Job
from oracle.models.stored_models import StoredModel


class Evaluation(Named):
    """An evaluation scores the attacks on one model, for each group of inputs.

    `model` is blank if the attacks were made elsewhere: by another tool, or on a workbench.
    """

    job = models.OneToOneField(Job, models.PROTECT, related_name="evaluation")
    dataset = models.ForeignKey(Dataset, models.PROTECT, null=True, related_name="evaluations")
    table = models.ForeignKey(FeatureTable, models.PROTECT, null=True, related_name="evaluations")
    model = models.CharField(max_length=200, blank=True)
    stored_model = models.ForeignKey(StoredModel, models.PROTECT, null=True, related_name="evaluations")
    stored_settings = JSONText(default=dict)
    groups = JSONText(default=list)  # each image's group; empty if the groups are the classes
    result = models.TextField(blank=True)  # the scores as JSON; blank until they are computed
    has_pairs = models.BooleanField(default=False)

    def get_absolute_url(self) -> str:
        return reverse("evaluation", args=[self.pk])

    @cached_property
    def findings(self) -> dict[str, Any] | None:
        return json.loads(self.result) if self.result else None

    @property
    def settings(self) -> AttackSettings:
        return AttackSettings(**self.stored_settings)

    def stored_files(self) -> Iterable[str]:
        attacks = [f"{self.folder}/attacks.csv"] if self.result else []
        pairs = [f"{self.folder}/pairs.zip"] if self.has_pairs else []
        return attacks + pairs
