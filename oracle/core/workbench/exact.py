"""This module searches every one-pixel change of an image exactly, for a tree on linear features.

A pixel's possible colours form a box, which each test of the tree cuts along a plane. Each box goes down the tree, and
shrinks to the colours that can still pass. For grey images that is exact. For colour images, a box that reaches a
wanted leaf may hold no colour that does, so it is halved until one of its colours succeeds or nothing is left of it.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from oracle.core.errors import InputError
from oracle.core.imaging.images import Pixels
from oracle.core.numeric import Codes
from oracle.core.workbench.evolution import Goal
from oracle.core.workbench.features import Gradients
from oracle.core.workbench.settings import SearchSettings
from oracle.core.workbench.trees import Tree

SLACK = 1e-11  # a relative tolerance, so that rounding may leave a box too large but never too small
BOXES_AT_A_TIME = 4_096


@dataclass(frozen=True)
class Weakness:
    """A weakness lists each pixel that can reach the goal, with a colour that does so.

    For a grey image, that colour is the nearest one to the original.
    """

    places: Codes  # (n,) pixel indices, counted row by row
    colours: Codes  # (n, C)
    sizes: Codes  # the largest change of a channel

    @property
    def is_safe(self) -> bool:
        return not len(self.places)

    def smallest(self, width: int) -> list[int] | None:
        """Return the smallest successful change as x, y and the colour, or None if the image is safe."""
        if self.is_safe:
            return None
        at = int(self.sizes.argmin())
        return [*divmod(int(self.places[at]), width)[::-1], *self.colours[at].tolist()]


@dataclass(frozen=True)
class _Boxes:
    pixel: Codes  # (n,) pixel indices
    node: Codes
    low: Codes  # (n, C), as steps from the pixel's own colour
    high: Codes

    def __getitem__(self, chosen: Any) -> Self:
        return type(self)(self.pixel[chosen], self.node[chosen], self.low[chosen], self.high[chosen])

    def __len__(self) -> int:
        return len(self.pixel)

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])))


def search_exactly(tree: Tree, image: Pixels, goal: Goal, settings: SearchSettings) -> Weakness:
    """Find every pixel that can reach the goal within the settings' bounds.

    An empty result proves that no one-pixel change within those bounds succeeds.
    """
    return _Search(tree, image, goal).run(*settings.box(image.shape))


class _Search:
    def __init__(self, tree: Tree, image: Pixels, goal: Goal) -> None:
        if isinstance(tree.features, Gradients):
            raise InputError("HOG features are not linear in the pixels, so they have no exact search.")
        self.tree, self.features, self.image = tree, tree.features, image
        self.own = image.reshape(-1, image.shape[2]).astype(np.intp)
        self.before = tree.features.of(image[None])[0]
        self.wanted = goal.is_met(tree.labels)
        self.sizes, self.steps = np.full(len(self.own), 256), np.zeros_like(self.own)

    def run(self, low: Codes, high: Codes) -> Weakness:
        rows, columns = np.arange(low[1], high[1] + 1), np.arange(low[0], high[0] + 1)
        pixels = (rows[:, None] * self.image.shape[1] + columns).ravel()
        whole = _Boxes(pixels, np.zeros_like(pixels), low[2:] - self.own[pixels], high[2:] - self.own[pixels])
        waiting = [self._at_wanted_leaves(whole)]
        self._try_colours(waiting[0])  # try every box, so that each pixel gets its nearest colour over all leaves
        while waiting:
            boxes = waiting.pop()
            boxes = boxes[(self.sizes[boxes.pixel] > 255) & (boxes.low < boxes.high).any(1)]
            if len(boxes) > BOXES_AT_A_TIME:
                waiting += [boxes[: len(boxes) // 2], boxes[len(boxes) // 2 :]]
            elif len(boxes):
                waiting.append(self._fitted_to_their_paths(_halved(boxes)))
                self._try_colours(waiting[-1])
        found = np.flatnonzero(self.sizes <= 255)
        return Weakness(found, self.own[found] + self.steps[found], self.sizes[found])

    def _at_wanted_leaves(self, boxes: _Boxes) -> _Boxes:
        """Send the boxes down the tree, and return the parts that reach a leaf which meets the goal."""
        arrived = []
        while True:
            ended = self.tree.is_leaf[boxes.node]
            arrived.append(boxes[ended & self.wanted[boxes.node]])
            if ended.all():
                return _Boxes.joined(*arrived)
            boxes = boxes[np.repeat(np.flatnonzero(~ended), 2)]
            children = self.tree.children[boxes.node, np.arange(len(boxes)) % 2]
            boxes, alive = self._shrunk(_Boxes(boxes.pixel, children, boxes.low, boxes.high), children)
            boxes = boxes[alive]

    def _fitted_to_their_paths(self, boxes: _Boxes) -> _Boxes:
        """Shrink each box by every test from its leaf up to the root, and drop those that become empty."""
        fitted, above = [boxes[:0]], boxes.node
        while len(boxes):
            fitted.append(boxes[above == 0])
            boxes, alive = self._shrunk(boxes[above > 0], above := above[above > 0])
            boxes, above = boxes[alive], self.tree.parents[above[alive]]
        return _Boxes.joined(*fitted)

    def _shrunk(self, boxes: _Boxes, entering: Codes) -> tuple[_Boxes, Any]:
        """Shrink each box to the colours that may pass the test leading into its node in `entering`.

        Return the boxes, and for each whether any colour may pass.
        """
        tree, parent = self.tree, self.tree.parents[entering]
        feature, sign = tree.feature[parent], np.where(tree.children[parent, 0] == entering, 1.0, -1.0)
        slopes = self.features.slopes(boxes.pixel, feature) * sign[:, None]
        start, threshold = self.before[feature], tree.threshold[parent]
        least = np.where(slopes > 0, boxes.low, boxes.high) * slopes
        room = sign * (threshold - start) - least.sum(1)
        room += SLACK * (np.abs(threshold) + np.abs(start) + np.abs(least).sum(1))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            reach = np.fmin(np.maximum(room, 0)[:, None] / np.abs(slopes), 255).astype(np.intp)
        high = np.where(slopes > 0, np.minimum(boxes.high, boxes.low + reach), boxes.high)
        low = np.where(slopes < 0, np.maximum(boxes.low, boxes.high - reach), boxes.low)
        return _Boxes(boxes.pixel, boxes.node, low, high), room >= 0

    def _try_colours(self, all_boxes: _Boxes) -> None:
        """Classify each box's corners, middle and colour nearest to the original, and record the successes."""
        for start in range(0, len(all_boxes), BOXES_AT_A_TIME):
            boxes = all_boxes[start : start + BOXES_AT_A_TIME]
            corners = [np.where(ends, boxes.high, boxes.low) for ends in product((0, 1), repeat=boxes.low.shape[1])]
            steps = np.concatenate([np.clip(0, boxes.low, boxes.high), (boxes.low + boxes.high) // 2, *corners])
            pixels = np.tile(boxes.pixel, len(corners) + 2)
            met = self.wanted[self._leaves(pixels, steps)]
            pixels, steps = pixels[met], steps[met]
            sizes = np.abs(steps).max(1)
            np.minimum.at(self.sizes, pixels, sizes)
            smallest = sizes == self.sizes[pixels]
            self.steps[pixels[smallest]] = steps[smallest]

    def _leaves(self, pixels: Codes, steps: Codes) -> Codes:
        tree, nodes = self.tree, np.zeros_like(pixels)
        for _ in range(tree.depth):
            feature = tree.feature[nodes]
            values = self.before[feature] + (self.features.slopes(pixels, feature) * steps).sum(1)
            nodes = tree.children[nodes, (values > tree.threshold[nodes]).astype(np.intp)]
        return nodes


def _halved(boxes: _Boxes) -> _Boxes:
    widest = (boxes.high - boxes.low).argmax(1)[:, None] == np.arange(boxes.low.shape[1])
    middle = (boxes.low + boxes.high) // 2
    return _Boxes.joined(
        _Boxes(boxes.pixel, boxes.node, boxes.low, np.where(widest, middle, boxes.high)),
        _Boxes(boxes.pixel, boxes.node, np.where(widest, middle + 1, boxes.low), boxes.high),
    )
