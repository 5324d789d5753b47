"""This module runs the same attacks on several models, and follows them over iterations by model, class and image."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc

from oracle.core.estimate import clustered_share, share
from oracle.core.numeric import Codes
from oracle.core.readers.classes import class_order
from oracle.core.readers.tables import csv_lines
from oracle.core.workbench.attacking import Victim, attack_image
from oracle.core.workbench.rates import RATES, measure, six_rates
from oracle.core.workbench.settings import FORMAT_VERSION, SearchSettings

MOST_IMAGES_DRAWN, SHUFFLES = 100, 9_999

Result = dict[str, Any]


@dataclass(frozen=True)
class Subject:
    """A subject is one image file that an experiment attacks."""

    position: int
    name: str
    label: str
    data: bytes


@dataclass(frozen=True)
class Tested:
    """This record holds one model's labels for every image, attack and iteration of an experiment."""

    title: str
    classes: Sequence[str]
    truth: Codes  # (images,)
    before: Codes
    labels: Codes  # (images, attacks, iterations + 1)
    weak_pixels: Codes | None

    def at(self, iteration: int) -> tuple[Codes, Codes, Codes, Codes]:
        """Return each attack's true label, label before, label after `iteration`, and image index."""
        images = np.repeat(np.arange(len(self.truth)), self.labels.shape[1])
        return self.truth[images], self.before[images], self.labels[:, :, iteration].ravel(), images

    @property
    def breached(self) -> Any:
        return self.labels != self.before[:, None, None]


def attack_all(
    title: str,
    victim: Victim,
    subjects: Sequence[Subject],
    truth: Codes,
    settings: SearchSettings,
    on_step: Callable[[int], None] = lambda images_done: None,
) -> Tested:
    labels = np.empty((len(subjects), settings.attacks, settings.iterations + 1), np.intp)
    before, weak = [], []
    for row, subject in enumerate(subjects):
        image = victim.framing.frame(subject.data)
        found = attack_image(victim, image, subject.position, settings, on_step=lambda _, row=row: on_step(row))  # type: ignore[misc]
        for attack, outcome in enumerate(found):
            labels[row, attack] = outcome.after  # also for the iterations after an early stop
            labels[row, attack, : len(outcome.path) - 1] = [best.label for best in outcome.path[:-1]]
        before.append(outcome.before)
        weak.append(outcome.weak_pixels)
    return Tested(title, victim.classes, truth, np.array(before), labels, None if None in weak else np.array(weak))


def summarise(models: Sequence[Tested], subjects: Sequence[Subject], settings: SearchSettings, **about: Any) -> Result:
    labels = np.array([subject.label for subject in subjects])
    rng = np.random.default_rng(settings.seed)
    plotted = np.sort(rng.permutation(len(subjects))[:MOST_IMAGES_DRAWN])
    return {
        "format_version": FORMAT_VERSION,
        **about,
        "settings": asdict(settings),
        "images": len(subjects),
        "drawn_images": [subjects[at].position for at in plotted],
        "models_differ_p": cochran_q(np.array([each.breached[:, :, -1].any(1) for each in models]).T),
        "models": [_summary(each, labels, plotted, np.random.default_rng(settings.seed)) for each in models],
    }


def cochran_q(hits: Any) -> float | None:
    """Return the p-value of Cochran's Q test that all models have the same rate.

    `hits` is bool (images, models). The result is None if the models never disagree.
    """
    models, by_image, by_model = hits.shape[1], hits.sum(1), hits.sum(0)
    disagreement = (by_image * (models - by_image)).sum()
    if not disagreement:
        return None
    return float(chdtrc(models - 1, (models - 1) * (models * by_model @ by_model - hits.sum() ** 2) / disagreement))


def classes_differ(hits: Any, groups: Codes, rng: np.random.Generator) -> float | None:
    """Return the p-value of a test that all classes have the same rate.

    `hits` and `groups` are (images,). Pearson's chi-squared is compared with permutations, because most counts are
    small. The result is None with only one class, or if all images have the same outcome.
    """
    sizes = np.bincount(groups)
    if len(sizes) < 2 or hits.all() or not hits.any():
        return None
    seen = (np.bincount(groups, hits) ** 2 / sizes).sum()
    shuffled = (rng.multivariate_hypergeometric(sizes, int(hits.sum()), SHUFFLES) ** 2 / sizes).sum(1)
    return float((1 + (shuffled >= seen - 1e-9).sum()) / (1 + SHUFFLES))


def attacks_csv(models: Sequence[Tested], subjects: Sequence[Subject]) -> Iterator[str]:
    yield from csv_lines(
        [["model", "image", "name", "attack", "truth", "before", "after", "first_success", "weak_pixels"]]
    )
    for each in models:
        breached = each.breached
        for row, attack in np.ndindex(each.labels.shape[:2]):
            names = (
                each.classes[int(label)] for label in (each.truth[row], each.before[row], each.labels[row, attack, -1])
            )
            first = int(breached[row, attack].argmax()) if breached[row, attack, -1] else None
            weak = None if each.weak_pixels is None else int(each.weak_pixels[row])
            yield from csv_lines(
                [(each.title, subjects[row].position, subjects[row].name, attack + 1, *names, first, weak)]
            )


def curves_csv(result: Result) -> Iterator[str]:
    yield from csv_lines([("model", "iteration", "images", "attacks", "successes", *RATES)])
    for each in result["models"]:
        columns = zip(*(each["curves"][name] for name in ("successes", *RATES)), strict=True)
        yield from csv_lines(
            (each["title"], at, each["images"], each["attacks"], *row) for at, row in enumerate(columns)
        )


def classes_csv(result: Result) -> Iterator[str]:
    yield from csv_lines([("model", "class", "iteration", "images", "breach")])
    for each in result["models"]:
        for name, found in each["classes"].items():
            yield from csv_lines(
                (each["title"], name, at, found["images"], rate) for at, rate in enumerate(found["breach"])
            )


def _summary(tested: Tested, labels: Any, plotted: Codes, rng: np.random.Generator) -> Result:
    breached, right = tested.breached, tested.before == tested.truth
    rates = [six_rates(*tested.at(iteration)) for iteration in range(breached.shape[2])]
    hits, attacks = breached[:, :, -1].sum(1), np.full(len(right), breached.shape[1])
    exact = None
    if tested.weak_pixels is not None:
        weak = tested.weak_pixels > 0
        exact = {
            "breachable": share(int(weak.sum()), len(weak)).as_json(),
            "weak": int(weak.sum()),
            "missed": int((weak & (hits == 0)).sum()),
        }
    return {
        "title": tested.title,
        **{
            key: value
            for key, value in measure(*tested.at(-1), None).items()
            if key not in ("positive", "negative", "cases")
        },
        "accuracy": share(int(right.sum()), len(right)).as_json(),
        "breach": clustered_share(hits, attacks).as_json(),
        "impact": clustered_share(hits * right, attacks).as_json(),
        "exact": exact,
        "curves": {name: [each[name] for each in rates] for name in RATES}
        | {"successes": breached.sum((0, 1)).tolist()},
        "classes": {
            name: {"images": int((labels == name).sum()), "breach": breached[labels == name].mean((0, 1)).tolist()}
            for name in class_order(labels.tolist())
        },
        "classes_differ_p": classes_differ(hits > 0, np.unique(labels, return_inverse=True)[1], rng),
        "drawn_images": breached[plotted].mean(1).round(3).tolist(),
    }
