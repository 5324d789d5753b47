"""This module makes Kombu's filesystem transport safe for concurrent readers and writers.

Kombu's own version creates a message's file before writing it, and a worker that reads the empty file dies.
"""

import logging
import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps, loads

logger = logging.getLogger(__name__)


class Channel(filesystem.Channel):
    def _put(self, queue: str, message: Any, **options: Any) -> None:  # type: ignore[override]
        file = Path(self.data_folder_out, f"{time.time_ns()}_{uuid.uuid4().hex}.{queue}.msg")
        draft = file.with_suffix(".draft")
        draft.write_text(dumps(message))
        draft.replace(file)

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for message in sorted(Path(self.data_folder_in).glob(f"*.{queue}.msg")):
            try:
                content = message.read_bytes()
                message.unlink()  # if several workers read the message, only one can delete it
                return loads(content)
            except OSError:
                continue
            except ValueError:
                logger.warning("Skipped the damaged message %s.", message.name)
        raise Empty


class Transport(filesystem.Transport):
    Channel = Channel
