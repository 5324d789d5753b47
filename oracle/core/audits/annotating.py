"""This module adds what a user knows about a finished run's images: where their objects lie, and further columns."""

from collections.abc import Sequence

from oracle.core.audits.audit import OnObject
from oracle.core.errors import InputError
from oracle.core.imaging.images import decode_mask
from oracle.core.readers.as_read import AsRead, listed
from oracle.core.readers.image_columns import ROLE, Columns, columns_for, read_columns
from oracle.core.reporting.words import counted


def on_object(thing: bytes | None, mask: bytes, mutated_mask: bytes) -> OnObject | None:
    """Measure a pair from three PNG files. `thing` is None where its object is not known."""
    return OnObject.of(*map(decode_mask, (thing, mask, mutated_mask))) if thing else None


def read_more_columns(
    name: str, data: bytes, images: Sequence[str], encoding: str = ""
) -> tuple[dict[str, Columns], AsRead]:
    """Return what a table says of each of the named images, and how it was read."""
    table = read_columns(name.replace("\\", "/").rpartition("/")[2], data, encoding)
    as_read = table.as_read
    if not table.rows:
        raise InputError(f"{name} has no rows.")
    if ROLE not in as_read.columns_used:
        raise InputError(f"{name} has no column besides its file names.")
    found = dict(zip(images, columns_for(images, [table], as_read), strict=True))
    if not any(found.values()):
        raise InputError(
            f"{name} describes no image of the run. It names {listed(list(table.rows), 2)}, and the run "
            f"{listed(images, 2)}."
        )
    as_read.layout, lacking = "a table of images", [image for image, own in found.items() if not own]
    if lacking:
        as_read.unmatched_images = len(lacking)
        as_read.warnings.append(f"It says nothing of {counted(len(lacking), 'image{s}')}, such as {lacking[0]}.")
    return found, as_read
