"""This module builds the demo's run on a model with a planted shortcut, whose defects are known to be real."""

import io
import zipfile
from collections.abc import Callable, Sequence

from django.contrib.auth.models import User
from django.core.files.base import ContentFile

from oracle.core.imaging.images import Pixels, encode_png
from oracle.core.model_spec import IMAGE_NETWORK_DEFINITIONS
from oracle.core.readers.samples import SUBJECTS, labelled_crops
from oracle.core.runs.settings import RunSettings
from oracle.core.runs.shortcuts import SHORTCUTS, training_set
from oracle.inputs.image_sets import create_dataset
from oracle.inputs.stored_models import start_training
from oracle.models import Dataset, Job, Run
from oracle.runs.start import start_run

NETWORK, SHORTCUT = "photo-cnn", SHORTCUTS["tag"]
TRAINING_IMAGES, TESTED_IMAGES, EPOCHS = 1_400, 42, 6
MUTATIONS = ("blur", "brightness", "rotation")
RUN_NAME = "Planted shortcut: a CNN taught to read a corner tag"


def planted_run(user: User, seed: int, finish: Callable[[Job, str], None]) -> Run:
    """Train a small network on crops whose corner tag gives their class away, and test it on other such crops."""
    side = IMAGE_NETWORK_DEFINITIONS[NETWORK].framing.width
    images, labels = labelled_crops(TESTED_IMAGES + TRAINING_IMAGES, side, seed)

    def image_set(name: str, pixels: Sequence[Pixels], classes: Sequence[int]) -> Dataset:
        found = Dataset.objects.filter(name=name).last() or create_dataset(
            name=name, files=[ContentFile(_zipped(pixels, classes), "crops.zip")], user=user
        )
        finish(found.job, "Reading the tagged crops")
        found.refresh_from_db()
        return found

    taught = training_set(SHORTCUT, images[TESTED_IMAGES:], labels[TESTED_IMAGES:], seed)
    training = image_set("Crops with a planted tag, for training", *taught)
    model = training.trained_models.last() or start_training(
        name="Small CNN with a planted shortcut",
        architecture=NETWORK,
        dataset=training,
        epochs=EPOCHS,
        seed=seed,
        user=user,
    )
    finish(model.job, "Training a model with a planted shortcut")
    tagged = [SHORTCUT.on(pixels, label) for pixels, label in zip(images[:TESTED_IMAGES], labels, strict=False)]
    tested = image_set("Crops with a planted tag, for testing", tagged, labels)
    run = tested.runs.filter(name=RUN_NAME).last() or start_run(
        name=RUN_NAME, dataset=tested, model=model, settings=RunSettings(MUTATIONS, seed=seed), user=user
    )
    finish(run.job, "Running the oracle on it")
    return run


def _zipped(images: Sequence[Pixels], labels: Sequence[int]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, (pixels, label) in enumerate(zip(images, labels, strict=False), 1):
            archive.writestr(f"{SUBJECTS[label]}/{number}.png", encode_png(pixels))
    return buffer.getvalue()
