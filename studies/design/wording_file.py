"""This module reads and writes all that raters see as one YAML file, which can be translated and used again."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from oracle.core.errors import InputError, require_choice
from oracle.core.reporting.words import counted
from studies.design.questions import QUESTIONS
from studies.design.sections import DesignError
from studies.design.spec import Design
from studies.design.wording import shared_texts, wording_for
from studies.design.yaml_files import pop_text, pop_version, read_yaml, write_yaml

FORMAT_VERSION = 1
ADVICE = """\
# Translate every text under `wording`, and each `shown` under `translations`. Set `language` to the language's tag.
# Keep the names before the colons, each `text`, and anything in {braces}. Put quotes around a text that holds ": ".
"""


@dataclass(frozen=True)
class Reworded:
    design: Design
    notes: list[str]  # what the file held that was not used


def write_wording_file(design: Design, texts: dict[str, str]) -> str:
    own = [{"text": text, "shown": shown} for text, shown in design.own_texts.items()]
    head = {"format_version": FORMAT_VERSION, "question": design.task.question}
    return ADVICE + write_yaml(head | {"wording": texts, "translations": own})


def read_wording_file(name: str, data: bytes, design: Design) -> Reworded:
    """Return the design with a file's texts. A file for another question gives only the texts that the two share."""
    return read_yaml(name, data, partial(_reworded, name, design))


def _reworded(name: str, design: Design, given: Any) -> Reworded:
    if not isinstance(given, dict) or not isinstance(given.get("wording"), dict):
        raise InputError(f"{name} has no section `wording`. Download a study's wording, and start from that.")
    pop_version(given, FORMAT_VERSION)
    own, question = design.task.question, pop_text(given, "question")
    texts, translations = given.pop("wording"), given.pop("translations", None) or []
    if given:
        raise DesignError((next(iter(given)),), "A wording file holds only `question`, `wording` and `translations`.")
    try:
        question = require_choice("question", question or own, QUESTIONS)
    except InputError as error:
        raise DesignError(("question",), str(error)) from None
    texts = {key: text or "" for key, text in texts.items()}
    for entry in translations if isinstance(translations, list) else ():
        if isinstance(entry, dict):
            entry["shown"] = entry.get("shown") or ""
    # Every text is checked, also those that this study will not use.
    offered = Design.of({"wording": texts, "translations": translations}).translations
    notes = []
    if question != own:
        foreign = wording_for(question, {}).keys() - shared_texts(question, own)
        texts = {key: text for key, text in texts.items() if key not in foreign}
        notes.append(f"The file is for the question {question}, so its {len(foreign)} texts about that were not used.")
    fitting = [each for each in offered if each.text in design.own_texts]
    if unused := [each.text for each in offered if each not in fitting]:
        notes.append(f"This study lacks {counted(len(unused), 'text{s}')} that it translates, such as “{unused[0]}”.")
    return Reworded(design.changed(wording=texts, translations=[*design.translations, *fitting]), notes)
