import atexit
import os
import shutil
import tempfile
from pathlib import Path

from evalsite.config import backends, datadir

# No setting of a real site may reach the tests.
for _name in [name for name in os.environ if name.startswith("SIGHTJURY_")]:
    del os.environ[_name]
_folder = datadir.prepare(Path(tempfile.mkdtemp(prefix="sightjury-tests-")))
atexit.register(shutil.rmtree, _folder, ignore_errors=True)

from evalsite.settings import *  # noqa: E402, F403
from evalsite.settings import DATABASES  # noqa: E402

if "TEST_DATABASE_URL" in os.environ:
    DATABASES["default"] = backends.database(os.environ["TEST_DATABASE_URL"], _folder)
else:  # a file, as in production: threads and locking behave differently in memory
    DATABASES["default"]["TEST"] = {"NAME": _folder / "test.sqlite3"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
DEVICE = "cpu"
PROLIFIC_KEYS_URL = PROLIFIC_COMPLETION_URL = PROLIFIC_API_URL = ""  # a test that needs them starts a stand-in
