"""This module holds Prolific's rules on pay and time, which apply to a design with or without a token."""

import math
from decimal import ROUND_UP, Decimal

from studies.design.settings import Pay, Task

CENT = Decimal("0.01")
HOURLY_FLOORS = {"GBP": 6, "USD": 8}
HOURLY_ADVICE = {"GBP": 9, "USD": 12}
SYMBOLS = {"£": "GBP", "$": "USD", "US$": "USD"}
STANDARD_FEE_PERCENT = 42.8


def currency_of(pay: Pay) -> str:
    return SYMBOLS.get(pay.currency.upper(), pay.currency.upper())


def reward_for(pay: Pay, minutes: int) -> Decimal:
    """Return the reward for one place. It is rounded up, so that it never falls under the hourly rate."""
    return (Decimal(str(pay.hourly_rate)) * minutes / 60).quantize(CENT, ROUND_UP)


def time_allowed(minutes: int) -> int:
    """Return the least time limit, in minutes, that Prolific accepts for a study of this length."""
    return math.ceil(2 + 2 * minutes + 2 * math.sqrt(minutes))


def devices_for(task: Task) -> list[str]:
    """Return the kinds of device that can show the task's smallest picture."""
    too_small_from = {"desktop": math.inf, "tablet": 300, "mobile": 141}
    return [device for device, size in too_small_from.items() if task.smallest_picture < size]


def pay_faults(pay: Pay, minutes: int, blocks: int, longest_minutes: float) -> dict[str, str]:
    """Say where the pay breaks Prolific's rules, by the setting to change.

    One block takes `minutes`. A rater may do up to `blocks`, which take `longest_minutes` in all.
    """
    currency = currency_of(pay)
    if currency not in HOURLY_FLOORS:
        return {"currency": f"Prolific pays in its workspace's currency, GBP or USD, and not in {pay.currency!r}."}
    floor = f"Prolific's floor of {HOURLY_FLOORS[currency]} {currency}"
    if pay.hourly_rate < HOURLY_FLOORS[currency]:
        advice = f"It advises {HOURLY_ADVICE[currency]}."
        return {"hourly_rate": f"The hourly rate of {pay.hourly_rate:g} is under {floor}. {advice}"}
    reward, due = float(reward_for(pay, minutes)), HOURLY_FLOORS[currency] * longest_minutes / 60
    earned = reward + pay.block_bonus * (blocks - 1)
    if blocks > 1 and earned < due - 1e-9:
        least = math.ceil(100 * (due - reward) / (blocks - 1)) / 100
        return {
            "block_bonus": f"A rater who does all {blocks} blocks earns {60 * earned / longest_minutes:.2f} an hour, "
            f"under {floor}. Give a bonus of {least:.2f} or more for each further block, or allow one block."
        }
    return {}
