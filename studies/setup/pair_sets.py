"""This module creates pair sets from an upload, an evaluation or an attack batch, and fills them in a worker."""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

from django.contrib.auth.models import User
from django.core.files import File
from django.db import transaction

from oracle.core.errors import InputError
from oracle.core.sars import SarsComponents
from oracle.models import Evaluation, Launch
from oracle.platform import storage
from oracle.platform.jobs import queue
from oracle.platform.jobs.leases import Lease
from oracle.platform.naming import unused_name
from oracle.platform.rereading import errors_in_form_words, storable
from oracle.platform.steps import Steps
from oracle.workbench.attack_batches import pictures_of, require_settled
from oracle.workbench.benches import rows_of
from oracle.workbench.scoring import batch_for
from studies.design.outside_pairs import OutsidePairs, OutsideRow, read_outside_pairs
from studies.models import OutsidePair, PairSet


def create_pair_set(
    *, name: str, files: Sequence["File[bytes]"], user: User | None, options: dict[str, Any] | None = None
) -> PairSet:
    with queue.for_uploads("pair-set", files) as job:
        return PairSet.objects.create(name=name, job=job, options=options or {}, created_by=user)


def from_evaluation(evaluation: Evaluation, user: User | None) -> PairSet:
    if not evaluation.has_pairs:
        raise InputError(f"{evaluation.name} has no attacked images.")
    with storage.open_stored(f"{evaluation.folder}/pairs.zip") as file:
        name = unused_name(PairSet.objects, f"Attacks: {evaluation.name}")
        return create_pair_set(name=name, files=[File(file, "pairs.zip")], user=user)


@transaction.atomic
def from_attack_batch(batch: Launch, user: User | None) -> PairSet:
    require_settled(batch)
    job = queue.enqueue("launch-pairs", {"launch": batch.pk}, urgent=True)
    name = unused_name(PairSet.objects, f"Pixel attacks: {batch.bench}")
    return PairSet.objects.create(name=name, job=job, created_by=user)


def read_upload(lease: Lease) -> None:
    pair_set, uploads = lease.job.pair_set, lease.chunk.payload["uploads"]
    if not pair_set.size:
        lease.announce("Reading the pairs")
        members = [storage.as_member(each) for each in uploads]
        with errors_in_form_words():
            found = read_outside_pairs(
                members, partial(_save_image, pair_set), storage.read, lease.report, **pair_set.options
            )
        pair_set.reading = storable(found.as_read)
        _store(pair_set, found, lease)


def take_attacks(lease: Lease) -> None:
    """Fill a pair set with a batch's attacks that changed their image.

    Only pairs that kept their label get masks, since only those can be asked about as the same decision.
    """
    pair_set, batch = lease.job.pair_set, batch_for(lease)
    about, rows, attacks = rows_of(batch.bench), [], batch.attacks.filter(l0__gt=0).defer("path", "features")
    names, total = dict(zip(about["image"], about["name"], strict=True)), attacks.count()
    for attack in attacks.iterator():
        pictures = pictures_of(attack)
        files = {"image": pictures.original(), "mutated_image": pictures.mutated()}
        term = SarsComponents(attack.l0, attack.l1, attack.l2, attack.dp).term(success=attack.success)
        numbers = {"strength": attack.l2, "sars_term": term, "dp": attack.dp, "success": float(attack.success)}
        if attack.iou is not None and attack.after == attack.before:
            files |= {"mask": pictures.mask, "mutated_mask": pictures.mutated_mask}
            numbers["iou"] = attack.iou
        texts = {"name": str(attack.number), "source": names[attack.image], "label": about["classes"][attack.truth]}
        texts |= {"model": batch.bench.model, "family": "adversarial", "mutation": "one-pixel"}
        kept = {role: _save_image(pair_set, data) for role, data in files.items()}
        rows.append(
            OutsideRow(attack.number, texts, kept, {key: value for key, value in numbers.items() if value is not None})
        )
        lease.report(len(rows), total)
        lease.run_urgent_chunks()
    if not rows:
        raise InputError("None of these attacks changed its image.")
    _store(pair_set, OutsidePairs(rows, []), lease)


def _save_image(pair_set: PairSet, data: bytes) -> str:
    digest = hashlib.sha256(data).hexdigest()
    return storage.save(f"{pair_set.folder}/{digest[:2]}/{digest}.png", data)


def _store(pair_set: PairSet, found: OutsidePairs, lease: Lease) -> None:
    pairs = [OutsidePair(pair_set=pair_set, files=row.files, numbers=row.numbers, **row.texts) for row in found.rows]
    if pair_set.size:  # an earlier attempt finished, and a study may already use its pairs
        return
    steps = Steps(lease)
    steps.begin("Storing the pairs", len(pairs))
    steps.delete(pair_set.pairs.all())  # any that an earlier attempt stored
    steps.create(pairs)
    with lease.writing():
        pair_set.size, pair_set.warnings = len(pairs), found.warnings
        pair_set.columns = list(dict.fromkeys(name for pair in pairs for name in pair.numbers))
        pair_set.save()
