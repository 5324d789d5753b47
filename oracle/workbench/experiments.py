"""This module starts workbench experiments and reads their results."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace

from django.contrib.auth.models import User
from django.db import transaction

from oracle.core.errors import InputError, require_choice
from oracle.core.workbench.experiments import Result
from oracle.core.workbench.settings import SWEEPS, SearchSettings, TreeSettings, require_few_enough
from oracle.models import Bench, Experiment
from oracle.platform import storage
from oracle.platform.jobs import queue
from oracle.platform.naming import unused_name
from oracle.workbench.benches import require_ready

MOST_MODELS = 8


def start_experiment(
    bench: Bench,
    *,
    name: str = "",
    sweep: str = "",
    values: Sequence[int] = (),
    others: Sequence[Bench] = (),
    images: int,
    settings: SearchSettings,
    user: User | None = None,
) -> Experiment:
    """Create and queue an experiment that sweeps a tree's setting, or compares `bench` with `others`.

    With neither `sweep` nor `others`, the experiment compares the classes and images of the workbench's own model.
    """
    others = [require_ready(each) for each in dict.fromkeys([bench, *others])][1:]
    values = list(dict.fromkeys(values)) if sweep else []
    if sweep and others:
        raise InputError("Either sweep a setting or compare workbenches, not both at once.")
    if sweep:
        swept_trees(bench, sweep, values)
    if mismatched := [each for each in others if each.dataset_id != bench.dataset_id]:
        raise InputError(f"{mismatched[0]} is on other images, so it cannot be compared.")
    if max(len(values), 1 + len(others)) > MOST_MODELS:
        raise InputError(f"An experiment takes up to {MOST_MODELS} models.")
    require_few_enough(images, settings)
    subject = SWEEPS[sweep] if sweep else "Models" if others else "Classes and images"
    plan = {"sweep": sweep, "values": values, "others": [each.pk for each in others], "images": images}
    with transaction.atomic():
        return Experiment.objects.create(
            name=name or unused_name(Experiment.objects, f"{subject}: {bench.dataset}"),
            job=queue.enqueue("experiment"),
            bench=bench,
            plan=plan | {"settings": asdict(settings)},
            created_by=user,
        )


def swept_trees(bench: Bench, sweep: str, values: Sequence[int]) -> dict[str, TreeSettings]:
    """Return the settings of one tree for each value of the swept setting, keyed by the tree's title."""
    title = SWEEPS[require_choice("setting to sweep", sweep, SWEEPS)]
    if not bench.training:
        raise InputError("Only a tree that was trained here has settings to sweep.")
    if sweep == "components" and bench.tree_settings.features != "pca":
        raise InputError("Only a tree on PCA has components.")
    if not values:
        raise InputError("Give the values to try, such as 2, 4, 6, 8.")
    return {f"{title} {value}": replace(bench.tree_settings, **{sweep: value}) for value in values}  # type: ignore[arg-type]


def result_of(experiment: Experiment) -> Result | None:
    return json.loads(storage.read(experiment.result_file)) if experiment.is_ready else None
