"""Database content for tests."""

import io
from collections import Counter
from datetime import timedelta

import numpy as np
from django.core.files.base import ContentFile
from django.utils import timezone

from oracle.core.imaging.images import encode_png
from oracle.core.model_spec import ModelSpec
from oracle.core.readers.samples import sample_digits
from oracle.core.runs.records import verdict_for
from oracle.core.runs.settings import RunSettings
from oracle.core.workbench.settings import TreeSettings
from oracle.inputs.image_sets import create_dataset
from oracle.inputs.stored_models import add_weights
from oracle.models import Job, Original, Pair, Run
from oracle.platform import storage
from oracle.platform.jobs import leases
from oracle.runs.start import start_run
from oracle.workbench.benches import create_bench
from studies.design.questions import Response
from studies.design.spec import LISTS, Design
from studies.models import Rater, Study
from studies.rating import actions, joining
from studies.results.tallies import counted_trials
from studies.setup import lifecycle
from studies.setup.drafting import save_draft
from tests.support.files import pictures, png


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
    from tests.support.networks import (
        SMALL,
        small_weights,  # torch takes seconds to import, and most callers need none
    )

    weights = ContentFile(small_weights(), "small.safetensors")
    model = add_weights(name="Small", spec=ModelSpec(SMALL, size=32), weights=weights, user=None)
    work()
    model.refresh_from_db()
    return model


def a_bench(images=None, **options):
    """A tree on scikit-learn's digits."""
    buffer = io.BytesIO()
    np.savez(buffer, **{name: values[:images] for name, values in np.load(io.BytesIO(sample_digits())).items()})
    dataset = create_dataset(name="Digits", files=[ContentFile(buffer.getvalue(), "digits.npz")], user=None)
    bench = create_bench(dataset=finished(dataset), model=TreeSettings(), **options)
    return finished(bench)


def finished(thing):
    """By this process, or by a live site's worker if that was quicker."""
    while Job.objects.get(pk=thing.job_id).is_active:
        work()
    thing.refresh_from_db()
    return thing


def a_queued_run(images=4, mutations=("blur", "rotation"), **settings):
    settings = RunSettings(mutations, **settings)
    return start_run(name="Run", dataset=a_dataset(images), model=a_model(), settings=settings)


def a_drawn_run(pairs=40, *, model="secret-model", mutations=("blur",), **settings):
    """Pairs with drawn masks, whose IoU rises evenly: studies need no model."""
    job = Job.objects.create(kind="run", state=Job.State.DONE)
    run = Run.objects.create(
        name="Drawn", job=job, model=model, stored_settings=RunSettings(mutations, **settings).as_json()
    )
    before, after = (storage.save(f"{run.folder}/{seed}.png", png(seed)) for seed in (0, 1))
    original = Original.objects.create(
        run=run, source=0, name="a.png", label=0, label_name="a", confidence=1, image=before
    )
    for number in range(1, pairs + 1):
        mask = np.arange(1024).reshape(32, 32) < 1000 * number / (pairs + 1)
        iou = mask.sum() / 1000
        Pair.objects.create(
            **dict.fromkeys(("label", "missing_concepts", "new_concepts", "l0", "l1", "l2", "dp"), 0),
            run=run,
            number=number,
            original=original,
            mutation=mutations[number % len(mutations)],
            strength=1 - iou,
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


SMALL_STUDY = {
    "task": {"block_size": 5, "raters_per_pair": 2, "practice_trials": 0, "closing_questions": ()},
    "checks": {"identical": 1, "disjoint": 1, "repeat": 1},
}


def a_design(**settings):
    """Each setting is named without its section."""
    sections = {key: section for (section, key), _, _ in Design().settings() if key not in LISTS}
    layers = [{sections[key]: {key: value}} if key in sections else {key: value} for key, value in settings.items()]
    return Design.of(SMALL_STUDY, *layers)


def a_draft(pairs=10, **settings):
    return save_draft(Study(name="Study"), a_design(pairs=pairs, **settings), runs=[a_drawn_run(pairs)])


def an_open_study(pairs=10, **settings):
    study = a_draft(pairs, **settings)
    lifecycle.move(study, Study.State.OPEN)
    return study


def a_rater(study, **options):
    rater = joining.join(study, **options)
    actions.begin(rater)
    return rater


def attentive(trial):
    if trial.expected:
        return trial.expected
    return Response.YES if trial.item.likeness > 0.5 else Response.NO


def always(response):
    return lambda trial: Response(response)


def answer_all(rater, choose=attentive, most=10_000):
    step = actions.begin(rater)
    while step.trials and most:
        if rater.design.task.exposure_ms:
            actions.start_exposure(rater, step.trials[0].number)
        step, most = actions.answer(rater, step.trials[0].number, choose(step.trials[0])), most - 1
    return step


def leave(rater):
    Rater.objects.filter(pk=rater.pk).exclude(leased_until=None).update(leased_until=timezone.now() - timedelta(1))


def fill(study):
    while joining.refusal(study) is None:
        answer_all(joining.join(study))


def assert_exactly_full(study):
    raters = study.design.task.raters_per_pair
    counted = list(counted_trials(study).values_list("item", "rater", "swapped"))
    assert len({(item, rater) for item, rater, _ in counted}) == len(counted)
    assert list(Counter(item for item, _, _ in counted).values()) == [raters] * study.pairs
    assert set(Counter((item, side) for item, _, side in counted).values()) <= {raters // 2, -(-raters // 2)}
    assert not study.places.filter(trial__rater__excluded=True).exists()


def form_values(form):
    """What a browser would send for a form that nobody has touched."""
    return {field.name: field.value() for field in form if field.value() is not None and field.value() is not False}
