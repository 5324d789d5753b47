"""These jobs evaluate a model's robustness and harden a model."""

import json

from django.conf import settings

from oracle.core.model_spec import ModelSpec
from oracle.engine.devices import pick_device
from oracle.engine.models.loading import load_classifier
from oracle.engine.models.tables import load_table_model
from oracle.engine.robustness.evaluation import evaluate
from oracle.engine.robustness.hardening import harden
from oracle.engine.robustness.targets import Target, image_target, table_target
from oracle.inputs.feature_tables import features_of
from oracle.inputs.image_sets import image_set_of
from oracle.inputs.jobs import load_stored, store_trained
from oracle.models import Dataset, Evaluation, StoredModel
from oracle.platform import storage
from oracle.platform.jobs.leases import Lease
from oracle.robustness.evaluations import store_result, with_site_warnings


def evaluate_model(lease: Lease) -> None:
    evaluation = Evaluation.objects.get(job=lease.job)
    found = evaluate(
        _target(evaluation, lease), evaluation.settings, lease.stages(), lambda warning: None, **_about(evaluation)
    )
    store_result(evaluation, found.result, found.trial, found.pairs, lease)


def harden_model(lease: Lease) -> None:
    model, asked = StoredModel.objects.get(job=lease.job), lease.chunk.payload
    if evaluation := model.hardened_after:
        target = _target(evaluation, lease)
        found = harden(
            target,
            asked["groups"],
            evaluation.settings,
            lease.stages(),
            epochs=asked["epochs"],
            fresh=asked["fresh"],
            **_about(evaluation),
        )
        model.hardening = json.dumps(with_site_warnings(found.result))
        model.training = {"epochs": found.result["epochs"]}
        store_trained(model, found.trained, lease)


def _target(evaluation: Evaluation, lease: Lease) -> Target:
    lease.announce("Loading the model")
    stored, device = evaluation.stored_model, pick_device(settings.DEVICE)
    if evaluation.table and stored:
        features = features_of(evaluation.table)
        with storage.local_copy(stored.weights, stored.file_name) as path:
            return table_target(load_table_model(ModelSpec(weights=path), features), device, features)
    dataset = Dataset.objects.get(pk=evaluation.dataset_id or 0)
    names, labels, files = dataset.sources()
    model = load_stored(stored) if stored else load_classifier(ModelSpec(evaluation.model))
    return image_target(
        model,
        device,
        names,
        labels,
        lambda at: storage.read(files[at]),
        evaluation.groups or None,
        image_set_of(dataset).digest,
    )


def _about(evaluation: Evaluation) -> dict[str, str]:
    return {"model": evaluation.model, "data": str(evaluation.table or evaluation.dataset)}
