"""This module holds the form fields and helpers that several features share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.db.models import QuerySet

from oracle.core.errors import InputError
from oracle.core.precision import FULL, PRECISION_HELP, PRECISIONS
from oracle.core.readers.limits import MAX_FILE_BYTES, MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES
from oracle.core.reporting.words import counted
from oracle.models import Dataset
from oracle.models.base import Named
from oracle.platform.naming import unused_name
from oracle.platform.rereading import in_site_words

# site.js reads these attributes, to reject an oversized upload before any of it is sent.
UPLOAD_LIMITS = {"data-most-bytes": MAX_UPLOAD_BYTES, "data-most-files": MAX_UPLOAD_FILES}


class ManyFilesInput(forms.FileInput):
    allow_multiple_selected = True

    def __init__(self) -> None:
        super().__init__(dict(UPLOAD_LIMITS))  # a copy, since the widget adds to it


class ManyFilesField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> "list[UploadedFile[bytes]]":
        clean_one = super().clean
        return [clean_one(file, initial) for file in data or [None]]


class ProjectChoiceField(forms.ChoiceField):
    """This field's choices depend on the project, so the API's schema describes it as text and lists none."""

    def validate(self, value: Any) -> None:
        if value and not self.valid_value(value):
            groups: Any = self.choices
            known = [key for top, inside in groups for key in (dict(inside) if isinstance(inside, list) else [top])]
            raise forms.ValidationError(f"Choose from: {', '.join(filter(None, known[:30]))}.")
        super().validate(value)


class NumbersField(forms.Field):
    """This field takes non-negative integers, as a list or as text separated by commas, semicolons or spaces."""

    def to_python(self, value: Any) -> list[int]:
        parts = re.findall(r"[^\s,;]+", value) if isinstance(value, str) else [str(each) for each in value or ()]
        if not all(part.isdecimal() and len(part) < 10 for part in parts):
            raise forms.ValidationError("Give whole numbers with commas between, such as 2, 4, 6.")
        return [int(part) for part in parts]

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(map(str, value)) if isinstance(value, list) else value


class DatasetField(forms.ModelChoiceField[Dataset]):
    def __init__(self, queryset: QuerySet[Dataset] | None = None, **options: Any) -> None:
        super().__init__(Dataset.objects.filter(size__gt=0) if queryset is None else queryset, **options)

    def label_from_instance(self, obj: Dataset) -> str:
        return f"{obj.name} ({counted(obj.size, 'image{s}')})"


def name_field(fallback: str) -> forms.CharField:
    return forms.CharField(max_length=120, required=False, help_text=f"Optional. Left blank, it is {fallback}.")


def precision_field() -> forms.ChoiceField:
    return forms.TypedChoiceField(
        choices=PRECISIONS,
        initial=FULL,
        required=False,
        empty_value=FULL,
        help_text=PRECISION_HELP,
    )


def seed_field() -> forms.IntegerField:
    return forms.IntegerField(
        initial=0, min_value=0, max_value=2**31 - 1, help_text="The same seed and settings give the same result."
    )


@contextmanager
def errors_beside(form: forms.BaseForm, field: str | None) -> Iterator[None]:
    """Turn an InputError raised in the block into an error on `field`, or on the whole form if that is None."""
    try:
        yield
    except InputError as error:
        form.add_error(field, in_site_words(str(error)))


def name_or_stem(given: dict[str, Any], file: "UploadedFile[bytes]", kind: type[Named]) -> str:
    return str(given["name"] or unused_name(kind.objects, PurePath(file.name or "").stem))


def offer(form: forms.BaseForm, name: str, choices: dict[str, str]) -> None:
    form.fields[name].choices = choices  # type: ignore[attr-defined]


def file_field(label: str, hint: str, *, required: bool = True) -> forms.FileField:
    widget = forms.FileInput(UPLOAD_LIMITS | {"data-most-bytes": MAX_FILE_BYTES})
    return forms.FileField(label=label, help_text=hint, required=required, widget=widget)
