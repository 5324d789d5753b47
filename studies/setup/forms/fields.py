"""This module makes a form field for any setting of a design."""

from typing import Any, get_args, get_origin

from django import forms
from pydantic.fields import FieldInfo

from studies.design.sections import extra_of

INHERITED = "As in the study"


class LinesField(forms.CharField):
    """This field takes a list, with one entry on each line."""

    widget = forms.Textarea({"rows": 2})


def field_for(definition: FieldInfo, value: Any) -> forms.Field:
    shared: dict[str, Any] = {"label": definition.title, "help_text": definition.description, "initial": value}
    kinds, choices = get_args(definition.annotation) or (definition.annotation,), extra_of(definition, "choices")
    is_optional = type(None) in kinds
    if get_origin(definition.annotation) is tuple:
        shared |= {"initial": list(value) if choices else "\n".join(value), "required": False}
        if choices:
            return forms.MultipleChoiceField(choices=choices, widget=forms.CheckboxSelectMultiple, **shared)
        return LinesField(**shared)
    if choices and is_optional:
        return forms.TypedChoiceField(choices={"": INHERITED} | choices, required=False, empty_value=None, **shared)
    if choices:
        return forms.ChoiceField(choices=choices, widget=forms.RadioSelect, **shared)
    if bool in kinds and is_optional:
        answers = forms.Select(choices=[("", INHERITED), (True, "Yes"), (False, "No")])
        return forms.NullBooleanField(required=False, widget=answers, **shared)
    if bool in kinds:
        return forms.BooleanField(required=False, **shared)
    if str in kinds:
        widgets = {"paragraphs": forms.Textarea({"rows": 3}), "date": forms.TextInput({"type": "date"})}
        return forms.CharField(required=False, widget=widgets.get(extra_of(definition, "widget")), **shared)
    limits = {
        option: getattr(limit, name)
        for limit in definition.metadata
        for name, option in (("ge", "min_value"), ("le", "max_value"))
        if hasattr(limit, name)
    }
    number = forms.IntegerField if int in kinds else forms.FloatField
    return number(required=not is_optional, **limits, **shared)


def value_of(field: forms.Field, cleaned: Any) -> Any:
    """Return a field's cleaned value as its setting takes it."""
    if isinstance(field, LinesField):
        return cleaned.splitlines()
    return "\n".join(cleaned.splitlines()) if isinstance(cleaned, str) else cleaned
