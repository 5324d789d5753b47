"""This module defines what a run keeps about each image's file, for comparing runs and for diagnosing one."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from oracle.core.imaging.images import Box, Framing, upright_size


@dataclass(frozen=True)
class ImageDetails:
    """These details are blank in a run from release 1."""

    sha256: str = ""
    size: tuple[int, int] | None = None  # the file's width and height
    seen: Box | None = None  # the part of it that the model was shown
    true_class: int | None = None  # the model's class for its true label, if that is one
    columns: Mapping[str, str] = field(default_factory=dict)  # what the label table's other columns say of it

    @classmethod
    def of(cls, data: bytes, framing: Framing, true_class: int | None, columns: Mapping[str, str]) -> Self:
        size = upright_size(data)
        left, top, right, bottom = (round(edge, 2) for edge in framing.kept_box(*size))
        return cls(hashlib.sha256(data).hexdigest(), size, (left, top, right, bottom), true_class, columns)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        """Read what `as_json` wrote, or a blank. Anything else raises ValueError, KeyError, TypeError or the like."""
        if not stored:
            return cls()
        size, seen, known = None, None, stored["true_class"]
        if stored["size"]:
            (width, height), (left, top, right, bottom) = map(int, stored["size"]), map(float, stored["seen"])
            if not (0 <= left < right <= width and 0 <= top < bottom <= height):
                raise ValueError("the part that was seen lies outside the image")
            size, seen = (width, height), (left, top, right, bottom)
        columns = {str(title): str(value) for title, value in dict(stored["columns"]).items()}
        return cls(str(stored["sha256"]), size, seen, None if known is None else int(known), columns)
