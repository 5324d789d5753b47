"""This module turns SIGHTJURY_ variables into the settings for the database, the broker and file storage."""

import socket
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import environ

from evalsite.config import datadir
from evalsite.config.variables import split_url
from oracle.core.errors import InputError

CONNECT_SECONDS = 5
# A connection is given up once the other machine has acknowledged nothing for this long. An idle one is probed.
SILENT_SECONDS = 20
PROBE_AFTER_SECONDS, PROBE_EVERY_SECONDS, PROBES = 10, 2, 5


def sqlite(file: Path) -> dict[str, Any]:
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": file,
        "CONN_MAX_AGE": None,
        # IMMEDIATE makes writers queue at the start of a transaction, where waiting is possible, and not fail later.
        # Secure deletion overwrites a withdrawn rater's answers, which would otherwise linger in free pages.
        # On macOS a plain fsync leaves data in the drive's cache, and fullfsync makes a commit survive a power cut.
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; "
            "PRAGMA secure_delete=ON",
        },
    }


def database(url: str, folder: Path) -> dict[str, Any]:
    if not url:
        return sqlite(folder / datadir.DATABASE)
    if split_url("SIGHTJURY_DATABASE_URL", url).scheme not in ("postgres", "postgresql"):
        raise InputError(
            "SIGHTJURY_DATABASE_URL takes postgresql://USER:PASSWORD@HOST/NAME. Leave it unset for SQLite."
        )
    _require("psycopg", "postgresql")
    found: dict[str, Any] = environ.Env.db_url_config(url)
    options = {
        "connect_timeout": CONNECT_SECONDS,
        "keepalives_idle": PROBE_AFTER_SECONDS,
        "keepalives_interval": PROBE_EVERY_SECONDS,
        "keepalives_count": PROBES,
        "tcp_user_timeout": SILENT_SECONDS * 1000,
    }
    return found | {
        "ENGINE": "evalsite.serving.postgresql",
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
        "OPTIONS": options | found.get("OPTIONS", {}),
    }


def broker(url: str, folder: Path) -> tuple[str, str | None, dict[str, Any]]:
    """Return the broker's URL, its transport and the transport's options.

    Sending never waits long, since a lost message is harmless.
    """
    scheme = split_url("SIGHTJURY_BROKER_URL", url).scheme
    if not url:
        folders = dict.fromkeys(("data_folder_in", "data_folder_out", "control_folder"), str(folder / "broker"))
        return "filesystem://localhost", "evalsite.serving.broker:Transport", folders | {"polling_interval": 0.05}
    if scheme in ("redis", "rediss"):
        _require("redis", "redis")
        options = {"max_retries": 0, "socket_connect_timeout": CONNECT_SECONDS, "socket_timeout": 30}
        return url, None, options | {"socket_keepalive": True, "socket_keepalive_options": _keepalive_options()}
    if scheme in ("amqp", "amqps"):
        return url, None, {"max_retries": 0, "write_timeout": CONNECT_SECONDS}
    raise InputError("SIGHTJURY_BROKER_URL takes a redis:// or an amqp:// address. Leave it unset on one machine.")


def files(bucket: str, *, endpoint: str, region: str, access_key: str, secret_key: str) -> dict[str, Any]:
    """Return the storage backend: the S3 bucket `NAME` or `NAME/PREFIX`, or the local disk if `bucket` is blank."""
    if not bucket:
        return {"BACKEND": "oracle.platform.storage.AtomicStorage"}
    _require("storages", "s3")
    if not (access_key and secret_key):  # without keys, boto would look for credentials on the network
        raise InputError("SIGHTJURY_S3_BUCKET needs SIGHTJURY_S3_ACCESS_KEY and SIGHTJURY_S3_SECRET_KEY too.")
    name, _, prefix = bucket.partition("/")
    options = {"bucket_name": name, "location": prefix.strip("/"), "access_key": access_key, "secret_key": secret_key}
    return {
        "BACKEND": "evalsite.serving.s3.BucketStorage",
        "OPTIONS": options | {"endpoint_url": endpoint or None, "region_name": region},
    }


def _keepalive_options() -> dict[int, int]:
    """Return the socket options that notice a silent machine, of those that this system has."""
    wanted = {
        "TCP_KEEPIDLE": PROBE_AFTER_SECONDS,
        "TCP_KEEPINTVL": PROBE_EVERY_SECONDS,
        "TCP_KEEPCNT": PROBES,
        "TCP_USER_TIMEOUT": SILENT_SECONDS * 1000,
    }
    return {getattr(socket, name): value for name, value in wanted.items() if hasattr(socket, name)}


def _require(module: str, extra: str) -> None:
    if not find_spec(module):
        raise InputError(f"These settings need {module}. Install Sightjury with its extra: pip install '.[{extra}]'.")
