"""This module derives a result's JSON from its dataclass. The API's schema is derived from the same declarations.

A dataclass is written as an object with one key for each field, in order, followed by the properties whose return type
carries a `Key`. A result whose JSON has another shape defines `json_form()`, which returns a dataclass of that shape.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")


@dataclass(frozen=True)
class Key:
    """A key says how an attribute is written, as in `Annotated[Estimate, Key("hidden_defect_rate")]`."""

    name: str = ""  # the attribute's own name by default
    via: Callable[[Any], object] | None = None  # converts the value first; the schema reads its return annotation
    like: Any = None  # the type that the schema shows, for a plain dict whose keys are known
    omit: tuple[object, ...] = ()  # the values for which the key is left out
    inline: bool = False  # the value's own keys join its parent's
    hidden: bool = False


Computed = Annotated[T, Key()]  # a property that is written too
Hidden = Annotated[T, Key(hidden=True)]  # a field that is not written
Inline = Annotated[T, Key(inline=True, omit=(None,))]  # None adds no keys
Omittable = Annotated[T | None, Key(omit=(None,))]  # left out when it is None, rather than written as null
Reason = Annotated[str, Key(omit=("",))]  # why something is missing; left out when it is blank


class JsonResult:
    """This base class gives a dataclass `as_json`. One that is only ever nested in others does not need it."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # IPython would prefer a dataclass's own repr to a printer that it inherits.
        cls._repr_pretty_ = lambda self, printer, cycle: printer.text(str(self))  # type: ignore[attr-defined]

    def __str__(self) -> str:
        kind: type = type(self)
        written = {entry.attribute for entry in entries_of(kind)}
        return "\n".join(_outline({name: each for name, each in vars(self).items() if name in written}))

    def as_json(self) -> dict[str, Any]:
        return json_object(self)


class Entry(NamedTuple):
    attribute: str
    name: str  # in the JSON
    hint: Any  # the type of what is written
    key: Key


@cache
def entries_of(kind: type) -> list[Entry]:
    """Return what is written for a dataclass, in order."""
    hints = get_type_hints(kind, include_extras=True)
    declared = {field.name: _with_key(hints[field.name]) for field in fields(kind)}
    for name, member in vars(kind).items():
        if isinstance(member, property) and get_origin(hint := return_type(member.fget)) is Annotated:
            declared[name] = _with_key(hint)
    return [
        Entry(attribute, key.name or attribute, return_type(key.via) if key.via else key.like or hint, key)
        for attribute, (hint, key) in declared.items()
        if not key.hidden
    ]


def return_type(function: Any) -> Any:
    return get_type_hints(function, include_extras=True)["return"]


def json_object(result: Any) -> dict[str, Any]:
    """Return a dataclass as plain dicts, lists and scalars."""
    form = result.json_form() if hasattr(result, "json_form") else result
    written: dict[str, Any] = {}
    for attribute, name, _, key in entries_of(form.__class__):
        value = getattr(form, attribute)
        if value not in key.omit:
            plain = _plain(key.via(value) if key.via else value)
            written |= plain if key.inline else {name: plain}
    return written


def _outline(parts: dict[str, Any]) -> Iterator[str]:
    """Yield a line for each part, with the parts of a nested one indented below its name."""
    for name, each in parts.items():
        text = f"{each:.3g}" if isinstance(each, float) else str(each)
        lines = list(_outline(each)) if isinstance(each, dict) else text.splitlines()
        yield from [f"{name}: {lines[0]}"] if len(lines) == 1 else [f"{name}:", *(f"  {line}" for line in lines)]


def _with_key(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) is Annotated else (hint, Key())


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(name): _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return json_object(value) if is_dataclass(value) else value
