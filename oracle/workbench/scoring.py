"""This module scores an attack batch by SARS, as an evaluation with one group for each class."""

import numpy as np
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F

from oracle.core.errors import InputError
from oracle.core.robustness.attempts import AttackResults, Attempts
from oracle.core.robustness.results import evaluation_of
from oracle.models import Evaluation, Launch
from oracle.platform.jobs import queue
from oracle.platform.jobs.leases import Lease
from oracle.platform.naming import unused_name
from oracle.robustness.evaluations import store_result
from oracle.workbench.attack_batches import require_settled
from oracle.workbench.benches import rows_of


@transaction.atomic
def start_scoring(batch: Launch, user: User | None) -> Evaluation:
    require_settled(batch)
    if not batch.attacks.filter(truth=F("before")).exists():
        raise InputError("SARS counts only images that the model gets right, and none of these is one.")
    job = queue.enqueue("launch-score", {"launch": batch.pk}, urgent=True)
    name = unused_name(Evaluation.objects, f"Pixel attacks: {batch.bench}")
    return Evaluation.objects.create(name=name, job=job, created_by=user)


def batch_for(lease: Lease) -> Launch:
    """Return the attack batch that the leased job works on. Raise InputError if it has been deleted."""
    if batch := Launch.objects.filter(pk=lease.chunk.payload["launch"]).first():
        return batch
    raise InputError("The attacks have been deleted.")


def score(lease: Lease) -> None:
    batch = batch_for(lease)
    rows = rows_of(batch.bench)
    attacked = set(batch.attacks.values_list("image", flat=True))
    inputs = [at for at, position in enumerate(rows["image"]) if position in attacked]
    index_of = {rows["image"][at]: index for index, at in enumerate(inputs)}
    counted = batch.attacks.filter(truth=F("before")).values_list("image", "success", "l0", "l1", "l2", "dp")
    images, success, l0, l1, l2, dp = (np.array(column) for column in zip(*counted, strict=True))
    attack_results = AttackResults(
        [rows["name"][at] for at in inputs],
        [rows["classes"][rows["truth"][at]] for at in inputs],
        np.array([rows["truth"][at] == rows["predicted"][at] for at in inputs]),
        Attempts(np.array([index_of[image] for image in images]), success, l0, l1, l2, dp, l2),
        has_labels=batch.bench.fact("accuracy") is not None,
    )
    wrong = batch.attacks.count() - len(images)
    uncounted = f"Attacks on images that the model gets wrong have no SARS, and are left out: {wrong:,} of them."
    warnings = [uncounted] if wrong else []
    about = {"data": batch.bench.name, "search": batch.name}
    result = evaluation_of(attack_results, batch.settings.seed, warnings=warnings, also=(), **about)
    store_result(Evaluation.objects.get(job=lease.job), result, attack_results, None, lease)
