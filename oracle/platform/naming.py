"""This module gives new objects default names that differ, and renames objects."""

from itertools import count
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Manager

from oracle.core.errors import InputError
from oracle.models import Job, SavedCalibration
from oracle.models.base import Named
from oracle.models.uploads import Uploaded
from oracle.platform import audit

LONGEST = 120
ROOM_FOR_A_NUMBER = 10


def unused_name(among: Manager[Any], name: str, details: str = "") -> str:
    """Return `name`, or if one of `among` has it, the first free one of `name (2)`, `name (3)` and so on.

    `details` follow the number. This is for default names only: a name that a user gives stays as given.
    """
    alike = among.filter(name__istartswith=name[: LONGEST - ROOM_FOR_A_NUMBER])
    taken = {each.casefold() for each in alike.values_list("name", flat=True)}
    numbers = (f" ({number})" if number > 1 else "" for number in count(1))
    names = (f"{name[: LONGEST - len(number)]}{number}{details}"[:LONGEST] for number in numbers)
    return next(each for each in names if each.casefold() not in taken)


@transaction.atomic
def rename(thing: Named, name: str) -> None:
    """Give an object another name, and record that in the audit log."""
    if name == thing.name:
        return
    if isinstance(thing, SavedCalibration):
        raise InputError("A calibration keeps its name, because its file and the runs that use it carry that name.")
    # An upload's job saves the whole row when it ends, which would bring the old name back.
    if isinstance(thing, Uploaded) and Job.objects.filter(pk__in=thing.job_ids(), state__in=Job.ACTIVE).exists():
        raise InputError(f"{thing.name} is still being worked on. Rename it when that is done.")
    audit.record(audit.Action.CHANGE, f"Renamed {thing.in_words} to “{name}”.", thing.project_id)
    thing.name = name
    thing.save(update_fields=["name"])


class RenameForm(forms.Form):
    name = forms.CharField(max_length=LONGEST, widget=forms.TextInput({"autofocus": True}))

    main_field = "name"

    def __init__(self, *args: Any, thing: Named, **options: Any) -> None:
        super().__init__(*args, **options)
        self.thing, self.initial = thing, {"name": thing.name}

    def save(self, user: User | None) -> Named:
        rename(self.thing, self.cleaned_data["name"])
        return self.thing
