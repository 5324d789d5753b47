"""This module runs the chunks of an oracle run in a worker, and the repair of a run's model."""

import time
from collections.abc import Container, Iterable
from dataclasses import asdict
from functools import cache

from django.conf import settings

from oracle.core.audits.repair import as_stored
from oracle.core.errors import InputError
from oracle.core.model_spec import ModelSpec
from oracle.core.runs.plan import ImageTask, control_sources, cutoff_sources, remaining_tasks
from oracle.core.runs.reliance import Cutoff
from oracle.core.runs.run_folder import StoredPair
from oracle.engine.devices import pick_device
from oracle.engine.models.classifier import Classifier
from oracle.engine.models.loading import load_classifier
from oracle.engine.models.weights import write_weights
from oracle.engine.repair.auditing import Auditor
from oracle.engine.repair.repairing import repair
from oracle.engine.runs.runner import Runner
from oracle.inputs.image_sets import image_set_of
from oracle.inputs.jobs import check_and_save, load_stored
from oracle.models import Dataset, Run, SourceImage, StoredModel
from oracle.platform import storage
from oracle.platform.jobs import queue
from oracle.platform.jobs.leases import Lease
from oracle.runs import lost_images
from oracle.runs.confirmation import unasked_defects
from oracle.runs.findings import outcomes_of
from oracle.runs.pair_store import answer_columns, store_pairs, whole_record
from oracle.runs.repairs import settings_in
from oracle.runs.start import round_chunks, take_over_chunks, tasks_of

STORE_EVERY_SECONDS = 1.0

# Loading a model takes seconds, so the latest run's runner is kept for that run's next chunk.
_loaded: dict[object, Runner] = {}


def work_on_run(lease: Lease) -> None:
    """Run one chunk: make or confirm its pairs or, for a review chunk, add a round or finish with the mask checks.

    If an image turns out to be lost, the chunk goes on without the set's lost images.
    """
    run = lease.job.run
    try:
        _work(run, lease, lost=())
    except storage.LostFileError as error:
        if not (lost := lost_images.lost_sources(run, error)):
            raise
        _work(run, lease, lost)
        lost_images.note_images(run, lost.values(), lease)


def _work(run: Run, lease: Lease, lost: Container[int]) -> None:
    if "tasks" in lease.chunk.payload:
        _make_pairs(run, lease, lost)
    elif "confirm" in lease.chunk.payload:
        _confirm_pairs(run, lease, lost)
    elif not _add_round(run, lease):
        _check_masks(run, lease, lost)
        unload()


def repair_model(lease: Lease) -> None:
    model, asked = StoredModel.objects.get(job=lease.job), lease.chunk.payload
    run, clean = (
        Run.objects.get(pk=model.repaired_after_id or 0),
        Dataset.objects.filter(pk=asked["clean"] or 0).first(),
    )
    if asked["clean"] and not clean:
        raise InputError("The set of clean images has been deleted.")
    unload()
    lease.announce("Loading the model")
    images = image_set_of(Dataset.objects.get(pk=model.trained_on_id or 0))
    auditor = Auditor(run.model, images, pick_device(settings.DEVICE), {}, lease.stages())
    found = repair(_classifier_of(run), auditor, settings_in(asked["settings"]), image_set_of(clean) if clean else None)
    storage.save(model.repair_file, as_stored(found.exporter))
    storage.save(model.weights, write_weights(found.model))
    model.repair, model.classes = found.exporter.publication.numbers(), list(found.model.classes)
    check_and_save(model, lease)


def unload() -> None:
    while _loaded:
        _loaded.popitem()[1].close()


def _make_pairs(run: Run, lease: Lease, lost: Container[int]) -> None:
    runner = _runner_for(run, lease, lost)
    if runner.batch_size > 1:
        take_over_chunks(lease, runner.batch_size)
    tasks = [task for task in _remaining_tasks(run, tasks_of(lease.chunk)) if task.source not in lost]
    images = _images(run, (task.source for task in tasks))
    cutoff = _cutoff_for(run, runner, lease, lost)
    describe = runner.details(
        SourceImage.objects.filter(dataset=run.dataset_id).order_by().values_list("label", flat=True).distinct()
    )
    details_of = cache(lambda image: describe(storage.read(image.file), image.label, image.columns))
    lease.announce("Making pairs")
    done = lease.chunk.size - sum(len(task.pairs) for task in tasks)
    waiting: list[StoredPair] = []
    stored_at = time.monotonic()
    for pair in runner.pairs(tasks, lambda source: storage.read(images[source].file), cutoff):
        image = images[pair.original.source]
        waiting.append(StoredPair(pair, image.name, image.label, details_of(image)))
        done += 1
        if done == lease.chunk.size or time.monotonic() - stored_at > STORE_EVERY_SECONDS:
            store_pairs(run, waiting, lease, done=done)
            waiting, stored_at = [], time.monotonic()
            lease.yield_to_urgent()


