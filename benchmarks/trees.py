"""This module runs the workbench's experiments on trees that differ in depth, minimum split or maximum features.

Usage: python -m benchmarks.trees DATA --json
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import yaml

from evalsite.cli.model_options import reading
from evalsite.cli.output import json_option, print_json, seed_option
from oracle.core.readers.classes import spread_over_groups
from oracle.core.workbench.attacking import TreeVictim
from oracle.core.workbench.experiments import Subject, attack_all, summarise
from oracle.core.workbench.settings import SearchSettings, TreeSettings
from oracle.engine.trees.training import read_training_set, tree_split

UNLIMITED = TreeSettings(components=40, depth=None)
SWEEPS = {
    "depth": {value: TreeSettings(depth=value) for value in (2, 4, 6, 8)},
    "min_split": {value: replace(UNLIMITED, min_split=value) for value in (2, 5, 10, 20)},
    "max_features": {value: replace(UNLIMITED, max_features=value) for value in (2, 5, 10, 40)},
}


def _figures(model: dict[str, Any]) -> dict[str, Any]:
    return {
        **{name: model[name]["value"] for name in ("accuracy", "breach", "impact")},
        **{name: model["exact"][name] for name in ("weak", "missed")},
        "classes_differ_p": model["classes_differ_p"],
        "breach_by_class": {name: each["breach"][-1] for name, each in model["classes"].items()},
    }


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--sweep", "sweeps", type=click.Choice(list(SWEEPS)), multiple=True, default=list(SWEEPS))
@click.option("--images", default=1000, help="Held-out images to attack.")
@seed_option
@json_option
def main(data: Path, sweeps: tuple[str, ...], images: int, seed: int, as_json: bool) -> None:
    with reading(data) as found:
        labels = [entry.label for entry in found.entries]
        training_set = read_training_set(labels, found.read_at)
        chosen = spread_over_groups(tree_split(labels)[0], labels, images, seed)
        subjects = [Subject(at, found.entries[at].name, labels[at], found.read_at(at)) for at in chosen]
    search, result = SearchSettings(seed=seed), {}
    for sweep in sweeps:
        tested = []
        for value, settings in SWEEPS[sweep].items():
            tree = training_set.train(replace(settings, seed=seed))
            truth = np.array([tree.classes.index(each.label) for each in subjects])
            tested.append(attack_all(str(value), TreeVictim(tree), subjects, truth, search))
        summary = summarise(tested, subjects, search)
        trees = {each["title"]: _figures(each) for each in summary["models"]}
        result[sweep] = {"images": summary["images"], "trees_differ_p": summary["models_differ_p"], "trees": trees}
    print_json(result) if as_json else click.echo(yaml.safe_dump(result, sort_keys=False))


if __name__ == "__main__":
    main()
