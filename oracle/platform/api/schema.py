"""This module describes the API's routes, requests and replies in the OpenAPI schema."""

from collections.abc import Callable
from dataclasses import is_dataclass
from enum import EnumType
from functools import reduce
from inspect import cleandoc
from operator import or_
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from django import forms
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import resolve_type_hint
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers

from oracle.core.json_form import entries_of, return_type
from oracle.platform.api.forms import serializer_for
from oracle.platform.naming import RenameForm
from oracle.platform.rereading import OptionsForm

a_file = extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
STANDARD = {
    "retrieve": "Return the one with this id.",
    "partial_update": "Change the one with this id.",
    "destroy": "Delete the one with this id, unless something depends on it.",
}


class ErrorSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    detail = serializers.CharField()
    fields = serializers.DictField(child=serializers.ListField(child=serializers.CharField()))  # type: ignore[assignment]


def takes(form: type[forms.Form] | None, reply: Any, status: int = 201) -> Callable[[Any], Any]:
    """Declare the form that an action takes, and its reply. The call that corrects a reading also takes a name."""
    is_reading = form and issubclass(form, OptionsForm) and not form.upload_fields
    also = [RenameForm] if is_reading else []
    return extend_schema(request=form and serializer_for(form, *also), responses={status: reply})


def gives(result: type, *queries: Any) -> Callable[[Any], Any]:
    """Declare that an action replies with the JSON of a result, as `oracle.core.json_form` writes it."""
    return extend_schema(parameters=[*queries], responses={200: schema_of(result)})


def schema_of(hint: Any) -> dict[str, Any]:
    """Return the OpenAPI 3.0 schema of the JSON that values of a type are written as."""
    origin, parts = get_origin(hint), get_args(hint)
    if is_dataclass(hint):
        return _object_schema(hint)
    if NoneType in parts:
        return schema_of(reduce(or_, (part for part in parts if part is not NoneType))) | {"nullable": True}
    if origin is UnionType and all(map(is_dataclass, parts)):
        return {"anyOf": [schema_of(part) for part in parts]}
    if origin is list:
        return {"type": "array", "items": schema_of(parts[0])}
    if origin is dict and isinstance(parts[0], EnumType):  # such a dict has every member as a key
        names = sorted(map(str, parts[0]))
        return {"type": "object", "properties": {name: schema_of(parts[1]) for name in names}, "required": names}
    if origin is dict:
        return {"type": "object", "additionalProperties": schema_of(parts[1])}
    return dict(resolve_type_hint(hint))  # type: ignore[no-untyped-call]


def _object_schema(result: Any) -> dict[str, Any]:
    form = return_type(result.json_form) if hasattr(result, "json_form") else result
    properties: dict[str, Any] = {}
    required: set[str] = set()
    alternatives: list[dict[str, Any]] = []
    for _, name, hint, key in entries_of(form):
        schema = schema_of(hint)
        if key.inline and "anyOf" in schema:
            alternatives = schema["anyOf"]
            continue
        # A key that is left out for None is never null, and is optional only if its type allows None.
        may_be_omitted = schema.pop("nullable", False) if None in key.omit else bool(key.omit)
        added: dict[str, Any] = schema if key.inline else {"properties": {name: schema}, "required": [name]}
        properties |= added["properties"]
        if not may_be_omitted:
            required.update(added["required"])
    is_described = not form.__doc__.startswith(f"{form.__name__}(")  # a dataclass's default docstring is its signature
    description = {"description": cleandoc(form.__doc__)} if is_described else {}
    if not alternatives:
        return {"type": "object", **description, "properties": properties, "required": sorted(required)}
    whole = [
        each | {"properties": properties | each["properties"], "required": sorted({*required, *each["required"]})}
        for each in alternatives
    ]
    return {**description, "anyOf": whole}


class Schema(AutoSchema):
    def get_description(self) -> str:  # type: ignore[override]
        """Return the action's docstring. The resource's own describes only its list and create routes."""
        action = str(getattr(self.view, "action", ""))
        if own := getattr(getattr(self.view, action, None), "__doc__", None):
            return cleandoc(own)
        return super().get_description() if action in ("list", "create") else STANDARD.get(action, "")

    def get_override_parameters(self) -> list[Any]:
        project = OpenApiParameter(
            "project", int, description="For a session in several projects. A token has its own."
        )
        return [] if "{id}" in self.path else [project]

    def _get_response_bodies(self, direction: Any = "response") -> Any:
        return super()._get_response_bodies(direction) | {
            "default": self._get_response_for_code(ErrorSerializer, "400")  # type: ignore[no-untyped-call]
        }


class _Token(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class, name, priority = "oracle.platform.api.base.TokenOrSession", "token", 1

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
