"""This module lets an API call take the fields of its page's form, with the same defaults and the same checks."""

from functools import cache
from typing import Any, TypeVar

from django import forms
from django.forms.forms import NON_FIELD_ERRORS  # type: ignore[attr-defined]
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from oracle.core.errors import InputError
from oracle.platform.fields import ManyFilesField, NumbersField, ProjectChoiceField

Form = TypeVar("Form", bound=forms.Form)


@cache
def serializer_for(*kinds: type[forms.Form]) -> type[serializers.Serializer[Any]]:
    """Return a serializer that describes forms in the schema and checks the types sent. The forms check the rest."""
    fields = {name: _field_for(field) for kind in kinds for name, field in kind.base_fields.items()}
    title = "".join(kind.__name__.removesuffix("Form") for kind in kinds)
    return type(f"{title}FieldsSerializer", (serializers.Serializer,), fields)


def checked(kind: type[serializers.Serializer[Any]], data: Any, *, partial: bool = False) -> dict[str, Any]:
    if not hasattr(data, "keys"):
        raise InputError("Send a JSON object.")
    serializer = kind(data=data, partial=partial)
    if unknown := set(data) - set(serializer.fields):
        raise ValidationError({name: ["There is no such field."] for name in sorted(unknown)})
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)


def filled(kind: type[Form], data: Any, **options: Any) -> Form:
    """Return the form filled with `data` and its defaults. Raise a ValidationError or InputError if it is invalid."""
    blank = kind(**options)
    values: Any = {field.name: field.value() for field in blank}
    values |= {
        name: first for name, field in blank.fields.items() if not values[name] and (first := _first_choice(field))
    }
    values |= checked(serializer_for(kind), data, partial=True)
    form = kind(values, values, **options)
    if not form.is_valid():
        errors = {name: list(map(str, causes)) for name, causes in form.errors.items()}
        if general := errors.pop(NON_FIELD_ERRORS, None):
            raise InputError(" ".join(general))
        raise ValidationError(errors)
    return form


def _first_choice(field: forms.Field) -> str | None:
    """Return the first choice of a required menu, which a browser sends if nobody touches it, or else None."""
    return str(field.choices[0][0]) if type(field) is forms.ChoiceField and field.required else None  # type: ignore[index]


def _field_for(field: Any) -> serializers.Field:  # type: ignore[type-arg]
    has_default = field.initial is not None or _first_choice(field) or isinstance(field, forms.MultipleChoiceField)
    default = f" The default is {field.initial!r}." if field.initial is not None else ""
    label = f"{field.label}. " if field.label else ""
    shared: dict[str, Any] = {
        "required": field.required and not has_default,
        "help_text": f"{label}{field.help_text or ''}{default}".strip() or None,
    }
    optional: dict[str, Any] = shared | {"allow_null": not field.required}
    limits: dict[str, Any] = {name: getattr(field, name, None) for name in ("min_value", "max_value")}
    match field:
        case ManyFilesField():
            return serializers.ListField(child=serializers.FileField(allow_empty_file=True), **shared)
        case forms.FileField():
            return serializers.FileField(**shared)
        case forms.ModelMultipleChoiceField() | NumbersField():
            return serializers.ListField(child=serializers.IntegerField(min_value=0, max_value=2**31 - 1), **shared)
        case forms.ModelChoiceField():
            return serializers.IntegerField(min_value=1, max_value=2**63 - 1, **optional)
        case forms.MultipleChoiceField():
            choices = list(field.choices)  # type: ignore[arg-type]
            return serializers.ListField(
                child=serializers.ChoiceField(choices) if choices else serializers.CharField(), **shared
            )
        case ProjectChoiceField():
            return serializers.CharField(**optional)
        case forms.ChoiceField():
            return serializers.ChoiceField(list(field.choices), **optional)  # type: ignore[arg-type]
        case forms.BooleanField():
            return serializers.BooleanField(**shared)
        case forms.DecimalField() | forms.FloatField():
            return _Number(**limits, **optional)
        case forms.IntegerField():
            return serializers.IntegerField(**limits, **optional)
    return serializers.CharField(max_length=field.max_length, allow_blank=not field.required, **optional)


class _Number(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        if isinstance(data, bool):
            self.fail("invalid")
        return super().to_internal_value(data)
