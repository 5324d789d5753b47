"""This module computes the features that a tree reads from an image, before and after pixel changes.

A set of n changes to k pixels each is given as `places` (n, k), the pixels' positions counted row by row, and their new
`colours` (n, k, C). Each kind of features has `of`, which maps (N, H, W, C) images to (N, features), and `after`, which
gives (n, features) for the changes to one image whose features were `before`.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from oracle.core.imaging.images import Pixels
from oracle.core.numeric import Codes, Values
from oracle.core.workbench import hog

Images = NDArray[np.uint8]  # (N, H, W, C)


def with_changes(image: Pixels, places: Codes, colours: Codes) -> Images:
    """Return (n, H, W, C) copies of an image, one for each change. If a change names a pixel twice, the later wins."""
    changed = np.repeat(image.reshape(1, -1, image.shape[2]), len(places), axis=0)
    for pixel in range(places.shape[1]):
        changed[np.arange(len(places)), places[:, pixel]] = colours[:, pixel]
    return changed.reshape(-1, *image.shape)


@dataclass(frozen=True)
class Projection:
    """A projection is any linear map of the pixels, such as PCA."""

    weights: Values  # (H * W, C, features): each feature's change for one grey level
    offsets: Values

    def of(self, images: Images) -> Values:
        return images.reshape(len(images), -1) @ self.weights.reshape(-1, len(self.offsets)) + self.offsets

    def after(self, image: Pixels, before: Values, places: Codes, colours: Codes) -> Values:
        """Update the features without projecting again, since one pixel moves them along a line."""
        steps = colours - image.reshape(-1, image.shape[2])[places]
        for pixel in range(places.shape[1] - 1):
            steps[(places[:, pixel, None] == places[:, pixel + 1 :]).any(1), pixel] = 0
        return np.asarray(before + np.einsum("nkc,nkcf->nf", steps.astype(float), self.weights[places]))

    def slopes(self, places: Codes, features: Codes) -> Values:
        """Return (n, C): how far one grey level at each of n pixels moves the matching one of n features."""
        return self.weights[places, :, features]


@dataclass(frozen=True)
class RawPixels:
    """These features are the pixel values that a tree tests, perhaps scaled."""

    places: Codes
    channels: Codes
    gains: Values  # (features, C), which is zero outside each feature's channel
    offsets: Values

    def of(self, images: Images) -> Values:
        values = images.reshape(len(images), -1, images.shape[3])[:, self.places, self.channels]
        return np.asarray(values * self.gains.sum(1) + self.offsets)

    def after(self, image: Pixels, before: Values, places: Codes, colours: Codes) -> Values:
        values = np.repeat(before[None], len(places), axis=0)
        for pixel in range(places.shape[1]):
            change, feature = np.nonzero(places[:, pixel, None] == self.places)
            levels = colours[change, pixel, self.channels[feature]]
            values[change, feature] = levels * self.gains[feature].sum(1) + self.offsets[feature]
        return values

    def slopes(self, places: Codes, features: Codes) -> Values:
        return np.asarray(self.gains[features] * (self.places[features] == places)[:, None])


@dataclass(frozen=True)
class Gradients:
    """These are HOG features. They are not linear in the pixels, so they have no exact search."""

    kept: Codes  # the HOG columns that the tree reads

    def of(self, images: Images) -> Values:
        return hog.hog(images)[:, self.kept]

    def after(self, image: Pixels, before: Values, places: Codes, colours: Codes) -> Values:
        return self.of(with_changes(image, places, colours))


Features = Projection | RawPixels | Gradients
KINDS: dict[str, type[Features]] = {"projection": Projection, "raw": RawPixels, "hog": Gradients}
