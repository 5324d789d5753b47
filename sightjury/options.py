"""This module defines the keyword arguments that all functions with a model share. Each is a command's flag too."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from inspect import signature
from numbers import Integral
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

from oracle.core.errors import InputError, require_choice
from oracle.core.model_spec import ModelSpec, parse_channels, parse_class_names, parse_size, split_model_argument
from oracle.core.precision import FULL
from oracle.core.readers.tables import read_file, split_list
from oracle.core.readers.text import decode
from sightjury.feedback import Feedback

if TYPE_CHECKING:
    import torch
    from numpy.typing import ArrayLike

PathName: TypeAlias = str | PathLike[str]
Model: TypeAlias = PathName | Callable[..., Any]
Images: TypeAlias = "PathName | torch.Tensor | torch.utils.data.Dataset[Any] | Iterable[Any]"


class ModelOptions(TypedDict, total=False):
    mean: "ArrayLike | torch.Tensor | None"
    std: "ArrayLike | torch.Tensor | None"
    size: int | Sequence[int] | str | None
    channels: int | None
    classes: Sequence[str] | PathName | None
    explain: str | int | None
    output: str | int
    weights: PathName | None
    weights_key: str
    labels_from: str
    label_column: str
    class_level: str
    pixel_order: str
    pixel_range: str
    encoding: str
    device: "str | torch.device"
    precision: "str | torch.dtype"
    batch_size: int | None
    progress: bool
    feedback: Feedback


def feedback_of(options: Mapping[str, Any], known: Iterable[str], function: Callable[..., Any]) -> Feedback:
    """Refuse a keyword argument that is neither `known` nor the function's own, and return the call's feedback."""
    known = [name for name in (*signature(function).parameters, *known) if name not in ("options", "feedback")]
    for name in options.keys() - {"feedback"}:
        try:
            require_choice("argument", name, known)
        except InputError as error:
            raise TypeError(str(error)) from None
    return options.get("feedback") or Feedback(shows_progress=options.get("progress", True))


def is_path(value: object) -> bool:
    return isinstance(value, str | PathLike)


def path_of(name: Any) -> Path:
    return Path(name).expanduser()


def names_of(given: Any) -> list[str]:
    """Return names that were given as a list, or as text with commas between."""
    return [] if given is None else split_list(given) if isinstance(given, str) else list(map(str, given))


def named_file(given: Any) -> tuple[str, bytes]:
    """Return the name and the content of a file, or of a table in memory."""
    if is_path(given):
        return str(given), read_file(path_of(given))
    from sightjury.frames import as_csv, as_frame

    return "The table", as_csv(as_frame(given))


def spec_of(model: Any, options: Mapping[str, Any]) -> ModelSpec:
    """Return the spec of a named model. For a live one, the spec's name is only a title."""
    name, weights = split_model_argument(fspath(model)) if is_path(model) else (_title_of(model), None)
    if weights and options.get("weights"):
        raise InputError("Give the weights in --model or in --weights, not in both.")
    weights = weights or options.get("weights")
    height, width = _size(options.get("size"))
    return ModelSpec(
        name=name,
        weights=path_of(weights) if weights else None,
        size=height,
        width=width,
        mean=_channels("mean", options.get("mean")),
        std=_channels("standard deviation", options.get("std")),
        classes=_class_names(options.get("classes"), options.get("encoding", "")),
        channels=options.get("channels"),
        output=str(options.get("output", "")),
        weights_key=options.get("weights_key", ""),
        explain=explained_label(options),
    )


def precision_of(options: Mapping[str, Any]) -> str:
    """Return the name of the precision that was asked for, by name or as a torch type."""
    return str(options.get("precision") or FULL).removeprefix("torch.")


def device_of(options: Mapping[str, Any], feedback: Feedback) -> "torch.device":
    from oracle.engine.devices import pick_device

    return pick_device(str(options.get("device", "auto")), feedback.warn)


@contextmanager
def with_gradients() -> Iterator[None]:
    """Switch gradients on, even where the caller has switched them off, and leave the caller's generator as it is."""
    import torch

    with torch.inference_mode(False), torch.enable_grad(), torch.random.fork_rng(devices=()):
        yield


def explained_label(options: Mapping[str, Any]) -> str:
    """Return the label that is to be explained, or a blank for none. Label 0 is a label."""
    return "" if options.get("explain") is None else str(options["explain"])


def _title_of(model: object) -> str:
    from oracle.engine.user_code import name_of

    return name_of(model)


def _size(size: Any) -> tuple[int | None, int | None]:
    if size is None or isinstance(size, str | Integral):
        return parse_size("" if size is None else str(size))
    return parse_size("x".join(map(str, size)) if isinstance(size, Iterable) else str(size))


def _channels(what: str, given: Any) -> tuple[float, ...] | None:
    if hasattr(given, "reshape"):
        given = given.reshape(-1).tolist()
    return parse_channels(what, "" if given is None else str(given))


def _class_names(given: Any, encoding: str) -> tuple[str, ...] | None:
    if is_path(given):
        return parse_class_names(decode(str(given), read_file(path_of(given)), encoding)[0])
    if isinstance(given, Mapping | Set) or not isinstance(given, Iterable | None):
        raise InputError("--classes takes a list of names, in the order of the model's outputs.")
    return None if given is None else tuple(map(str, given)) or None
