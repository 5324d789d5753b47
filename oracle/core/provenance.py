"""This module records what a result was made with, so that readers can tell whether two had the same inputs."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from importlib.metadata import version
from typing import Any, Self

from oracle.core.json_form import JsonResult

TITLES = {
    "sightjury": "Sightjury",
    "torch": "PyTorch",
    "device": "Device",
    "weights": "Weights (SHA-256)",
    "data": "Data (SHA-256)",
}


@dataclass(frozen=True)
class Provenance(JsonResult):
    """A provenance has two versions, a device and two hashes. What played no part, or was not recorded, is blank."""

    sightjury: str = ""
    torch: str = ""
    device: str = ""
    weights: str = ""
    data: str = ""

    @classmethod
    def here(cls, **known: str) -> Self:
        return cls(version("sightjury"), **known)

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        return cls(**{each.name: str((stored or {}).get(each.name, "")) for each in fields(cls)})

    def facts(self, of: str = "") -> dict[str, str]:
        """Return what is known as titled lines. `of` names the result, where a report has several."""
        return {f"{of}: {TITLES[name]}" if of else TITLES[name]: value for name, value in vars(self).items() if value}


def digest_of(parts: Iterable[bytes | memoryview]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()
