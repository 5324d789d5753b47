"""Holding a reply against the OpenAPI schema, in which every field has to be listed."""

import json
import re
from functools import cache

from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.renderers import OpenApiJsonRenderer
from jsonschema import Draft202012Validator


def _strictly(part):
    """OpenAPI 3.0 has its own word for null, and lets unlisted fields through."""
    if part.pop("nullable", False) is True:
        return {"anyOf": [_strictly(part), {"type": "null"}]}
    return {"additionalProperties": False} | part if part.get("type") == "object" and "properties" in part else part


@cache
def _schema():
    return json.loads(OpenApiJsonRenderer().render(SchemaGenerator().get_schema(public=True)), object_hook=_strictly)


def assert_as_published(method, response):
    path, schema = response.request["PATH_INFO"], _schema()
    routes = [each for each in schema["paths"] if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", each), path)]
    replies = schema["paths"][min(routes, key=lambda each: each.count("{"))][method]["responses"]
    content = replies["default" if response.status_code >= 400 else str(response.status_code)]["content"]
    if "application/octet-stream" not in content:
        shape = content["application/json"]["schema"]
        Draft202012Validator(shape | {"components": schema["components"]}).validate(response.json())
