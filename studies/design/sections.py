"""This module defines what a design is built from: sections of settings, and the error that points at one."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator
from pydantic.fields import FieldInfo

from oracle.core.errors import InputError, require_choice

Path = tuple[str, ...]


class DesignError(InputError):
    """A design error reports an invalid setting. `path` leads to it, so that a form or a file can point at it."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(cause)
        self.path = path


def setting(
    default: Any,
    title: str,
    hint: str = "",
    *,
    choices: Mapping[str, str] | None = None,
    later: bool = False,
    widget: str = "",
    **limits: Any,
) -> Any:
    """Define one setting of a design.

    `later` marks a setting that may still change once the study is open. `widget` is "paragraphs" or "date" for a text.
    """
    extra: dict[str, Any] = {"choices": dict(choices or {}), "later": later, "widget": widget}
    return Field(default, title=title, description=hint, json_schema_extra=extra, **limits)


def extra_of(field: FieldInfo, name: str) -> Any:
    return field.json_schema_extra.get(name) if isinstance(field.json_schema_extra, dict) else None


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True, allow_inf_nan=False)

    @field_validator("*")
    @classmethod
    def _among_choices(cls, value: Any, info: ValidationInfo) -> Any:
        choices = extra_of(cls.model_fields[str(info.field_name)], "choices")
        if not choices or value is None:
            return value

        def known(word: str) -> str:
            return require_choice("choice", re.sub(r"[\s-]+", "_", word.lower()), choices)

        if isinstance(value, tuple):
            chosen = set(map(known, value))
            return tuple(name for name in choices if name in chosen)
        return known(value)
