"""This module finds the true labels of images in tables, class folders, IDX label files and CIFAR name files."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from oracle.core.errors import InputError, require_choice
from oracle.core.readers.as_read import AsRead, listed
from oracle.core.readers.class_folders import folder_labels
from oracle.core.readers.classes import label_key
from oracle.core.readers.file_matching import match_rows
from oracle.core.readers.image_reading import ImageReading
from oracle.core.readers.label_tables import LABEL_TITLES, LabelTable, read_label_table
from oracle.core.reporting.words import counted

FOLDERS, TABLES, NONE = "folders", "tables", "none"
Source = dict[int, str]  # labels, by the image's position


@dataclass
class LabelBook:
    """A label book gathers labels as files are read in any order, and matches them to images at the end."""

    by_file: dict[str, str] = field(default_factory=dict)
    idx_labels: dict[str, Sequence[int]] = field(default_factory=dict)
    names_by_folder: dict[PurePosixPath, list[str]] = field(default_factory=dict)
    reading: ImageReading = field(default_factory=ImageReading)
    as_read: AsRead = field(default_factory=AsRead)
    tables: list[LabelTable] = field(default_factory=list)

    def add_table(self, name: str, data: bytes, titles: Sequence[str] = LABEL_TITLES) -> None:
        wanted = [self.reading.label_column] if self.reading.label_column else titles
        self.tables.append(table := read_label_table(name, data, wanted, self.reading.encoding))
        self.by_file |= {
            str(PurePosixPath(name).parent / file).casefold(): label for file, label in table.labels.items()
        }

    def for_files(self, names: Sequence[str]) -> list[str]:
        """Return the label of each image file, or "" where it has none, or where two sources disagree.

        Tables come first. Class folders fill their gaps if both use the same names.
        """
        asked, by_folder = self.reading.labels_from, AsRead()
        tables = self.tables or ([LabelTable("labels", self.by_file)] if self.by_file else [])
        if asked not in ("", FOLDERS, TABLES, NONE):
            tables = [table for table in tables if asked in (table.name, PurePosixPath(table.name).name)]
            if not tables:
                require_choice("source of labels", asked, [FOLDERS, TABLES, NONE, *(each.name for each in self.tables)])
        if asked == NONE or not (names or tables):
            return [""] * len(names)
        folders = {
            at: label for at, label in enumerate(folder_labels(names, self.reading.class_level, by_folder)) if label
        }
        sources = {} if asked == FOLDERS else self._from_tables(tables, names, set(map(label_key, folders.values())))
        if asked in ("", FOLDERS) and (not sources or self._folders_agree(folders, sources, names)):
            sources |= {"class folders": folders} if folders else {}
            self.as_read.warnings += by_folder.warnings
            self.as_read.notes += by_folder.notes
        self.as_read.labels_from += sources
        return self._merged(sources, names)

    def _from_tables(self, tables: list[LabelTable], names: Sequence[str], folders: set[str]) -> dict[str, Source]:
        sources: dict[str, Source] = {}
        as_read, is_chosen = self.as_read, self.reading.labels_from not in ("", TABLES)
        for table in sorted(tables, key=lambda each: each.name):
            found = match_rows(table.name, table.labels, names)
            if not is_chosen and table.lists_classes(
                folders, fits_images=len(found) == len(table.labels) == len(names)
            ):
                as_read.notes.append(f"{table.name} only lists classes, so it gave no labels.")
                continue
            if not is_chosen and table.holds_placeholders(tables, is_trusted=self.reading.labels_from == TABLES):
                as_read.warnings.append(
                    f"{table.name} seems to hold placeholders, so it gave no labels. If they are real, give "
                    "--labels-from tables, or its name."
                )
                continue
            given = {at: {table.labels[row] for row in rows} for at, rows in found.items()}
            source = {at: labels.pop() for at, labels in given.items() if len(labels) == 1}
            used = {row for at in source for row in found[at]}
            if unmatched := [row for row in table.labels if row not in used]:
                as_read.unmatched_rows += len(unmatched)
                as_read.warnings.append(
                    f"{counted(len(unmatched), 'row{s}')} of {table.name} matched no image, or several: "
                    f"{listed(unmatched, 3)}."
                )
            as_read.include(table.name, table.as_read)
            sources |= {f"{table.name} ({table.column})": source} if source else {}
        return sources

    def _folders_agree(self, folders: Source, sources: dict[str, Source], names: Sequence[str]) -> bool:
        """Tell whether the folders use the tables' names for classes. If they use others, report how they compare."""
        tabled = {at: label for source in sources.values() for at, label in source.items()}
        if not set(map(label_key, tabled.values())).isdisjoint(map(label_key, folders.values())):
            return True
        by_folder: dict[str, Counter[str]] = defaultdict(Counter)
        for at in folders.keys() & tabled.keys():
            by_folder[folders[at]][tabled[at]] += 1
        usual = {folder: labels.most_common(1)[0][0] for folder, labels in by_folder.items()}
        odd = [names[at] for at in sorted(folders.keys() & tabled.keys()) if tabled[at] != usual[folders[at]]]
        if odd and len(set(usual.values())) == len(usual) > 1:
            self.as_read.warnings.append(
                f"The table and the folders disagree on {counted(len(odd), 'image{s}')}: {listed(odd, 3)}. The table's "
                "labels were kept. Choose with --labels-from."
            )
        elif folders:
            self.as_read.notes.append("The folders have other names than the table's labels, and were not used.")
        return False

    def _merged(self, sources: dict[str, Source], names: Sequence[str]) -> list[str]:
        labels, disputes = [], []
        spelling: dict[str, str] = {}
        for at, name in enumerate(names):
            given = {
                label_key(found[at]): (found[at], title) for title, found in reversed(sources.items()) if at in found
            }
            if len(given) > 1:
                disputes.append(
                    f"{name} is " + " and ".join(f"{label!r} by {title}" for label, title in given.values())
                )
            [(key, (label, _))] = given.items() if len(given) == 1 else [("", ("", ""))]
            labels.append(spelling.setdefault(key, label) if len(sources) > 1 else label)
        if disputes:
            self.as_read.warnings.append(
                f"The sources of labels disagree on {counted(len(disputes), 'image{s}')}, which got no label: "
                f"{disputes[0]}. Choose one with --labels-from: folders, tables, or a table's name."
            )
        return labels

    def for_stack(self, name: str, own: Sequence[str] | None, count: int) -> Sequence[str]:
        """Return a stack's `own` labels, or else those of its IDX label file. Known class names replace numbers."""
        if self.reading.labels_from == NONE:
            return [""] * count
        if own is None:
            idx_labels = self.idx_labels.get(idx_key(name))
            if idx_labels is None:
                return [""] * count
            if len(idx_labels) != count:
                raise InputError(f"it has {count:,} images but its label file has {len(idx_labels):,} labels")
            own = [str(label) for label in idx_labels]
            self.as_read.labels_from.append(f"the IDX label file of {name}")
        names = self.names_by_folder.get(PurePosixPath(name).parent, [])
        return [names[int(label)] if label.isdecimal() and int(label) < len(names) else label for label in own]


def idx_key(name: str) -> str:
    """Return the part of the name that an IDX image file shares with its label file."""
    path = PurePosixPath(name.lower())
    return str(path.with_name(path.name.replace("labels", "images").split("idx")[0].rstrip("-._") or "idx"))
