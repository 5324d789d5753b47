"""This module lets a user correct how an upload was read, without uploading it again."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

from django import forms
from django.db import transaction

from oracle.core.errors import InputError
from oracle.core.readers.as_read import AsRead
from oracle.core.readers.tables import split_list
from oracle.models import Job
from oracle.models.uploads import Uploaded
from oracle.platform.deletion import users_of
from oracle.platform.jobs import queue

FIELD_TITLES = {"size": "Input size in pixels", "std": "Standard deviation", "classes": "Class names"}
# A run, an evaluation or a calibration can fail over a setting of what it was made from. These say where that is set.
FIELDS_ELSEWHERE = {
    "weights|weights-key|classes|size|channels|mean|std|output|explain": "the form for a model's weights, under Models",
    "columns|ignore|decimal": "the table's page",
    "recipe": "the page of the uploaded ratings",
}


class ListField(forms.CharField):
    """This field takes entries with commas between. Quotation marks keep one that holds a comma whole."""

    def __init__(self, help_text: str, **options: Any) -> None:
        super().__init__(max_length=50_000, required=False, help_text=help_text, **options)

    def clean(self, value: Any) -> list[str]:
        return split_list(super().clean(value))

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        return ", ".join('"{}"'.format(each.replace('"', '""')) if {",", '"'} & set(each) else each for each in value)


def text_field(hint: str, **options: Any) -> forms.CharField:
    return forms.CharField(max_length=200, required=False, help_text=hint, **options)


def choice_field(blank: str, choices: dict[str, str], hint: str = "") -> forms.ChoiceField:
    return forms.ChoiceField(choices={"": blank} | choices, required=False, help_text=hint)


def encoding_field() -> forms.CharField:
    return text_field("Of text that is not UTF-8, UTF-16 or cp1252, such as cp1251 or shift_jis.")


def decimal_field() -> forms.ChoiceField:
    choices = {"point": "point: 1,250 is a thousand", "comma": "comma: 1,250 is one and a quarter"}
    return choice_field("Tell from each column", choices, "The decimal mark, where a column could have either.")


class OptionsForm(forms.Form):
    """An options form says how to read an upload. Its fields are named like the flags of the matching command."""

    upload_fields: tuple[str, ...] = ()  # those that a subclass adds to take the upload itself

    def options(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if name not in self.upload_fields}

    def details(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in self.upload_fields]

    def main_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.upload_fields]

    @classmethod
    def initial_for(cls, thing: Any) -> dict[str, Any]:
        """Return the stored options that the form's fields can show."""
        fields: dict[str, Any] = cls.base_fields
        known = {name: value for name, value in thing.options.items() if name in fields}
        return {
            name: value
            for name, value in known.items()
            if not hasattr(fields[name], "valid_value") or fields[name].valid_value(value)
        }

    def with_asked_first(self, question: str) -> Self:
        """Move the fields that a refusal names to the top, and return the form."""
        self.order_fields([field.name for field in self if re.search(f"“{re.escape(str(field.label))}[”:]", question)])
        return self

    def apply(self, thing: Any) -> None:
        read_again(thing, self.options())


@transaction.atomic
def read_again(thing: Uploaded, options: dict[str, Any], **changes: Any) -> None:
    """Queue an upload to be read again with new options, and with `changes` to its other fields."""
    job = Job.objects.select_for_update().get(pk=thing.job_ids()[0])
    if job.is_active:
        raise InputError("The upload is still being read.")
    if refusal := why_fixed(thing):
        raise InputError(refusal)
    for name, value in (thing.UNREAD | changes | {"options": options, "reading": None}).items():
        setattr(thing, name, value)
    thing.save()
    if job.is_done and not thing.KEEPS_UPLOAD:
        job.chunks.update(payload={"uploads": []})
    job.chunks.update(finished=False, done=0)
    Job.objects.filter(pk=job.pk).update(state=Job.State.CANCELLED)
    queue.resume(job)


def why_fixed(thing: Uploaded) -> str:
    """Return why an upload cannot be read in another way, or a blank if it can."""
    if not thing.has_its_files:
        return f"The files that {thing.name} was made from are not kept. Upload them to read them in another way."
    if users := users_of(thing):
        named = ", ".join(each.in_words for each in users)
        return f"It is used by {named}, so its reading cannot change. Delete that first, or upload it again."
    return ""


def in_form_words(message: str) -> str:
    """Replace each command-line flag in a message with the form's field of the same name."""

    def field(found: re.Match[str]) -> str:
        title = FIELD_TITLES.get(found[1]) or found[1].replace("-", " ").capitalize()
        is_first = not found.start() or message.endswith(". ", 0, found.start())
        return f"“{title}:{found[2]}”" if found[2] else f"{'The' if is_first else 'the'} field “{title}”"

    values = "long|wide|counts|first|last|keep|point|comma|all|none|tables|[0-9]+"
    return re.sub(rf"(?<!\S)--([a-z]+(?:-[a-z]+)*)( (?:{values})\b)?", field, message)


def in_site_words(message: str) -> str:
    """Word a message for a page that lacks the fields which its flags stand for, and say where those are.

    Any other message stays as it is, since its dashes may be a file's name or another program's flag.
    """
    for flags, place in FIELDS_ELSEWHERE.items():
        if re.search(rf"(?<!\S)--({flags})(?![\w-])", message):
            return f"{in_form_words(message)} See {place}."
    return message


@contextmanager
def errors_in_form_words() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(in_form_words(str(error))) from error


def storable(as_read: AsRead) -> dict[str, Any]:
    notes, warnings = (list(map(in_form_words, lines)) for lines in (as_read.notes, as_read.warnings))
    return replace(as_read, notes=notes, warnings=warnings).as_json()
