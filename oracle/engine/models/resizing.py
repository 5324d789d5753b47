"""This module makes a vision transformer take another input size, by interpolating its position embedding."""

from typing import Any

from timm.layers.pos_embed import resample_abs_pos_embed
from torch import nn
from torchvision.models import VisionTransformer

from oracle.engine.models.architectures import input_size_of
from oracle.engine.user_code import parameters_of

Size = tuple[int, int]


def built_for(network: Any) -> Size | None:
    """Return the height and width that a network was built for, where it says so."""
    size = getattr(getattr(network, "config", network), "image_size", None)
    size = (size, size) if isinstance(size, int) else size
    return input_size_of(network) or ((size[0], size[1]) if isinstance(size, list | tuple) else None)


def resize(network: Any, size: Size) -> bool:
    """Adapt a timm, torchvision or transformers network to a height and width. Tell whether that changed it."""
    if built_for(network) in (None, size):
        return False
    if hasattr(network, "set_input_size"):
        network.set_input_size(img_size=size)
    elif "interpolate_pos_encoding" in parameters_of(network):
        network.register_forward_pre_hook(_interpolating, with_kwargs=True)
    elif isinstance(network, VisionTransformer) and size[0] == size[1]:
        grid = [size[0] // network.patch_size] * 2
        network.encoder.pos_embedding = nn.Parameter(resample_abs_pos_embed(network.encoder.pos_embedding, grid))
        network.image_size = size[0]
    else:
        return False
    return True


def _interpolating(network: nn.Module, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    return args, kwargs | {"interpolate_pos_encoding": True}
