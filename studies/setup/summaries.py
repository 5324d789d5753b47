"""This module summarises a study's design, sample and plan for people to read."""

from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from oracle.core.explanation import Explanation
from oracle.core.json_form import Inline, JsonResult
from oracle.core.reporting.words import counted
from studies.analysis.scale import metric_title
from studies.design.blocks import checks_in_block
from studies.design.checks import ExclusionRule
from studies.design.planning import Plan, make_plan
from studies.design.sampling import Stratum
from studies.design.spec import Recruiting, extra_of
from studies.models import Study


@dataclass(frozen=True)
class SampleTable:
    bins: list[str]
    rows: list[list[Stratum]]  # one for each model and family
    wanted: float  # pairs wanted in each stratum
    short: int  # pairs that their own strata could not supply
    missing: int  # pairs that no stratum could supply

    def shortfall(self) -> str:
        strata = sum(bool(stratum.short) for row in self.rows for stratum in row)
        taken = sum(stratum.taken for row in self.rows for stratum in row)
        if self.missing:
            return (
                f"There are only {taken:,} suitable pairs, {self.missing:,} fewer than asked for. All are in the study."
            )
        if strata:
            groups = f"{strata} group{' has' if strata == 1 else 's have'}"
            return f"{groups} too few pairs for an even sample. Other groups make up the missing {self.short:,}."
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
    return StoredSample([Stratum(**stored) for stored in study.sample["strata"]], study.sample["edges"])


def sample_table(study: Study) -> SampleTable:
    sample = sample_of(study)
    strata, edges = sample.strata, sample.edges
    rows = [list(row) for _, row in groupby(strata, lambda stratum: (stratum.confirmed, stratum.model, stratum.family))]
    missing = study.design.planned_pairs(study.design.sample.pairs) - sum(stratum.taken for stratum in strata)
    bins = [f"{low:.3g}–{high:.3g}" for low, high in pairwise(edges)] if len(edges) > 2 else ["Pairs"]
    return SampleTable(bins, rows, strata[0].wanted, sum(stratum.short for stratum in strata), missing)


def plan_for(study: Study) -> Plan:
    return make_plan(study.design, np.array(study.items.order_by("number").values_list("value", flat=True)))


def plan_with_sample(study: Study) -> StudyPlan:
    return StudyPlan(plan_for(study), sample_of(study), sample_table(study).shortfall())


def settings_in_words(study: Study) -> dict[str, str]:
    design = study.design
    task, adaptive, rule = design.task, design.adaptive, ExclusionRule.of(design.checks)
    masks, size = study.explanation, min(task.block_size, study.pairs)
    checks = ", ".join(f"{count} {kind}" for kind, count in checks_in_block(design, size).items())
    display = f"For {task.exposure_ms / 1000:g} seconds" if task.exposure_ms else "Untimed"
    if design.question.shows_decisions:
        display += f", with the mutated decision on the {task.drawn_on} image and a {task.background} background"
        display += "; the predicted class is shown" if task.show_class else ""
    answers = f"{task.raters_per_pair} for each of {counted(study.pairs, 'pair{s}')}"
    if adaptive.enabled:
        answers = (
            f"Adaptive: {task.raters_per_pair} for each of {design.planned_pairs(study.pairs):,} pilot pairs, "
            f"then rounds of {adaptive.round_answers:,} from {study.pairs:,} pairs until the interval of the "
            f"“{adaptive.threshold}” threshold is {adaptive.width:g} wide, or {adaptive.most_answers:,} are in"
        )
    kinds = f", or under {rule.kind_mark}% of one kind with a known answer" if rule.kind_mark else ""
    return {
        "Question": design.question.title,
        "Metric": metric_title(design.metric),
        "Pairs from": ", ".join(source.name for source in [*study.runs, *study.pair_sets]),
        **({"Masks": str(Explanation(**masks))} if masks and design.question.shows_decisions else {}),
        "Answers": answers,
        "Display": display,
        "Practice": f"{task.practice_trials} trials, pass mark {task.practice_mark}%"
        if task.practice_trials
        else "None",
        "Blocks": f"{size} pair{'' if size == 1 else 's'} each, and {task.blocks_per_rater} at most for a rater",
        "Checks": f"{checks} in each block" if checks else "None",
        "Excluded": f"Under {rule.mark}% of all checks{kinds}" if rule.mark and checks else "Nobody",
        "Recruiting": extra_of(Recruiting.model_fields["via"], "choices")[design.recruiting.via],
        "Seed": str(design.sample.seed),
    }
