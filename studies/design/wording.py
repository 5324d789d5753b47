"""This module loads and checks the texts that raters see, and turns their Markdown into safe HTML."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from html import unescape
from importlib.resources import files

import nh3
import yaml
from markdown_it import MarkdownIt

from oracle.core.errors import InputError, require_choice
from studies.design.questions import QUESTIONS

LONGEST_TEXT = 50_000
RIGHT_TO_LEFT = frozenset({"ar", "ckb", "dv", "fa", "he", "ps", "sd", "ug", "ur", "yi"})
MAIN_TEXTS = (
    *("language", "title", "consent", "institution", "contact", "question", "negative_end", "positive_end"),
    *("point_labels", "instructions", "first_example", "second_example", "debrief"),
)
# These texts must keep their placeholder, or they would hide what the rater has to know.
NEEDED_BLANKS = {
    "instructed": "{answer}",
    "wrong_answer": "{answer}",
    "predicted": "{label}",
    "unsent": "{count}",
    "done_unsaved": "{count}",
}

# Images are off because they would have to be fetched from another site.
_markdown = MarkdownIt("js-default").disable("image")


@cache
def _built_in() -> dict[str, dict[str, str]]:
    texts: dict[str, dict[str, str]] = yaml.safe_load(files(__package__).joinpath("wording.yaml").read_text("utf-8"))
    return texts


def wording_for(question: str, changes: Mapping[str, str]) -> dict[str, str]:
    """Return all of a question's texts, with the main ones first."""
    texts = _built_in()["all"] | _built_in()[question] | dict(changes)
    return {name: texts[name] for name in MAIN_TEXTS if name in texts} | texts


def changes_in(texts: Mapping[str, str], question: str = "") -> dict[str, str]:
    """Return the texts that differ from the question's built-in ones or, with no question, from every question's."""
    built_in = [wording_for(name, {}) for name in ([question] if question else QUESTIONS)]
    tidy = {name: "\n".join(text.splitlines()).strip() for name, text in texts.items()}
    return {name: text for name, text in tidy.items() if text and all(text != each.get(name) for each in built_in)}


def written_for(texts: Mapping[str, str]) -> str:
    """Return the question whose built-in question and instructions these texts hold, or a blank if there is none.

    A downloaded file lists every text. Those are no changes, even once the file's question has been changed.
    """
    tidy = {name: texts.get(name, "").strip() for name in ("question", "instructions")}
    return next((name for name in QUESTIONS if tidy.items() <= _built_in()[name].items()), "")


def shared_texts(first: str, second: str) -> set[str]:
    """Return the names of the texts that two questions have in common, so that a translation holds for both."""
    return {name for name, _ in wording_for(first, {}).items() & wording_for(second, {}).items()}


def fault_in(name: str, text: str) -> str | None:
    try:
        require_choice("text", name, {known: None for texts in _built_in().values() for known in texts})
    except InputError as error:
        return str(error)
    if len(text) > LONGEST_TEXT:
        return f"A text may have {LONGEST_TEXT:,} characters at most."
    if text and NEEDED_BLANKS.get(name, "") not in text:
        return f"Keep {NEEDED_BLANKS[name]} in this text."
    if text and name == "language" and not re.fullmatch(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8})*", text):
        return "Give a language tag, such as en, de or pt-BR."
    keys = text.lower().split()
    if text and name == "keys" and not (len(keys) == len(set(keys)) == len("".join(keys)) == 3):
        return (
            "Give three different keys with spaces between: for Yes, No and Not sure, or for Left, Right and Not sure."
        )
    return None


def is_english(language: str) -> bool:
    return language.lower().partition("-")[0] == "en"


def direction_of(language: str) -> str:
    return "rtl" if language.lower().partition("-")[0] in RIGHT_TO_LEFT else "ltr"


def filled(text: str, blanks: Mapping[str, object]) -> str:
    """Fill in the `{name}` placeholders that `blanks` has. Braces around anything else stay as they are."""
    return re.sub(r"\{(\w+)\}", lambda blank: str(blanks.get(blank[1], blank[0])), text)


@lru_cache(maxsize=512)
def as_html(text: str, *, inline: bool = False) -> str:
    """Render Markdown as safe HTML.

    HTML in the text is shown as text. Links open in a new tab, so that the study stays open.
    """
    html = _markdown.renderInline(text) if inline else _markdown.render(text)
    return nh3.clean(
        html, url_schemes={"http", "https", "mailto"}, set_tag_attribute_values={"a": {"target": "_blank"}}
    )


def as_text(text: str) -> str:
    """Return the text without its Markdown, on one line."""
    return " ".join(unescape(nh3.clean(as_html(text, inline=True), tags=set())).split())
