"""This module rehearses a study with simulated raters. They rate a copy, so their answers never mix with people's."""

import numpy as np
from django.contrib.auth.models import User
from django.db import transaction

from oracle.core.errors import InputError
from oracle.platform.jobs import queue, waiting
from oracle.platform.jobs.leases import Lease
from oracle.platform.naming import unused_name
from oracle.platform.steps import Steps
from oracle.platform.transactions import queued_transaction
from studies.design.checks import Kind
from studies.design.simulation import CARELESS, Crowd, SimulatedRater, look_of
from studies.models import Rater, Study, Trial
from studies.rating import actions, joining
from studies.rating.steps import Status, Step
from studies.setup.drafting import copy_of

CARELESS_EVERY = 8
MOST_LOST_IN_A_ROW = 50
ANSWERS_AT_A_TIME = 10  # answers in one transaction; few, so that another study's raters do not wait long


def start_simulation(
    study: Study, *, user: User | None, name: str = "", seed: int = 0, patience: float | None = None
) -> Study:
    name = name or unused_name(Study.objects, f"{study.name[:100]} (simulated)")
    copy = copy_of(study, patience=patience, name=name, simulated=True, created_by=user)
    with transaction.atomic():
        copy.job, copy.state = queue.enqueue("simulation", {"seed": seed}), Study.State.OPEN
        copy.save(update_fields=["job", "state"])
    return copy


def simulate_raters(lease: Lease) -> None:
    """Add simulated raters one at a time until the study is full. One in eight turns careless after practice."""
    if copying := lease.job.study.change_job:
        waiting.wait_for(copying)
        waiting.require_success(copying)
    study, crowd = Study.objects.get(job=lease.job), Crowd()
    lease.announce("Simulated raters are answering")
    Steps(lease).delete(Trial.objects.filter(rater__study=study))  # clear whatever an earlier attempt left
    with lease.writing():
        study.raters.all().delete()
        study.log.all().delete()
        study.places.filter(item__planned=False).delete()
        Study.objects.filter(pk=study.pk).update(state=Study.State.OPEN, rounds=0, stop={})
    rng = np.random.default_rng([study.design.sample.seed, lease.chunk.payload["seed"]])
    ids, likeness = zip(*study.sampled.order_by("number").values_list("pk", "likeness"), strict=True)
    looks = dict(zip(ids, crowd.looks(likeness, rng).tolist(), strict=True))
    # Seeding with the exposure gives a timed version of the study different raters, to whom the pairs look the same.
    rng = np.random.default_rng([int(rng.integers(2**31)), study.design.task.exposure_ms])
    lost = 0
    while True:
        lease.run_urgent_chunks()
        with lease.writing(done=study.places.exclude(trial=None).count(), size=study.places.count()):
            pass
        try:
            rater = joining.join(study, Rater.Origin.SIMULATED)
        except joining.NoRoomError:
            break
        cycle, is_careful = divmod(rater.number, CARELESS_EVERY)
        careful = crowd.rater(rng)
        later = careful if is_careful else list(CARELESS.values())[(cycle - 1) % len(CARELESS)]
        _work_through(rater, careful, later, looks, rng, lease)
        lost = 0 if study.places.filter(trial__rater=rater).exists() else lost + 1
        if lost == MOST_LOST_IN_A_ROW:
            raise InputError(f"{lost} simulated raters in a row failed the practice or the checks. Ease the marks.")
    with lease.writing():
        Study.objects.filter(pk=study.pk).update(state=Study.State.CLOSED)


def _work_through(
    rater: Rater,
    in_practice: SimulatedRater,
    later: SimulatedRater,
    looks: dict[int, float],
    rng: np.random.Generator,
    lease: Lease,
) -> None:
    """Take one rater through the whole study, answering as `in_practice` during practice and as `later` afterwards."""
    design, question = rater.design, rater.design.question

    def respond(trial: Trial) -> Step:
        behaviour, kind = in_practice if trial.practice else later, Kind(trial.kind)
        if kind == Kind.INSTRUCTED:
            return actions.answer(rater, trial.number, behaviour.obeys(question, trial.expected, rng))
        if design.task.exposure_ms:
            actions.start_exposure(rater, trial.number)
        known = [trial.expected] if trial.expected else []
        look = look_of(question, kind, trial.expected, swapped=trial.swapped) if known else looks[trial.item_id]
        [choice] = question.simulate(behaviour, [look], [trial.swapped], rng, known)
        return actions.answer(rater, trial.number, question.response_for(choice, swapped=trial.swapped))

    step = actions.begin(rater)
    while step.status != Status.DONE:
        if step.status != Status.TRIAL:
            step = actions.end_break(rater, go_on=step.status == Status.BREAK)
        else:
            with queued_transaction(), lease.writing():
                for _ in range(min(ANSWERS_AT_A_TIME, step.total - step.done - 1)):
                    step = respond(step.trials[0])
            # This answer stays outside the transaction, since a block's last answer may start a curve fit.
            step = respond(step.trials[0])
