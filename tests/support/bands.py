"""A model whose answer is known, and the forms in which people return its scores. Each is a factory."""

from collections import namedtuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from tests.support.files import npz

LABELS = np.arange(24) % 3


def images():
    """Class k is an image of 12 x 12 whose k-th band of four rows is the brightest."""
    pixels = np.random.default_rng(0).integers(60, 120, (24, 12, 12))
    for image, label in zip(pixels, LABELS, strict=True):
        image[4 * label : 4 * label + 4] += 12
    return pixels.astype(np.uint8)


def data(labels=LABELS):
    return npz(x=images(), y=labels)


class Bands(nn.Module):
    def __init__(self, finish=lambda scores, rows: scores):
        super().__init__()
        self.stem, self.weigh, self.finish = nn.Conv2d(1, 1, 1, bias=False), nn.Linear(12, 3, bias=False), finish
        self.stem.weight.data.fill_(1)
        self.weigh.weight.data = 20 * (torch.eye(3).repeat_interleave(4, 1) - 1 / 3)

    def forward(self, pixels):
        rows = self.stem(pixels).relu().mean((1, 3))
        return self.finish(self.weigh(rows), rows)


Named = namedtuple("Named", "hidden answer")
plain = Bands()
softmax = Bands(lambda scores, rows: scores.softmax(1))
softmax_module = nn.Sequential(Bands(), nn.Softmax(1))
by_hand = Bands(lambda scores, rows: scores.exp() / scores.exp().sum(1, keepdim=True))
log_softmax = Bands(lambda scores, rows: scores.log_softmax(1))
sigmoids = Bands(lambda scores, rows: scores.sigmoid())
twice = Bands(lambda scores, rows: scores.softmax(1).softmax(1))
softmax_then_log_softmax = Bands(lambda scores, rows: scores.softmax(1).log_softmax(1))
log_of_softmax = Bands(lambda scores, rows: scores.softmax(1).log())
percent = Bands(lambda scores, rows: 100 * scores.softmax(1))
averaged_sigmoids = Bands(lambda scores, rows: (scores.sigmoid() + scores.sigmoid()) / 2)
with_sigmoids = Bands(lambda scores, rows: (scores.sigmoid(), scores))
parallel = nn.DataParallel(Bands())
top = Bands(lambda scores, rows: scores.topk(3))
embedding = Bands(lambda scores, rows: functional.normalize(scores))
features_first = Bands(lambda scores, rows: (rows, scores))
keyed = Bands(lambda scores, rows: {"features": rows, "out": scores, "count": 3})
named = Bands(lambda scores, rows: Named(rows * 2, scores))
with_probabilities = Bands(lambda scores, rows: [scores.softmax(1), scores.argmax(1), scores])
squeezed = Bands(lambda scores, rows: scores.squeeze())
unflattened = Bands(lambda scores, rows: scores[..., None, None])
dropping = Bands(lambda scores, rows: functional.dropout(scores, 0.5))
two_heads = Bands(lambda scores, rows: (scores.flip(1), scores))
noisy = Bands(lambda scores, rows: scores + torch.randn_like(scores))
over_the_batch = Bands(lambda scores, rows: scores.softmax(0))
maps = Bands(lambda scores, rows: rows[:, None, :, None] * rows[:, None, None])
wide_features = Bands(lambda scores, rows: rows.repeat(1, 16))
few_features = Bands(lambda scores, rows: rows)
two_classes = Bands(lambda scores, rows: scores[:, :2])
one_logit = Bands(lambda scores, rows: scores[:, 1:2] - scores[:, :1])
one_probability = Bands(lambda scores, rows: (scores[:, 1] - scores[:, 0]).sigmoid())
broken = Bands(lambda scores, rows: scores.no_such_method())
