"""This module finds the files that the database refers to but the storage lacks."""

from collections.abc import Collection

from django.apps import apps
from django.db import DEFAULT_DB_ALIAS

from oracle.models import Chunk, Job
from oracle.models.base import Named
from oracle.platform import scope


def missing_files(present: Collection[str], alias: str = DEFAULT_DB_ALIAS) -> dict[str, str]:
    """Map the key of each needed file that is not in `present` to a description of the object that needs it."""
    with scope.everywhere():
        unread = Chunk.uploads_of(Job.objects.using(alias).exclude(state=Job.State.DONE))
        missing = {each["key"]: f"the upload “{each['name']}”" for each in unread if each["key"] not in present}
        for model in apps.get_models():
            for thing in model.objects.using(alias) if issubclass(model, Named) else ():
                missing |= {key: thing.in_words for key in thing.stored_files() if key not in present}
    return missing
