"""Compares what today's code gives with what a release gave. Additions are allowed; changes and losses are not."""

import csv
import hashlib
import io
import json
import math

# These hold generated sentences, which may be reworded, or depend on the clock.
UNSTABLE_KEYS = {
    "finding",
    "cautions",
    "reason",
    "notice",
    "shortfall",
    "used_on",
    "active",
    "seconds_left",
    "taken_at",
}


def content_of(reply, url):
    """Return an HTTP reply in a form that JSON can hold and `differences` can compare."""
    kind, text = reply.headers["Content-Type"].partition(";")[0], reply.text.replace(url, "")
    if kind == "application/json":
        return json.loads(text)
    if kind == "text/csv":
        return csv_rows(text)
    if kind == "application/octet-stream":
        return hashlib.sha256(reply.content).hexdigest()
    return text if kind == "text/plain" else kind


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def differences(released, current, *, values=True, path=""):
    """List where `current` lacks or changes something in `released`. Without `values`, only keys and types count."""
    if isinstance(released, dict) and isinstance(current, dict):
        # `reasons` lists the numbers that are undefined, so its keys depend on the values.
        kept = [key for key in released if key not in UNSTABLE_KEYS and (values or key != "reasons")]
        missing = [f"{path}/{key} is missing" for key in kept if key not in current]
        shared = [(released[key], current[key], key) for key in kept if key in current]
    elif isinstance(released, list) and isinstance(current, list):
        is_resized = values and len(released) != len(current)
        missing = [f"{path} has {len(current)} entries, and had {len(released)}"] if is_resized else []
        shared = zip(released, current, range(len(released)), strict=False)
    else:
        return [] if _is_same(released, current, values) else [f"{path} is {current!r}, and was {released!r}"]
    return missing + [
        found for old, new, key in shared for found in differences(old, new, values=values, path=f"{path}/{key}")
    ]


def _is_same(released, current, values):
    are_numbers = {type(released), type(current)} <= {int, float}
    if not values:
        return are_numbers or type(released) is type(current) or released is None or current is None
    return math.isclose(released, current, rel_tol=1e-5, abs_tol=1e-6) if are_numbers else released == current
