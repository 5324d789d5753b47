"""What a tree sees of an image. A change is `places` (n, k), counted row by row, and their `colours` (n, k, C)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from oracle.core.imaging.images import Pixels
from oracle.core.numeric import Codes, Values
from oracle.core.workbench import hog

Images = NDArray[np.uint8]  # (N, H, W, C)


def with_changes(image: Pixels, places: Codes, colours: Codes) -> Images:
    """Where a change names one place twice, the later colour holds."""
    changed = np.repeat(image.reshape(1, -1, image.shape[2]), len(places), axis=0)
    for turn in range(places.shape[1]):
        changed[np.arange(len(places)), places[:, turn]] = colours[:, turn]
    return changed.reshape(-1, *image.shape)


@dataclass(frozen=True)
class Projection:
    """Any linear map of the pixels, such as PCA."""

    weights: Values  # (H * W, C, features), for each grey level
    offsets: Values

    def of(self, images: Images) -> Values:
        return images.reshape(len(images), -1) @ self.weights.reshape(-1, len(self.offsets)) + self.offsets

    def after(self, image: Pixels, before: Values, places: Codes, colours: Codes) -> Values:
        """One pixel moves the features along a line, so nothing is projected again."""
        steps = colours - image.reshape(-1, image.shape[2])[places]
        for turn in range(places.shape[1] - 1):
            steps[(places[:, turn, None] == places[:, turn + 1 :]).any(1), turn] = 0
        return np.asarray(before + np.einsum("nkc,nkcf->nf", steps.astype(float), self.weights[places]))

    def slopes(self, places: Codes, features: Codes) -> Values:
        """(n, C): how far one grey level at each place moves each feature."""
        return self.weights[places, :, features]


@dataclass(frozen=True)
class RawPixels:
    """Those of an image's values that a tree asks about, perhaps scaled."""

    places: Codes
    channels: Codes
    gains: Values  # (features, C), which is zero outside each feature's channel
    offsets: Values

    def of(self, images: Images) -> Values:
        values = images.reshape(len(images), -1, images.shape[3])[:, self.places, self.channels]
        return np.asarray(values * self.gains.sum(1) + self.offsets)

    def after(self, image: Pixels, before: Values, places: Codes, colours: Codes) -> Values:
        values = np.repeat(before[None], len(places), axis=0)
        for turn in range(places.shape[1]):
            change, feature = np.nonzero(places[:, turn, None] == self.places)
            levels = colours[change, turn, self.channels[feature]]
            values[change, feature] = levels * self.gains[feature].sum(1) + self.offsets[feature]
        return values

    def slopes(self, places: Codes, features: Codes) -> Values:
        return np.asarray(self.gains[features] * (self.places[features] == places)[:, None])


@dataclass(frozen=True)
class Gradients:
    """HOG features. They are not linear in the pixels, so they have no exact search."""

    kept: Codes

    def of(self, images: Images) -> Values:
        return hog.hog(images)[:, self.kept]

    def after(self, image: Pixels, before: Values, places: Codes, colours: Codes) -> Values:
        return self.of(with_changes(image, places, colours))


Features = Projection | RawPixels | Gradients
KINDS: dict[str, type[Features]] = {"projection": Projection, "raw": RawPixels, "hog": Gradients}
