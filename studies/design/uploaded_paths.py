"""This module finds the uploaded file that a path in a table of pairs means."""

from collections import defaultdict
from pathlib import PurePosixPath

from oracle.core.errors import InputError
from oracle.core.readers.file_matching import path_parts


class UploadedPaths:
    """This class finds an uploaded file by the end of its path.

    Uploads lose their folders, and tables often hold absolute paths.
    """

    def __init__(self, paths: list[str], beside: PurePosixPath) -> None:
        self._beside, self._exact = beside, set(paths)
        self._lost: dict[str, tuple[str, ...]] = {}  # the folders that each file is taken to have come from
        self._by_ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for path in paths:
            parts = path_parts(path)
            for start in range(len(parts)):
                self._by_ending[parts[start:]].append(path)

    def find(self, written: str) -> str:
        exact = str(self._beside / written.replace("\\", "/"))
        if exact in self._exact:
            return exact
        parts = path_parts(written)
        for start in range(len(parts)):
            fitting = self._by_ending.get(parts[start:], [])
            if len(fitting) > 1:
                raise InputError(f"{written} could be {fitting[0]} or {fitting[1]}. Zip the files with their folders.")
            # A file in another folder is another file, whatever its name.
            if fitting and (start == 0 or self._may_have_lost(parts[:start], fitting[0], written)):
                return fitting[0]
        raise InputError(f"{written} is not among the files.")

    def _may_have_lost(self, folders: tuple[str, ...], path: str, written: str) -> bool:
        kept = path_parts(path)[len(self._beside.parts) :]
        if kept != path_parts(written)[len(folders) :]:
            return False
        if self._lost.setdefault(path, folders) != folders:
            raise InputError(
                f"{written} has the same name as a file in another folder. Zip the files with their folders."
            )
        return True
