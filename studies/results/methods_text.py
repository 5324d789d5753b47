"""This module writes a paper's paragraph on how a study's answers were collected, from the study's own settings."""

from oracle.core.explanation import Explanation
from oracle.core.reporting.sources import cite, credited
from oracle.core.reporting.words import counted, joined
from studies.analysis.scale import metric_title
from studies.design.blocks import checks_in_block
from studies.design.checks import ExclusionRule, Kind
from studies.design.wording import as_text
from studies.models import Rater, Study
from studies.results.tallies import raters_of, tally_of

CHECK_NAMES = {
    Kind.IDENTICAL: "identical picture{s}",
    Kind.DISJOINT: "plainly different picture{s}",
    Kind.OBVIOUS: "blatant alteration{s}",
    Kind.REPEAT: "repeat{s} with the sides swapped",
    Kind.INSTRUCTED: "instructed response{s}",
}
WAYS_IN = {
    "link": "an open link",
    "invitations": "personal invitations",
    "prolific": "Prolific",
    "panel": "an online panel",
}


def collection_methods(study: Study) -> str:
    return " ".join(filter(None, [*_sample(study), *_task(study), *_people(study)]))


def _sample(study: Study) -> list[str]:
    design, metric = study.design, metric_title(study.design.metric)
    models = list(study.items.order_by("model").values_list("model", flat=True).distinct()[:11])
    factors = {"model": "models", "family": "mutation families", "metric": f"{design.sample.bins} bins of {metric}"}
    factors["confirmed"] = "confirmed defects and other pairs"
    even = (
        f"as evenly as they allowed over {joined([factors[each] for each in design.sample.balance])}"
        if design.sample.balance
        else "at random"
    )
    origin = joined(models) if 0 < len(models) <= 10 else "many models"
    masks = study.explanation if design.question.shows_decisions else None
    pairs, raters = counted(study.pairs, "pair{s}"), counted(design.task.raters_per_pair, "rater{s}")
    tally = tally_of(study)
    is_short = tally.counted < tally.needed
    shortfall = f"Of the {tally.needed:,} answers planned, {tally.counted:,} came in." if is_short else ""
    sentences = [
        f"We sampled {pairs} of an image and a mutation of it from the results for {origin}, {even}.",
        f"Only pairs with these verdicts were eligible: {joined(list(design.sample.verdicts))}."
        if design.sample.verdicts
        else "",
        f"Decision masks {cite('yuan2022')} came from {credited(str(Explanation(**masks)), masks['method'])}."
        if masks
        else "",
    ]
    if design.adaptive.enabled:
        plan = design.adaptive
        return [
            *sentences,
            f"A pilot of {design.planned_pairs(study.pairs):,} pairs had {raters} each. Then came "
            f"{counted(study.rounds, 'round{s}')} of up to {plan.round_answers:,} answers near the estimated "
            f"threshold, to stop at an interval width of {plan.width:g} or at {plan.most_answers:,} answers.",
            shortfall,
        ]
    return [*sentences, f"Each pair was {'meant for' if shortfall else 'given to'} {raters}.", shortfall]


def _task(study: Study) -> list[str]:
    design, texts = study.design, study.wording
    task, size = design.task, min(design.task.block_size, study.pairs)
    shown = "the original and the mutated image"
    if design.question.shows_decisions:
        shown = f"the original and the two decisions, the mutated one drawn on the {task.drawn_on} image"
    options = joined([f"“{as_text(texts[f'answer_{each}'])}”" for each in design.question.responses])
    timing = ""
    if task.exposure_ms:
        timing = f" The pictures to compare were shown for {task.exposure_ms:,} ms after a fixation cross."
    practice = f"They first had to pass {task.practice_mark}% of {task.practice_trials} practice trials, in two tries."
    checks = [counted(count, CHECK_NAMES[kind]) for kind, count in checks_in_block(design, size).items()]
    blocks = max([task.blocks_per_rater, *raters_of(study).values_list("blocks_done", flat=True)])
    return [
        f"Raters saw {shown}, with sides balanced, and were asked “{as_text(texts['question'])}”",
        "The predicted class was shown under the original." if design.shows_class else "",
        "They were taught to answer No where one decision is a small part of the other."
        if design.teaches_nested
        else "",
        f"The answers were {options}.{timing}",
        practice if task.practice_trials else "",
        f"Each rated up to {counted(blocks, 'block{s}')} of {counted(size, 'pair{s}')}"
        + (f", with hidden checks among them: {joined(checks)}." if checks else "."),
    ]


def _people(study: Study) -> list[str]:
    design, raters = study.design, list(raters_of(study))
    rule, endings = ExclusionRule.of(design.checks), [rater.ending for rater in raters]
    came = (
        f"simulated rater{'' if len(raters) == 1 else 's'} took part"
        if study.simulated
        else f"{'person' if len(raters) == 1 else 'people'} consented, through {WAYS_IN[design.recruiting.via]}"
    )
    lost = [
        f"{endings.count(ending):,} {text}"
        for ending, text in (
            (Rater.Ending.PRACTICE, "failed the practice"),
            (Rater.Ending.DEVICE, "had an unfit device"),
            (Rater.Ending.WITHDRAWN, "withdrew"),
        )
        if ending in endings
    ]
    kinds = f", or under {rule.kind_mark}% of one kind with a known answer," if rule.kind_mark else ""
    failed, overruled = (
        sum(rater.failed_checks for rater in raters),
        sum(rater.excluded != rater.failed_checks for rater in raters),
    )
    exclusions = (
        f"The rule was to exclude raters who passed under {rule.mark}% of all checks{kinds} and have their pairs rated "
        f"again; it applied to {failed:,}."
    )
    return [
        f"In all, {len(raters):,} {came}" + (f"; {joined(lost)}." if lost else "."),
        exclusions if rule.mark else "",
        f"Researchers decided otherwise for {overruled:,}, with reasons on record." if overruled else "",
    ]
