"""This module stores files in an S3-compatible bucket, and adds the few operations that Django's storage API lacks."""

import errno
import hashlib
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from botocore import exceptions
from botocore.config import Config
from s3transfer.exceptions import RetriesExceededError
from storages.backends.s3 import S3Storage

from evalsite.config.backends import CONNECT_SECONDS, SILENT_SECONDS
from oracle.core.reporting.words import counted
from oracle.platform.storage import StorageDownError

TRIES = 3
NO_REPLY = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    RetriesExceededError,
)


@contextmanager
def _telling_outages_apart() -> Iterator[None]:
    """Turn a failure that may pass into StorageDownError. boto's timeouts are OSErrors, like a damaged file's."""
    try:
        yield
    except (*NO_REPLY, exceptions.ClientError) as error:
        if isinstance(error, exceptions.ClientError):
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status < HTTPStatus.INTERNAL_SERVER_ERROR and status != HTTPStatus.TOO_MANY_REQUESTS:
                raise
        raise StorageDownError(f"The bucket does not answer: {error}") from error


class BucketStorage(S3Storage):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        # Some stores other than Amazon's refuse the checksums that boto adds by default.
        checksums = "when_required" if options.get("endpoint_url") else "when_supported"
        config = Config(
            connect_timeout=CONNECT_SECONDS,
            read_timeout=SILENT_SECONDS,
            retries={"mode": "standard", "max_attempts": TRIES},
            request_checksum_calculation=checksums,
            response_checksum_validation=checksums,
        )
        super().__init__(client_config=config, max_memory_size=2**24, **options)

    @_telling_outages_apart()
    def _open(self, name: str, mode: str = "rb") -> Any:
        return super()._open(name, mode).open()  # this fetches the content now, and not inside some reader

    @_telling_outages_apart()
    def _save(self, name: str, content: Any) -> Any:
        return super()._save(name, content)

    @_telling_outages_apart()
    def delete(self, name: str) -> None:
        super().delete(name)

    @_telling_outages_apart()
    def exists(self, name: str) -> bool:
        return bool(super().exists(name))

    def probe(self) -> None:
        self.connection.meta.client.head_bucket(Bucket=self.bucket_name)

    def walk(self, folder: str = "") -> Iterator[str]:
        with _telling_outages_apart():
            for each in self.bucket.objects.filter(Prefix=self._prefix(folder)):
                yield each.key.removeprefix(self._prefix(""))

    @_telling_outages_apart()
    def delete_folder(self, folder: str) -> None:
        """Delete every file in a folder. A store replies with 200 even if it kept some, and lists those in the body."""
        if self.endpoint_url:
            self.bucket.meta.client.meta.events.register("before-call.s3.DeleteObjects", _use_md5, "use-md5")
        for _ in range(TRIES):
            replies = self.bucket.objects.filter(Prefix=self._prefix(folder)).delete()
            kept = [each for reply in replies for each in reply.get("Errors", []) if each["Code"] != "NoSuchKey"]
            if not kept:
                return
        files, example = counted(len(kept), "stored file{s}"), f"{kept[0]['Key']} ({kept[0]['Code']})"
        raise OSError(errno.EIO, f"{files} could not be deleted from the bucket, such as {example}")

    def _prefix(self, folder: str) -> str:
        return "".join(f"{part}/" for part in (self.location, folder) if part)


def _use_md5(params: dict[str, Any], **event: Any) -> None:
    """Give a request the checksum that all stores know. A deletion must have one, and boto has no option for MD5."""
    params["context"].pop("checksum", None)
    params["headers"]["Content-MD5"] = b64encode(hashlib.md5(params["body"], usedforsecurity=False).digest()).decode()
