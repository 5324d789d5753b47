"""This module stores files in an S3-compatible bucket, and adds the few operations that Django's storage API lacks."""

from collections.abc import Iterator
from typing import Any

from botocore.config import Config
from storages.backends.s3 import S3Storage

from evalsite.config.backends import CONNECT_SECONDS


class BucketStorage(S3Storage):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        config = Config(connect_timeout=CONNECT_SECONDS, retries={"mode": "standard", "max_attempts": 3})
        super().__init__(client_config=config, max_memory_size=2**24, **options)

    def probe(self) -> None:
        self.connection.meta.client.head_bucket(Bucket=self.bucket_name)

    def walk(self) -> Iterator[str]:
        return (each.key.removeprefix(self._prefix("")) for each in self.bucket.objects.filter(Prefix=self._prefix("")))

    def delete_folder(self, folder: str) -> None:
        self.bucket.objects.filter(Prefix=self._prefix(folder)).delete()

    def _prefix(self, folder: str) -> str:
        return "".join(f"{part}/" for part in (self.location, folder) if part)
