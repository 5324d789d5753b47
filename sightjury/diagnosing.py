"""This module finds where a run fails, for the library and for `sightjury diagnose`."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from oracle.core.audits import diagnosis
from oracle.core.audits.annotating import on_object, read_more_columns
from oracle.core.audits.audit import Audit
from oracle.core.audits.diagnosis import ObjectFindings
from oracle.core.audits.facets import chosen_facets
from oracle.core.audits.slices import slices_of
from oracle.core.errors import InputError
from oracle.core.imaging.images import decode_mask, encode_png
from oracle.core.readers.archives import Member, files_at
from oracle.core.readers.file_matching import IMAGE_ENDING
from oracle.core.readers.label_tables import FILE_TITLES
from oracle.core.readers.objects import read_objects
from oracle.core.readers.tables import column_key
from sightjury.feedback import Feedback
from sightjury.options import PathName, is_path, named_file, names_of, path_of
from sightjury.published import Reported
from sightjury.runs import Run, run_of

if TYPE_CHECKING:
    from pandas import DataFrame


def diagnose(
    run: Run | PathName,
    *,
    objects: Any = None,
    table: Any = None,
    by: str | Sequence[str] = (),
    encoding: str = "",
    feedback: Feedback | None = None,
) -> "Diagnosis":
    """Find where a run fails: the slices that stand out, and what the model's reliance moved from and to.

    Args:
        run: A run, or its folder.
        objects: Where each image's object lies: a path to masks or boxes, a DataFrame of boxes, or (N, H, W) masks.
        table: More columns to slice by: a path, or a DataFrame that has a `file` column or one row for each image.
        by: Columns to list in full, however small their slices are.

    Raises:
        InputError: Something that was given cannot be used. The message names the cause.
    """
    run, feedback = run_of(run), feedback or Feedback()
    with feedback.wording_errors():
        audit = run.as_audit(f"Oracle run of {run.description.model}")
        if not audit.rows:
            raise InputError(f"The run in {run.folder} has no pairs.")
        if table is not None:
            audit = _with_columns(audit, run, table, encoding, feedback)
        if objects is not None:
            audit = _with_objects(audit, run, objects, encoding, feedback)
        return Diagnosis(diagnosis.diagnose(audit, names_of(by)))


class Diagnosis(Reported[diagnosis.Diagnosis]):
    """A diagnosis is a run's full report."""

    @property
    def standouts(self) -> "DataFrame":
        """This table has the slices that are clearly worse than the rest, the gravest first."""
        from pandas import DataFrame

        from sightjury.frames import columns_of

        rows = [vars(each) | columns_of(inside=each.inside, rest=each.rest) for each in self._found.standouts]
        estimates = [f"{side}{ending}" for side in ("inside", "rest") for ending in ("", "_low", "_high")]
        return DataFrame(rows, columns=["by", "slice", "measure", "images", *estimates, "p", "adjusted_p"])

    @property
    def moves(self) -> "DataFrame":
        """This table groups the confirmed defects by the places that reliance moved from and to."""
        from pandas import DataFrame

        columns = ["from", "to", "defects", "images", "share", "mutations", "examples"]
        return DataFrame([each.as_json() for each in self._found.moves], columns=columns)

    @property
    def objects(self) -> ObjectFindings | None:
        return self._found.objects

    def by(self, name: str) -> "DataFrame":
        """Return every figure for each `mutation`, `class` or `prediction`, or for each value of a column."""
        from pandas import DataFrame, Index

        from sightjury.frames import columns_of

        [facet], audit = chosen_facets(self._found.facets, [name]), self._found.audit
        slices = slices_of(audit.rows, facet, facet.slices, audit.threshold)
        rows = [{"images": each.images, "pairs": each.pairs} | columns_of(**each.figures) for each in slices.values()]
        return DataFrame(rows, Index(list(slices), name=facet.name))


def _with_columns(audit: Audit, run: Run, table: Any, encoding: str, feedback: Feedback) -> Audit:
    if not is_path(table):
        from sightjury.frames import as_frame

        table = as_frame(table)
        if not {column_key(str(title)) for title in (*table, *table.index.names)} & set(
            map(column_key, FILE_TITLES)
        ) - {"id"}:
            names = _names_by_position(run, len(table), "rows")
            table = table.iloc[list(names)].reset_index(drop=True).assign(file=list(names.values()))
    name, data = named_file(table)
    found, as_read = read_more_columns(name, data, list(dict.fromkeys(row.source for row in audit.rows)), encoding)
    feedback.read(name, as_read)
    return replace(audit, rows=[replace(row, columns={**row.columns, **found[row.source]}) for row in audit.rows])


def _with_objects(audit: Audit, run: Run, given: Any, encoding: str, feedback: Feedback) -> Audit:
    pairs = [each.pair for each in run.records]
    height, width = decode_mask(run.read(pairs[0].mask)).shape
    with feedback.progress("Reading the objects") as report:
        found = read_objects(
            _files_of(given, run),
            {each.source: each.details for each in run.records},
            (height, width),
            encoding,
            report,
        )
    feedback.read(given if is_path(given) else "The objects", found.as_read)
    rows = [
        replace(row, on_object=on_object(found.masks.get(row.source), run.read(pair.mask), run.read(pair.mutated_mask)))
        for row, pair in zip(audit.rows, pairs, strict=True)
    ]
    return replace(
        audit,
        rows=rows,
        objects=lambda row: decode_mask(found.masks[row.source]) if row.source in found.masks else None,
    )


def _files_of(given: Any, run: Run) -> list[Member]:
    def member(name: str, data: bytes) -> Member:
        return Member(name, len(data), lambda: io.BytesIO(data))

    if is_path(given):
        return files_at(path_of(given))
    if isinstance(given, Mapping) or hasattr(given, "columns"):
        return [member("The boxes.csv", named_file(given)[1])]
    files = []
    for at, name in _names_by_position(run, len(given), "masks").items():
        mask = np.asarray(given[at].detach().cpu() if hasattr(given[at], "detach") else given[at]).squeeze()
        if mask.ndim != 2:
            raise InputError(
                f"Each mask of --objects needs two axes, and one has the shape {mask.shape}. Give boxes as a table."
            )
        files.append(
            member(f"{IMAGE_ENDING.sub('', name)}.png", encode_png(mask > (0.5 if mask.dtype.kind == "f" else 0)))
        )
    return files


def _names_by_position(run: Run, count: int, what: str) -> dict[int, str]:
    """Return the names of the run's images by their positions in the set, for which `count` things were given."""
    names = {int(re.findall(r"\d+", run.files_of(each.pair)[0])[-1]) - 1: each.source for each in run.records}
    has_all = run.complete and run.description.settings.pairs is None
    if count <= max(names) or (has_all and count != len(names)):
        raise InputError(f"There are {count:,} {what} for {'' if has_all else 'at least '}{max(names) + 1:,} images.")
    return names
