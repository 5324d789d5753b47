"""What the OpenAPI schema says of every route."""

from collections.abc import Callable
from inspect import cleandoc
from typing import Any

from django import forms
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import resolve_type_hint
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers

from oracle.platform.api.forms import serializer_for

a_file = extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
STANDARD = {
    "retrieve": "Gives one.",
    "partial_update": "Changes one.",
    "destroy": "Deletes one, unless something depends on it.",
}


class ErrorSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    detail = serializers.CharField()
    fields = serializers.DictField(child=serializers.ListField(child=serializers.CharField()))  # type: ignore[assignment]


def takes(form: type[forms.Form] | None, reply: Any, status: int = 201) -> Callable[[Any], Any]:
    return extend_schema(request=form and serializer_for(form), responses={status: reply})


def gives(reply: type, *queries: Any) -> Callable[[Any], Any]:
    """For a reply that a TypedDict describes."""
    return extend_schema(parameters=[*queries], responses={200: resolve_type_hint(reply)})  # type: ignore[no-untyped-call]


class Schema(AutoSchema):
    def get_description(self) -> str:  # type: ignore[override]
        """The resource's own stands with its list, and is not repeated on each of its routes."""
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
