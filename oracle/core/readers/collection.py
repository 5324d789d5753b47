"""This module finds every image in a user's files. A file that cannot be read is named and skipped."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from oracle.core.errors import InputError, LimitError
from oracle.core.imaging.images import decode_image, encode_png
from oracle.core.readers import arrays
from oracle.core.readers.archives import Member, Skipped, is_archive, unpack
from oracle.core.readers.labels import LabelBook, idx_key
from oracle.core.readers.limits import MAX_IMAGES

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


@dataclass(frozen=True)
class Collection:
    entries: list[Entry]
    skipped: list[Skipped]

    def require_images(self, where: str) -> None:
        if not self.entries:
            causes = "; ".join(f"{file.name}: {file.reason}" for file in self.skipped[:3])
            raise InputError(f"{where} holds no readable image" + (f" ({causes.rstrip('.')})." if causes else "."))


def collect(
    files: list[Member], keep: Keeper, on_progress: Callable[[int, int], None] = lambda done, total: None
) -> Collection:
    """Read every image in `files`, and store each with `keep`.

    The entries are sorted by name, so a folder and a zip of it give the same set.
    """
    collector = _Collector(keep, on_progress)
    for member in unpack(files, collector.expect_files):
        collector.take(member)
    return collector.finish()


@dataclass
class _Collector:
    keep: Keeper
    on_progress: Callable[[int, int], None]
    book: LabelBook = field(default_factory=LabelBook)
    singles: list[Entry] = field(default_factory=list)
    stacks: list[tuple[str, list[Entry], list[str] | None]] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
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
        singles = sorted(self.singles, key=lambda entry: entry.name)
        labels = self.book.for_files([entry.name for entry in singles])
        entries = [replace(entry, label=label) for entry, label in zip(singles, labels, strict=True)]
        for name, stack, own in sorted(self.stacks, key=lambda found: found[0]):
            try:
                named = self.book.for_stack(name, own, len(stack))
            except InputError as error:
                self.skipped.append(Skipped(f"The labels of {name}", str(error)))
                named = [""] * len(stack)
            entries += [replace(entry, label=label) for entry, label in zip(stack, named, strict=True)]
        return Collection(entries, self.skipped)

    def _read(self, member: Member) -> None:
        path = PurePosixPath(member.name)
        if NOTES.fullmatch(path.name):
            return
        if is_archive(path.name):
            raise InputError("an archive inside an archive is not opened")
        stored = member.read()
        data, name = arrays.gunzip(member.name, stored), member.name.lower().removesuffix(".gz")
        if path.name in CIFAR_NAME_FILES:
            self.book.names_by_folder[path.parent] = arrays.read_cifar_names(name, data)
        elif name.endswith(TABLE_ENDINGS):
            if stack := arrays.read_pixel_table(member.name, data):
                self._add_stack(member.name, stack)
            else:
                self.book.add_table(member.name, data)
        elif name.endswith(".npz"):
            for stack in arrays.read_npz(member.name, data):
                self._add_stack(member.name, stack)
        elif arrays.is_idx(data):
            values = arrays.read_idx(data)
            if values.ndim == 1:
                self.book.idx_labels[idx_key(member.name)] = values.tolist()
            else:
                self._add_stack(member.name, arrays.stack_of(values, None))
        elif arrays.is_cifar_batch(name, data):
            self._add_stack(member.name, arrays.read_cifar_batch(name, data))
        else:
            decode_image(data, needed_side=32)
            self._check_room(1)
            self.singles.append(self._entry(member.name, data, member if data is stored else None))

    def _add_stack(self, name: str, stack: arrays.Stack) -> None:
        self._check_room(len(stack.pixels))
        self.stacked += len(stack.pixels)
        prefix = f"{name}#{stack.part}/" if stack.part else f"{name}#"
        entries = []
        for position, pixels in enumerate(stack.pixels):
            entries.append(self._entry(f"{prefix}{position}", encode_png(pixels), None))
            self._advance()
        self.stacks.append((name, entries, None if stack.labels is None else list(stack.labels)))

    def _entry(self, name: str, data: bytes, member: Member | None) -> Entry:
        digest = hashlib.sha256(data).hexdigest()
        return Entry(name, digest, self.keep(data, digest, member))

    def _check_room(self, more: int) -> None:
        if len(self.singles) + self.stacked + more > MAX_IMAGES:
            raise LimitError(f"There are more than {MAX_IMAGES:,} images, which is the limit for one set.")

    def _advance(self) -> None:
        self.done += 1
        self.on_progress(self.done, self.files + self.stacked)
