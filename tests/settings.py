import atexit
import shutil
import tempfile
from pathlib import Path

from evalsite import datadir

_folder = datadir.prepare(Path(tempfile.mkdtemp(prefix="sightjury-tests-")))
atexit.register(shutil.rmtree, _folder, ignore_errors=True)

from evalsite.settings import *  # noqa: E402, F403
from evalsite.settings import DATABASES  # noqa: E402

# A file, as in production: threads and locking behave differently in memory.
if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["TEST"] = {"NAME": _folder / "test.sqlite3"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
DEVICE = "cpu"
PROLIFIC_KEYS_URL = PROLIFIC_COMPLETION_URL = ""  # a test that needs them starts a stand-in
