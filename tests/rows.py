"""Database content for tests."""

import numpy as np
from django.core.files.base import ContentFile

from oracle import leases, storage
from oracle.core.images import encode_png
from oracle.core.model_spec import ModelSpec
from oracle.core.records import verdict_for
from oracle.core.settings import RunSettings
from oracle.datasets import create_dataset
from oracle.models import Job, Original, Pair, Run
from oracle.runs import start_run
from oracle.stored_models import add_weights
from studies import lifecycle, rating
from studies.design.checks import Choice
from studies.models import Study
from tests.files import pictures, png


def work():
    """Do what a worker does, in this process."""
    while chunk := leases.claim():
        leases.work_on(chunk)


def a_dataset(count=4):
    dataset = create_dataset(name="Photos", files=[ContentFile(d, n) for n, d in pictures(count).items()], user=None)
    work()
    dataset.refresh_from_db()
    return dataset


def a_model():
    from tests.networks import SMALL, small_weights  # torch takes seconds to import, and most callers need none

    weights = ContentFile(small_weights(), "small.safetensors")
    model = add_weights(name="Small", spec=ModelSpec(SMALL, size=32), weights=weights, user=None)
    work()
    model.refresh_from_db()
    return model


def a_queued_run(images=4, mutations=("blur", "rotation"), **settings):
    settings = RunSettings(mutations, **settings)
    return start_run(name="Run", dataset=a_dataset(images), model=a_model(), settings=settings)


def a_drawn_run(pairs=40):
    """Pairs with drawn masks, whose IoU rises evenly: studies need no model."""
    job = Job.objects.create(kind="run", state=Job.State.DONE)
    run = Run.objects.create(
        name="Drawn", job=job, model="secret-model", stored_settings=RunSettings(("blur",)).as_json()
    )
    before, after = (storage.save(f"{run.folder}/{seed}.png", png(seed)) for seed in (0, 1))
    original = Original.objects.create(
        run=run, source=0, name="a.png", label=0, label_name="a", confidence=1, image=before
    )
    for number in range(1, pairs + 1):
        mask = np.arange(1024).reshape(32, 32) < 1000 * number / (pairs + 1)
        iou = mask.sum() / 1000
        Pair.objects.create(
            **dict.fromkeys(("label", "missing_concepts", "new_concepts", "l0", "l1", "l2", "dp", "strength"), 0),
            run=run,
            number=number,
            original=original,
            mutation="blur",
            parameters={"kernel": 3},
            hunted=False,
            label_name="a",
            confidence=1,
            iou=iou,
            verdict=verdict_for(same_label=True, iou=iou, threshold=0.2),
            image=after,
            mask=encode_png(np.arange(1024).reshape(32, 32) < 1000),
            mutated_mask=encode_png(mask),
        )
    return run


def an_open_study(pairs=10, **design):
    design = {"set_size": 5, "raters_per_pair": 2, "identical_checks": 1, "repeat_checks": 1} | design
    study = lifecycle.save_draft(Study(name="Study", run=a_drawn_run(pairs), pairs=pairs, **design))
    lifecycle.move(study, Study.State.OPEN)
    return study


def attentive(trial):
    return Choice.YES if trial.kind == "identical" or trial.item.iou > 0.5 else Choice.NO


def answer_all(rater, choose=attentive, most=10_000):
    step = rating.current_step(rater)
    while step.trials and most:
        step, most = rating.answer(rater, step.trials[0].number, choose(step.trials[0])), most - 1
    return step
