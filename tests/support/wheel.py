"""Building the wheel, and installing it outside the checkout."""

import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

from tests.support.server import ROOT


def install_the_wheel(folder):
    """Gives its Python. The dependencies are borrowed from this environment; the checkout is not on its path."""
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    [wheel], python = folder.glob("*.whl"), folder / "environment/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "environment"], check=True)
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", "--no-index", wheel], check=True
    )
    [packages] = folder.glob("environment/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = subprocess.check_output([python, "-c", "import evalsite; print(evalsite.__file__)"], cwd=folder, text=True)
    assert Path(where.strip()).is_relative_to(packages)

    packed = set(zipfile.ZipFile(wheel).namelist())
    for part in ("sightjury", "evalsite", "oracle", "studies", "templates", "static"):
        start = "evalsite/" if part in ("templates", "static") else ""
        files = (path for path in (ROOT / part).rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        assert {start + path.relative_to(ROOT).as_posix() for path in files} <= packed
    return python
