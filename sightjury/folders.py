"""This module checks that outputs can be written, before the work that makes them starts."""

import os
import tempfile
from pathlib import Path

from oracle.core.errors import InputError


def require_writable(*files: Path | None) -> None:
    """Refuse a file that could not be written. Folders that do not exist yet are allowed, and are not created."""
    for path in filter(None, files):
        try:
            folder = next(parent for parent in path.absolute().parents if parent.exists() or parent.is_symlink())
            if path.is_dir() or (path.exists() and not os.access(path, os.W_OK)):
                raise InputError(f"{path} cannot be written: it is {'a folder' if path.is_dir() else 'read-only'}.")
            if not path.exists() or path.is_file():  # a device such as /dev/stdout needs no room beside it
                with tempfile.TemporaryFile(dir=folder) as trial:
                    trial.write(b" ")
        except OSError as error:
            raise InputError(f"{path} cannot be written: {str(error.strerror).lower()}.") from error


def require_outside(out: Path, data: Path) -> None:
    if out.resolve().is_relative_to(data.resolve()):
        raise InputError(f"--out lies inside {data}, so a later run would take its results for input.")


def require_safe_out(out: Path, *inputs: Path) -> None:
    """Refuse a run's folder that lies inside an input, or in which it would overwrite files that no run wrote."""
    for images in inputs:
        require_outside(out, images)
    taken = [name for name in ("pairs.csv", "report.html", "images", "masks") if (out / name).exists()]
    if taken and not (out / "run.json").exists():
        raise InputError(f"{out / taken[0]} exists and is not from an earlier run. Choose another folder.")
    require_writable(*(out / name for name in ("run.json", "pairs.csv", "report.html")))


def require_weights_file(path: Path) -> None:
    if path.suffix != ".safetensors":
        raise InputError(f"A file of weights must end in .safetensors, which {path.name} does not.")
    require_writable(path)
