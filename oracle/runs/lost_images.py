"""This module lets a run go on without stored images that have gone missing, and notes on the run what it left out."""

import re
from collections.abc import Collection

from oracle.core.reporting.words import counted, joined
from oracle.models import Run
from oracle.platform import storage
from oracle.platform.jobs.leases import Lease

MOST_NAMED = 5
OPENING = "Stored files are missing, so "


def lost_sources(run: Run, error: storage.LostFileError) -> dict[int, str]:
    """Return the name of each lost image of the run's set, by its position.

    Return none if the error is about another file, or if no image is left to go on with.
    """
    if not run.dataset or not run.dataset.images.filter(file=error.filename).exists():
        return {}
    present = set(storage.walk(run.dataset.folder)) - {error.filename}
    images = list(run.dataset.images.values_list("position", "name", "file"))
    lost = {position: name for position, name, key in images if key not in present}
    return lost if len(lost) < len(images) else {}


def note_images(run: Run, names: Collection[str], lease: Lease) -> None:
    quoted = [f"“{name}”" for name in names]
    _note(run, "this run leaves out", f"{counted(len(names), 'image{s}')}: {_some(quoted)}", lease)


def note_unasked_pairs(run: Run, numbers: Collection[int], lease: Lease) -> None:
    _note(run, "the model was not asked about", _some([f"pair {number}" for number in numbers]), lease)


def _some(names: list[str]) -> str:
    more = len(names) - MOST_NAMED
    return joined([*names[:MOST_NAMED], *([f"{more:,} more"] if more > 0 else [])])


def _note(run: Run, verb: str, things: str, lease: Lease) -> None:
    """Add a line to the note that the run's page and reports show, in place of an earlier line with this verb."""
    with lease.writing():
        run.refresh_from_db(fields=["facts"])
        others = re.sub(rf"^{OPENING}{verb} .*$\n?", "", run.facts.get("note", ""), flags=re.MULTILINE).strip()
        run.facts["note"] = f"{others}\n{OPENING}{verb} {things}.".strip()
        Run.objects.filter(pk=run.pk).update(facts=run.facts)
