import json
from typing import Any

from django.db import models


class JSONText(models.JSONField):
    """JSON kept as text, so that every database gives it back unchanged. PostgreSQL's jsonb sorts the keys."""

    def db_type(self, connection: Any) -> str:
        return "text"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> str:
        return json.dumps(value, separators=(",", ":"))
