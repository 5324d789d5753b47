"""This module simulates runs, to measure the coverage of paired intervals and how often slices stand out falsely."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import click
import numpy as np
import yaml
from scipy.special import expit, logit

from evalsite.cli.output import json_option, print_json
from oracle.core.audits import measures
from oracle.core.audits.audit import PairRow
from oracle.core.audits.facets import facets_of
from oracle.core.audits.slices import standouts
from oracle.core.numeric import Values
from oracle.core.runs.summary import Outcome

THRESHOLD = 0.4
MUTATIONS = ("blur", "brightness", "contrast", "rotation", "scale", "translation", "shear", "noise", "jpeg", "fog")
COMPARED = (measures.CONFIRMED, measures.LABEL_CHANGES, measures.IOU)


@dataclass(frozen=True)
class World:
    """A world has two models' typical defect rates. `spread` is the deviation of an image's log-odds in both."""

    images: int
    pairs: int  # for each image
    before: float
    after: float
    spread: float

    def __str__(self) -> str:
        return f"{self.images} images × {self.pairs}, {self.before:.0%} to {self.after:.0%}, spread {self.spread:g}"

    def runs(self, rng: np.random.Generator, harder: Values | float = 0) -> Iterator[list[PairRow]]:
        """Yield both models' pairs. `harder` is added to each image's log-odds of a defect."""
        shape = self.images, self.pairs
        image, pair = self.spread * rng.normal(size=(self.images, 1)), rng.normal(size=shape)
        for rate, changes in ((self.before, 0.1), (self.after, 0.15)):
            difficulty = image + 0.5 * self.spread * rng.normal(size=(self.images, 1)) + pair
            is_defect = rng.random(shape) < expit(logit(rate) + difficulty + np.reshape(harder, (-1, 1)))
            is_kept = rng.random(shape) > expit(logit(changes) + difficulty / 2)
            ious = np.where(is_defect, THRESHOLD * rng.random(shape), 1 - 0.6 * expit(difficulty - 1))
            yield [
                PairRow(
                    0,
                    "",
                    {},
                    Outcome(
                        at,
                        MUTATIONS[own],
                        "",
                        bool(is_kept[at, own]),
                        float(ious[at, own]),
                        False,
                        bool(is_defect[at, own]),
                    ),
                )
                for at, own in np.ndindex(shape)
            ]


WORLDS = (
    World(20, 3, 0.2, 0.3, 1),
    World(30, 10, 0.1, 0.1, 2),
    World(60, 1, 0.1, 0.2, 1),
    World(60, 5, 0.02, 0.06, 1),
    World(100, 4, 0.8, 0.03, 1),
    World(100, 10, 0.05, 0.1, 2),
    World(300, 4, 0.01, 0.01, 1),
    World(20, 3, 0.01, 0.01, 1),
)


def coverage(world: World, trials: int, seed: int = 0) -> dict[str, float]:
    """Return how often each interval holds the difference in a very large run, beside one that ignores the images."""
    rng = np.random.default_rng(seed)
    everything = list(replace(world, images=400_000 // world.pairs).runs(rng))
    truth = {each: each.change(everything[0], everything[1], THRESHOLD).difference.value or 0 for each in COMPARED}
    held: dict[str, list[bool]] = {}
    for _ in range(trials):
        before, after = world.runs(rng)
        apart = [
            [replace(row, outcome=row.outcome._replace(source=at)) for at, row in enumerate(own)]
            for own in (before, after)
        ]
        found = {each.name: (each, each.change(before, after, THRESHOLD)) for each in COMPARED}
        found["if_pairs_were_independent"] = (
            measures.CONFIRMED,
            measures.CONFIRMED.change(apart[0], apart[1], THRESHOLD),
        )
        for name, (measure, change) in found.items():
            low, high = change.difference.ci or (1, -1)
            held.setdefault(name, []).append(low <= truth[measure] <= high)
    return {name: float(np.mean(each)) for name, each in held.items()}


def slicing(world: World, trials: int, harder: float = 0, seed: int = 0) -> dict[str, float]:
    """Slice by ten columns of 2 to 20 random values. With `harder`, a fifth of the images have higher log-odds."""
    rng, flagged, first, tests = np.random.default_rng(seed), [], [], []
    for _ in range(trials):
        values = rng.integers((5, 2, 2, 3, 3, 5, 8, 10, 12, 20), size=(world.images, 10))
        columns = [{f"c{at}": f"v{value}" for at, value in enumerate(own)} for own in values]
        rows = [
            replace(row, columns=columns[row.outcome.source])
            for row in next(world.runs(rng, harder * (values[:, 0] == 0)))
        ]
        found, tried = standouts(rows, facets_of(rows).values(), THRESHOLD, 1)
        flagged.append(bool(found))
        first.append([(each.by, each.slice) for each in found] == [("c0", "v0")])
        tests.append(tried)
    return {"tests": float(np.mean(tests)), "any_stands_out": float(np.mean(flagged))} | (
        {"planted_ranks_first": float(np.mean(first))} if harder else {}
    )


@click.command()
@click.option("--trials", default=1_000, show_default=True)
@json_option
def main(trials: int, as_json: bool) -> None:
    """Simulate runs whose true differences and slices are known."""
    result: dict[str, Any] = {
        "coverage": {str(world): coverage(world, trials) for world in WORLDS},
        "no_slice_is_worse": {str(world): slicing(world, trials // 2) for world in WORLDS[1:-1]},
        "one_slice_is_worse": {str(world): slicing(world, trials // 2, harder=2) for world in WORLDS[5:7]},
    }
    print_json(result) if as_json else click.echo(yaml.dump(result, sort_keys=False, allow_unicode=True))


if __name__ == "__main__":
    main()
