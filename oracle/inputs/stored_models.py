"""This module adds a model to a project, from uploaded weights or by queuing its training."""

from django.contrib.auth.models import User
from django.core.files import File
from django.db import transaction

from oracle.core.model_spec import ModelSpec
from oracle.models import Dataset, FeatureTable, StoredModel
from oracle.platform.jobs import queue


def add_weights(*, name: str, spec: ModelSpec, weights: "File[bytes]", user: User | None) -> StoredModel:
    """Store uploaded weights as a model, and queue a check that they fit the architecture."""
    with queue.for_uploads("model-check", [weights]) as job:
        return StoredModel.objects.create(
            name=name,
            job=job,
            architecture=spec.name,
            file_name=str(weights.name),
            size=spec.size,
            mean=spec.mean or [],
            std=spec.std or [],
            classes=spec.classes or [],
            created_by=user,
        )


@transaction.atomic
def start_training(
    *, name: str, architecture: str, dataset: Dataset | FeatureTable, epochs: int, seed: int, user: User | None
) -> StoredModel:
    is_table = isinstance(dataset, FeatureTable)
    job = queue.enqueue("table-training" if is_table else "training")
    return StoredModel.objects.create(
        name=name,
        job=job,
        architecture=architecture,
        file_name=f"{architecture}.safetensors",
        training={"epochs": epochs, "seed": seed},
        created_by=user,
        **{"table" if is_table else "trained_on": dataset},
    )
