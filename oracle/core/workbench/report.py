"""This module lays out the report of an experiment from its JSON."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from oracle.core.estimate import Estimate
from oracle.core.provenance import Provenance
from oracle.core.reporting.document import Chart, Document, Headline, ReportTable, Section, p_value, percent
from oracle.core.reporting.drawing import ACCENT, GRID, INK, MARK, SOFT, THIRD, WIDTH
from oracle.core.reporting.sources import cite
from oracle.core.reporting.words import counted
from oracle.core.workbench.experiments import Result
from oracle.core.workbench.rates import RATES
from oracle.core.workbench.settings import SearchSettings

COLOURS = (ACCENT, MARK, THIRD, "#8a3fb0", "#a07800", INK, "#0f8fc4", SOFT)
DASHES = ("-", "--", "-.", ":")
MOST_CLASSES = 30


def experiment_document(title: str, result: Result) -> Document:
    models, settings = result["models"], SearchSettings(**result["settings"])
    context = f"{counted(result['images'], 'image{s}')}, {counted(settings.attacks, 'attack{s}')} on each"
    ranked = sorted(models, key=lambda each: each["breach"]["value"])
    ends = (
        [("Most breached", ranked[-1]), ("Least breached", ranked[0])] if len(models) > 1 else [("Breached", ranked[0])]
    )
    headlines = [Headline(name, percent(each["breach"]["value"]), each["title"]) for name, each in ends]
    if len(models) > 1:
        meaning = "Cochran's Q: how often equal models would differ this much by chance."
        headlines.append(Headline("p-value of the differences", p_value(result["models_differ_p"]), meaning))
    if exact := [each["exact"] for each in models if each["exact"]]:
        missed, weak = (sum(each[key] for each in exact) for key in ("missed", "weak"))
        headlines.append(
            Headline("Missed by the evolution", f"{missed:,} of {weak:,}", "images that one pixel can breach")
        )

    names = list(models[0]["classes"])
    names = sorted(
        sorted(names, key=lambda name: -sum(each["classes"][name]["breach"][-1] for each in models))[:MOST_CLASSES],
        key=names.index,
    )
    by_class = [[each["classes"][name]["breach"] for name in names] for each in models]
    which = f" These are the {MOST_CLASSES} most breached." if len(names) < len(models[0]["classes"]) else ""
    titles = [each["title"] for each in models]
    sections = [
        Section(
            "models",
            "Models",
            [
                _models_table(models, context),
                Chart(
                    "rates",
                    f"Four rates over the iterations ({context}).",
                    partial(_lines, models, ("breach", "impact", "robustness", "unintended")),
                ),
                Chart(
                    "successes",
                    f"Attacks that have succeeded by each iteration ({context}).",
                    partial(_lines, models, ("successes",)),
                ),
            ],
        ),
        Section(
            "classes",
            "Classes",
            [
                Chart(
                    "classes",
                    f"The breach rate of each true class ({context}).{which}",
                    partial(_shades, titles, by_class, names),
                ),
                _classes_table(models, names),
            ],
        ),
        Section(
            "images",
            "Images",
            [
                Chart(
                    "images",
                    f"A row for each of {counted(len(result['drawn_images']), 'image{s}')}: "
                    "the share of its attacks that have succeeded.",
                    partial(_shades, titles, [each["drawn_images"] for each in models], None),
                )
            ],
        ),
    ]
    methods = (
        f"Images were drawn evenly from the classes, whether or not a model gets them right, and are the same for "
        f"every model ({context}). Each attack is an untargeted differential evolution "
        f"{cite('su2019')} of single pixels ({settings}). "
        "Intervals are 95% ones that count an image as one cluster. The two tests take an image as breached if any "
        "attack on it succeeded. They compare these very models, and do not allow for the luck of training."
    )
    facts = {"Images": result["data"], "Model": result["model"], "Search": str(settings)}
    for name, stored in result.get("provenance", {}).items():
        facts |= Provenance.from_json(stored).facts(name)
    return Document(title, False, result["warnings"], _finding(result, ranked), headlines, sections, methods, facts)


def _finding(result: Result, ranked: Sequence[Result]) -> str:
    least, most = ranked[0], ranked[-1]
    first = f"{percent(most['breach']['value'])} of the attacks changed the label on “{most['title']}”"
    if len(ranked) == 1:
        return f"{first}."
    verdict = (
        "The models differ"
        if (1 if result["models_differ_p"] is None else result["models_differ_p"]) < 0.05
        else "These images do not tell the models apart"
    )
    return f"{first}, and {percent(least['breach']['value'])} on “{least['title']}”. {verdict}."


def _models_table(models: Sequence[Result], context: str) -> ReportTable:
    columns = ["Model", "Accuracy", "Breach", "Impact", "Unintended", "Breachable", "Missed"]
    note = (
        f"{context.capitalize()}. Breachable is the share of images that the exact search breaks, "
        "and Missed how many of them no attack did."
    )
    table = ReportTable("models", "After the last iteration", columns, note)
    for each in models:
        unintended, exact = each["general"]["unintended"], each["exact"]
        table.add(
            each["title"],
            *(table.cell(Estimate(**each[name]), percent) for name in ("accuracy", "breach", "impact")),
            None if unintended is None else percent(unintended),
            exact and table.cell(Estimate(**exact["breachable"]), percent),
            exact and exact["missed"],
        )
    table.drop_empty_columns()
    return table


def _classes_table(models: Sequence[Result], names: Sequence[str]) -> ReportTable:
    table = ReportTable(
        "classes", "Breach rate after the last iteration", ["Class", "Images", *(each["title"] for each in models)]
    )
    for name in names:
        table.add(
            name,
            models[0]["classes"][name]["images"],
            *(percent(each["classes"][name]["breach"][-1]) for each in models),
        )
    table.add(
        "p-value of the differences between classes", None, *(p_value(each["classes_differ_p"]) for each in models)
    )
    return table


def _lines(models: Sequence[Result], measures: Sequence[str]) -> Figure:
    figure, panels = _panels(len(measures), 2.5 if len(measures) > 1 else 3)
    for axes, name in zip(panels, measures, strict=True):
        for index, each in enumerate(models):
            values = np.array(each["curves"][name], dtype=float)
            axes.plot(values, DASHES[index % 4], color=COLOURS[index % 8], drawstyle="steps-post")
        axes.set_title(RATES.get(name, "Successful attacks"), loc="left", size=10)
        if name in RATES:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        else:
            axes.locator_params("y", integer=True)
        if name == "robustness":
            axes.set_ylim(top=1.002)
        else:
            axes.set_ylim(bottom=0)
        axes.grid(axis="y", color=GRID)
    figure.legend(
        panels[0].lines,
        [_short(each["title"], 40) for each in models],
        loc="outside lower center",
        ncols=min(len(models), 4 if max(len(each["title"]) for each in models) < 20 else 2),
    )
    return figure


def _shades(titles: Sequence[str], grids: Sequence[Any], rows: Sequence[str] | None) -> Figure:
    figure, panels = _panels(len(grids), max(2.4, 0.9 + 0.16 * len(rows or ())))
    for axes, title, grid in zip(panels, titles, grids, strict=True):
        shown = axes.imshow(grid, "Blues", aspect="auto", interpolation="nearest", vmin=0, vmax=np.max(grids) or 1)
        axes.set_title(_short(title, 40), loc="left", size=10)
        axes.set_yticks(range(len(rows or ())), [_short(name, 18) for name in rows or ()], size=8)
    figure.colorbar(shown, ax=panels, format=PercentFormatter(1), shrink=0.7)
    return figure


def _panels(count: int, height: float) -> tuple[Figure, list[Any]]:
    across, down = min(count, 2), -(-count // 2)
    figure = Figure(figsize=(WIDTH, height * down + 0.4), layout="constrained")
    panels = [figure.add_subplot(down, across, at + 1) for at in range(count)]
    for axes in panels:
        axes.set_xlabel("Iteration")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return figure, panels


def _short(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
