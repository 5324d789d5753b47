"""This module lays out the reports of an evaluation and of a hardening from their JSON."""

from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import Any

from oracle.core.estimate import Estimate, in_digits
from oracle.core.precision import FULL
from oracle.core.provenance import Provenance
from oracle.core.readers.as_read import AsRead
from oracle.core.reporting.document import (
    INTERVALS,
    Chart,
    Document,
    Form,
    Headline,
    ReportTable,
    Section,
    percent,
    with_interval,
)
from oracle.core.reporting.sources import cite, credited
from oracle.core.reporting.words import counted
from oracle.core.robustness import figures
from oracle.core.robustness.figures import Scores, series
from oracle.core.robustness.results import Result
from oracle.core.robustness.scoring import RATES, RESAMPLES
from oracle.core.robustness.settings import ATTACKS

MOST_DRAWN, MOST_LISTED, MOST_HARMS_NAMED = 20, 200, 3
ENOUGH_HELD_OUT = 30  # of the hardened groups; fewer leave a rate uncertain by up to 20 points or more
TITLES = {
    "sars": "SARS",
    "ars": "ARS",
    "success_rate": "Attack success",
    "recall_before": "Clean recall",
    "recall_after": "Recall under attack",
    "l0": "L0",
    "l2": "L2",
    "dp": "ΔP",
}
PARTS = {"training": "Training inputs", "held_out": "Held-out inputs"}
FORMULA = (
    f"SARS {cite('lee2023')} is the mean of L0 × L2 / ΔP over the successful attacks, divided by the share that "
    "succeed; higher is more robust. Only inputs that the model gets right count. Intervals are from "
    f"{RESAMPLES:,} resamples of the inputs."
)


def evaluation_document(title: str, result: Result) -> Document:
    groups, weakest = result["groups"], result["weakest"]
    whose = "All groups: " if len(groups) > 1 else ""
    headlines = [
        *([Headline("Weakest group", weakest["group"] or "–", _certainty(weakest))] if len(groups) > 1 else []),
        *(
            _headline(whose + TITLES[name], _estimate(result, name), _form(name))
            for name in ("sars", "success_rate", "recall_after")
        ),
    ]
    names, plotted = list(groups)[:MOST_DRAWN], list(groups.values())[:MOST_DRAWN]
    which = f" These are the {MOST_DRAWN} weakest groups." if len(groups) > MOST_DRAWN else ""
    ranked = _scores_table(
        "groups", "Groups, weakest first", result, ("sars", "success_rate", "ars", "recall_before", "recall_after")
    )
    factors = _scores_table("factors", "The factors of SARS", result, ("l0", "l2", "dp", "success_rate"))
    factors.note += " L0, L2 and ΔP are means over the successful attacks."
    sars = partial(figures.bars, names, [series("SARS", plotted, "sars")], "SARS")
    sections = [
        Section(
            "groups",
            "Groups, weakest first",
            [Chart("sars", f"SARS of each group, with 95% intervals.{which}", sars), ranked, factors],
        )
    ]
    if result["recall_before"] is not None:
        both = [series(TITLES[name], plotted, name) for name in ("recall_before", "recall_after")]
        kept = [each["recall_after"] / each["recall_before"] if each["recall_before"] else None for each in plotted]
        measures = [figures.scaled(TITLES[name], [each[name] for each in plotted]) for name in ("sars", "ars")]
        charts: list[str | ReportTable | Chart] = [
            Chart(
                "recall",
                f"Recall before and under attack.{which}",
                partial(figures.bars, names, both, "Recall", percent=True),
            ),
            Chart(
                "indicators",
                "The three indicators, each scaled from its lowest group to its highest. ARS is infinite, and so "
                "undefined here, where under half of the attacks succeed.",
                partial(
                    figures.bars, names, [*measures, figures.scaled("Share of recall kept", kept)], "Scaled robustness"
                ),
            ),
        ]
        sections.append(Section("recall", "Recall and the indicators", charts))
    if result.get("budgets"):
        sections.append(_budgets(result))
    return Document(
        title, False, result["warnings"], _finding(result), headlines, sections, _methods(result), _facts(result)
    )


