"""This module works out how many places a study needs on Prolific, and adds them as far as its budget allows."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence

from django.db.models import Count, Q

from oracle.core.reporting.words import counted
from studies.design.planning import most_blocks
from studies.models import ProlificStudy, Rater, Study, Submission
from studies.rating.answer_slots import in_condition
from studies.recruiting.prolific import remote
from studies.recruiting.prolific.client import Client


def blocks_to_fill(free: Sequence[int], block_size: int) -> int:
    """Count the blocks that fill items with so many free slots each, when a block takes the first items that have one.

    Each position of a block is a lane. An item stays in its lane for as many blocks as it has free slots.
    """
    lanes = [0] * block_size
    for slots in free:
        heapq.heapreplace(lanes, lanes[0] + slots)
    return max(lanes)


def raters_needed(study: Study) -> int:
    """Count the newcomers who would fill the free slots, if they and those at work did every block that they may."""
    design, people, needed = study.design, study.raters.filter(origin=Rater.Origin.PERSON), 0
    at_work = list(people.filter(excluded=False).exclude(leased_until=None))
    for arm in range(design.arms):
        slots = in_condition(study.places.filter(trial=None), design, arm)
        free = [count for _, count in slots.values_list("item").annotate(Count("pk")).order_by("item")]
        to_come = [each.cap - each.blocks for each in at_work if each.condition == arm and each.cap > each.blocks]
        blocks = blocks_to_fill(free, design.task.block_size) - sum(to_come)
        # Nobody rates an item twice, so the emptiest one needs a person for each of its slots.
        needed += max(0, math.ceil(blocks / most_blocks(design, study.pairs)), max(free, default=0) - len(to_come))
    most = design.task.most_raters
    return min(needed, max(0, most - people.count())) if most else needed


def keep_filled(twin: ProlificStudy, client: Client) -> None:
    """Raise the places to what the study needs, within the budget. The submissions must have just been read."""
    twin.refresh_from_db()
    wanted = _places_wanted(twin)
    before, affordable = twin.places, _most_affordable(twin, wanted, client)
    twin.store(places_lacking=wanted - before)
    if affordable > before:
        # A total is safe to send twice. It also makes a finished study recruit again.
        client.send("PATCH", f"studies/{twin.remote_id}/", {"total_available_places": affordable})
        remote.refresh(twin, client)
        twin.store(places_lacking=max(0, wanted - twin.places))
        added = counted(affordable - before, "place{s}")
        twin.study.note(f"Added {added} on Prolific. All {affordable:,} cost {twin.cost:,} {twin.currency}.")


def is_halted_by_hand(twin: ProlificStudy) -> bool:
    """Tell whether someone paused or stopped the study on Prolific itself."""
    if twin.status in ProlificStudy.FINISHED and twin.held_by != "STOP":
        return (
            twin.study.submissions.exclude(status__in=(Submission.RETURNED, Submission.TIMED_OUT)).count() < twin.places
        )
    return twin.status == ProlificStudy.PAUSED and twin.held_by != "PAUSE"


def _places_wanted(twin: ProlificStudy) -> int:
    study, is_finished = twin.study, twin.status in ProlificStudy.FINISHED
    if study.state != Study.State.OPEN or not (is_finished or twin.status == twin.ACTIVE) or is_halted_by_hand(twin):
        return twin.places
    statuses = Counter(study.submissions.values_list("status", flat=True))
    taken = sum(statuses[each] for each in (*Submission.AT_WORK, Submission.AWAITING, *Submission.PAID))
    # Whoever holds a place but no slots will either start to rate, or leave the place to another.
    idle = Q(rater=None) | Q(rater__leased_until=None, rater__completed_at=None)
    lacking = raters_needed(study) - study.submissions.filter(idle, status__in=Submission.AT_WORK).count()
    return max(twin.places + is_finished, taken + lacking) if lacking > 0 else twin.places


def _most_affordable(twin: ProlificStudy, wanted: int, client: Client) -> int:
    if not twin.budget or not twin.cost or wanted <= twin.places:
        return twin.places
    places = min(wanted, int(twin.budget * twin.places / twin.cost) + 1)  # one more, as fees are rounded
    while places > twin.places and remote.cost_of(twin.reward, places, client) > twin.budget:
        places -= 1
    return max(places, twin.places)
