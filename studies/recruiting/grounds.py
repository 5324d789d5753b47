"""This module finds the grounds on which Prolific lets a submission be rejected, and words the rejection."""

from statistics import mean, stdev

from oracle.core.errors import InputError
from studies.design.checks import CheckScore, Kind
from studies.design.planning import first_block_seconds
from studies.models import Rater

SHORT_STUDY_SECONDS = 5 * 60
FEWEST_ANSWERS, FEWEST_CHECKS = 10, 4  # fewer say nothing about effort
GROUNDS = {  # by Prolific's name for the category
    "FAILED_CHECK": "Failed attention checks",
    "TOO_QUICKLY": "Exceptionally fast",
    "NO_DATA": "Skipped required questions",
    "LOW_EFFORT": "Low effort throughout",
}
NO_ANSWERS = "We have no answers from you, and every question was required."


def grounds_for(rater: Rater) -> dict[str, str]:
    """Return each ground that the rater's record supports, with a sentence that tells them the evidence."""
    failed, seen, needed = _attention(rater)
    found = {
        "FAILED_CHECK": f"You failed {failed} of {seen} attention checks, which named the button to press."
        if failed >= needed
        else "",
        "TOO_QUICKLY": _too_quick(rater),
        "NO_DATA": _skipped(rater),
        "LOW_EFFORT": _low_effort(rater),
    }
    return {name: evidence for name, evidence in found.items() if evidence}


def require_ground(rater: Rater, ground: str) -> tuple[str, str]:
    """Return `ground` and its evidence or, for a blank, the first that the record supports. Otherwise say why not."""
    found = grounds_for(rater)
    if ground in found or (found and not ground):
        return (ground, found[ground]) if ground else next(iter(found.items()))
    if found:
        raise InputError(f"This rater's record supports only: {', '.join(GROUNDS[name].lower() for name in found)}.")
    if rater.ending and not rater.completed_at:
        raise InputError(f"This ending ({rater.status_text.lower()}) is a return on Prolific, and never a rejection.")
    failed, _, needed = _attention(rater)
    raise InputError(
        f"Prolific allows a rejection for attention only after {needed} failed instructed "
        f"{'responses' if needed > 1 else 'response'}, and this rater failed {failed}. Nor were they exceptionally "
        "fast, careless throughout, or short of a required answer. You can exclude their answers and still pay."
    )


def rejection_of(rater: Rater) -> tuple[str, str]:
    """Return the category and the message of a refused rater's rejection."""
    return rater.refusal_ground or "FAILED_CHECK", rejection_message(rater.refusal_evidence, rater.pay_refusal)


def rejection_message(evidence: str, reason: str = "") -> str:
    """Return the message for the participant. Its fixed parts give the 100 characters that Prolific requires."""
    reason += "." if reason[-1:].isalnum() else ""
    appeal = "If you think that this is a mistake, please send us a message through Prolific."
    return " ".join(filter(None, ["We are sorry that we cannot accept your submission.", evidence, reason, appeal]))


def _attention(rater: Rater) -> tuple[int, int, int]:
    """Return the instructed responses that the rater failed and met, and how many failures Prolific asks for."""
    score, study = rater.conduct.scores.get(Kind.INSTRUCTED, CheckScore()), rater.study
    is_short = first_block_seconds(study.design, study.pairs) < SHORT_STUDY_SECONDS
    return score.seen - score.passed, score.seen, 1 if is_short else 2


def _too_quick(rater: Rater) -> str:
    """Compare the rater's time with that of everyone who completed and gave no more answers than they did."""
    if not rater.completed_at:
        return ""
    people = rater.study.raters.filter(origin=Rater.Origin.PERSON, completed_at__isnull=False)
    times = [
        (each.completed_at - each.joined_at).total_seconds()
        for each in people.only("study", "joined_at", "completed_at", "stored_conduct")
        if each.completed_at and 0 < each.conduct.answers <= rater.conduct.answers
    ]
    own = (rater.completed_at - rater.joined_at).total_seconds()
    if len(times) < 2 or own >= mean(times) - 3 * stdev(times):
        return ""
    return f"You took {own:.0f} seconds, over three standard deviations under the mean of {mean(times):.0f}."


def _skipped(rater: Rater) -> str:
    if rater.stage == Rater.Stage.CLOSING and any(each.needs_answer for each in rater.study.design.closing):
        return "You left out the required questions at the end."
    if rater.ending or rater.completed_at or rater.blocks_done:
        return ""
    return (
        f"You stopped after {rater.conduct.answers} answers, and the rest were required."
        if rater.conduct.answers
        else NO_ANSWERS
    )


def _low_effort(rater: Rater) -> str:
    conduct = rater.conduct
    plain = sum((conduct.scores.get(kind, CheckScore()) for kind in (Kind.IDENTICAL, Kind.DISJOINT)), CheckScore())
    if conduct.answers >= FEWEST_ANSWERS and 2 * conduct.fast > conduct.answers:
        limit = rater.study.design.checks.fast_ms
        return f"You gave {conduct.fast} of your {conduct.answers} answers in under {limit} milliseconds."
    if conduct.answers >= FEWEST_ANSWERS and conduct.longest_run >= 0.8 * conduct.answers:
        return f"You gave the same answer {conduct.longest_run} times in a row, out of {conduct.answers}."
    if plain.seen >= FEWEST_CHECKS and 2 * plain.passed <= plain.seen:
        return f"You got {plain.seen - plain.passed} of {plain.seen} questions with an obvious answer wrong."
    return ""
