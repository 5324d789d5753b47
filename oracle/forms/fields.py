"""Pieces that several forms share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.db.models import QuerySet

from oracle.core.errors import InputError
from oracle.core.limits import MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES
from oracle.core.words import counted
from oracle.models import Dataset

# Read by site.js, which refuses a selection before any of it is sent.
UPLOAD_LIMITS = {"data-most-bytes": MAX_UPLOAD_BYTES, "data-most-files": MAX_UPLOAD_FILES}


class ManyFilesInput(forms.FileInput):
    allow_multiple_selected = True


class ManyFilesField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> "list[UploadedFile[bytes]]":
        clean_one = super().clean
        return [clean_one(file, initial) for file in data or [None]]


class DatasetField(forms.ModelChoiceField[Dataset]):
    def __init__(self, queryset: QuerySet[Dataset] | None = None, **options: Any) -> None:
        super().__init__(Dataset.objects.filter(size__gt=0) if queryset is None else queryset, **options)

    def label_from_instance(self, obj: Dataset) -> str:
        return f"{obj.name} ({counted(obj.size, 'image{s}')})"


def name_field(fallback: str) -> forms.CharField:
    return forms.CharField(max_length=120, required=False, help_text=f"Optional. Left blank, it is {fallback}.")


def seed_field() -> forms.IntegerField:
    return forms.IntegerField(
        initial=0, min_value=0, max_value=2**31 - 1, help_text="The same seed and settings give the same result."
    )


@contextmanager
def errors_beside(form: forms.BaseForm, field: str | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        form.add_error(field, str(error))
