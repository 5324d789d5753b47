"""This module finds the true labels of images in tables, class folders, IDX label files and CIFAR name files."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from oracle.core.errors import InputError
from oracle.core.readers.tables import MISSING, read_table

FILE_TITLES = ("file", "filename", "file_name", "path", "filepath", "image", "image_path", "image_id", "id")
LABEL_TITLES = ("label", "class", "class_name", "category", "name", "class_index", "target")


@dataclass
class LabelBook:
    """A label book gathers labels as files are read in any order, and matches them to images at the end."""

    by_file: dict[str, str] = field(default_factory=dict)
    idx_labels: dict[str, Sequence[int]] = field(default_factory=dict)
    names_by_folder: dict[PurePosixPath, list[str]] = field(default_factory=dict)

    def add_table(self, name: str, data: bytes, titles: Sequence[str] = LABEL_TITLES) -> None:
        table = read_table(name, data, known=(*FILE_TITLES, *titles))
        file, label = table.require(*FILE_TITLES), table.require(*titles)
        found: dict[str, str] = {}
        for row, cells in table.rows:
            if not cells[file] or cells[label].lower() in MISSING:
                continue
            key = _key(f"{PurePosixPath(name).parent}/{cells[file]}")
            if found.setdefault(key, cells[label]).casefold() != cells[label].casefold():
                raise table.error(row, f"{cells[file]} is labelled both {found[key]!r} and {cells[label]!r}.")
        spelling: dict[str, str] = {}
        self.by_file |= {key: spelling.setdefault(label.casefold(), label) for key, label in found.items()}

    def for_files(self, names: Sequence[str]) -> list[str]:
        """Return the label of each image file, or "" where it has none.

        A table's labels are matched by path, or else by an unambiguous file name. Without a table, the labels are the
        names of class folders.
        """
        if not self.by_file:
            folders = [PurePosixPath(name).parent.name for name in names]
            return folders if len(set(folders) - {""}) > 1 else [""] * len(names)
        paths = [PurePosixPath(_key(name)) for name in names]
        exact = set(map(str, paths))
        by_name: dict[str, set[str]] = defaultdict(set)
        for key, label in self.by_file.items():
            if key not in exact:
                by_name[PurePosixPath(key).name].add(label)
        namesakes = Counter(path.name for path in paths)

        def label_of(path: PurePosixPath) -> str:
            loose = by_name.get(path.name) or by_name.get(path.stem) or set()
            return self.by_file.get(str(path)) or (next(iter(loose)) if len(loose) == namesakes[path.name] == 1 else "")

        return [label_of(path) for path in paths]

    def for_stack(self, name: str, own: Sequence[str] | None, count: int) -> Sequence[str]:
        """Return a stack's `own` labels, or else those of its IDX label file. Known class names replace numbers."""
        if own is None:
            idx_labels = self.idx_labels.get(idx_key(name))
            if idx_labels is None:
                return [""] * count
            if len(idx_labels) != count:
                raise InputError(f"it has {count:,} images but its label file has {len(idx_labels):,} labels")
            own = [str(label) for label in idx_labels]
        names = self.names_by_folder.get(PurePosixPath(name).parent, [])
        return [names[int(label)] if label.isdecimal() and int(label) < len(names) else label for label in own]


def idx_key(name: str) -> str:
    """Return the part of the name that an IDX image file shares with its label file."""
    path = PurePosixPath(name.lower())
    return str(path.with_name(path.name.replace("labels", "images").split("idx")[0].rstrip("-._") or "idx"))


def _key(name: str) -> str:
    return str(PurePosixPath(name.replace("\\", "/").casefold()))
