"""This module gives every API error the same shape."""

from http import HTTPStatus
from typing import Any

from django.http import HttpRequest

CODES = {400: "invalid", 401: "not_signed_in", 413: "too_large", 500: "server_error", 507: "disk_full"}


def is_api(request: HttpRequest) -> bool:
    return request.path.startswith("/api/")


def error_body(status: int, detail: str, fields: dict[str, list[str]] | None = None) -> dict[str, Any]:
    return {"code": CODES.get(status) or HTTPStatus(status).name.lower(), "detail": detail, "fields": fields or {}}
