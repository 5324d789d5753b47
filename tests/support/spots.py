"""Images with one coloured spot, and a network that reads just that spot, so that the right mask is known."""

import warnings

import numpy as np
import torch
from scipy import ndimage
from torch import nn

SIDE, SPOT = 48, 10
NAMES = ["red", "green", "blue"]


def spot_images(count=6, height=SIDE, width=SIDE):
    """Gives images on a grey texture, their labels, and their spots, which all lie in the left half."""
    rng, labels = np.random.default_rng(0), torch.arange(count) % 3
    texture = ndimage.gaussian_filter(rng.normal(size=(count, 1, height, width)), (0, 0, 2, 2))
    images = torch.from_numpy(0.45 + 0.7 * texture).float().clamp(0, 1).repeat(1, 3, 1, 1)
    spots = torch.zeros(count, height, width, dtype=torch.bool)
    for at in range(count):
        top, left = rng.integers(10, height - SPOT - 9), rng.integers(8, width // 2 - SPOT)
        spots[at, top : top + SPOT, left : left + SPOT] = True
        images[at][:, spots[at]] = 0.1 + 0.8 * torch.eye(3)[labels[at]][:, None]
    return (images * 255).round() / 255, labels, spots


class SpotNet(nn.Module):
    """Each score is the amount of one colour, less `bias`."""

    def __init__(self, bias=0.0):
        super().__init__()
        self.colours = nn.Sequential(nn.Conv2d(3, 3, 1), nn.ReLU())
        self.spread = nn.Sequential(nn.Conv2d(3, 3, 3, padding=1, bias=False), nn.ReLU())
        self.head = nn.Linear(3, 3)
        with torch.no_grad():
            self.colours[0].weight[:] = (1.5 * torch.eye(3) - 0.5)[..., None, None]
            self.colours[0].bias[:] = -0.2
            self.spread[0].weight[:] = torch.eye(3)[..., None, None] / 9
            self.head.weight[:], self.head.bias[:] = 200 * torch.eye(3), -bias

    def forward(self, images):
        return self.head(self.spread(self.colours(images)).mean((2, 3)))


def scores(images):
    """The same model as a black box, which gives probabilities in an array."""
    return SpotNet()(images).softmax(1).numpy()


def move_the_spot(images):
    """Leaves the texture in place and mirrors the colour, so the model's reliance really moves."""
    is_spot = images.amax(1, keepdim=True) - images.amin(1, keepdim=True) > 0.5
    return torch.where(is_spot.flip(-1), images.flip(-1), torch.where(is_spot, 0.45, images))


def darken(images, strength):
    return images * (0.95 - 0.2 * strength)


def colourfulness(images):
    return images.amax(1) - images.amin(1)


def overlap(masks, others):
    return (masks & others).sum((1, 2)) / (masks | others).sum((1, 2))


def onnx_file(path, *, batch=None, channels_last=False, in_bytes=False):
    """Writes SpotNet as an ONNX model, for a batch of any size or of just one size."""

    class Exported(SpotNet):
        def forward(self, images):
            images = images.float() / 255 if in_bytes else images
            return super().forward(images.permute(0, 3, 1, 2) if channels_last else images).softmax(1)

    shape = (SIDE, SIDE, 3) if channels_last else (3, SIDE, SIDE)
    example = torch.zeros(batch or 2, *shape, dtype=torch.uint8 if in_bytes else torch.float32)
    free = None if batch else {"images": {0: "batch"}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Exported().eval(), example, path, input_names=["images"], dynamic_axes=free, dynamo=False)
    return path


def saved_transformer(folder, **options):
    """Saves a small vision transformer with random weights, as transformers does."""
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    options |= {"image_size": 32, "patch_size": 4, "initializer_range": 0.15, "id2label": dict(enumerate(NAMES))}
    transformers.ViTForImageClassification(transformers.ViTConfig(**sizes, **options)).save_pretrained(folder)
    transformers.ViTImageProcessor(size=32, image_mean=[0.4, 0.5, 0.6], image_std=[0.2] * 3).save_pretrained(folder)
    return folder
