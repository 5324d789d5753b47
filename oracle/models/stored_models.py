import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

from django.db import models
from django.urls import reverse

from oracle.core.model_spec import ModelSpec
from oracle.core.mutations import Mutation
from oracle.models.datasets import Dataset, FeatureTable
from oracle.models.fields import JSONText
from oracle.models.jobs import Job
from oracle.models.uploads import Uploaded


class StoredModel(Uploaded):
    """A stored model holds weights that were uploaded or trained here. It can be used once its job is done."""

    UNREAD: ClassVar = {"preprocessing": ""}
    KEEPS_UPLOAD = False  # the file becomes its `weights`

    job = models.OneToOneField(Job, models.PROTECT, related_name="stored_model")
    architecture = models.CharField(max_length=100, blank=True)
    file_name = models.CharField(max_length=255, default="model.safetensors")
    size = models.PositiveIntegerField(null=True)
    mean = JSONText(default=list)
    std = JSONText(default=list)
    classes = JSONText(default=list)
    preprocessing = models.TextField(blank=True)
    is_grey = models.BooleanField(default=False)
    trained_on = models.ForeignKey(Dataset, models.PROTECT, null=True, related_name="trained_models")
    training = JSONText(default=dict)  # the epochs and seed; training adds the image counts and the accuracy
    # A model that was trained on a feature table has this in place of `trained_on`.
    table = models.ForeignKey(FeatureTable, models.PROTECT, null=True, related_name="trained_models")
    hardened_after = models.ForeignKey("oracle.Evaluation", models.PROTECT, null=True, related_name="hardened_models")
    hardening = models.TextField(blank=True)  # the comparison with the old model, as JSON
    repaired_after = models.ForeignKey("oracle.Run", models.PROTECT, null=True, related_name="repaired_models")
    repair = JSONText(null=True)  # the numbers of a repair's report; `repair_file` holds what they come from

    class Meta(Uploaded.Meta):
        verbose_name = "model"

    def get_absolute_url(self) -> str:
        return reverse("model", args=[self.pk])

    @property
    def weights(self) -> str:
        return f"{self.folder}/weights"

    @property
    def repair_file(self) -> str:
        return f"{self.folder}/repair.json"

    @property
    def is_black_box(self) -> bool:
        return self.file_name.lower().endswith(".onnx")

    def takes(self, mutation: Mutation) -> bool:
        return not (mutation.needs_colour and self.is_grey) and not (mutation.needs_gradients and self.is_black_box)

    @property
    def findings(self) -> dict[str, Any] | None:
        return json.loads(self.hardening) if self.hardening else None

    def spec(self, weights: Path | None) -> ModelSpec:
        mean, std, classes = (tuple(values) or None for values in (self.mean, self.std, self.classes))
        return ModelSpec(self.architecture, weights, self.size, mean, std, classes, **self.options)

    @property
    def has_its_files(self) -> bool:
        return self.job.kind == "model-check"

    def stored_files(self) -> Iterable[str]:
        return [self.weights, *([self.repair_file] if self.repair else [])] if self.job.is_done else []
