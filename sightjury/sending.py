"""This module imports a run's folder into a site, through the site's API."""

import os
import tempfile
import time
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from oracle.core.errors import InputError
from oracle.core.readers.limits import MAX_UPLOAD_BYTES, gigabytes

REPLY_SECONDS, POLL_SECONDS, MOST_QUEUED_SECONDS = 600, 0.5, 120


@dataclass(frozen=True)
class SentRun:
    """A sent run has an `id` for the site's API, and a page at `url`. Its state is `queued` if no worker was free."""

    id: int
    url: str
    state: str


def send(folder: Path, files: Iterable[str], site: str, token: str | None, name: str) -> SentRun:
    token, site = (token or os.environ.get("SIGHTJURY_TOKEN", "")).strip(), site.rstrip("/").removesuffix("/api/v1")
    if not token or not (token.isascii() and token.isprintable()):
        raise InputError("Give a token, or put one in SIGHTJURY_TOKEN. The site makes one under “API and tokens”.")
    if not site.startswith(("http://", "https://")):
        raise InputError(f"A site's address starts with https:// or http://, and {site!r} does not.")
    with httpx.Client(headers={"Authorization": f"Bearer {token}"}, timeout=REPLY_SECONDS) as client:

        def call(method: str, path: str, **options: Any) -> Any:
            try:
                return _content(client.request(method, f"{site}/api/v1/{path}", **options), site)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                raise InputError(f"{site} does not answer: {error}") from error

        call("GET", "runs/", params={"limit": 1})  # a wrong token then shows before a long upload
        with tempfile.TemporaryFile() as file:
            with zipfile.ZipFile(file, "w") as archive:
                for each in sorted(files):
                    archive.write(folder / each, each)
            if file.tell() > MAX_UPLOAD_BYTES:
                raise InputError(f"The run takes {gigabytes(file.tell())}; a site takes {gigabytes(MAX_UPLOAD_BYTES)}.")
            made = call("POST", "runs/import/", files={"archive": ("run.zip", file)}, data={"name": name[-120:]})
        job, deadline = made["job"], time.monotonic() + MOST_QUEUED_SECONDS
        while job["state"] == "running" or (job["state"] == "queued" and time.monotonic() < deadline):
            time.sleep(POLL_SECONDS)
            job = call("GET", f"jobs/{job['id']}/")
    if job["state"] not in ("done", "queued"):
        raise InputError(f"{site} could not import the run: {job['error'] or job['state']}")
    return SentRun(made["id"], f"{site}/runs/{made['id']}/", job["state"])


def _content(reply: httpx.Response, site: str) -> Any:
    if reply.is_redirect:
        raise InputError(f"{site} redirects to {reply.headers.get('location')}. Give the site's own address.")
    try:
        content = reply.json()
        if not reply.is_success:
            raise InputError(f"{site} refused the run: {content['detail']}")
    except InputError:
        raise
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{site} does not answer as a Sightjury site does (status {reply.status_code}).") from error
    return content
