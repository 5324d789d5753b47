"""This module reads and writes a study as a YAML file: its name, where its pairs come from, and its design."""

import re
from dataclasses import dataclass, field
from typing import Any, get_origin

import yaml

from oracle.core.errors import InputError
from oracle.core.readers.numbers import parse_number
from oracle.core.readers.text import decode
from studies.design.presets import preset
from studies.design.spec import PLAIN_DISPLAY, Design, DesignError, Path
from studies.design.wording import wording_for

FORMAT_VERSION = 2
MOST_BYTES = 1_000_000
DEEPEST = 3
NOTHING = ("", "~", "null", "Null", "NULL")


@dataclass(frozen=True)
class StudyFile:
    name: str
    runs: tuple[str, ...]  # the name or number of each run
    pair_sets: tuple[str, ...]
    design: Design


def write_study_file(study: StudyFile, texts: dict[str, str] | None = None) -> str:
    """Return the study as YAML, with every text written out so that it can be translated."""
    design = study.design
    head = {"format_version": FORMAT_VERSION, "name": study.name, "runs": study.runs, "pair_sets": study.pair_sets}
    whole = head | design.as_json() | {"wording": texts or wording_for(design.task.question, design.wording)}
    return yaml.dump(whole, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def read_study_file(name: str, data: bytes) -> StudyFile:
    if len(data) > MOST_BYTES:
        raise InputError(f"{name} is larger than 1 MB, which no study's design is.")
    reader = _Reader(name)
    try:
        given = reader.read(decode(name, data)[0])
        if not isinstance(given, dict):
            raise InputError(f"{name} holds no settings. `sightjury study preset recommended` prints an example.")
        return _study_in(given)
    except DesignError as error:
        known = [reader.lines[path] for path in (error.path, error.path[:1]) if path in reader.lines]
        line = f", line {known[0]}" if known else ""
        raise InputError(f"{name}{line}: {'.'.join(error.path)}: {error}") from None


def _study_in(given: dict[str, Any]) -> StudyFile:
    version, name, base = (_one(given, key) for key in ("format_version", "name", "preset"))
    if version not in ("", *map(str, range(1, FORMAT_VERSION + 1))):
        raise DesignError(("format_version",), f"This Sightjury reads versions 1 to {FORMAT_VERSION}, not {version}.")
    if len(name) > 120:
        raise DesignError(("name",), "A name may have 120 characters at most.")
    runs, pair_sets = (_several(given, key) for key in ("runs", "pair_sets"))
    try:
        start = preset(base or "recommended")
    except InputError as error:
        raise DesignError(("preset",), str(error)) from None
    if version == "1":
        start = start.changed(task=PLAIN_DISPLAY)
    sections = {key: section for key, section in given.items() if section is not None}
    for (section, key), definition, _ in start.settings():
        if isinstance(sections.get(section), dict) and key in sections[section]:
            sections[section][key] = _as_meant(sections[section][key], definition.annotation, key)
    if isinstance(sections.get("wording"), dict):
        sections["wording"] = {key: text or "" for key, text in sections["wording"].items()}
    return StudyFile(name, runs, pair_sets, start.changed(**sections))


def _as_meant(value: Any, kind: Any, key: str) -> Any:
    """Convert a YAML value to its setting's type. Values arrive as text, so that `no` stays a word and `007` a code."""
    if get_origin(kind) is tuple:
        if isinstance(value, str):
            return [value] if key == "closing_questions" else value.split(",")
        return value or []
    if kind is str:
        return "" if value is None else value
    if isinstance(value, str) and kind is not bool:
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", value):
            return value.replace(",", "")
        number = parse_number(value.removesuffix("%"))
        return value if number is None else number
    return value


def _one(given: dict[str, Any], key: str) -> str:
    value = given.pop(key, None) or ""
    if not isinstance(value, str):
        raise DesignError((key,), "Give one value, not a list or a section.")
    return value.strip()


def _several(given: dict[str, Any], key: str) -> tuple[str, ...]:
    values = given.pop(key, None) or []
    values = [values] if isinstance(values, str) else values
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise DesignError((key,), "Give a list of names or numbers.")
    return tuple(values)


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
            raise InputError(f"{self.name}, line {line}: this is not valid YAML ({error.problem}).") from None
        except (yaml.YAMLError, RecursionError):
            raise InputError(f"{self.name} is not a YAML text file.") from None

    def _plain(self, node: yaml.Node | None, path: Path) -> Any:
        self.expanded += 1
        if len(path) > DEEPEST or self.expanded > MOST_BYTES:  # aliases can multiply without end
            raise DesignError(path[:2], "This is nested more deeply than any setting. Quote text that holds “: ”.")
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(each, (*path, "")) for each in node.value]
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
