"""This module manages the data directory, which holds an installation's database, files and secret key."""

import os
import secrets
import tempfile
from pathlib import Path

from oracle.core.errors import InputError

VARIABLE = "SIGHTJURY_DATA_DIR"
DEFAULT = Path("sightjury-data")
DATABASE = "sightjury.sqlite3"
SETTINGS = "evalsite.settings"


def current() -> Path:
    return Path(os.environ.get(VARIABLE) or DEFAULT).expanduser().resolve()


def read_secret(folder: Path) -> str:
    file = folder / "secret-key"
    return file.read_text().strip() if file.exists() else ""


def write_secret(folder: Path, secret: str) -> None:
    with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as file:  # readable by its owner alone
        file.write(secret)
    Path(file.name).replace(folder / "secret-key")


def prepare(folder: Path | None = None) -> Path:
    """Create the data directory if it is new, and point this process and its children at it.

    Call this before Django starts.
    """
    if folder:
        os.environ[VARIABLE] = str(folder)
    folder = current()
    os.environ.update({VARIABLE: str(folder), "DJANGO_SETTINGS_MODULE": SETTINGS})
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for part in ("broker", "incoming"):
            (folder / part).mkdir(exist_ok=True)
        if not read_secret(folder):
            write_secret(folder, secrets.token_urlsafe(50))
    except OSError as error:
        raise InputError(f"The data directory {folder} cannot be used: {error.strerror}.") from error
    return folder
