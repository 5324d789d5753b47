"""This module writes many rows in short transactions, so that no rater waits long for the database."""

import gc
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from django.db import connection
from django.db.models import QuerySet

from oracle.platform.jobs.leases import Lease
from oracle.platform.jobs.queue import LONGEST_ACTIVITY
from oracle.platform.transactions import queued_transaction

STEP_SECONDS, FEWEST_ROWS, MOST_ROWS = 0.04, 50, 5_000

Row = TypeVar("Row")


class Steps:
    """Steps write many rows in short transactions, and report their progress to a job.

    Without a lease they are part of the caller's transaction, which suits work that is small enough for a request.
    """

    def __init__(self, lease: Lease | None = None) -> None:
        self._lease, self._done, self._size = lease, 0, 0
        self._took = 0.0  # the seconds that the latest step lasted

    def begin(self, activity: str, rows: int = 0) -> None:
        self._done, self._size = 0, rows
        if self._lease:
            self._lease.announce(activity[:LONGEST_ACTIVITY])

    @contextmanager
    def step(self, rows: int = 0) -> Iterator[None]:
        if not self._lease:
            yield
            return
        self._done = min(self._done + rows, self._size)
        with _collector_paused(), queued_transaction(), self._lease.writing(done=self._done, size=self._size):
            began = time.monotonic()
            yield
        self._took = time.monotonic() - began
        if connection.vendor == "sqlite":
            time.sleep(self._took)  # leave its one write lock to the raters for half of the time

    def through(self, rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
        """Yield the rows in portions, each for one step. Their size follows how long the steps take."""
        start, size = 0, FEWEST_ROWS if self._lease else MOST_ROWS
        while portion := rows[start : start + size]:
            yield portion
            start += size
            size = max(FEWEST_ROWS, min(MOST_ROWS, round(size * (1.5 if self._took < STEP_SECONDS else 0.6))))

    def create(self, rows: Sequence[Any]) -> None:
        for portion in self.through(rows):
            with self.step(len(portion)):
                type(portion[0]).objects.bulk_create(portion)

    def delete(self, rows: QuerySet[Any]) -> None:
        for portion in self._portions_of(rows):
            with self.step(len(portion)):
                rows.model._base_manager.filter(pk__in=portion).only("pk").delete()

    def update(self, rows: QuerySet[Any], **values: object) -> None:
        for portion in self._portions_of(rows):
            with self.step(len(portion)):
                rows.model._base_manager.filter(pk__in=portion).update(**values)

    def _portions_of(self, rows: QuerySet[Any]) -> Iterator[Sequence[int]]:
        # The ids are read once, since finding the next few would pass over all the earlier rows again.
        return self.through(sorted(rows.order_by().values_list("pk", flat=True)))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Put off garbage collection. With 100,000 rows in memory, one takes ten times as long as a step should."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
