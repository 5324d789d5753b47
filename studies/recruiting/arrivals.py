"""This module limits how many new raters may join from one address. The default allows a full lecture hall."""

from datetime import UTC, datetime

from django.conf import settings
from django.db.models import F
from django.utils import timezone
from django.utils.crypto import salted_hmac

from studies.models import Arrivals, Study

WINDOW_SECONDS = 600


class CrowdedError(Exception):
    """Too many raters have joined from one address. The limit resets in `seconds_left` seconds."""

    def __init__(self, seconds_left: int) -> None:
        super().__init__(seconds_left)
        self.seconds_left = seconds_left


def count_arrival(study: Study, address: str) -> None:
    """Count a new rater from `address`, or raise CrowdedError if the limit is reached.

    The caller holds the study's lock. The address is never stored, and nothing ties its hash to a rater.
    """
    now = timezone.now()
    window, elapsed = divmod(int(now.timestamp()), WINDOW_SECONDS)
    key = salted_hmac("arrivals", f"{study.pk} {window} {address}", algorithm="sha256").hexdigest()
    until = datetime.fromtimestamp((window + 1) * WINDOW_SECONDS, UTC)
    so_far, is_first = Arrivals.objects.get_or_create(key=key, defaults={"count": 0, "until": until})
    if is_first:
        Arrivals.objects.filter(until__lte=now).delete()
    if so_far.count >= settings.JOINS_PER_ADDRESS:
        raise CrowdedError(WINDOW_SECONDS - elapsed)
    Arrivals.objects.filter(key=key).update(count=F("count") + 1)
