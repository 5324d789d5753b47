"""Rehearsing a study with simulated raters. It happens in a copy, so their answers never meet people's."""

import numpy as np
from django.contrib.auth.models import User
from django.db import transaction

from oracle import jobs
from oracle.core.errors import InputError
from oracle.leases import Lease
from oracle.models import Chunk, Job
from studies import rating
from studies.design.simulation import SimulatedRater, pair_quirk
from studies.design.task_sets import Kind
from studies.lifecycle import save_draft
from studies.models import Rater, Study

CARELESS_EVERY = 8
MOST_EXCLUDED_IN_A_ROW = 50


def start_simulation(study: Study, *, user: User | None, name: str = "") -> Study:
    design = {field: getattr(study, field) for field in Study.DESIGN}
    name = name or f"{study.name[:100]} (simulated)"
    copy = save_draft(Study(name=name, run=study.run, simulated=True, created_by=user, **design))
    with transaction.atomic():
        copy.job = Job.objects.create(kind="simulation")
        copy.state = Study.State.OPEN
        copy.save()
        jobs.add_chunks(copy.job, [Chunk()])
    return copy


def simulate_raters(lease: Lease) -> None:
    """Raters come one after another until every place is answered. One in eight answers at random."""
    study = lease.job.study
    lease.announce("Simulated raters are answering")
    with lease.writing():
        study.raters.all().delete()  # an earlier attempt's
        Study.objects.filter(pk=study.pk).update(state=Study.State.OPEN)
    rng = np.random.default_rng(study.seed)
    looks = {item.pk: item.iou + pair_quirk(at, study.seed) for at, item in enumerate(study.items.order_by("pk"))}
    needed, arrivals, excluded = study.places.count(), 0, 0
    while free := study.places.filter(trial=None).count():
        arrivals += 1
        behaviour = SimulatedRater.careless() if arrivals % CARELESS_EVERY == 0 else SimulatedRater.attentive(rng)
        with lease.writing(done=needed - free, size=needed):
            rater = rating.join(study, Rater.Origin.SIMULATED)
        _work_through(rater, behaviour, looks, rng, lease)
        excluded = excluded + 1 if Rater.objects.get(pk=rater.pk).excluded else 0
        if excluded == MOST_EXCLUDED_IN_A_ROW:
            raise InputError(f"{excluded} simulated raters in a row failed the checks. Lower the pass mark.")
    with lease.writing():
        Study.objects.filter(pk=study.pk).update(state=Study.State.CLOSED)


def _work_through(
    rater: Rater, behaviour: SimulatedRater, looks: dict[int, float], rng: np.random.Generator, lease: Lease
) -> None:
    step = rating.current_step(rater)
    while step.status in (rating.Status.TRIAL, rating.Status.BREAK):
        with lease.writing():
            if step.status == rating.Status.BREAK:
                step = rating.end_break(rater, go_on=True)
                continue
            trial = step.trials[0]
            if rater.study.exposure_ms:
                rating.start_exposure(rater, trial.number)
            choice = behaviour.answer(1 if trial.kind == Kind.IDENTICAL else looks[trial.item_id], rng)
            step = rating.answer(rater, trial.number, choice)
