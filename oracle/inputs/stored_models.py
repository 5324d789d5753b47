"""This module adds a model to a project, from uploaded weights or by queuing its training."""

from typing import Any

from django.contrib.auth.models import User
from django.core.files import File
from django.db import transaction

from oracle.core.model_spec import ModelSpec
from oracle.core.precision import FULL
from oracle.models import Dataset, FeatureTable, StoredModel
from oracle.platform.jobs import queue


def add_weights(*, name: str, spec: ModelSpec, weights: "File[bytes]", user: User | None) -> StoredModel:
    """Store uploaded weights as a model, and queue a check that they fit the architecture."""
    with queue.for_uploads("model-check", [weights]) as job:
        return StoredModel.objects.create(
            name=name, job=job, file_name=str(weights.name), created_by=user, **fields_of(spec)
        )


def fields_of(spec: ModelSpec) -> dict[str, Any]:
    """Return the values of a stored model's fields that say how to load its weights."""
    lists = {name: list(getattr(spec, name) or ()) for name in ("mean", "std", "classes")}
    options = {"channels": spec.channels, "output": spec.output, "weights_key": spec.weights_key}
    options |= {"width": spec.width, "explain": spec.explain}
    return {"architecture": spec.name, "size": spec.size, "options": options, **lists}


@transaction.atomic
def start_training(
    *,
    name: str,
    architecture: str,
    dataset: Dataset | FeatureTable,
    epochs: int,
    seed: int,
    user: User | None,
    precision: str = FULL,
) -> StoredModel:
    is_table = isinstance(dataset, FeatureTable)
    job = queue.enqueue("table-training" if is_table else "training")
    return StoredModel.objects.create(
        name=name,
        job=job,
        architecture=architecture,
        file_name=f"{architecture}.safetensors",
        training={"epochs": epochs, "seed": seed, "precision": precision},
        created_by=user,
        **{"table" if is_table else "trained_on": dataset},
    )
