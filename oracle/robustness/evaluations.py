"""This module starts evaluations and hardenings, scores uploaded attacks, and stores an evaluation's results."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from django.contrib.auth.models import User
from django.core.files import File
from django.db import transaction

from oracle.core.errors import InputError, require_choice
from oracle.core.readers.as_read import AsRead
from oracle.core.robustness.attacks_file import read_attacks
from oracle.core.robustness.attempts import AttackResults
from oracle.core.robustness.features import NamedFile
from oracle.core.robustness.groups import image_groups
from oracle.core.robustness.results import Result, evaluation_of
from oracle.core.robustness.settings import AttackSettings
from oracle.models import Dataset, Evaluation, FeatureTable, StoredModel
from oracle.platform import storage
from oracle.platform.jobs import queue
from oracle.platform.jobs.leases import Lease
from oracle.platform.naming import unused_name
from oracle.platform.rereading import in_site_words


def is_tabular(thing: object) -> bool:
    """Tell whether data is a feature table, or a model is one for feature tables."""
    return isinstance(thing, FeatureTable) or (isinstance(thing, StoredModel) and bool(thing.table_id))


@transaction.atomic
def start_evaluation(
    *,
    name: str,
    data: Dataset | FeatureTable,
    model: str | StoredModel,
    settings: AttackSettings,
    groups: tuple[NamedFile, str] | None = None,
    user: User | None = None,
) -> Evaluation:
    """Create an evaluation and queue its attacks.

    `groups` is a table that gives each image a group, and the name of the column that holds the group.
    """
    stored = model if isinstance(model, StoredModel) else None
    if is_tabular(data) != is_tabular(model):
        raise InputError("A feature table needs a model that was trained on a table, and images need one for images.")
    if groups and isinstance(data, FeatureTable):
        raise InputError("A feature table has its groups in it.")
    own_groups = (
        image_groups(*groups, list(data.images.values_list("name", flat=True)))
        if groups and isinstance(data, Dataset)
        else []
    )
    job = queue.enqueue("evaluation")
    source = {"table" if isinstance(data, FeatureTable) else "dataset": data}
    return Evaluation.objects.create(
        name=name or unused_name(Evaluation.objects, f"{model} on {data}"),
        job=job,
        model=str(model),
        stored_model=stored,
        stored_settings=asdict(settings),
        groups=own_groups,
        created_by=user,
        **source,
    )


def score_attacks(*, name: str, file: "File[bytes]", user: User | None) -> Evaluation:
    with queue.for_uploads("attacks", [file]) as job:
        return Evaluation.objects.create(name=name, job=job, created_by=user)


def read_attacks_upload(lease: Lease) -> None:
    evaluation, [upload] = Evaluation.objects.get(job=lease.job), lease.chunk.payload["uploads"]
    if not evaluation.result:
        lease.announce("Scoring the attacks")
        attack_results, warnings = read_attacks(
            upload["name"], storage.as_member(upload).read(), as_read=(as_read := AsRead())
        )
        result = evaluation_of(attack_results, 0, warnings=warnings, data=upload["name"], reading=as_read.as_json())
        store_result(evaluation, result, attack_results, None, lease)
    storage.delete_uploads([upload])


def with_site_warnings(result: Result) -> Result:
    """Return the result with fields in place of the flags that a model's or a table's warnings name."""
    return result | {"warnings": list(map(in_site_words, result["warnings"]))}


def store_result(
    evaluation: Evaluation, result: Result, attack_results: AttackResults, pairs: bytes | None, lease: Lease
) -> None:
    storage.save(f"{evaluation.folder}/attacks.csv", "".join(attack_results.csv()).encode())
    if pairs:
        storage.save(f"{evaluation.folder}/pairs.zip", pairs)
    result = with_site_warnings(result)
    evaluation.result, evaluation.has_pairs = json.dumps(result, allow_nan=False), bool(pairs)
    with lease.writing():
        evaluation.save(update_fields=["result", "has_pairs"])


@transaction.atomic
def start_hardening(
    *,
    evaluation: Evaluation,
    groups: Sequence[str],
    name: str = "",
    epochs: int | None = None,
    fresh: bool = False,
    user: User | None = None,
) -> StoredModel:
    if not (evaluation.model and evaluation.findings):
        raise InputError("Only a finished evaluation of a model on this site can be hardened.")
    if not groups:
        raise InputError("Choose at least one group.")
    groups = [require_choice("group", group, evaluation.findings["groups"]) for group in groups]
    job, old = queue.enqueue("hardening", {"groups": groups, "epochs": epochs, "fresh": fresh}), evaluation.stored_model
    hardened = "hardened with fresh attacks" if fresh else "hardened"
    return StoredModel.objects.create(
        name=name or unused_name(StoredModel.objects, f"{evaluation.model[:60]}, {hardened} on {', '.join(groups)}"),
        job=job,
        architecture=old.architecture if old else evaluation.model,
        file_name="hardened.safetensors",
        size=old.size if old else None,
        trained_on=evaluation.dataset,
        table=evaluation.table,
        hardened_after=evaluation,
        created_by=user,
    )
