"""This module says which file is missing from the storage, in the words by which a researcher knows it."""

import re

from django.apps import apps

from oracle.models import Chunk, Dataset, Job, Run
from oracle.models.base import Named
from oracle.platform import scope
from oracle.platform.storage import LostFileError


def lost_file_message(error: BaseException | None) -> str:
    """Return a message that names the lost file behind an error, or "" if the error has another cause."""
    while error and not isinstance(error, LostFileError):
        error = error.__cause__
    if not isinstance(error, LostFileError):
        return ""
    with scope.everywhere():
        name = _name_of(error.filename)
    return f"{name} is missing from the stored files. Whoever runs this site can copy it back from a backup."


def _name_of(key: str) -> str:
    if owner := _owner_of(key):
        return f"{_part_of(owner, key.removeprefix(f'{owner.folder}/'))} of {owner.in_words}"
    uploads = (each["name"] for each in Chunk.uploads_of(Job.objects.all()) if each["key"] == key)
    return f"The uploaded file “{next(uploads, key)}”"


def _owner_of(key: str) -> Named | None:
    if found := re.match(r"\w+/(\d+)(?=/)", key):
        for model in apps.get_models():
            if issubclass(model, Named) and model.folder_of(int(found[1])) == found[0]:
                return model._default_manager.filter(pk=found[1]).first()
    return None


def _part_of(owner: Named, path: str) -> str:
    """Name the file at this path in an object's folder."""
    folder, _, name = path.rpartition("/")
    if isinstance(owner, Dataset) and (image := owner.images.filter(file=f"{owner.folder}/{path}").first()):
        return f"The image “{image.name}”"
    if isinstance(owner, Run) and (number := name.removesuffix(".png")).isdecimal():
        if folder != "originals":
            return f"The mutated image of pair {number}"
        if original := owner.originals.filter(source=int(number)).first():
            return f"The original image “{original.name}”"
    if folder:  # its name is a hash
        return "A picture" if name.endswith(".png") else "An uploaded file"
    return "The weights file" if name == "weights" else f"The file {name}"
