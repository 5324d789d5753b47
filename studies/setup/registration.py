"""This module records a study's design as it is opened, under a fingerprint that a preregistration can cite."""

import hashlib
import json
from typing import Any

from django.utils import timezone

from studies.models import Study

UNREGISTERED = ("recruiting", "pay")  # they hold codes that must stay secret, and do not bear on the results


def record_of(study: Study) -> dict[str, Any]:
    return {
        "at": timezone.now().isoformat(timespec="seconds"),
        "fingerprint": fingerprint_of(study),
        "design": study.design.as_json(),
    }


def fingerprint_of(study: Study) -> str:
    """Return the SHA-256 of the design, the wording and the items. Opening an unchanged draft does not change it."""
    design = {name: section for name, section in study.design.as_json().items() if name not in UNREGISTERED}
    items = list(study.items.order_by("number").values_list("name", "value"))
    return hashlib.sha256(json.dumps([design, study.wording, items], sort_keys=True).encode()).hexdigest()
