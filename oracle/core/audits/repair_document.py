"""This module lays out a repair's report as sections, tables and figures."""

from collections.abc import Callable
from functools import partial

from oracle.core.audits import figures, measures
from oracle.core.audits.comparison_document import POINTS, change_headline, changed_sections
from oracle.core.audits.measures import ACCURACY, CONFIRMED, Measure
from oracle.core.audits.prose import DENOMINATOR, DIFFERENCES, changed, how_tested, mutations_in_words
from oracle.core.audits.repair import CLEAN, HELD_OUT, SECOND, TRAINED, UNSEEN, Outcomes, Repair
from oracle.core.mutations import described
from oracle.core.paired import Change
from oracle.core.reporting.document import INTERVALS, Chart, Document, ReportTable, Section
from oracle.core.reporting.sources import credited, made_with
from oracle.core.reporting.words import counted, joined

PARTS = {TRAINED: "Mutations of training", UNSEEN: "Unseen mutations", SECOND: "By the second method"}
SETS = {HELD_OUT: "Accuracy on the held-out images", CLEAN: "Accuracy on the clean images"}
TITLES = {"before": "Before", "augmented": "Augmented", "repaired": "Repaired"}
SHOWN = (CONFIRMED, measures.LABEL_CHANGES, measures.IOU)


def lay_out(found: Repair) -> Document:
    repaired, training, (before, _, after, second, *_) = found.repaired, found.training, found.audits
    accuracy = [(SETS[name], change) for name, change in repaired.accuracy.items()]
    defects = {part: changes.changes[CONFIRMED.name] for part, changes in repaired.parts.items()}
    headlines = [
        change_headline(CONFIRMED, defects[TRAINED]),
        change_headline(CONFIRMED, defects[SECOND], PARTS[SECOND]),
        change_headline(CONFIRMED, defects[UNSEEN], "Under unseen mutations"),
        *(change_headline(ACCURACY, change, title) for title, change in accuracy[-1:]),
    ]
    baseline = found.augmented.trained.changes[CONFIRMED.name]
    finding = [
        f"A copy of the model was trained on {_titles(training.mutations)}, and audited on "
        f"{counted(found.held_out_images, 'held-out image{s}')}.",
        changed(CONFIRMED, defects[TRAINED]),
        changed(CONFIRMED, baseline, "With plain augmentation they"),
        changed(measures.LABEL_CHANGES, repaired.trained.changes[measures.LABEL_CHANGES.name]),
        *(changed(ACCURACY, change, title) for title, change in accuracy),
    ]
    sections = [
        _results(found),
        *changed_sections(before, after, found.main, found.threshold),
        Section("screening", "The mutations that were tried", [_screening(found)]),
    ]
    where = (
        f"at the model's {'layers' if training.layers[1:] else 'layer'} {joined(training.layers)},"
        if training.layers
        else "at the pixels"
    )
    methods = (
        f"A copy of the model was fine-tuned for {counted(training.epochs, 'epoch{s}')} on "
        f"{counted(training.images, 'image{s}')} and their mutations by {mutations_in_words(training.mutations)}, with "
        f"AdamW at a peak learning rate of {training.learning_rate:g}. Beside the cross-entropy, its loss penalised "
        f"differences between each image and its mutation in the evidence {where} and in the class scores. A label "
        "counted only where the old model gave it on the mutated image. The baseline had the same images, mutations "
        "and steps, with the cross-entropy on every pair and no penalty. "
        f"{how_tested(before, 'all three models', found.threshold)} These images were held out of the training. The "
        f"second method was {credited(str(second.explanation), second.explanation.method)}, on "
        f"{counted(len(second.rows), 'pair{s}')}. {DIFFERENCES} The intervals do not allow for the luck of training. "
        f"{made_with()}"
    )
    facts = {"Model": before.description.model} | found.provenance["before"].facts()
    facts |= {f"{TITLES[name]} weights (SHA-256)": found.provenance[name].weights for name in ("augmented", "repaired")}
    return Document(found.name, False, found.cautions, " ".join(finding), headlines, sections, methods, facts)


def _titles(mutations: list[str]) -> str:
    return joined([described(name).title for name in mutations]) if mutations else "none"


def _results(found: Repair) -> Section:
    def add(table: ReportTable, title: str, measure: Measure, pick: Callable[[Outcomes], Change]) -> None:
        repaired, augmented, between = map(pick, (found.repaired, found.augmented, found.repaired_against_augmented))
        values = (table.cell(each, measure.form) for each in (repaired.before, augmented.after, repaired.after))
        table.add(title, *values, *(table.cell(each.difference, measure.change_form) for each in (repaired, between)))

    columns = ["Figure", *TITLES.values(), "Repaired less before", "Repaired less augmented"]
    notes = {
        TRAINED: f"{_titles(found.training.mutations)}. Augmented is the baseline. {POINTS} {DENOMINATOR} {INTERVALS}",
        UNSEEN: f"{_titles(found.training.unseen_mutations)}. Neither new model was trained on these.",
        SECOND: f"The mutations of training again, with masks from {found.audits[3].explanation}, which no loss used.",
    }
    tables = {
        part: ReportTable(part.replace("_", "-"), title, list(columns), notes[part]) for part, title in PARTS.items()
    }
    for part, table in tables.items():
        for measure in SHOWN:
            add(table, measure.title, measure, partial(_change_of, part, measure))
    accuracy = ReportTable("accuracy", "Accuracy", list(columns))
    for name in found.repaired.accuracy:
        add(accuracy, SETS[name].removeprefix("Accuracy on the ").capitalize(), ACCURACY, partial(_accuracy_of, name))
    sides = (
        ("before", found.repaired, "before"),
        ("augmented", found.augmented, "after"),
        ("repaired", found.repaired, "after"),
    )
    series = [
        (TITLES[name], [getattr(_change_of(part, CONFIRMED, outcomes), side) for part in PARTS])
        for name, outcomes, side in sides
    ]
    draw = partial(figures.intervals, list(PARTS.values()), series, CONFIRMED.title)
    chart = Chart("defects", "Confirmed defects on the held-out images, with 95% intervals.", draw)
    return Section("results", "Before and after", [chart, *tables.values(), *([accuracy] if accuracy.rows else [])])


def _change_of(part: str, measure: Measure, outcomes: Outcomes) -> Change:
    return outcomes.parts[part].changes[measure.name]


def _accuracy_of(name: str, outcomes: Outcomes) -> Change:
    return outcomes.accuracy[name]


def _screening(found: Repair) -> ReportTable:
    columns = ["Mutation", "Pairs", "Confirmed defects", "Label changes", "Trained on"]
    table = ReportTable("screening", "The mutations that were tried", columns, "By the old model, on training images.")
    for name, counts in found.training.screened.items():
        numbers = (counts[key] for key in ("pairs", "confirmed_defects", "label_changes"))
        table.add(described(name).title, *numbers, "yes" if name in found.training.mutations else "no")
    return table
