"""This module reads pairs that were made elsewhere, from a table and the images that it names."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from unicodedata import normalize

import numpy as np
from PIL import Image

from oracle.core.errors import InputError, LimitError
from oracle.core.imaging.images import FORMATS, Mask, Pixels, decode_image, decode_mask, encode_png, to_pixels
from oracle.core.iou import iou
from oracle.core.readers.archives import Member, Skipped, unpack
from oracle.core.readers.tables import MISSING, Table, column_key, from_text_cell, parse_number, read_table
from studies.design.spec import MOST_PAIRS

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


def read_outside_pairs(
    files: list[Member],
    keep: Callable[[bytes], str],
    fetch: Callable[[str], bytes],
    report: Callable[[int, int], None] = lambda done, total: None,
) -> OutsidePairs:
    """Read the table of pairs among `files`, and store the images and masks that it names.

    Each image is read once, turned upright, scaled down if it is large, and handed to `keep` as a PNG.
    """
    table, paths = _find_table(files)
    found = _rows_of(table, _Paths(paths, PurePosixPath(table.name).parent))
    wanted: dict[str, dict[bool, int]] = defaultdict(dict)
    for each in found.rows:
        for role, path in each.files.items():
            wanted[path].setdefault(role.endswith("mask"), each.row)
    kept: dict[tuple[str, bool], tuple[str, tuple[int, ...]]] = {}
    for member in _members(files):
        for is_mask, row in wanted.get(member.name, {}).items():
            try:
                pixels = _mask_in(member.read()) if is_mask else _image_in(member.read())
            except InputError as error:
                raise table.error(row, f"{member.name} cannot be read: {error}.") from error
            kept[member.name, is_mask] = keep(encode_png(pixels)), pixels.shape[:2]
            report(len(kept), len(wanted))
    for each in found.rows:
        stored = {role: kept[path, role.endswith("mask")] for role, path in each.files.items()}
        each.files = {role: key for role, (key, _) in stored.items()}
        if "mask" in stored:
            if len({shape for role, (_, shape) in stored.items() if not role.endswith("decision")}) > 1:
                raise table.error(each.row, "its images and masks differ in size. Save them all at one size.")
            if "iou" not in each.numbers:
                overlap = iou(*(decode_mask(fetch(each.files[role])) for role in ("mask", "mutated_mask")))
                each.numbers |= {} if overlap is None else {"iou": overlap}
    return found


def _members(files: list[Member]) -> Iterator[Member]:
    for member in unpack(files):
        if isinstance(member, Skipped):
            raise InputError(f"{member.name}: {member.reason}.")
        yield member


def _find_table(files: list[Member]) -> tuple[Table, list[str]]:
    paths, tables, refusals = [], [], []
    for member in _members(files):
        paths.append(member.name)
        if member.name.lower().endswith(TABLE_ENDINGS):
            try:
                table = read_table(member.name, member.read(), known=KNOWN)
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


def _rows_of(table: Table, paths: "_Paths") -> OutsidePairs:
    table.require(*FILE_TITLES["mutated_image"])
    files, texts = (
        {role: at for role, titles in group.items() if (at := table.find(*titles)) is not None}
        for group in (FILE_TITLES, TEXT_TITLES)
    )
    others = {at: _column_name(title) for at, title in enumerate(table.header) if column_key(title)}
    others = {at: name for at, name in others.items() if at not in (*files.values(), *texts.values())}
    for at in others:
        table.find(table.header[at])  # refuses a title that comes twice
    rows: list[OutsideRow] = []
    names: dict[str, int] = {}
    first_non_number: dict[int, tuple[int, str]] = {}
    for row, cells in table.rows:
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
            if (number := parse_number(cells[at])) is not None:
                each.numbers[name] = number
            elif cells[at].lower() not in MISSING:
                first_non_number.setdefault(at, (row, cells[at]))
        if not 0 <= each.numbers.get("iou", 0) <= 1:
            raise table.error(row, f"iou is {each.numbers['iou']:g}, but an IoU lies between 0 and 1.")
        rows.append(each)
        if len(rows) > MOST_PAIRS:
            raise LimitError(f"{table.name} lists more than {MOST_PAIRS:,} pairs, which is the limit.")
    if not rows:
        raise InputError(f"{table.name} lists no pairs.")
    warnings = []
    for at, (row, text) in first_non_number.items():
        if 2 * sum(others[at] in each.numbers for each in rows) > len(rows):
            raise table.error(
                row, f"{table.header[at]} is {text!r}, which is not a number. Correct it or leave it blank."
            )
        warnings.append(f"The column {table.header[at]!r} holds text, so it cannot be a metric.")
        for each in rows:
            each.numbers.pop(others[at], None)
    return OutsidePairs(rows, warnings)


def _column_name(title: str) -> str:
    return "_".join(title.casefold().split())[:60]


class _Paths:
    """This class finds an uploaded file by the end of its path.

    Uploads lose their folders, and tables often hold absolute paths.
    """

    def __init__(self, paths: list[str], beside: PurePosixPath) -> None:
        self._beside, self._exact = beside, set(paths)
        self._lost: dict[str, tuple[str, ...]] = {}  # the folders that each file is taken to have come from
        self._by_ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for path in paths:
            parts = self._parts(path)
            for start in range(len(parts)):
                self._by_ending[parts[start:]].append(path)

    def find(self, written: str) -> str:
        exact = str(self._beside / written.replace("\\", "/"))
        if exact in self._exact:
            return exact
        parts = self._parts(written)
        for start in range(len(parts)):
            fitting = self._by_ending.get(parts[start:], [])
            if len(fitting) > 1:
                raise InputError(f"{written} could be {fitting[0]} or {fitting[1]}. Zip the files with their folders.")
            # A file in another folder is another file, whatever its name.
            if fitting and (start == 0 or self._may_have_lost(parts[:start], fitting[0], written)):
                return fitting[0]
        raise InputError(f"{written} is not among the files.")

    def _may_have_lost(self, folders: tuple[str, ...], path: str, written: str) -> bool:
        kept = self._parts(path)[len(self._beside.parts) :]
        if kept != self._parts(written)[len(folders) :]:
            return False
        if self._lost.setdefault(path, folders) != folders:
            raise InputError(
                f"{written} has the same name as a file in another folder. Zip the files with their folders."
            )
        return True

    @staticmethod
    def _parts(path: str) -> tuple[str, ...]:
        tidy = normalize("NFC", path).casefold().replace("\\", "/")
        return tuple(part for part in tidy.split("/") if part not in ("", ".", ".."))


def _image_in(data: bytes) -> Pixels:
    return to_pixels(_small_enough(decode_image(data)))


def _mask_in(data: bytes) -> Mask:
    """Decode a mask file, which may be a JPEG or have soft edges, to bool (H, W).

    A pixel is inside if its value is over half of the largest. The value is the opacity where that varies, and
    otherwise the brightness.
    """
    shown = decode_image(data)
    stored = Image.open(io.BytesIO(data), formats=FORMATS)
    alpha = stored.convert("RGBA").getchannel("A") if stored.has_transparency_data else None
    if alpha and np.ptp(np.asarray(alpha)):
        values = np.asarray(alpha)
    else:
        deep = stored.mode.startswith("I") or stored.mode == "F"  # 0 and 1 would not survive scaling to 8 bits
        values = np.asarray(stored) if deep else to_pixels(shown).max(2)
    inside = Image.fromarray(np.uint8(255) * (values > values.max() / 2))
    return np.asarray(_small_enough(inside)) > 127


def _small_enough(image: Image.Image) -> Image.Image:
    image.thumbnail((LARGEST_SIDE, LARGEST_SIDE), Image.Resampling.LANCZOS)
    return image
