"""This module attacks one image on any kind of model, and verifies the result by classifying the changed image."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from oracle.core.imaging.images import Framing, Mask, Pixels
from oracle.core.numeric import Codes, Values
from oracle.core.sars import SarsComponents, sars_components
from oracle.core.workbench.evolution import Best, Goal, as_change, evolve
from oracle.core.workbench.exact import search_exactly
from oracle.core.workbench.features import Images, with_changes
from oracle.core.workbench.settings import SearchSettings
from oracle.core.workbench.trees import Judge, Tree


@dataclass(frozen=True)
class Look:
    """A look is a model's output for n images."""

    probabilities: Values  # (n, classes)
    features: Values  # (n, features): a tree's inputs, or a network's class scores
    leaves: Codes | None = None  # (n,): the leaf that each image reaches, for a tree


class Victim(Protocol):
    """A victim is a model under attack: a decision tree or a network.

    `look` classifies images. `judge` returns a function that gives one image's class probabilities after each of many
    changes. `mask` gives the model's decision on an image, if it has one.
    """

    @property
    def framing(self) -> Framing: ...

    @property
    def classes(self) -> Sequence[str]: ...

    def look(self, images: Images) -> Look: ...

    def judge(self, image: Pixels) -> Judge: ...

    def mask(self, image: Pixels) -> Mask | None: ...


@dataclass(frozen=True)
class TreeVictim:
    tree: Tree

    @cached_property
    def framing(self) -> Framing:
        return self.tree.framing

    @cached_property
    def classes(self) -> Sequence[str]:
        return self.tree.classes

    def look(self, images: Images) -> Look:
        values = self.tree.features.of(images)
        leaves = self.tree.leaves(values)
        return Look(self.tree.probabilities[leaves], values, leaves)

    def judge(self, image: Pixels) -> Judge:
        return self.tree.judge(image)

    def mask(self, image: Pixels) -> None:
        return None


@dataclass(frozen=True)
class AttackOutcome:
    before: int
    after: int
    success: bool
    path: list[Best]
    attacked: Pixels
    look: Look  # the model's output for the attacked image
    sars: SarsComponents
    weak_pixels: int | None  # how many pixels can reach the goal, or None without an exact search

    @property
    def first_success(self) -> int | None:
        return next((at for at, best in enumerate(self.path) if best.success), None) if self.success else None


def changed(image: Pixels, pixels: Sequence[Sequence[int]]) -> Pixels:
    """Return a copy of the image with the given pixels set. Each is x, y and its colour values."""
    return np.asarray(with_changes(image, *as_change(np.array([pixels]), image.shape[1]))[0])


def attack_image(
    victim: Victim,
    image: Pixels,
    position: int,
    settings: SearchSettings,
    turns: Sequence[int] | None = None,
    on_step: Callable[[list[Best]], None] = lambda path: None,
) -> Iterator[AttackOutcome]:
    """Yield the outcome of each attack on one image. `turns` selects attacks by number, and defaults to all.

    Each attack has its own seed, so its outcome does not depend on what else is attacked.
    """
    probabilities = victim.look(image[None]).probabilities[0]
    goal, predict, weak_pixels = Goal(int(probabilities.argmax()), settings.target), victim.judge(image), None
    if settings.exact and settings.pixels == 1 and isinstance(victim, TreeVictim) and victim.tree.is_linear:
        weak_pixels = len(search_exactly(victim.tree, image, goal, settings).places)
    for attack in range(settings.attacks) if turns is None else turns:
        path = []
        rng = np.random.default_rng([settings.seed, position, attack])
        for best in evolve(predict, image.shape, goal, settings, rng):
            path.append(best)
            on_step(path)
        attacked = changed(image, path[-1].pixels)
        look = victim.look(attacked[None])
        after = look.probabilities.argmax(1)
        fall = float(probabilities[goal.before] - look.probabilities[0, goal.before])
        sars = sars_components(image, attacked, ranges=255, dp=fall)
        yield AttackOutcome(
            goal.before, int(after[0]), bool(goal.is_met(after)[0]), path, attacked, look, sars, weak_pixels
        )
