"""This module adds to an upload's resource how it was read, and the call that corrects that."""

from typing import Any

from django.db import transaction
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from oracle.platform.api.base import Resource, WorkedSerializer
from oracle.platform.api.forms import checked, filled, serializer_for
from oracle.platform.naming import RenameForm, rename
from oracle.platform.rereading import OptionsForm


class UploadSerializer(WorkedSerializer):
    reading = serializers.SerializerMethodField(
        help_text="How it was read: the layout, the encoding, the columns used and left out, and the first rows."
    )

    class Meta:
        fields: tuple[str, ...] = (*WorkedSerializer.Meta.fields, "options", "reading")

    @extend_schema_field({"type": "object", "nullable": True})
    def get_reading(self, thing: Any) -> Any:
        return thing.reading


def read_again_with(resource: Resource, request: Request, form: type[OptionsForm]) -> Response:
    """Rename the resource's upload, read it again, or both. Options that the request leaves out keep their values."""
    thing, given = resource.get_object(), checked(serializer_for(form, RenameForm), request.data, partial=True)
    name = given.pop("name", None)
    with transaction.atomic():
        if name:
            rename(thing, name)
        if given or not name:
            filled(form, given, initial=form.initial_for(thing)).apply(thing)
    return resource.shown(resource.get_object())
