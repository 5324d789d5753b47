"""This module reads and writes a study as a YAML file: its name, where its pairs come from, and its design."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args, get_origin

from oracle.core.errors import InputError
from oracle.core.readers.numbers import parse_number
from studies.design.presets import preset
from studies.design.sections import DesignError
from studies.design.settings import PLAIN_DISPLAY
from studies.design.spec import LISTS, Design
from studies.design.wording import changes_in, wording_for, written_for
from studies.design.yaml_files import pop_text, pop_version, read_yaml, write_yaml

FORMAT_VERSION = 3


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
    wording = texts or wording_for(design.task.question, design.wording)
    return write_yaml(head | design.as_json() | {"wording": wording})


def read_study_file(name: str, data: bytes) -> StudyFile:
    return read_yaml(name, data, partial(_study_in, name))


def _study_in(file_name: str, given: Any) -> StudyFile:
    if not isinstance(given, dict):
        raise InputError(f"{file_name} holds no settings. `sightjury study preset recommended` prints an example.")
    version, name, base = pop_version(given, FORMAT_VERSION), pop_text(given, "name"), pop_text(given, "preset")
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
    for section, model in LISTS.items():
        for entry in sections[section] if isinstance(sections.get(section), list) else ():
            for key in entry.keys() & model.model_fields if isinstance(entry, dict) else ():
                entry[key] = _as_meant(entry[key], model.model_fields[key].annotation, key)
    if isinstance(sections.get("wording"), dict):
        texts = sections["wording"] = {key: text or "" for key, text in sections["wording"].items()}
        if all(isinstance(text, str) for text in texts.values()) and (question := written_for(texts)):
            sections["wording"] = changes_in(texts, question)
    return StudyFile(name, runs, pair_sets, start.changed(**sections))


def _as_meant(value: Any, kind: Any, key: str) -> Any:
    """Convert a YAML value to its setting's type. Values arrive as text, so that `no` stays a word and `007` a code."""
    if get_origin(kind) is tuple:
        if isinstance(value, str):
            return [value] if key == "closing_questions" else value.split(",")
        return value or []
    if kind is str:
        return "" if value is None else value
    if isinstance(value, str) and not {bool, str} & {kind, *get_args(kind)}:
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", value):
            return value.replace(",", "")
        number = parse_number(value.removesuffix("%"))
        return value if number is None else number
    return value


def _several(given: dict[str, Any], key: str) -> tuple[str, ...]:
    values = given.pop(key, None) or []
    values = [values] if isinstance(values, str) else values
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise DesignError((key,), "Give a list of names or numbers.")
    return tuple(values)
