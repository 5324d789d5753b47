"""This module reads YAML as people type it, with every value as text and every key's line, and writes it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import yaml

from oracle.core.errors import InputError
from oracle.core.readers.text import decode
from studies.design.sections import DesignError, Path

MOST_BYTES = 1_000_000
DEEPEST = 4
NOTHING = ("", "~", "null", "Null", "NULL")
Result = TypeVar("Result")


def read_yaml(name: str, data: bytes, interpret: Callable[[Any], Result]) -> Result:
    """Parse a file and pass its content to `interpret`. A DesignError from that is given the file's name and line."""
    if len(data) > MOST_BYTES:
        raise InputError(f"{name} is larger than 1 MB, which no study's design is.")
    reader = _Reader(name)
    try:
        return interpret(reader.read(decode(name, data)[0]))
    except DesignError as error:
        paths = (error.path[:depth] for depth in range(len(error.path), 0, -1))
        line = next((f", line {reader.lines[path]}" for path in paths if path in reader.lines), "")
        raise InputError(f"{name}{line}: {'.'.join(error.path)}: {error}") from None


def write_yaml(content: dict[str, Any]) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def pop_text(given: dict[str, Any], key: str) -> str:
    value = given.pop(key, None) or ""
    if not isinstance(value, str):
        raise DesignError((key,), "Give one value, not a list or a section.")
    return value.strip()


def pop_version(given: dict[str, Any], newest: int) -> str:
    version = pop_text(given, "format_version")
    if version not in ("", *map(str, range(1, newest + 1))):
        known = f"versions 1 to {newest}" if newest > 1 else "version 1"
        raise DesignError(("format_version",), f"This Sightjury reads {known}, not {version}.")
    return version


@dataclass
class _Reader:
    name: str
    lines: dict[Path, int] = field(default_factory=dict)
    expanded: int = 0

    def read(self, text: str) -> Any:
        # Editors and web pages put tabs and hard spaces where YAML wants plain ones.
        text = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(2), text.replace("\u00a0", " "))
        try:
            return self._plain(yaml.compose(text, Loader=yaml.BaseLoader), ())
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            advice = " Inside brackets or braces, quote a text that holds “?”." if "'?'" in str(error.problem) else ""
            raise InputError(f"{self.name}, line {line}: this is not valid YAML ({error.problem}).{advice}") from None
        except (yaml.YAMLError, RecursionError):
            raise InputError(f"{self.name} is not a YAML text file.") from None

    def _plain(self, node: yaml.Node | None, path: Path) -> Any:
        self.expanded += 1
        if len(path) > DEEPEST or self.expanded > MOST_BYTES:  # aliases can multiply without end
            raise DesignError(path[:2], "This is nested more deeply than any setting. Quote text that holds “: ”.")
        if isinstance(node, yaml.SequenceNode):
            entries = {(*path, str(number)): each for number, each in enumerate(node.value, 1)}
            self.lines |= {place: each.start_mark.line + 1 for place, each in entries.items()}
            return [self._plain(each, place) for place, each in entries.items()]
        if not isinstance(node, yaml.MappingNode):
            return None if node is None or (not getattr(node, "style", None) and node.value in NOTHING) else node.value
        found: dict[str, Any] = {}
        for key_node, value in node.value:
            if not isinstance(key_node, yaml.ScalarNode):  # printing a list of aliases would expand them all
                raise InputError(f"{self.name}, line {key_node.start_mark.line + 1}: a setting's name must be a word.")
            key = re.sub(r"[\s-]+", "_", str(key_node.value).strip().lower())[:80]
            self.lines[*path, key] = key_node.start_mark.line + 1
            if key in found:
                raise DesignError((*path, key), "This is given twice.")
            found[key] = self._plain(value, (*path, key))
        return found


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Only double quotes keep every character as it is.
        is_plain = all(character.isprintable() for character in data.replace("\n", ""))
        style = '"' if not is_plain else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)
