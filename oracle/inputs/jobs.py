"""These jobs check uploaded weights, and train models on image sets and feature tables."""

from typing import Any

from django.conf import settings

from oracle.engine.devices import pick_device
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.loading import load_classifier
from oracle.engine.models.tables import train_on_table
from oracle.engine.models.training import Trained, train
from oracle.inputs.feature_tables import features_of
from oracle.models import Dataset, StoredModel
from oracle.platform import storage
from oracle.platform.jobs.leases import Lease
from oracle.platform.rereading import errors_in_form_words, storable


def load_stored(model: StoredModel) -> Classifier:
    with storage.local_copy(model.weights, model.file_name) as path:
        return load_classifier(model.spec(path))


def check_model(lease: Lease) -> None:
    model, uploads = lease.job.stored_model, lease.chunk.payload["uploads"]
    if not model.preprocessing:
        lease.announce("Checking the weights")
        for upload in uploads:  # there is none when the weights are read again
            storage.copy(upload["key"], model.weights)
        with errors_in_form_words():
            check_and_save(model, lease)
    storage.delete_uploads(uploads)


def train_model(lease: Lease) -> None:
    model = lease.job.stored_model
    lease.announce("Training")
    _, labels, files = Dataset.objects.get(pk=model.trained_on_id or 0).sources()
    trained = train(model.architecture, labels, lambda at: storage.read(files[at]), **_training_options(model, lease))
    store_trained(model, trained, lease)


def _training_options(model: StoredModel, lease: Lease) -> dict[str, Any]:
    asked = {name: model.training[name] for name in ("epochs", "seed", "precision") if name in model.training}
    return asked | {"device": pick_device(settings.DEVICE), "on_progress": lease.report}


def store_trained(model: StoredModel, trained: Trained, lease: Lease) -> None:
    storage.save(model.weights, trained.weights)
    model.classes = list(trained.classes)
    model.training |= trained.as_json()
    check_and_save(model, lease)


def check_and_save(model: StoredModel, lease: Lease) -> None:
    """Save the model. An image model is loaded first, which checks its weights and finds its preprocessing."""
    if not model.table_id:
        classifier = load_stored(model)
        model.preprocessing, model.is_grey = str(classifier.preprocessing), classifier.framing.channels == 1
        model.reading = storable(classifier.as_read) if model.has_its_files else None
    with lease.writing():
        model.save()


def train_table_model(lease: Lease) -> None:
    model = StoredModel.objects.get(job=lease.job)
    lease.announce("Training")
    if model.table:
        trained = train_on_table(model.architecture, features_of(model.table), **_training_options(model, lease))
        store_trained(model, trained, lease)
