"""This module reads pairs that were made elsewhere, from a table and the images that it names."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PurePosixPath

import numpy as np
from PIL import Image

from oracle.core.errors import InputError, LimitError
from oracle.core.imaging.depth import parse_range
from oracle.core.imaging.images import (
    Mask,
    Pixels,
    StoredImage,
    decode_mask,
    encode_png,
    explained,
    open_image,
    to_pixels,
)
from oracle.core.iou import iou
from oracle.core.readers.archives import Member, Skipped, unpack
from oracle.core.readers.as_read import PREVIEW_ROWS, AsRead
from oracle.core.readers.column_kinds import only_names_rows
from oracle.core.readers.deep_images import deep_images
from oracle.core.readers.file_matching import IMAGE_ENDING
from oracle.core.readers.numbers import MISSING, parse_number
from oracle.core.readers.tables import Table, column_key, from_text_cell, read_table, settled
from studies.design.settings import MOST_PAIRS
from studies.design.uploaded_paths import UploadedPaths

TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx")
LARGEST_SIDE = 896  # twice what a rater's page shows
FILE_TITLES = {
    "image": ("image", "original", "original_image"),
    "mutated_image": ("mutated_image", "mutated", "altered", "altered_image", "adversarial"),
    "mask": ("mask", "original_mask"),
    "mutated_mask": ("mutated_mask",),
    "drawn_mask": ("drawn_mask",),
    "decision": ("decision",),
    "mutated_decision": ("mutated_decision",),
}
TEXT_TITLES = {
    "name": ("pair", "item", "id", "name"),
    "model": ("model",),
    "family": ("family",),
    "mutation": ("mutation",),
    "label": ("label_name", "label", "class"),
}
KNOWN = [title for titles in (*FILE_TITLES.values(), *TEXT_TITLES.values()) for title in titles]


@dataclass
class OutsideRow:
    row: int
    texts: dict[str, str]
    files: dict[str, str]  # each role's file: first its path in the upload, then where `keep` stored it
    numbers: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class OutsidePairs:
    rows: list[OutsideRow]
    warnings: list[str]
    as_read: AsRead = field(default_factory=AsRead)


def read_outside_pairs(
    files: list[Member],
    keep: Callable[[bytes], str],
    fetch: Callable[[str], bytes],
    report: Callable[[int, int], None] = lambda done, total: None,
    *,
    ignore: Sequence[str] = (),
    encoding: str = "",
    decimal: str = "",
    pixel_range: str = "",
) -> OutsidePairs:
    """Read the table of pairs among `files`, and store the images and masks that it names.

    Each image is read once, turned upright, scaled down if it is large, and handed to `keep` as a PNG. `ignore`
    names columns to leave out.
    """
    table, paths = _find_table(files, encoding)
    found = _rows_of(table, UploadedPaths(paths, PurePosixPath(table.name).parent), ignore, decimal)
    wanted: dict[str, dict[bool, int]] = defaultdict(dict)
    for each in found.rows:
        for role, path in each.files.items():
            wanted[path].setdefault(role.endswith("mask"), each.row)
    kept: dict[tuple[str, bool], tuple[str, tuple[int, ...]]] = {}

    def store(name: str, pixels: Pixels | Mask, *, is_mask: bool) -> None:
        kept[name, is_mask] = keep(encode_png(pixels)), pixels.shape[:2]
        report(len(kept), len(wanted))

    with deep_images(parse_range(pixel_range)) as deep:
        for member in _members(files):
            for is_mask, row in wanted.get(member.name, {}).items():
                try:
                    image = open_image(data := member.read())
                    with explained(data):
                        is_waiting = not is_mask and deep.take(member.name, data, image)
                        pixels = None if is_waiting else _mask_in(image) if is_mask else _image_in(image.shown())
                except InputError as error:
                    raise table.error(row, f"{member.name} cannot be read: {error}.") from error
                if pixels is not None:
                    store(member.name, pixels, is_mask=is_mask)
        for name, image, own_range in deep.scaled(found.as_read):
            store(name, _image_in(image.shown(own_range)), is_mask=False)
    found.as_read.unmatched_images = sum(path not in wanted for path in paths if IMAGE_ENDING.search(path))
    for each in found.rows:
        stored = {role: kept[path, role.endswith("mask")] for role, path in each.files.items()}
        each.files = {role: key for role, (key, _) in stored.items()}
        if "mask" in stored:
            if len({shape for role, (_, shape) in stored.items() if not role.endswith("decision")}) > 1:
                raise table.error(each.row, "its images and masks differ in size. Save them all at one size.")
            if "iou" not in each.numbers:
                overlap = iou(*(decode_mask(fetch(each.files[role])) for role in ("mask", "mutated_mask")))
                each.numbers |= {} if overlap is None else {"iou": overlap}
    metrics = list(dict.fromkeys(name for each in found.rows[:PREVIEW_ROWS] for name in each.numbers))
    found.as_read.show(
        ["pair", "image", *metrics],
        [
            [
                each.texts["name"],
                each.texts["source"],
                *(f"{each.numbers[name]:.10g}" if name in each.numbers else "" for name in metrics),
            ]
            for each in found.rows[:PREVIEW_ROWS]
        ],
    )
    return found


def _members(files: list[Member]) -> Iterator[Member]:
    for member in unpack(files):
        if isinstance(member, Skipped):
            raise InputError(f"{member.name}: {member.reason}.")
        yield member


def _find_table(files: list[Member], encoding: str) -> tuple[Table, list[str]]:
    paths, tables, refusals = [], [], []
    for member in _members(files):
        paths.append(member.name)
        if member.name.lower().endswith(TABLE_ENDINGS):
            try:
                table = read_table(member.name, member.read(), known=KNOWN, encoding=encoding)
                table.require(*FILE_TITLES["image"])
                tables.append(table)
            except InputError as error:
                refusals.append(error)
    if len(tables) > 1:
        raise InputError(f"Both {tables[0].name} and {tables[1].name} list pairs. Upload one of them at a time.")
    if not tables:
        refusals.sort(key=lambda error: ".txt" in str(error))  # a note beside the table is the less likely culprit
        raise refusals[0] if refusals else InputError("There is no table. Add a CSV or xlsx file that lists the pairs.")
    return tables[0], paths


def _rows_of(table: Table, paths: UploadedPaths, ignore: Sequence[str], decimal: str) -> OutsidePairs:
    table.require(*FILE_TITLES["mutated_image"])
    ignored = table.choose(ignore)
    files, texts = (
        {role: at for role, titles in group.items() if (at := table.find(*titles)) is not None and at not in ignored}
        for group in (FILE_TITLES, TEXT_TITLES)
    )
    if len(listed := list(islice(table.rows, MOST_PAIRS + 1))) > MOST_PAIRS:
        raise LimitError(f"{table.name} lists more than {MOST_PAIRS:,} pairs, which is the limit.")
    others = {}
    for at, title in enumerate(table.header):
        if at in (*files.values(), *texts.values()):
            continue
        if at in ignored:
            table.leave_out(at, "not chosen")
        elif not column_key(title) or only_names_rows(title, [cells[at] for _, cells in listed], is_first=at == 0):
            table.leave_out(at, "an index or an id")
        else:
            others[at] = _column_name(title)
    marks = table.decimal_marks({at: {cells[at] for _, cells in listed} for at in others}, decimal)
    for at in others:
        table.find(table.header[at])  # refuses a title that comes twice
    rows: list[OutsideRow] = []
    names: dict[str, int] = {}
    first_non_number: dict[int, tuple[int, str]] = {}
    for row, cells in listed:
        given = {role: cells[at] for role, at in files.items() if cells[at].lower() not in MISSING}
        for role in ("image", "mask", "decision"):
            both = [role in given, f"mutated_{role}" in given]
            if not all(both) and (any(both) or role == "image"):
                raise table.error(row, f"it needs both {role} and mutated_{role}.")
        try:
            each = OutsideRow(row, {}, {role: paths.find(from_text_cell(path)) for role, path in given.items()})
        except InputError as error:
            raise table.error(row, str(error)) from None
        each.texts = {role: from_text_cell(cells[at])[:200] for role, at in texts.items()}
        each.texts["name"] = each.texts.get("name") or f"row {len(rows) + 1}"
        each.texts["source"], each.texts["family"] = each.files["image"], each.texts.get("family", "").lower()
        if names.setdefault(each.texts["name"].casefold(), row) != row:
            earlier = names[each.texts["name"].casefold()]
            raise table.error(row, f"the pair {each.texts['name']!r} is in row {earlier} too. Give each its own name.")
        for at, name in others.items():
            if (number := parse_number(cells[at], mark if isinstance(mark := marks[at], str) else "")) is not None:
                each.numbers[name] = number
            elif cells[at].lower() not in MISSING:
                first_non_number.setdefault(at, (row, cells[at]))
        if not 0 <= each.numbers.get("iou", 0) <= 1:
            raise table.error(row, f"iou is {each.numbers['iou']:g}, but an IoU lies between 0 and 1.")
        rows.append(each)
    if not rows:
        raise InputError(f"{table.name} lists no pairs.")
    warnings = []
    for at, (row, text) in first_non_number.items():
        if 2 * sum(others[at] in each.numbers for each in rows) > len(rows):
            raise table.error(
                row,
                f"{table.header[at]} is {text!r}, which is not a number. "
                "Correct it, or leave the column out with --ignore.",
            )
        warnings.append(f"The column {table.header[at]!r} holds text, so it cannot be a metric.")
        for each in rows:
            each.numbers.pop(others[at], None)
        table.leave_out(at, "text")
    metrics = [at for at in others if at not in first_non_number]
    for at in metrics:
        settled(marks[at])
    table.as_read.layout = f"a table of pairs, {table.name}"
    for role, used in (("files", files.values()), ("texts", texts.values()), ("metrics", metrics)):
        table.use(role, used)
    return OutsidePairs(rows, warnings, table.as_read)


def _column_name(title: str) -> str:
    return "_".join(title.casefold().split())[:60]


def _image_in(image: Image.Image) -> Pixels:
    return to_pixels(_small_enough(image))


def _mask_in(stored: StoredImage) -> Mask:
    """Decode a mask file, which may be a JPEG or have soft edges, to bool (H, W).

    A pixel is inside if its value is over half of the largest. The value is the opacity where that varies, and
    otherwise the brightness.
    """
    alpha = stored.image.convert("RGBA").getchannel("A") if stored.image.has_transparency_data else None
    if alpha and np.ptp(np.asarray(alpha)):
        values = np.asarray(alpha)
    else:
        values = np.nan_to_num(np.atleast_3d(to_pixels(stored.shown()) if stored.deep is None else stored.deep)).max(2)
    inside = Image.fromarray(np.uint8(255) * (values > values.max() / 2))
    return np.asarray(_small_enough(inside)) > 127


def _small_enough(image: Image.Image) -> Image.Image:
    image.thumbnail((LARGEST_SIDE, LARGEST_SIDE), Image.Resampling.LANCZOS)
    return image
