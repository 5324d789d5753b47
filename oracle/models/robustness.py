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
    """Attacks on one model, scored for each group. With no model, they came from another tool."""

    job = models.OneToOneField(Job, models.PROTECT, related_name="evaluation")
    dataset = models.ForeignKey(Dataset, models.PROTECT, null=True, related_name="evaluations")
    table = models.ForeignKey(FeatureTable, models.PROTECT, null=True, related_name="evaluations")
    model = models.CharField(max_length=200, blank=True)
    stored_model = models.ForeignKey(StoredModel, models.PROTECT, null=True, related_name="evaluations")
    stored_settings = JSONText(default=dict)
    groups = JSONText(default=list)  # for each image, where they are not its class
    result = models.TextField(blank=True)  # as JSON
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
        return [
            f"{self.folder}/{name}" for name in ["attacks.csv"] * bool(self.result) + ["pairs.zip"] * self.has_pairs
        ]