def hardening_document(title: str, result: Result) -> Document:
    held, chosen = result["held_out"], ", ".join(f"“{name}”" for name in result["hardened_groups"])
    direction = _clear_direction(held["hardened"], "success_rate")
    is_too_few = held["hardened"]["after"]["inputs"] < ENOUGH_HELD_OUT and not direction
    headlines = [
        _change_headline("SARS, hardened groups", held["hardened"], "sars"),
        _change_headline("Attack success, hardened groups", held["hardened"], "success_rate"),
        _change_headline("Attack success, other groups", held["others"], "success_rate"),
        _change_headline("Clean accuracy, all groups", held["all"], "recall_before"),
    ]
    added = (
        f"inputs of {chosen}, attacked anew at every step," if result["fresh"] else f"successful attacks on {chosen}"
    )
    outcome = _changes("held-out inputs", held)
    if is_too_few:
        outcome = (
            f"The {counted(held['all']['after']['inputs'], 'held-out input{s}')}, "
            f"{held['hardened']['after']['inputs']:,} of them in the hardened groups, are too few to tell whether it "
            f"helped. {_changes('training inputs, which flatter the new model', result['training'])}"
        )
    finding = " ".join([f"{result['added']:,} {added} were added to the training data.", *_harms(result), outcome])
    sides = [result[part]["hardened"] for part in PARTS]
    recall = [
        series(f"{when.capitalize()} hardening", [each[when] for each in sides], "recall_after")
        for when in ("before", "after")
    ]
    measures = ("recall_after", "sars", "ars")
    gains = [
        (name, [_gain(result[part]["hardened"], each) for each in measures], [None] * 3) for part, name in PARTS.items()
    ]
    charts: list[str | ReportTable | Chart] = [
        Chart(
            "hardened-recall",
            f"Recall under attack on {chosen}.",
            partial(figures.bars, list(PARTS.values()), recall, "Recall under attack", percent=True),
        ),
        Chart(
            "improvement",
            "The change in each indicator, as a share of its old value.",
            partial(figures.bars, [TITLES[each] for each in measures], gains, "Improvement", percent=True),
        ),
    ]
    sections = [Section("hardened", "The hardened groups", [_hardened_table(result), *charts])]
    sections += [
        Section(part, f"Every group: {name.lower()}", [_changes_table(part, name, result[part])])
        for part, name in PARTS.items()
    ]
    how = (
        "afresh, in the way and with the seed of the old one"
        if result["from_scratch"]
        else "on from the old one's weights"
    )
    methods = (
        f"{_methods(result)} The new model was trained {how}, for {result['epochs']} epochs. Both models were then "
        "attacked from new random starts on the same inputs, so the changes are paired. Their intervals allow for the "
        "inputs being a sample, and not for the luck of training: another seed would give another model."
    )
    advice = "The new model is not clearly harder to attack. Attacking anew at every step of training may do more."
    cautions = result["warnings"] + ([] if result["fresh"] or is_too_few or direction < 0 else [advice])
    return Document(title, False, cautions, finding, headlines, sections, methods, _facts(result))


def _changes(inputs: str, part: Result) -> str:
    return (
        f"On {part['all']['after']['inputs']:,} {inputs}, "
        f"{_moved('attack success on the hardened groups', part['hardened'], 'success_rate')}, and "
        f"{_moved('their SARS', part['hardened'], 'sars')}. "
        f"{_moved('Attack success on the other groups', part['others'], 'success_rate')}. "
        f"{_moved('Clean accuracy on those inputs', part['all'], 'recall_before')}."
    )


def _harms(result: Result) -> list[str]:
    """Return a sentence for each group that is clearly worse off, the worst first. Pooled rates can hide such harm.

    Each group is named once, on its held-out inputs if they show the harm.
    """
    found: dict[str, tuple[float, str]] = {}
    for part, (measure, worse) in product(reversed(PARTS), (("success_rate", 1), ("recall_before", -1))):
        for group, change in result[part]["groups"].items():
            if _clear_direction(change, measure) == worse:
                where = f"on its {change['after']['inputs']:,} {PARTS[part].lower()}"
                text = f"Hardening harmed “{group}”: {where}, {_moved(TITLES[measure].lower(), change, measure)}."
                found.setdefault(group, (abs(change["change"][measure]["value"]), text))
    named = [text for _, text in sorted(found.values(), reverse=True)[:MOST_HARMS_NAMED]]
    more = len(found) - len(named)
    return [*named, f"The tables show harm to {counted(more, 'more group{s}')}."] if more else named


