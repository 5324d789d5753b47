"""This module starts the repair of a run's model, and reads a repair's stored report."""

from dataclasses import asdict
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from oracle.core.audits.repair import Repair, from_stored
from oracle.core.audits.repair_settings import FEWEST_IMAGES, RepairSettings
from oracle.core.errors import InputError
from oracle.core.publishing.exports import Exporter
from oracle.core.runs.settings import RunSettings
from oracle.models import Dataset, Run, StoredModel
from oracle.platform import storage
from oracle.platform.jobs import queue
from oracle.platform.naming import unused_name


def why_not_repairable(run: Run) -> str:
    if not run.dataset_id:
        return "An imported run has no model here. Repair it with `sightjury repair`."
    if run.stored_model and run.stored_model.is_black_box:
        return "A black box has no weights that can be trained."
    return ""


@transaction.atomic
def start_repair(
    *,
    run: Run,
    dataset: Dataset,
    settings: RepairSettings,
    clean: Dataset | None = None,
    name: str = "",
    user: User | None = None,
) -> StoredModel:
    if reason := why_not_repairable(run):
        raise InputError(reason)
    if dataset.size < FEWEST_IMAGES:
        raise InputError(f"A repair needs at least {FEWEST_IMAGES} images, and {dataset.name} has {dataset.size}.")
    stored, old = asdict(settings) | {"run": settings.run.as_json()}, run.stored_model
    return StoredModel.objects.create(
        name=name or unused_name(StoredModel.objects, f"{run.model[:100]}, repaired"),
        job=queue.enqueue("repair", {"settings": stored, "clean": clean and clean.pk}),
        architecture=old.architecture if old else run.model,
        file_name="repaired.safetensors",
        size=old.size if old else None,
        options={key: value for key, value in old.options.items() if key != "weights_key"} if old else {},
        trained_on=dataset,
        repaired_after=run,
        created_by=user,
    )


def settings_in(stored: dict[str, Any]) -> RepairSettings:
    rebuilt: dict[str, Any] = {"run": RunSettings.from_json(stored["run"]), "unseen": tuple(stored["unseen"])}
    return RepairSettings(**stored | rebuilt)


def repair_of(model: StoredModel) -> Exporter[Repair]:
    return from_stored(storage.read(model.repair_file), model.name)
