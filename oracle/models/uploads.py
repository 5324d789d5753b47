from typing import Any, ClassVar

from oracle.core.readers.as_read import AsRead
from oracle.models.base import Named
from oracle.models.fields import JSONText


class Uploaded(Named):
    """This is the base of every object that a job reads from a user's files, and can read again in another way."""

    UNREAD: ClassVar[dict[str, Any]] = {}  # the values of the fields that say that it has yet to be read
    KEEPS_UPLOAD: ClassVar[bool] = True  # whether the uploaded files stay as they came, once they are read

    options = JSONText(default=dict)  # how to read it, as the form gave that
    reading = JSONText(null=True)  # an AsRead, as a dict; null until it is read, and for what version 1 read

    class Meta(Named.Meta):
        abstract = True

    @property
    def as_read(self) -> AsRead | None:
        return AsRead(**self.reading) if self.reading else None

    @property
    def has_its_files(self) -> bool:
        return True
