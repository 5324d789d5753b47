"""This job runs an experiment: it attacks the same images on each model, and stores the comparison."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import numpy as np

from oracle.core.errors import InputError
from oracle.core.provenance import Provenance, digest_of
from oracle.core.readers.classes import spread_over_groups
from oracle.core.workbench.attacking import TreeVictim, Victim
from oracle.core.workbench.experiments import Subject, Tested, attack_all, attacks_csv, summarise
from oracle.core.workbench.features import Projection
from oracle.core.workbench.settings import SearchSettings
from oracle.inputs.image_sets import image_set_of
from oracle.models import Bench, Experiment
from oracle.platform import storage
from oracle.platform.jobs.leases import Lease
from oracle.workbench.benches import rows_of
from oracle.workbench.experiments import swept_trees
from oracle.workbench.jobs.benches import progress_of, training_set_for, victim_of

if TYPE_CHECKING:
    from oracle.engine.pixel_victim import NetworkVictim


def run_experiment(lease: Lease) -> None:
    experiment = Experiment.objects.select_related("bench__dataset").get(job=lease.job)
    bench, plan, settings = experiment.bench, experiment.plan, SearchSettings(**experiment.plan["settings"])
    benches = [bench, *Bench.objects.filter(pk__in=plan["others"]).order_by("pk")]
    if len(benches) <= len(plan["others"]):
        raise InputError("One of the workbenches to compare has been deleted.")
    surveys = {each: rows_of(each) for each in benches}
    truths = {each: dict(zip(rows["image"], rows["truth"], strict=True)) for each, rows in surveys.items()}
    shared = sorted(set.intersection(*map(set, truths.values())))
    if not shared:
        raise InputError("These workbenches have no image in common. Make them again with their training images.")
    names, _, files = bench.dataset.sources()
    labels = [surveys[bench]["classes"][truths[bench][at]] if at in truths[bench] else "" for at in range(len(names))]
    subjects = [
        Subject(at, names[at], labels[at], storage.read(files[at]))
        for at in spread_over_groups(shared, labels, plan["images"], settings.seed)
    ]

    warnings = [f"Only {len(shared):,} images are there to draw from."] if len(shared) < plan["images"] else []
    warnings += [
        f"The images include those that “{each}” was trained on." for each in benches if each.with_training_images
    ]
    tested: list[Tested] = []
    provenance, data = {}, image_set_of(bench.dataset).digest
    report, total = progress_of(lease), len(subjects) * max(len(plan["values"]), len(benches))

    def on_step(done: int) -> None:
        report(len(tested) * len(subjects) + done, total)

    for title, owner, victim in _models(benches, plan["sweep"], plan["values"], warnings, lease):
        lease.announce(f"Attacking {title}"[:80])
        truth = np.array([truths[owner][each.position] for each in subjects])
        tested.append(attack_all(title, victim, subjects, truth, settings, on_step))
        provenance[title] = _provenance(victim, data).as_json()

    result = summarise(
        tested, subjects, settings, data=bench.dataset.name, model=bench.model, warnings=warnings, provenance=provenance
    )
    storage.save(f"{experiment.folder}/attacks.csv", "".join(attacks_csv(tested, subjects)).encode())
    storage.save(experiment.result_file, json.dumps(result, allow_nan=False).encode())
    with lease.writing():
        Experiment.objects.filter(pk=experiment.pk).update(is_ready=True)


def _provenance(victim: Victim, data: str) -> Provenance:
    if not isinstance(victim, TreeVictim):
        return cast("NetworkVictim", victim).provenance(data)
    values = victim.tree.children, victim.tree.feature, victim.tree.threshold, victim.tree.probabilities
    return Provenance.here(weights=digest_of(each.tobytes() for each in values), data=data)


def _models(
    benches: list[Bench], sweep: str, values: list[int], warnings: list[str], lease: Lease
) -> Iterator[tuple[str, Bench, Victim]]:
    """Yield the title, workbench and model of each model to attack. A sweep trains its trees and may add warnings."""
    if not sweep:
        titles = [each.name.removesuffix(f" on {each.dataset}") for each in benches]
        for title, each in zip(titles, benches, strict=True):
            yield f"{title} ({each.pk})" if titles.count(title) > 1 else title, each, victim_of(each)
        return
    training_set = training_set_for(benches[0], lease)
    for title, settings in swept_trees(benches[0], sweep, values).items():
        tree = training_set.train(settings)
        if isinstance(tree.features, Projection) and (settings.max_features or 0) > settings.components:
            warnings.append(f"“{title}” has only {settings.components} components, and tries them all at each split.")
        yield title, benches[0], TreeVictim(tree)
