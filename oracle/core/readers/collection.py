"""This module finds every image in a user's files. A file that cannot be read is named and skipped."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from oracle.core.errors import InputError, LimitError
from oracle.core.imaging.depth import Span
from oracle.core.imaging.images import encode_png, explained, open_image, to_pixels
from oracle.core.readers import arrays, cifar
from oracle.core.readers.archives import Member, Skipped, is_archive, unpack
from oracle.core.readers.as_read import PREVIEW_ROWS, AsRead
from oracle.core.readers.deep_images import DeepImages, deep_images, nearly_black
from oracle.core.readers.image_columns import ROLE, Columns, ColumnTable, columns_for, read_columns
from oracle.core.readers.image_reading import ImageReading
from oracle.core.readers.label_tables import lists_files
from oracle.core.readers.labels import LabelBook, idx_key
from oracle.core.readers.limits import MAX_IMAGES
from oracle.core.readers.npz import read_npz
from oracle.core.readers.pixel_tables import read_pixel_table

TABLE_ENDINGS = (".csv", ".tsv", ".xlsx")
CIFAR_NAME_FILES = ("batches.meta", "batches.meta.txt", "meta", "fine_label_names.txt")
NOTES = re.compile(r"(readme|licen[cs]e|source|copying)(\.(md|txt|html|rst))?", re.IGNORECASE)

# A keeper takes an image's bytes, their digest and the file they came from (if any), stores them and returns where.
Keeper = Callable[[bytes, str, Member | None], str]


@dataclass(frozen=True)
class Entry:
    name: str
    digest: str
    location: str
    label: str = ""
    columns: Columns = field(default_factory=dict, compare=False)  # what a table says of it besides its label


@dataclass(frozen=True)
class Collection:
    entries: list[Entry]
    skipped: list[Skipped]
    as_read: AsRead = field(default_factory=AsRead)

    def require_images(self, where: str) -> None:
        if not self.entries:
            causes = "; ".join(f"{file.name}: {file.reason}" for file in self.skipped[:3])
            raise InputError(f"{where} holds no readable image" + (f" ({causes.rstrip('.')})." if causes else "."))


def collect(
    files: list[Member],
    keep: Keeper,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    reading: ImageReading | None = None,
    on_source: Callable[[str, bytes], None] = lambda name, data: None,
) -> Collection:
    """Read every image in `files`, and store each with `keep`.

    The entries are sorted by name, so a folder and a zip of it give the same set. `on_source` gets each file that
    another `reading` would need besides those images: tables, arrays, and images before they were scaled.
    """
    reading = reading or ImageReading()
    with deep_images(reading.black_and_white) as deep:
        collector = _Collector(keep, on_progress, on_source, deep, LabelBook(reading=reading))
        for member in unpack(files, collector.expect_files):
            collector.take(member)
        return collector.finish()


@dataclass
class _Collector:
    keep: Keeper
    on_progress: Callable[[int, int], None]
    on_source: Callable[[str, bytes], None]
    deep: DeepImages
    book: LabelBook
    layouts: dict[str, None] = field(default_factory=dict)
    span: Span = field(default_factory=lambda: Span(0, 0))  # of the 8-bit images, until one is seen that is not dark
    singles: list[Entry] = field(default_factory=list)
    stacks: list[tuple[str, list[Entry], list[str] | None, AsRead]] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    column_tables: list[ColumnTable] = field(default_factory=list)
    files: int = 0
    stacked: int = 0
    done: int = 0

    def expect_files(self, count: int) -> None:
        self.files = count

    def take(self, member: Member | Skipped) -> None:
        if isinstance(member, Skipped):
            self.skipped.append(member)
            return
        try:
            self._read(member)
        except LimitError:
            raise
        except InputError as error:
            self.skipped.append(Skipped(member.name, str(error)))
        self._advance()

    def finish(self) -> Collection:
        as_read = self.book.as_read
        if self.span.is_nearly_black((0, 255)):
            as_read.warnings.append(nearly_black(f"every image, as the highest value is {self.span.high:g}"))
        for name, image, pixel_range in self.deep.scaled(as_read):
            self.singles.append(self._entry(name, encode_png(to_pixels(image.shown(pixel_range))), None))
            self.on_progress(self.done, self.files + self.stacked)
        singles = sorted(self.singles, key=lambda entry: entry.name)
        labels = self.book.for_files([entry.name for entry in singles])
        columns = columns_for([entry.name for entry in singles], self.column_tables, as_read)
        rows = zip(singles, labels, columns, strict=True)
        entries = [replace(entry, label=label, columns=own) for entry, label, own in rows]
        for name, stack, own, found in sorted(self.stacks, key=lambda found: found[0]):
            as_read.include(name, found)
            try:
                named = self.book.for_stack(name, own, len(stack))
            except InputError as error:
                self.skipped.append(Skipped(f"The labels of {name}", str(error)))
                named = [""] * len(stack)
            entries += [replace(entry, label=label) for entry, label in zip(stack, named, strict=True)]
        as_read.layout = ", ".join(sorted(self.layouts))
        as_read.labels_from = as_read.labels_from if any(entry.label for entry in entries) else []
        as_read.unmatched_images = (
            sum(not entry.label for entry in entries) if as_read.labels_from or self.book.tables else 0
        )
        as_read.show(["image", "label"], [(entry.name[-60:], entry.label) for entry in entries[:PREVIEW_ROWS]])
        return Collection(entries, self.skipped, as_read)

    def _read(self, member: Member) -> None:
        path = PurePosixPath(member.name)
        if NOTES.fullmatch(path.name):
            return
        if is_archive(path.name):
            raise InputError("an archive inside an archive is not opened")
        stored = member.read()
        data, name = arrays.gunzip(member.name, stored), member.name.lower().removesuffix(".gz")
        if self._is_no_image(path.name, name, data):
            self.on_source(member.name, stored)
            self._read_data(member.name, name, data)
            return
        image = open_image(data, needed_side=32)
        self._check_room(1)
        with explained(data):
            image.shown()  # a damaged palette or profile fails here, and not during a run
            is_deep = self.deep.take(member.name, data, image)
            if not is_deep and (not self.span.high or self.span.is_nearly_black((0, 255))):
                self.span |= image.span()
        self.layouts["image files"] = None
        if is_deep:
            self.on_source(member.name, stored)
        else:
            self.singles.append(self._entry(member.name, data, member if data is stored else None))

    @staticmethod
    def _is_no_image(file: str, name: str, data: bytes) -> bool:
        is_named = file in CIFAR_NAME_FILES or name.endswith((*TABLE_ENDINGS, ".jsonl", ".npz"))
        return is_named or lists_files(name, data) or arrays.is_idx(data) or cifar.is_cifar_batch(name, data)

    def _read_data(self, name: str, plain_name: str, data: bytes) -> None:
        """Read a file of labels, or of many images. `plain_name` is its name in lower case, without `.gz`."""
        path, reading = PurePosixPath(name), self.book.reading
        if path.name in CIFAR_NAME_FILES:
            self.book.names_by_folder[path.parent] = cifar.read_cifar_names(plain_name, data)
        elif plain_name.endswith(TABLE_ENDINGS) and (stack := read_pixel_table(name, data, reading)):
            self._add_stack(name, stack, "a table of pixels")
        elif plain_name.endswith((*TABLE_ENDINGS, ".jsonl", ".txt")):
            self._add_table(name, data)
        elif plain_name.endswith(".npz"):
            for stack in read_npz(name, data, reading):
                self._add_stack(name, stack, "NumPy arrays")
        elif not arrays.is_idx(data):
            stack = cifar.read_cifar_batch(plain_name, data)
            stack.as_read.labels_from += ["its own"] if stack.labels else []
            self._add_stack(name, stack, "CIFAR batches")
        elif (values := arrays.read_idx(data)).ndim == 1:
            self.book.idx_labels[idx_key(name)] = values.tolist()
        else:
            self._add_stack(name, arrays.stack_of(values, None, reading=reading), "IDX")

    def _add_table(self, name: str, data: bytes) -> None:
        """Read a table's labels and its other columns. Those are kept even if it gives no labels."""
        encoding = self.book.reading.encoding
        try:
            self.book.add_table(name, data)
        except InputError as error:
            with suppress(InputError):
                if ROLE in (table := read_columns(name, data, encoding)).as_read.columns_used:
                    self.column_tables.append(table)
                    self.skipped.append(Skipped(f"The labels of {name}", str(error)))
                    return
            raise
        labels = self.book.tables[-1].as_read.columns_used["label"]
        self.column_tables.append(read_columns(name, data, encoding, without=labels))

    def _add_stack(self, name: str, stack: arrays.Stack, layout: str) -> None:
        self.layouts[layout] = None
        self._check_room(len(stack.pixels))
        self.stacked += len(stack.pixels)
        prefix = f"{name}#{stack.part}/" if stack.part else f"{name}#"
        entries = []
        for position, pixels in enumerate(stack.pixels):
            entries.append(self._entry(f"{prefix}{position}", encode_png(pixels), None))
            self._advance()
        self.stacks.append((name, entries, None if stack.labels is None else list(stack.labels), stack.as_read))

    def _entry(self, name: str, data: bytes, member: Member | None) -> Entry:
        digest = hashlib.sha256(data).hexdigest()
        return Entry(name, digest, self.keep(data, digest, member))

    def _check_room(self, more: int) -> None:
        if len(self.singles) + len(self.deep) + self.stacked + more > MAX_IMAGES:
            raise LimitError(f"There are more than {MAX_IMAGES:,} images, which is the limit for one set.")

    def _advance(self) -> None:
        self.done += 1
        self.on_progress(self.done, self.files + self.stacked)