def _clear_direction(change: Scores, measure: str) -> int:
    """Return 1 if a rate clearly rose, -1 if it clearly fell, and 0 if its interval allows for no change."""
    low, high = change["change"][measure]["ci"] or (0, 0)
    return int(low > 0) - int(high < 0)


def _estimate(scores: Scores, measure: str) -> Estimate:
    ci = scores["ci"][measure]
    return Estimate(scores[measure], ci and (ci[0], ci[1]), scores.get("reasons", {}).get(measure, ""))


def _stored(estimate: Mapping[str, Any]) -> Estimate:
    return Estimate(estimate["value"], estimate["ci"] and tuple(estimate["ci"]), estimate.get("reason", ""))


def _form(measure: str) -> Form:
    return percent if measure in RATES else in_digits


def _change_form(measure: str) -> Form:
    return (
        (lambda value: f"{100 * value:+z.1f}".replace("-", "−")) if measure in RATES else lambda value: f"×{value:.2f}"
    )


def _headline(title: str, estimate: Estimate, form: Form) -> Headline:
    if estimate.value is None or not estimate.ci:
        return Headline(
            title,
            "–" if estimate.value is None else form(estimate.value),
            f"{estimate.reason[0].upper()}{estimate.reason[1:]}.",
        )
    return Headline(title, form(estimate.value), f"95% interval {form(estimate.ci[0])} to {form(estimate.ci[1])}.")


def _change_headline(title: str, change: Scores, measure: str) -> Headline:
    found = _headline(title, _stored(change["change"][measure]), _change_form(measure))
    unit = " points" if measure in RATES and found.value != "–" else ""
    inputs = counted(change["after"]["inputs"], "held-out input{s}")
    return Headline(title, found.value + unit, f"On {inputs}. {found.hint}")


def _moved(subject: str, change: Scores, measure: str) -> str:
    """Describe in a clause how a measure changed with hardening, and say so if the change is not clear."""
    old, new, found = change["before"][measure], change["after"][measure], _stored(change["change"][measure])
    if found.value is None:
        return f"{subject} cannot be compared ({found.reason})"
    move = f"{subject} went from {_form(measure)(old)} to {_form(measure)(new)}"
    if found.ci is None:
        return f"{move} (too few successful attacks for an interval)"
    unchanged = 0 if measure in RATES else 1
    return f"{move} (no clear change)" if found.ci[0] <= unchanged <= found.ci[1] else move


def _gain(change: Scores, measure: str) -> float | None:
    old, new = change["before"][measure], change["after"][measure]
    return new / old - 1 if old and new is not None else None


def _certainty(weakest: Mapping[str, Any]) -> str:
    """Say in a sentence whether the weakest group is clearly weaker than the next."""
    if weakest.get("is_clear") is None:
        lack = "No group can be named" if weakest["group"] is None else "It cannot be tested against the next"
        return f"{lack}: {weakest['reason']}."
    ratio = with_interval(_stored(weakest["ratio"]), "{:.2f}".format)
    verdict = "Clearly weaker than" if weakest["is_clear"] else "Not clearly weaker than"
    return f"{verdict} the next, “{weakest['next']}”, whose SARS is {ratio} times as high."


def _finding(result: Result) -> str:
    if not result["attacks"]:
        return "The model gets none of these inputs right, so nothing was attacked."
    if not result["successes"]:
        return (
            f"None of the {result['attacks']:,} attacks succeeded, so there is no SARS. A larger budget may find some."
        )
    found = f"{result['successes']:,} of {result['attacks']:,} attacks succeeded."
    if result["recall_before"] is not None:
        found += f" Recall fell from {percent(result['recall_before'])} to {percent(result['recall_after'])}."
    if (group := result["weakest"]["group"]) is not None and len(result["groups"]) > 1:
        found += f" The weakest group is “{group}”, with a SARS of {in_digits(result['groups'][group]['sars'])}."
        found += f" {_certainty(result['weakest'])}"
    return found


