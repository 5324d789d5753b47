"""This module writes a study's preregistration: its design as it was frozen, and the analysis that will be run."""

import copy
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

from oracle.core.errors import require_choice
from oracle.core.publishing.archive import zipped
from oracle.core.publishing.exports import document_files
from oracle.core.reporting.document import Document, ReportTable, Section
from oracle.core.reporting.sources import made_with
from oracle.core.reporting.words import counted
from oracle.platform.documents import as_html
from studies.design.around import ScreeningQuestion, SurveyQuestion
from studies.design.planning import first_block_minutes
from studies.design.spec import Design
from studies.design.wording import as_text, filled
from studies.models import Study
from studies.publishing.analyses import ANALYSES
from studies.results.methods_text import planned_methods
from studies.results.reports import about_study
from studies.results.study_tables import items_table
from studies.setup.drafting import as_file
from studies.setup.registration import fingerprint_of
from studies.setup.summaries import settings_in_words

FORMAT_VERSION = 1
ENDINGS = ("pdf", "html", "json", "zip")
QUOTED = ("consent", "instructions", "question", "debrief")


@dataclass(frozen=True)
class Preregistration:
    study: Study  # with the design that it was opened with, and without its panel's codes
    fingerprint: str
    standing: str
    cautions: list[str]

    def export(self, ending: str) -> Iterable[bytes]:
        """Return one file, or with "zip" all of them, the study's YAML file and its items."""
        made = document_files(cache(self.document), as_html)
        files = {name: made[f"report.{name}"] for name in ("pdf", "html")}
        files["json"] = self._as_json
        if require_choice("format", ending, ENDINGS) != "zip":
            return [files[ending]()]
        more = [("design.yaml", [as_file(self.study).encode()]), ("items.csv", items_table(self.study).csv())]
        return zipped([*((f"preregistration.{name}", [make()]) for name, make in files.items()), *more])

    def document(self) -> Document:
        study, design, analysis = self.study, self.study.design, self.analysis
        counting = (
            "The main results leave out the answers of excluded raters, and are repeated with them. Any overruling of "
            "the exclusion rule, and any change to the number of answers, goes into the study's log with its time."
        )
        hypotheses = [each for each in design.registration.hypotheses.splitlines() if each.strip()]
        wording, blanks = study.wording, {"minutes": first_block_minutes(design, study.pairs)}
        texts = [f"{name.capitalize()}: {as_text(filled(wording[name], blanks))}" for name in QUOTED if wording[name]]
        sections = [
            Section("hypotheses", "Hypotheses", [*hypotheses] or ["None were stated."]),
            Section("design", "Design", [planned_methods(study), *_lists(design)]),
            Section("analysis", "Planned analysis", [f"These steps are fixed by the design. {analysis}", counting]),
            Section("wording", "What raters read", [*texts]),
        ]
        facts = settings_in_words(study) | {"Fingerprint": self.fingerprint}
        title = f"Preregistration of {study.name}"
        return Document(
            title,
            study.simulated,
            self.cautions,
            self.standing,
            [],
            sections,
            made_with(),
            facts,
            is_rehearsal=study.simulated,
        )

    @cached_property
    def analysis(self) -> str:
        about = about_study(self.study)
        return " ".join(filter(None, ANALYSES[about.analysis].planned(about)))

    def _as_json(self) -> bytes:
        content = {
            "format_version": FORMAT_VERSION,
            "name": self.study.name,
            "simulated": self.study.simulated,
            "fingerprint": self.fingerprint,
            "opened_at": (self.study.registered or {}).get("at"),
            "standing": self.standing,
            "cautions": self.cautions,
            "analysis": self.analysis,
            "design": self.study.design.as_json() | {"wording": self.study.wording},
            "items": list(self.study.sampled.order_by("number").values_list("name", flat=True)),
        }
        return json.dumps(content, indent=1, ensure_ascii=False).encode()


def preregistration_of(study: Study) -> Preregistration:
    frozen, record, cautions = copy.copy(study), study.registered, []
    design = Design.of(record["design"]) if record else study.design
    frozen.set_design(Design.of(design.as_json() | {"recruiting": {"via": design.recruiting.via}}))
    if record:
        standing = f"This design was frozen when the study was opened, at {record['at']}."
        amended = [
            f"{field.title}, now {now}"
            for (path, field, then), (_, _, now) in zip(design.settings(), study.design.settings(), strict=True)
            if then != now and path[0] in ("task", "adaptive")
        ]
        cautions += [f"Changed since it was opened: {'; '.join(amended)}."] if amended else []
    elif study.state == Study.State.DRAFT:
        standing = "This is a draft. If it is opened unchanged, its report will carry the fingerprint below."
    else:
        standing = "This study's design was not recorded when it was opened. This is its design today."
    if study.state != Study.State.CLOSED:
        cautions.append("Keep this from raters until the study closes: it tells how they are screened and checked.")
    return Preregistration(frozen, record["fingerprint"] if record else fingerprint_of(study), standing, cautions)


def _lists(design: Design) -> list[str | ReportTable]:
    found: list[str | ReportTable] = [
        f"{when} question {number}: {_asked(each)}"
        for when, asked in (("Screening", design.screening), ("Closing", design.closing_survey))
        for number, each in enumerate(asked, 1)
    ]
    found += [f"Further instructions in “{each.name}”: {as_text(each.note)}" for each in design.conditions if each.note]
    if design.gold:
        table = ReportTable("gold", counted(len(design.gold), "gold item{s}"), ["Item", "Use", "Answer"])
        for gold in design.gold:
            table.add(gold.item, gold.use, gold.answer if design.question.categories else "a region")
        found.append(table)
    return found


def _asked(question: SurveyQuestion) -> str:
    text = f"“{question.text}” ({'; '.join(question.choices) or question.kind})"
    if not isinstance(question, ScreeningQuestion) or not question.screens:
        return text
    limits = [
        f"{word} {limit:g}"
        for word, limit in (("at least", question.admit_from), ("at most", question.admit_to))
        if limit is not None
    ]
    return f"{text}. A rater is let in with: {'; '.join(question.admit) or ' and '.join(limits)}."
