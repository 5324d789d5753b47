"""Describes what programs can depend on: Python names, commands, routes and the API's schema.

Each description is a flat dict, so that a release's record can be compared with today's entry by entry.
"""

import ast
import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path

import click
from django.urls import URLResolver, get_resolver
from drf_spectacular.generators import SchemaGenerator

import sightjury
from evalsite.cli import main

DOCS = Path(__file__).parents[2] / "docs"


def offered_names():
    """Return (module, name) for each row of the table of names in docs/python.md."""
    section = (DOCS / "python.md").read_text(encoding="utf-8").split("\n## Names\n")[1].split("\n## ")[0]
    _header, _rule, *rows = (line for line in section.splitlines() if line.startswith("|"))
    return [tuple(cell.strip(" `") for cell in row.split("|")[1:3]) for row in rows]


def python_names():
    """Return {module: {name: description}} for the library and its building blocks, with the documented members."""
    words = set(re.findall(r"\w+", "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("*.md"))))
    found = {}
    for path, name in [*(("sightjury", name) for name in sightjury.__all__), *offered_names()]:
        value = getattr(module := import_module(path), name)
        members = [f"{name}.{each}" for each in _members_of(value) if each in words] if inspect.isclass(value) else []
        found.setdefault(path, {}).update({each: describe(module, each) for each in (name, *members)})
    return found


def describe(module, path):
    """Return a callable's signature as in `(a, b=, *, c)`, or else what kind of value the name holds."""
    owner, _, member = path.partition(".")
    value = getattr(module, owner)
    if member in _fields_of(value):
        return "attribute"
    value = getattr(value, member) if member else value
    if inspect.isfunction(inspect.unwrap(value)) or inspect.ismethod(value) or _has_own_constructor(value):
        return _signature(value)
    if member:
        return "attribute"
    return type(value).__name__ if type(value) in (bool, int, float, str, tuple, list, dict, frozenset) else "object"


def accepts_same_calls(released, current):
    """Tell whether every call that fits the released signature fits the current one, and means the same."""
    if not (released.startswith("(") and current.startswith("(")):
        return released == current
    (old_positional, old), (new_positional, new) = _parameters(released), _parameters(current)
    keeps_parameters = all(name in new and new[name] >= optional for name, optional in old.items())
    additions_are_optional = all(optional for name, optional in new.items() if name not in old)
    return keeps_parameters and additions_are_optional and new_positional[: len(old_positional)] == old_positional


def commands(command=main, path="sightjury"):
    """Return each command, flag, argument and choice, with whether it is required and how many values it takes."""
    found, context = {path: "command"}, click.Context(command)
    for position, argument in enumerate(each for each in command.params if isinstance(each, click.Argument)):
        found[f"{path} argument {position + 1}"] = "required" if argument.required else "optional"
    for option in (each for each in command.params if isinstance(each, click.Option)):
        for flag in (*option.opts, *option.secondary_opts):
            found[f"{path} {flag}"] = "required" if option.required else "optional"
            found[f"{path} {flag} takes {0 if option.is_flag else option.nargs}"] = "values"
            found |= {f"{path} {flag}={choice}": "choice" for choice in getattr(option.type, "choices", ())}
            found |= {f"{path} {flag} repeated": "allowed"} if option.multiple else {}
            found |= {f"{path} {flag} from {option.envvar}": "variable"} if option.envvar else {}
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        found |= commands(command.get_command(context, name), f"{path} {name}")
    return found


def routes(resolver=None, start="/"):
    """Return {address pattern: route name}."""
    found = {}
    for entry in (resolver or get_resolver()).url_patterns:
        route = start + re.sub(r"<(\w+):\w+>", r"<\1>", str(entry.pattern))
        found |= routes(entry, route) if isinstance(entry, URLResolver) else {route: entry.name}
    return found


def api():
    """Return {operation: its id, parameters, request fields and reply keys}, from the OpenAPI schema."""
    schema, found = SchemaGenerator().get_schema(public=True), {}

    def keys(shape, start):
        if "$ref" in shape:
            shape = schema["components"]["schemas"][shape["$ref"].rpartition("/")[2]]
        for name, part in shape.get("properties", {}).items():
            yield f"{start}{name}"
            yield from keys(part, f"{start}{name}.")
        parts = (*shape.get("allOf", ()), *shape.get("anyOf", ()), *shape.get("oneOf", ()))
        for part in (*parts, shape.get("items"), shape.get("additionalProperties")):
            yield from keys(part, start) if isinstance(part, dict) else ()

    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            entries = {f"id {operation['operationId']}"}
            entries |= {f"{each['in']} {each['name']}" for each in operation.get("parameters", ())}
            for media_type, body in operation.get("requestBody", {}).get("content", {}).items():
                entries |= {f"request {media_type}", *keys(body["schema"], "request ")}
            for status, reply in operation["responses"].items():
                entries |= {f"status {status}"}
                entries |= {key for body in reply.get("content", {}).values() for key in keys(body["schema"], "reply ")}
            found[f"{method.upper()} {path}"] = sorted(entries)
    return found


def _fields_of(value):
    """Return the attributes that a class declares, or that its constructor sets on `self`."""
    if not inspect.isclass(value):
        return []
    declared = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
    constructor = getattr(value, "__init__", None)
    is_written = inspect.isfunction(constructor) and not declared and constructor.__module__ == value.__module__
    nodes = ast.walk(ast.parse(f"if True:\n{inspect.getsource(constructor)}")) if is_written else ()
    assigned = [
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"
    ]
    return [*declared, *assigned, *vars(value).get("__annotations__", ())]


def _members_of(kind):
    own = [each for each in kind.__mro__ if each.__module__.startswith(("sightjury", "oracle", "studies"))]
    names = dict.fromkeys([*_fields_of(kind), *(name for each in own for name in vars(each))])
    return [name for name in names if not name.startswith("_")]


def _has_own_constructor(value):
    if not inspect.isclass(value) or getattr(value, "_is_protocol", False):
        return False
    is_own = inspect.isfunction(value.__init__) and value.__init__.__module__ == value.__module__
    return is_own or dataclasses.is_dataclass(value) or hasattr(value, "_fields")


def _signature(function):
    parts = []
    for each in inspect.signature(function).parameters.values():
        if each.kind == each.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        name = {each.VAR_POSITIONAL: "*args", each.VAR_KEYWORD: "**options"}.get(each.kind, each.name)
        parts.append(name if each.default is each.empty else f"{name}=")
    return f"({', '.join(parts)})"


def _parameters(signature):
    """Return the names that can be given by position, and for every name whether it may be left out."""
    parts = list(filter(None, signature.strip("()").split(", ")))
    positional = parts[: parts.index("*")] if "*" in parts else parts
    optional = {part.rstrip("="): part.endswith("=") or part.startswith("*") for part in parts if part != "*"}
    return [part.rstrip("=") for part in positional if part != "**options"], optional