def _scores_table(name: str, title: str, result: Result, measures: tuple[str, ...]) -> ReportTable:
    table = ReportTable(name, title, ["Group", "Inputs", *(TITLES[each] for each in measures)], INTERVALS)
    for group, scores in [*list(result["groups"].items())[:MOST_LISTED], ("All groups", result)]:
        table.add(group, scores["inputs"], *(table.cell(_estimate(scores, each), _form(each)) for each in measures))
    return table


def _hardened_table(result: Result) -> ReportTable:
    note = f"{INTERVALS} A rate's change is in points."
    table = ReportTable("hardened", "The hardened groups", ["Measure", "Before", "After", "Change"], note)
    for part, name in PARTS.items():
        found = result[part]["hardened"]
        for measure in ("success_rate", "recall_after", "recall_before", "sars", "ars"):
            cells = [table.cell(_estimate(found[when], measure), _form(measure)) for when in ("before", "after")]
            table.add(
                f"{name}: {TITLES[measure]}",
                *cells,
                table.cell(_stored(found["change"][measure]), _change_form(measure)),
            )
    return table


def _changes_table(name: str, title: str, part: Result) -> ReportTable:
    measures = "recall_before", "success_rate", "sars"
    columns = ["Group", "Inputs", *(each for measure in measures for each in (TITLES[measure], "Change"))]
    table = ReportTable(
        name, f"Every group: {title.lower()}", columns, f"Before → after. {INTERVALS} A rate's change is in points."
    )
    for group, found in [*list(part["groups"].items())[:MOST_LISTED], ("All groups", part["all"])]:
        cells = []
        for measure in measures:
            values = (found[when][measure] for when in ("before", "after"))
            cells.append("\u00a0→\u00a0".join("–" if value is None else _form(measure)(value) for value in values))
            cells.append(table.cell(_stored(found["change"][measure]), _change_form(measure)))
        table.add(group, found["before"]["inputs"], *cells)
    return table


def _budgets(result: Result) -> Section:
    budgets = result["budgets"]
    titles = {name: ATTACKS.get(name, "Random noise") for name in budgets[0]["success"]}
    table = ReportTable("budgets", "Success at each budget", ["Budget", *titles.values()], folded=True)
    for each in budgets:
        table.add(in_digits(each["epsilon"]), *map(percent, each["success"].values()))
    caption = f"Success against the budget, from one start on {result['budget_inputs']:,} inputs."
    caption += " The grey line is the budget used above."
    chart = Chart("budget", caption, partial(figures.against_budget, budgets, titles, result["settings"]["epsilon"]))
    return Section("budgets", "Success against the budget", [chart, table])


def _methods(result: Result) -> str:
    if not (settings := result.get("settings")):
        origin = f"on the workbench ({result['search']})" if "search" in result else "by another tool"
        return f"The attacks were made {origin}. {FORMULA}"
    size = "in root mean square" if settings["attack"] == "cw" else "at most"
    steps = "" if settings["attack"] == "fgsm" else f" in {settings['steps']} steps"
    starts = f", from {settings['repeats']} random starts" if settings["attack"] == "pgd" else ""
    return (
        f"{credited(ATTACKS[settings['attack']], settings['attack'])} changed each feature by "
        f"{settings['epsilon']:.3g} of its range {size}{steps}{starts}. "
        f"Every result was checked again for its bounds, its budget and its success. {FORMULA}"
    )


def _facts(result: Result) -> dict[str, str]:
    facts = {key.capitalize(): str(result[key]) for key in ("model", "data", "pool", "device") if result.get(key)}
    facts |= {"Precision": result["settings"].get("precision", FULL)} if result.get("device") else {}
    facts |= Provenance.from_json(result.get("provenance")).facts()
    facts |= AsRead(**result["reading"]).facts() if result.get("reading") else {}
    return facts | ({"Accuracy": f"{result['accuracy']['value']:.1%} on that pool"} if result.get("accuracy") else {})
