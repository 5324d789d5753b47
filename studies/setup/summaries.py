"""This module summarises a study's design, sample and plan for people to read."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from oracle.core.explanation import Explanation
from oracle.core.json_form import Inline, JsonResult
from oracle.core.reporting.words import counted
from oracle.platform.results import computation
from studies.analysis.scale import metric_title
from studies.design.blocks import checks_in_block
from studies.design.checks import ExclusionRule
from studies.design.planning import Plan, make_plan
from studies.design.sampling import Stratum
from studies.design.sections import extra_of
from studies.design.settings import Recruiting
from studies.design.spec import Design
from studies.models import Study


@dataclass(frozen=True)
class SampleTable:
    bins: list[str]
    rows: list[list[Stratum]]  # one for each model and family
    wanted: float  # pairs wanted in each stratum
    short: int  # pairs that their own strata could not supply
    missing: int  # pairs that no stratum could supply
    noun: str  # what the items are called, in the plural

    def shortfall(self) -> str:
        strata = sum(bool(stratum.short) for row in self.rows for stratum in row)
        taken = sum(stratum.taken for row in self.rows for stratum in row)
        if self.missing:
            return (
                f"There are only {taken:,} suitable {self.noun}, {self.missing:,} fewer than asked for. "
                "All are in the study."
            )
        if strata:
            groups = f"{strata} group{' has' if strata == 1 else 's have'}"
            return f"{groups} too few {self.noun} for an even sample. Other groups make up the missing {self.short:,}."
        return ""


@dataclass(frozen=True)
class StoredSample:
    strata: list[Stratum]
    edges: list[float]  # of the metric's bins


@dataclass(frozen=True)
class StudyPlan(JsonResult):
    """`width` is that of the threshold's 95% interval: the median, and the range over the rehearsals."""

    plan: Inline[Plan]
    sample: StoredSample
    shortfall: str


def sample_of(study: Study) -> StoredSample:
    study.require_sampled()
    return StoredSample([Stratum(**stored) for stored in study.sample["strata"]], study.sample["edges"])


def sample_table(study: Study) -> SampleTable:
    sample = sample_of(study)
    strata, edges = sample.strata, sample.edges
    rows = [list(row) for _, row in groupby(strata, lambda stratum: (stratum.confirmed, stratum.model, stratum.family))]
    missing = study.design.planned_pairs(study.design.sample.pairs) - sum(stratum.taken for stratum in strata)
    bins = [f"{low:.3g}–{high:.3g}" for low, high in pairwise(edges)] if len(edges) > 2 else ["Sampled"]
    return SampleTable(
        bins,
        rows,
        strata[0].wanted,
        sum(stratum.short for stratum in strata),
        missing,
        study.design.question.noun.format(s="s"),
    )


def plan_for(study: Study) -> Plan:
    study.require_sampled()
    values = np.array(study.sampled.order_by("number").values_list("value", flat=True))
    return make_plan(study.design, values, groups=study.sampled.values("model").distinct().count())


@computation("Working out time, cost and precision")
def stored_plan(study: Study) -> Plan:
    return plan_for(study)


def plan_with_sample(study: Study) -> StudyPlan:
    return StudyPlan(stored_plan(study).value(), sample_of(study), sample_table(study).shortfall())


def settings_in_words(study: Study) -> dict[str, str]:
    design = study.design
    task, adaptive, rule = design.task, design.adaptive, ExclusionRule.of(design.checks)
    masks, size = study.explanation, min(task.block_size, study.pairs)
    checks = ", ".join(f"{count} {kind}" for kind, count in checks_in_block(design, size).items())
    noun, uses = design.question.noun, Counter(gold.use for gold in design.gold)
    displays = {
        f"Condition “{each.name}”": display_in_words(design.in_condition(at))
        for at, each in enumerate(design.conditions)
    }
    answers = f"{task.raters_per_pair} for each of {counted(study.pairs, noun)}"
    answers += ", in each condition" if design.conditions else ""
    if adaptive.enabled:
        answers = (
            f"Adaptive: {task.raters_per_pair} for each of {design.planned_pairs(study.pairs):,} pilot pairs, "
            f"then rounds of {adaptive.round_answers:,} from {study.pairs:,} pairs until the interval of the "
            f"“{adaptive.threshold}” threshold is {adaptive.width:g} wide, or {adaptive.most_answers:,} are in"
        )
    kinds = f", or under {rule.kind_mark}% of one kind with a known answer" if rule.kind_mark else ""
    return {
        "Question": design.question.title,
        **({"Scale": _scale_in_words(design)} if design.question.analysis == "scale" else {}),
        **({"Metric": metric_title(design.metric)} if design.metric else {}),
        "Pairs from": ", ".join(source.name for source in [*study.runs, *study.pair_sets]),
        **({"Masks": str(Explanation(**masks))} if masks and design.question.can_show_class else {}),
        "Answers": answers,
        **(displays or {"Display": display_in_words(design)}),
        **({"Screening": counted(len(design.screening), "question{s}")} if design.screening else {}),
        **({"Gold items": ", ".join(f"{count} as {use}" for use, count in uses.items())} if uses else {}),
        "Practice": f"{design.practice_size} trials, pass mark {task.practice_mark}%"
        if design.practice_size
        else "None",
        "Blocks": f"{counted(size, noun)} each, and at most {counted(task.blocks_per_rater, 'block')} for a rater",
        "Checks": f"{checks} in each block" if checks else "None",
        "Excluded": f"Under {rule.mark}% of all checks{kinds}" if rule.mark and checks else "Nobody",
        "Recruiting": extra_of(Recruiting.model_fields["via"], "choices")[design.recruiting.via],
        **({"Panel ids": f"Erased after {day}"} if (day := design.recruiting.erase_ids_after) else {}),
        "Seed": str(design.sample.seed),
    }


def display_in_words(design: Design) -> str:
    task, question = design.task, design.question
    display = f"For {task.exposure_ms / 1000:g} seconds" if task.exposure_ms else "Untimed"
    if question.shows_decisions:
        drawn_on = f"the mutated decision on the {task.drawn_on} image and " if question.compares_masks else ""
        display += f", with {drawn_on}a {task.background} background"
    return display + ("; the predicted class is shown" if design.shows_class else "")


def _scale_in_words(design: Design) -> str:
    low, high = design.question.ends
    kind = "A slider" if design.scale.slider else f"{design.scale.points} points"
    return f"{kind} from {low} to {high}, with alike or good at {low if design.scale.reversed else high}"
