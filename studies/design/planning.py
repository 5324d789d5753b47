"""This module uses simulated raters to estimate a design's time, cost and precision before anyone is paid."""

import math
from dataclasses import dataclass, field

import numpy as np

from oracle.core.estimate import Estimate, share
from oracle.core.json_form import Computed, JsonResult
from oracle.core.numeric import Values
from studies.design import prolific_rules
from studies.design.blocks import checks_in_block
from studies.design.rehearsal import is_excluded, rehearse
from studies.design.sampling import likeness_of
from studies.design.simulation import CARELESS, Crowd
from studies.design.spec import Design

READING_SECONDS = 150  # consent, instructions and closing questions
SURVEY_SECONDS = 10  # for each further question before or after the task
MOST_REHEARSALS, REHEARSED_ANSWERS = 15, 30_000
REHEARSED_TRIALS = 150_000


@dataclass(frozen=True)
class Plan(JsonResult):
    answers: int  # the answers that count
    trials: int  # all trials, including checks, practice and those that replace excluded raters' answers
    raters: int
    minutes_each: float
    hours: float
    pay_each: float
    cost: float
    threshold: str
    width: Estimate  # of the 95% interval of `measure`: the median, and the range over the rehearsals
    attentive_excluded: Estimate
    careless_excluded: dict[str, float]
    measure: str = "the threshold"  # in one condition
    fee_percent: float = 0  # `cost` includes it
    pay_warnings: list[str] = field(default_factory=list)

    @property
    def uncaught(self) -> dict[str, float]:
        return {name: caught for name, caught in self.careless_excluded.items() if caught < 0.85}

    @property
    def simulated(self) -> Computed[bool]:
        return True


def first_block_seconds(design: Design, pairs: int) -> float:
    """Return the time from consent to the end of one block, which is the least that a rater has to do."""
    return seconds_for(design, pairs, 1)


def first_block_minutes(design: Design, pairs: int) -> int:
    """Return that time as the consent page states it."""
    return math.ceil(first_block_seconds(design, pairs) / 60)


def most_blocks(design: Design, pairs: int) -> int:
    return min(design.task.blocks_per_rater, math.ceil(pairs / design.task.block_size))


def seconds_for(design: Design, pairs: int, blocks: int) -> float:
    """Return the time from consent to the end of so many blocks."""
    size = min(design.task.block_size, pairs)
    trials = design.practice_size + blocks * (size + sum(checks_in_block(design, size).values()))
    return _reading_seconds(design) + trials * design.pay.seconds_per_trial


def pay_faults(design: Design, pairs: int) -> dict[str, str]:
    """Say where a design's pay breaks its panel's rules, by the setting to change."""
    if design.recruiting.via != "prolific":
        return {}
    blocks, minutes = most_blocks(design, pairs), first_block_minutes(design, pairs)
    return prolific_rules.pay_faults(design.pay, minutes, blocks, seconds_for(design, pairs, blocks) / 60)


def make_plan(design: Design, values: Values, *, groups: int = 1) -> Plan:
    """Rehearse a design with simulated raters.

    `values` is the sample's metric, an adaptive design's pilot first. `groups` counts the models, or the pairs of them,
    that the sample is spread over.
    """
    rng, crowd, task, pay = np.random.default_rng(design.sample.seed), Crowd(), design.task, design.pay
    level = design.adaptive.threshold if design.adaptive.enabled else next(iter(design.question.levels), "")
    rehearsals, cost = [rehearse(design, values, level, crowd, rng, groups=groups)], design.question.rehearsal_cost
    for _ in range(min(MOST_REHEARSALS, REHEARSED_ANSWERS // cost // rehearsals[0].answers) - 1):
        rehearsals.append(rehearse(design, values, level, crowd, rng, groups=groups))
    widths = [each.estimate.ci[1] - each.estimate.ci[0] for each in rehearsals if each.estimate.ci]
    if 2 * len(widths) > len(rehearsals):
        width = Estimate(float(np.median(widths)), (min(widths), max(widths)))
    else:
        width = Estimate.undefined(next(each.estimate.reason for each in rehearsals if not each.estimate.ci))

    likeness, size = likeness_of(values, design), min(task.block_size, len(values))
    tried = min(1_000, max(50, REHEARSED_TRIALS // cost // min(size * task.blocks_per_rater, len(values))))
    lost = sum(is_excluded(design, likeness, crowd.rater(rng), crowd, rng) for _ in range(tried))
    careless = {
        name: float(np.mean([is_excluded(design, likeness, rater, crowd, rng) for _ in range(tried // 10)]))
        for name, rater in CARELESS.items()
    }

    answers = design.arms * round(float(np.median([each.answers for each in rehearsals])))
    again = 1 / max(1 - lost / tried, 1 / tried)  # excluded raters are paid, and their pairs are rated again
    raters = round(design.arms * float(np.median([each.raters for each in rehearsals])) * again)
    with_checks = 1 + sum(checks_in_block(design, size).values()) / size
    trials = math.ceil(answers * again * with_checks) + raters * design.practice_size
    hours = (trials * pay.seconds_per_trial + raters * _reading_seconds(design)) / 3600
    paid, fee = hours * pay.hourly_rate, pay.fee_percent
    if design.recruiting.via == "prolific":  # it pays for places and bonuses, however long they take
        reward = prolific_rules.reward_for(pay, first_block_minutes(design, len(values)))
        further_blocks = max(0, math.ceil(answers * again / size) - raters) if task.blocks_per_rater > 1 else 0
        paid, fee = (
            raters * float(reward) + further_blocks * pay.block_bonus,
            fee or prolific_rules.STANDARD_FEE_PERCENT,
        )
    return Plan(
        answers=answers,
        trials=trials,
        raters=raters,
        minutes_each=60 * hours / raters,
        hours=hours,
        pay_each=paid / raters,
        cost=paid * (1 + fee / 100),
        threshold=level,
        width=width,
        attentive_excluded=share(lost, tried),
        careless_excluded=careless,
        measure=design.question.measure,
        fee_percent=fee,
        pay_warnings=list(pay_faults(design, len(values)).values()),
    )


def _reading_seconds(design: Design) -> float:
    return READING_SECONDS + SURVEY_SECONDS * (len(design.screening) + len(design.closing))
