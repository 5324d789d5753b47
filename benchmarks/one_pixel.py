"""This module times the one-pixel searches against SciPy's, and optionally times the workbench page.

Usage: python -m benchmarks.one_pixel [DATA] --json

DATA is labelled 28 x 28 grey images, such as Fashion-MNIST. Without it, scikit-learn's digits are enlarged to that.
"""

import io
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
from scipy import ndimage
from scipy.optimize import Bounds, differential_evolution
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from skops.io import dumps

from evalsite.cli.model_options import reading
from evalsite.cli.output import json_option, print_json, print_rows, seed_option
from oracle.core.imaging.images import Pixels
from oracle.core.numeric import Codes, Values
from oracle.core.readers.samples import sample_digits
from oracle.core.workbench.attacking import TreeVictim, attack_image
from oracle.core.workbench.evolution import Goal, as_change
from oracle.core.workbench.exact import search_exactly
from oracle.core.workbench.features import with_changes
from oracle.core.workbench.settings import SearchSettings
from oracle.engine.trees.importing import SavedTree
from oracle.engine.trees.training import read_training_set

ROWS = 10_000


def enlarged_digits(folder: Path) -> Path:
    """Write scikit-learn's digits, enlarged to 28 x 28 and repeated with small random shifts to make 10,000 images."""
    found, rng = np.load(io.BytesIO(sample_digits())), np.random.default_rng(0)
    large, chosen = ndimage.zoom(found["images"], (1, 3.5, 3.5), order=1), np.arange(ROWS) % len(found["labels"])
    images = np.stack([np.roll(large[at], rng.integers(-2, 3, 2), (0, 1)) for at in chosen])
    np.savez(folder / "digits.npz", images=images, labels=found["labels"][chosen])
    return folder / "digits.npz"


def by_scipy(judge: Callable[[Codes, Codes], Values], image: Pixels, goal: Goal, seed: int) -> bool:
    """Attack an image with SciPy's differential evolution, and return whether the attack succeeded.

    The search is vectorised, has the same population, iterations, strategy and cost as ours, and never stops early.
    """
    settings, rng = SearchSettings(), np.random.default_rng(seed)
    low, high = settings.box(image.shape)

    def cost(genes: Values, /) -> Any:
        pixels = np.minimum(genes.T.reshape(-1, 1, len(low)).astype(np.intp), high)
        return goal.cost(judge(*as_change(pixels, image.shape[1])))

    found = differential_evolution(
        cost,
        Bounds(low, high + 1),
        strategy="rand1bin",
        maxiter=settings.iterations,
        init=rng.uniform(low, high + 1, (settings.population, len(low))),
        recombination=1,
        tol=0,
        atol=-1,
        polish=False,
        vectorized=True,
        updating="deferred",
        rng=rng,
    )
    return bool(found.fun <= -1)


def searches(data: Path, count: int, seed: int) -> dict[str, Any]:
    with reading(data) as found:
        training_set = read_training_set([entry.label for entry in found.entries], found.read_at)
    rows = training_set.images.reshape(len(training_set.images), -1) / 255
    pipeline = make_pipeline(PCA(15, random_state=0), DecisionTreeClassifier(max_depth=8, random_state=seed))
    tree = SavedTree(
        "tree", dumps(pipeline.fit(rows[training_set.held_out :], training_set.targets[training_set.held_out :]))
    ).as_tree(white=1)

    def plainly(image: Pixels) -> Callable[[Codes, Codes], Values]:
        return lambda *change: pipeline.predict_proba(with_changes(image, *change).reshape(len(change[0]), -1) / 255)

    ways: dict[str, Callable[[int, Pixels, Goal], bool]] = {
        "ours": lambda at, image, goal: (
            next(attack_image(TreeVictim(tree), image, at, SearchSettings(exact=False, seed=seed))).success
        ),
        "scipy": lambda at, image, goal: by_scipy(plainly(image), image, goal, seed + at),
        "scipy_with_our_predictions": lambda at, image, goal: by_scipy(tree.judge(image), image, goal, seed + at),
        "exact": lambda at, image, goal: not search_exactly(tree, image, goal, SearchSettings()).is_safe,
    }
    times, successes = {name: [] for name in ways}, dict.fromkeys(ways, 0)  # type: ignore[var-annotated]
    for at, image in enumerate(training_set.images[: min(count, training_set.held_out)]):
        goal = Goal(int(tree.predict(image[None]).argmax()))
        for name, way in ways.items():  # alternate them, so that other load affects all alike
            began = time.perf_counter()
            successes[name] += way(at, image, goal)
            times[name].append(1000 * (time.perf_counter() - began))
    means = {name: round(float(np.mean(each)), 2) for name, each in times.items()}
    return {
        "speedup_over_scipy": round(means["scipy"] / means["ours"], 1),
        "exact_ms_per_image": means["exact"],
        "exact_slowest_ms": round(max(times["exact"]), 2),
        "images": len(times["ours"]),
        "shape": training_set.images.shape[1:],
        "ms_per_image": means,
        "successes": successes,
    }


@click.command()
@click.argument("data", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--images", default=100, help="Held-out images to attack.")
@click.option("--page", is_flag=True, help="Also time the page in Chromium: brushing, and a first result during a run.")
@seed_option
@json_option
def main(data: Path | None, images: int, page: bool, seed: int, as_json: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        data = data or enlarged_digits(Path(folder))
        result = searches(data, images, seed)
        if page:
            from benchmarks.workbench_page import time_the_page

            result |= time_the_page(data)
    print_json(result) if as_json else print_rows(result)


if __name__ == "__main__":
    main()
