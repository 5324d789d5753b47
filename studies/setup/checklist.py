"""This module lists what a study still lacks before strangers are sent to it."""

import ipaddress
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from oracle.core.json_form import JsonResult
from oracle.core.readers.as_read import listed
from oracle.core.reporting.words import counted
from studies.design.planning import pay_faults
from studies.design.sections import DesignError
from studies.design.settings import Task
from studies.design.spec import Design
from studies.design.wording import is_english, wording_for
from studies.models import Study
from studies.setup import lifecycle

CONTACT = re.compile(r"\S@\S+\.\S|\+\d[\d ()/-]{6,}")  # an e-mail address, or a telephone number
NOT_LANGUAGE = ("language", "keys")


@dataclass(frozen=True)
class Concern(JsonResult):
    """`setting` is the one to change, as `section.name`, if any can mend it. One that `blocks` prevents opening."""

    name: str
    text: str
    setting: str = ""
    blocks: bool = False


@dataclass(frozen=True)
class Checklist(JsonResult):
    concerns: list[Concern]


def checklist_of(study: Study, site: str) -> Checklist:
    """Check a study. `site` is the address that raters' links start with, or blank if the site has no public one."""
    design = study.design
    found = [*_refusals(design), *_consent(study), *link_concerns(site), *_language(study), *_own_question(design)]
    return Checklist([*found, *_prolific(study)])


def link_concerns(site: str) -> Iterator[Concern]:
    address = urlsplit(site)
    host = address.hostname or "localhost"
    is_own = host == "localhost" or host.endswith(".localhost")
    is_near = "." not in host or host.endswith((".local", ".lan", ".internal"))
    with suppress(ValueError):
        number = ipaddress.ip_address(host)
        is_own, is_near = number.is_loopback or number.is_unspecified, not number.is_global
    advice = "For raters elsewhere, give the site a public address with HTTPS, as docs/remote-raters.md describes."
    if is_own:
        yield Concern("link", f"Only this machine can open the study's link. {advice}")
    elif is_near:
        yield Concern("link", f"Only machines on this network can open the study's link. {advice}")
    elif address.scheme != "https":
        yield Concern("link", f"The study's link is not HTTPS, so answers and ids would travel unencrypted. {advice}")


def untranslated(study: Study) -> list[str]:
    """Return the names of the texts that this study's raters can meet, and that still have their English wording."""
    design, texts = study.design, study.wording
    english, unused = wording_for(design.task.question, {}), {*NOT_LANGUAGE, *_unused_texts(design)}
    names = [name for name, text in english.items() if text and texts[name] == text and name not in unused]
    is_default = any(design.own_texts.get(text) == text for text in Task().closing_questions)
    return [*(["the closing question"] if is_default else []), *names]


def _refusals(design: Design) -> Iterator[Concern]:
    for require in (lifecycle.require_a_way_back, lifecycle.require_time_left):
        try:
            require(design)
        except DesignError as error:
            yield Concern(error.path[-1], str(error), ".".join(error.path), blocks=True)


def _prolific(study: Study) -> Iterator[Concern]:
    recruiting = study.design.recruiting
    for name, fault in pay_faults(study.design, study.pairs).items():
        yield Concern(name, fault, f"pay.{name}")
    if recruiting.via == "prolific" and not recruiting.return_code:
        text = "There is no return code. Whoever fails the practice is sent to Prolific to return the study by hand."
        yield Concern("return_code", text, "recruiting.return_code")


def _consent(study: Study) -> Iterator[Concern]:
    texts = study.wording
    if not texts["institution"]:
        text = "The consent page names no institution."
        if "consent" in study.design.wording:
            text = "The field for the institution is blank. Fill it in, unless your own consent text names one."
        yield Concern("institution", text, "wording.institution")
    if not texts["contact"] and not CONTACT.search(texts["consent"]):
        yield Concern("contact", "The consent page gives no way to contact you.", "wording.contact")


def _language(study: Study) -> Iterator[Concern]:
    language = study.wording["language"]
    if is_english(language):
        return
    if names := untranslated(study):
        text = f"The language is {language}, but {counted(len(names), 'text{s}')} still read as in English"
        yield Concern(
            "english", f"{text}: {listed(names, 8)}.", f"wording.{names[0] if names[0].isidentifier() else 'own_1'}"
        )
    if any(each.shows_class for each in study.design.in_each_condition):
        yield Concern(
            "classes", "Class names are shown as the model has them, and are not translated.", "task.show_class"
        )


def _own_question(design: Design) -> Iterator[Concern]:
    has_constructed = design.task.practice_trials or design.checks.identical or design.checks.disjoint
    is_translated = not is_english(design.wording.get("language", "en"))
    if design.question.analysis == "scale" and "question" in design.wording and has_constructed and not is_translated:
        end = "low" if design.scale.reversed else "high"
        text = (
            f"The question is your own, but the practice and the checks expect the {end} end for alike or good "
            "pictures. Preview them. If they do not fit, reverse the scale, or set them to 0 and use gold items."
        )
        yield Concern("checks", text, "scale.reversed")


def _unused_texts(design: Design) -> set[str]:
    question = design.question
    needed = {
        "timed show interrupted device_slow device_slow_title": design.is_ever_timed,
        "screening screening_title ended_screened": design.screening,
        "closing_required": any(each.needs_answer for each in design.closing),
        "instructed": design.checks.instructed,
        "nested_example": design.teaches_nested,
        "predicted": any(each.shows_class for each in design.in_each_condition),
        "back_to_panel": design.recruiting.is_panel,
        "return_by_hand": design.recruiting.via == "prolific" and not design.recruiting.return_code,
        "how_to_slide": question.input == "slider",
        "next": question.input in ("slider", "brush"),
        **{slot: slot in question.slots for slot in ("original", "left", "right")},
        **{f"answer_{name}": name in question.responses for name in ("yes", "no", "not_sure", "left", "right")},
    }
    return {name for names, is_needed in needed.items() if not is_needed for name in names.split()}
