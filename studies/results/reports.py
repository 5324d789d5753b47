"""This module turns a stored study into the data that a report is computed from."""

from dataclasses import replace

from oracle.core.errors import InputError, require_choice
from oracle.core.readers.tables import column_key
from studies.analysis.report import CONDITION, PREDICTION
from studies.design.questions.scale import ScaleQuestion
from studies.design.wording import as_text
from studies.models import Study
from studies.publishing.report_data import ANSWERS, CHECKS, COMPARED, DECISIONS, About, RatingsData
from studies.rating import exclusion
from studies.results import rater_groups
from studies.results.methods_text import collection_methods
from studies.results.study_tables import (
    answers_table,
    checks_table,
    decisions_table,
    items_table,
    log_table,
    metric_column,
    metrics_of,
    own_columns,
    raters_table,
)
from studies.results.tallies import counted_trials
from studies.setup.drafting import as_file
from studies.setup.summaries import settings_in_words


def metrics_to_plot(study: Study) -> list[str]:
    return metrics_of(study) if study.design.question.levels else []


def about_study(study: Study, metric: str = "", beside: Study | None = None) -> About:
    design, question = study.design, study.design.question
    known = {column_key(name): name for name in metrics_to_plot(study)}
    if metric := metric or (design.metric if question.levels else ""):
        metric = known.get(column_key(metric)) or require_choice("metric", metric, known.values())
    fingerprint = {"Design's fingerprint": study.registered["fingerprint"]} if study.registered else {}
    return About(
        name=study.name,
        simulated=study.simulated,
        metric=metric_column(metric, design),
        question=question.name,
        levels=question.levels,
        ends=question.ends,
        categories=list(map(str, question.categories)),
        by=[name for name in (CONDITION, PREDICTION) if name in own_columns(design)],
        analysis=question.analysis,
        assigned=[each.name for each in design.conditions],
        anchors=[as_text(study.wording[name]) for name in question.anchors]
        if isinstance(question, ScaleQuestion)
        else (),
        conditions=_condition_names(study, beside) if beside else (),
        explanation=study.explanation,
        needed=study.places.count(),
        facts=settings_in_words(study) | fingerprint,
        methods=collection_methods(study),
        runs={f"{run.name} (run {run.pk})": run.stored_provenance for run in study.runs if run.stored_provenance},
    )


def report_data_of(study: Study, *, metric: str = "", beside: Study | None = None, by: str = "") -> RatingsData:
    """Return a study's report data.

    `beside` is another study to compare it with, such as its timed version. `by` is a trait to group its raters by.
    """
    exclusion.settle_absent_raters(study)
    groups = rater_groups.groups_by(study, by) if by else None
    tables = {ANSWERS: answers_table(study, groups), CHECKS: checks_table(study)}
    tables |= {"items": items_table(study), "raters": raters_table(study), "log": log_table(study)}
    if study.design.question.unit == "image":
        tables[DECISIONS] = decisions_table(study)
    if beside:
        if study.design.question.analysis != "ratings":
            raise InputError("Two studies of this question cannot be set side by side. Give one study two conditions.")
        if not is_comparable(study, beside):
            raise InputError(
                f"{beside.name} cannot be set beside {study.name}. It has to be another study that asks the same "
                "question about masks made in the same way, and simulated raters cannot be compared with people."
            )
        exclusion.settle_absent_raters(beside)
        if not counted_trials(beside).exists():
            raise InputError(f"{beside.name} has no counted answers yet, so there is nothing to compare.")
        tables[COMPARED] = answers_table(beside)
    about = about_study(study, metric, beside)
    if groups:
        sizes = f"Raters by {rater_groups.TRAITS[by]}: {groups.in_words()}."
        about = replace(about, by=[*about.by, groups.column], warnings=[f"{sizes} {rater_groups.NOTE}"])
    return RatingsData(about, tables, {"design.yaml": as_file(study)})


def is_comparable(study: Study, other: Study) -> bool:
    """Return whether `other` is another opened study with the same question, kind of rater and way of masking."""

    def kind(each: Study) -> tuple[object, ...]:
        return each.design.question, each.simulated, each.explanation if each.design.question.shows_decisions else None

    has_three_buttons = study.design.question.analysis == "ratings"
    return (
        has_three_buttons and other.pk != study.pk and other.state != Study.State.DRAFT and kind(study) == kind(other)
    )


def _condition_names(*studies: Study) -> list[str]:
    """Name each compared study by its exposure time if those differ, and otherwise by its name."""
    times = [study.design.task.exposure_ms for study in studies]
    if len(set(times)) > 1:
        return [f"{time / 1000:g} seconds" if time else "Untimed" for time in times]
    names = [study.name for study in studies]
    return names if len(set(names)) > 1 else [f"{study.name} ({study.pk})" for study in studies]
