"""Runs each test here once for every recorded release."""

import json
import tarfile
from pathlib import Path

import pytest

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/files.tar.xz"))


class Release:
    def __init__(self, record):
        self._record = record

    def interface(self, name):
        return json.loads((self._record / f"{name}.json").read_text())

    def unpack(self, folder):
        """Put the release's files into a folder, and return what it answered when asked about them."""
        with tarfile.open(self._record / "files.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        return json.loads((folder / "recorded.json").read_text())


@pytest.fixture(scope="session", params=RELEASES, ids=lambda record: f"release-{record.name}")
def release(request):
    return Release(request.param)


@pytest.fixture
def recorded(release, tmp_path):
    return release.unpack(tmp_path)
