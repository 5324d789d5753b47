"""This module defines what every kind of report offers to the exporter and to `sightjury recompute`."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

from oracle.core.json_form import json_object
from oracle.core.reporting.document import Document


class BasePublication(ABC):
    """A publication is a dataclass of a report's numbers, which it can lay out as a document."""

    KIND: ClassVar[str]  # names it in an archive
    TABLES: ClassVar[tuple[str, ...]]  # those that it is computed from

    @classmethod
    @abstractmethod
    def from_archive(cls, about: dict[str, Any], tables: Mapping[str, bytes]) -> Self:
        """Compute the report from its description, as an archive holds that, and its tables as CSV."""

    @abstractmethod
    def lay_out(self) -> Document: ...

    @cached_property
    def document(self) -> Document:
        return self.lay_out()

    def numbers(self) -> dict[str, Any]:
        return json_object(self)

    def as_json(self) -> str:
        return json.dumps(self.numbers(), indent=1, ensure_ascii=False, allow_nan=False)

    def more_files(self) -> dict[str, str]:
        """Return further texts for the archive, by file name."""
        return {}
