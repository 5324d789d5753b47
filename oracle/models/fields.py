import json
from typing import Any

from django.db import models


class JSONText(models.JSONField):
    """This field stores JSON as text, so that every database returns it unchanged. PostgreSQL's jsonb sorts keys."""

    def db_type(self, connection: Any) -> str:
        return "text"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> str:
        return json.dumps(value, separators=(",", ":"))
