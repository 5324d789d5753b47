"""This module packs several pictures into one reply."""

import secrets

from django.http import HttpResponse

MEDIA_TYPE = "multipart/form-data"


def as_form_data(files: dict[str, bytes]) -> HttpResponse:
    """Pack PNG files as multipart form data, which a browser can parse without a library."""
    boundary = secrets.token_hex(16)
    heading = (
        '--{0}\r\nContent-Disposition: form-data; name="{1}"; filename="{1}.png"\r\nContent-Type: image/png\r\n\r\n'
    )
    parts = [part for name, data in files.items() for part in (heading.format(boundary, name).encode(), data, b"\r\n")]
    return HttpResponse(b"".join([*parts, f"--{boundary}--\r\n".encode()]), f"{MEDIA_TYPE}; boundary={boundary}")
