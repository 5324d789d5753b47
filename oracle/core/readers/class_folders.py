"""This module reads classes from the folders that hold images. Folders for splits and batches are not classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from unicodedata import normalize

from oracle.core.readers.archives import is_archive
from oracle.core.readers.as_read import AsRead, listed
from oracle.core.readers.column_kinds import words_in

Folder = tuple[str, ...]

SPLIT = re.compile(
    r"(?i)(\w+[\W_])??(train|test|val|dev|eval|hold_?out|pred)(?:ing|id|idation|uation)?"
    r"(?:[\W_]?(?:set|data|split|images?|imgs?|files|dir|\d+|v\d|[ab]))*"
)
CONTAINER = re.compile(
    r"(?i)(jpeg|png|raw)?_?(images?|imgs?|photos?|pictures?|pics|files|data(set)?)|jpe?g|png|masks|annotations"
)
BATCH = re.compile(
    r"(?i)(batch|part|shard|chunk|fold|set|site|run|day|session|shoot|scan|seq|video|clip|cam(era)?|patient|subject|"
    r"sub|images?|imgs?|folder|dir|disk)([\W_]*\d+|[\W_]+[a-z])|\d{4}-\d\d(-\d\d)?"
)
NO_CLASS = re.compile(r"(?i)unknown|unlabell?ed|unsorted|no_?label|none|all|test")


def split_of(name: str) -> str:
    """Return `train`, `test` or the like for a folder or a table that is named after a split, or else a blank."""
    found = SPLIT.fullmatch(name)
    return found[2].lower() if found else ""


def split_in(name: str) -> str:
    """Return the split that a word of a name gives, as in `trainLabels.csv` or `xtest`, or else a blank."""
    return next(filter(None, (split_of(word.lstrip("xy")) for word in words_in(name))), "")


def _splits_among(names: set[str]) -> set[str]:
    """Return the names of splits. One with a prefix needs a partner, as `seg_train` has and `bullet_train` has not."""
    found = {name: (match[1] or "", match[2].lower()) for name in names if (match := SPLIT.fullmatch(name))}
    uses = Counter(prefix for prefix, _ in set(found.values()))
    return {name for name, (prefix, _) in found.items() if not prefix or uses[prefix] > 1}


def folder_labels(names: Sequence[str], level: str, as_read: AsRead) -> list[str]:
    """Return each file's class by its folders, or a blank. There are no classes unless there are two or more.

    `level` chooses among nested folders: a number from 1 for the outermost, `all` for the whole path, or blank.
    """
    folders = [tuple(normalize("NFC", name).split("/")[:-1]) for name in names]
    paths = _class_paths(set(folders), as_read)
    if level:
        chosen = {folder: path if level == "all" else path[int(level) - 1 :][:1] for folder, path in paths.items()}
    else:
        chosen = _likeliest(paths, as_read)
    labels = ["/".join(chosen[folder]) for folder in folders]
    return labels if len(set(labels) - {""}) > 1 else [""] * len(names)


def _class_paths(folders: set[Folder], as_read: AsRead) -> dict[Folder, Folder]:
    """Return each folder's path without the parts that cannot be classes."""
    children: dict[Folder, set[str]] = defaultdict(set)
    for folder in folders:
        for depth, name in enumerate(folder):
            children[folder[:depth]].add(name)
    splits_in = {parent: _splits_among(names) for parent, names in children.items()}
    containers_in = {parent: set(filter(CONTAINER.fullmatch, names)) for parent, names in children.items()}
    splits: set[str] = set()

    def is_class(folder: Folder) -> bool:
        parent, name = folder[:-1], folder[-1]
        siblings, is_leaf = children[parent], folder not in children
        inside, own = children.get(folder, set()), splits_in[parent]
        # Beside car and bus, train is a class. Beside train and test, extra is not.
        are_splits = len(own) > len(siblings - own - containers_in[parent]) or (
            len(own) > 1 and any((*parent, each) in children for each in own)
        )
        if (own and are_splits and name not in containers_in[parent]) or (split_of(name) and len(inside) > 1):
            splits.add(name)
            return False
        if len(inside) > 1 and inside <= siblings:  # an archive that was unpacked twice holds a copy of its classes
            return False
        if (
            len(siblings) == 1
            and is_leaf
            and parent
            and split_of(parent[-1])
            and (name == parent[-1] or NO_CLASS.fullmatch(name))
        ):
            return False
        return siblings != containers_in[parent] and not (is_archive(name) and not is_leaf)

    paths = {
        folder: tuple(name for depth, name in enumerate(folder, 1) if is_class(folder[:depth])) for folder in folders
    }
    if splits:
        as_read.notes.append(
            f"These folders are splits, not classes, and were read together: {listed(sorted(splits))}."
        )
    # A folder that holds everything else is no class, even if a stray image lies beside it.
    while len({path[0] for path in paths.values() if path}) == 1:
        paths = {folder: path[1:] for folder, path in paths.items()}
    return paths


def _likeliest(paths: dict[Folder, Folder], as_read: AsRead) -> dict[Folder, Folder]:
    if any(len(path) > 1 for path in paths.values()):
        paths = {
            folder: tuple(name for name in path if not BATCH.fullmatch(name)) or path[:1]
            for folder, path in paths.items()
        }
    distinct = set(paths.values())
    nested = sorted(path for path in distinct if len(path) > 1)
    if not nested:
        return paths
    advice = (
        f"Folders are nested, as in {'/'.join(nested[0])}. Choose the class with --class-level 1 ({nested[0][0]}), "
        f"--class-level {len(nested[0])} ({nested[0][-1]}) or --class-level all."
    )
    outermost = {path[0] for path in distinct if path}
    if any(path[:1] in distinct for path in nested) or len(outermost) == len(distinct - {()}) > len(
        {path[-1] for path in distinct if path}
    ):
        as_read.notes.append(f"The outermost folders were taken as classes. {advice}")
        return {folder: path[:1] for folder, path in paths.items()}
    if len({path[-1] for path in distinct if path}) == len(distinct - {()}):
        as_read.warnings.append(f"The innermost folders were taken as classes. {advice}")
        return {folder: path[-1:] for folder, path in paths.items()}
    as_read.warnings.append(f"No labels were taken from the folders. {advice}")
    return dict.fromkeys(paths, ())
