"""This module writes a paper's paragraph on how a study's answers were collected, from the study's own settings."""

from oracle.core.explanation import Explanation
from oracle.core.reporting.sources import cite, credited
from oracle.core.reporting.words import counted, joined
from studies.analysis.scale import metric_title
from studies.design.blocks import checks_in_block
from studies.design.checks import CHECK_NAMES, ExclusionRule
from studies.design.spec import Design
from studies.design.wording import as_text
from studies.models import Rater, Study
from studies.results.tallies import raters_of, tally_of
from studies.setup.summaries import display_in_words

WAYS_IN = {
    "link": "an open link",
    "invitations": "personal invitations",
    "prolific": "Prolific",
    "panel": "an online panel",
}


def collection_methods(study: Study) -> str:
    return " ".join(filter(None, [*_sample(study), *_answers(study), *_task(study), *_people(study)]))


def planned_methods(study: Study) -> str:
    """Describe the sample, the task and the exclusion rule, without anything that happened after opening."""
    rule = _rule(study.design)
    return " ".join(filter(None, [*_sample(study), *_task(study, as_planned=True), f"{rule}." if rule else ""]))


def _sample(study: Study) -> list[str]:
    design, metric = study.design, metric_title(study.design.metric)
    models = list(study.sampled.order_by("model").values_list("model", flat=True).distinct()[:11])
    factors = {"model": "models", "family": "mutation families", "metric": f"{design.sample.bins} bins of {metric}"}
    factors["confirmed"] = "confirmed defects and other pairs"
    is_pair = design.question.unit == "pair"
    is_used = {"model": any(models), "family": is_pair, "metric": metric}
    balanced = [each for each in design.sample.balance if is_used.get(each, True)]
    even = f"as evenly as they allowed over {joined([factors[each] for each in balanced])}" if balanced else "at random"
    if decisions := list(study.sampled.values_list("decisions", flat=True)[:1_000] if not is_pair else ()):
        models = sorted({each["name"] for own in decisions for each in own}) or models
    origin = joined(models) if 0 < len(models) <= 10 else "many models"
    masks = study.explanation if design.question.can_show_class else None
    items = counted(study.pairs, design.question.noun) + (" of an image and a mutation of it" if is_pair else "")
    return [
        f"We sampled {items}{f' from the results for {origin}' if any(models) else ''}, {even}.",
        f"Only pairs with these verdicts were eligible: {joined(list(design.sample.verdicts))}."
        if design.sample.verdicts
        else "",
        "Only decisions for the same class were compared." if design.question.unit == "rivals" else "",
        f"Decision masks {cite('yuan2022')} came from {credited(str(Explanation(**masks)), masks['method'])}."
        if masks
        else "",
    ]


def _answers(study: Study) -> list[str]:
    design, tally = study.design, tally_of(study)
    raters, is_short = counted(design.task.raters_per_pair, "rater{s}"), tally.counted < tally.needed
    shortfall = f"Of the {tally.needed:,} answers planned, {tally.counted:,} came in." if is_short else ""
    if design.adaptive.enabled:
        plan = design.adaptive
        return [
            f"A pilot of {design.planned_pairs(study.pairs):,} pairs had {raters} each. Then came "
            f"{counted(study.rounds, 'round{s}')} of up to {plan.round_answers:,} answers near the estimated "
            f"threshold, to stop at an interval width of {plan.width:g} or at {plan.most_answers:,} answers.",
            shortfall,
        ]
    item, each = design.question.noun.format(s=""), " in each condition" if design.conditions else ""
    return [f"Each {item} was {'meant for' if shortfall else 'given to'} {raters}{each}.", shortfall]


def _task(study: Study, *, as_planned: bool = False) -> list[str]:
    design, texts = study.design, {name: as_text(text) for name, text in study.wording.items()}
    task, question, size = design.task, design.question, min(design.task.block_size, study.pairs)
    shown = question.shown.format(drawn_on=task.drawn_on) + (", with sides balanced" if question.has_sides else "")
    display = [
        "The predicted class was shown under the image." if design.shows_class else "",
        f"The pictures to judge were shown for {task.exposure_ms:,} ms after a fixation cross."
        if task.exposure_ms
        else "",
    ]
    if design.conditions:
        each = (
            f"“{one.name}” "
            f"({display_in_words(design.in_condition(at)).lower()}{'; further instructions' if one.note else ''})"
            for at, one in enumerate(design.conditions)
        )
        display = [f"They were assigned at random, in even numbers, to one of these conditions: {joined(list(each))}."]
    practice = f"They first had to pass {task.practice_mark}% of {design.practice_size} practice trials, in two tries."
    checks = [counted(count, CHECK_NAMES[kind]) for kind, count in checks_in_block(design, size).items()]
    blocks = max(
        [task.blocks_per_rater, *(() if as_planned else raters_of(study).values_list("blocks_done", flat=True))]
    )
    return [
        f"Raters saw {shown}, and were asked “{texts['question']}”",
        "They were taught to answer No where one decision is a small part of the other."
        if design.teaches_nested
        else "",
        question.in_words(texts),
        *display,
        practice if design.practice_size else "",
        f"Each rated up to {counted(blocks, 'block{s}')} of {counted(size, question.noun)}"
        + (f", with hidden checks among them: {joined(checks)}." if checks else "."),
    ]


def _rule(design: Design) -> str:
    rule = ExclusionRule.of(design.checks)
    kinds = f", or under {rule.kind_mark}% of one kind with a known answer," if rule.kind_mark else ""
    text = f"The rule was to exclude raters who passed under {rule.mark}% of all checks{kinds}"
    has_checks = checks_in_block(design, design.task.block_size)
    return f"{text} and have their pairs rated again" if rule.mark and has_checks else ""


def _people(study: Study) -> list[str]:
    design, raters = study.design, list(raters_of(study))
    rule, endings = _rule(design), [rater.ending for rater in raters]
    came = (
        f"simulated rater{'' if len(raters) == 1 else 's'} took part"
        if study.simulated
        else f"{'person' if len(raters) == 1 else 'people'} consented, through {WAYS_IN[design.recruiting.via]}"
    )
    lost = [
        f"{endings.count(ending):,} {text}"
        for ending, text in (
            (Rater.Ending.SCREENED, "were screened out"),
            (Rater.Ending.PRACTICE, "failed the practice"),
            (Rater.Ending.DEVICE, "had an unfit device"),
            (Rater.Ending.WITHDRAWN, "withdrew"),
        )
        if ending in endings
    ]
    failed, overruled = (
        sum(rater.failed_checks for rater in raters),
        sum(rater.excluded != rater.failed_checks for rater in raters),
    )
    return [
        f"In all, {len(raters):,} {came}" + (f"; {joined(lost)}." if lost else "."),
        f"{rule}; it applied to {failed:,}." if rule else "",
        f"Researchers decided otherwise for {overruled:,}, with reasons on record." if overruled else "",
    ]