def _confirm_pairs(run: Run, lease: Lease, lost: Container[int]) -> None:
    waiting = unasked_defects(run).filter(number__in=lease.chunk.payload["confirm"]).select_related("original")
    runner = _runner_for(run, lease, lost)
    cutoff = _cutoff_for(run, runner, lease, lost)
    lease.announce("Asking the model about hidden defects")
    pairs, unreadable = [], []
    for row in waiting:
        try:
            pairs.append(whole_record(row))
        except storage.LostFileError:
            unreadable.append(row.number)
    if unreadable:
        lost_images.note_unasked_pairs(run, unreadable, lease)
    for done, pair in enumerate(runner.confirm(pairs, cutoff), lease.chunk.size - len(pairs) + 1):
        with lease.writing(done=done):
            run.pairs.filter(number=pair.number).update(**answer_columns(pair))
        lease.yield_to_urgent()
    if not unasked_defects(run).exists():
        unload()


def _cutoff_for(run: Run, runner: Runner, lease: Lease, lost: Container[int]) -> Cutoff:
    """Return the run's cutoff, and run its control first if it has none. The first worker to finish sets it for all."""
    while (cutoff := run.cutoff) is None:
        lease.announce("Running the control")
        planned = cutoff_sources(_source_count(run), run.settings)
        sources = [at for at in planned if at not in lost] or planned  # with none left, fail with one's name
        files = {source: storage.read(image.file) for source, image in _images(run, sources).items()}
        found = runner.cutoff(sources, files.__getitem__)
        with lease.writing():
            Run.objects.filter(pk=run.pk, stored_cutoff__isnull=True).update(stored_cutoff=asdict(found))
        run.refresh_from_db(fields=["stored_cutoff"])
    return cutoff


def _remaining_tasks(run: Run, tasks: list[ImageTask]) -> list[ImageTask]:
    """Return the tasks without the pairs that an earlier attempt at this chunk already stored."""
    numbers = [pair.number for task in tasks for pair in task.pairs]
    made = set(run.pairs.filter(number__range=(min(numbers), max(numbers))).values_list("number", flat=True))
    return remaining_tasks(tasks, made)


def _add_round(run: Run, lease: Lease) -> bool:
    """Queue another round if the run's quota is not full and its budget is not spent. Return whether it goes on."""
    quota = run.settings.quota
    if lease.job.chunks.filter(stage__gt=lease.chunk.stage).exists():  # an earlier attempt added the round
        return True
    if not quota or quota.is_full((pair.same_label, pair.iou) for pair in outcomes_of(run)):
        return False
    chunks = round_chunks(_source_count(run), run.settings, lease.chunk.payload["review"] + 1)
    with lease.writing():
        queue.add_chunks(lease.job, chunks)
    return bool(chunks)


def _check_masks(run: Run, lease: Lease, lost: Container[int]) -> None:
    sources = [at for at in control_sources(_source_count(run), run.pairs.count(), run.settings) if at not in lost]
    images, runner = _images(run, sources), _runner_for(run, lease, lost)
    lease.announce("Checking the masks against the model")
    records = []
    for record in runner.controls(sources, lambda source: storage.read(images[source].file)):
        records.append(asdict(record))
        lease.report(0, 0)
    with lease.writing():
        Run.objects.filter(pk=run.pk).update(controls=records)


def _source_count(run: Run) -> int:
    return SourceImage.objects.filter(dataset=run.dataset_id).count()


def _images(run: Run, sources: Iterable[int]) -> dict[int, SourceImage]:
    return {image.position: image for image in SourceImage.objects.filter(dataset=run.dataset_id, position__in=sources)}


def _classifier_of(run: Run) -> Classifier:
    return load_stored(run.stored_model) if run.stored_model else load_classifier(ModelSpec(run.model))


def _runner_for(run: Run, lease: Lease, lost: Container[int]) -> Runner:
    key = run.pk, run.created_at, run.settings.threshold  # the threshold may change while a run is cancelled
    if key not in _loaded:
        unload()
        lease.announce("Loading the model")
        styles = {image.name: storage.read(image.file) for image in run.styles.images.all()} if run.styles else None
        _loaded[key] = Runner(_classifier_of(run), run.settings, pick_device(settings.DEVICE), styles=styles)
    run.settings.require_calibration_to_fit(_loaded[key].facts.method)
    if not run.facts:
        lease.announce("Checking the model against the labels")
        _, labels, files = run.dataset.sources() if run.dataset else ((), (), ())
        readable = ["" if at in lost else label for at, label in enumerate(labels)]
        check = _loaded[key].check_labels(readable, lambda source: storage.read(files[source]))
        provenance = _loaded[key].provenance(image_set_of(run.dataset).digest if run.dataset else "").as_json()
        with lease.writing():
            Run.objects.filter(pk=run.pk, stored_provenance__isnull=True).update(  # unless another worker has
                facts=asdict(_loaded[key].facts),
                stored_label_check=check and check.as_json(),
                stored_provenance=provenance,
            )
        run.refresh_from_db(fields=["facts"])
    return _loaded[key]
