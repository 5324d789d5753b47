"""This module opens the next round of an adaptive study."""

import numpy as np
from django.db import transaction
from django.db.models import Count, Exists, OuterRef, QuerySet

from oracle.core.estimate import in_digits
from studies.analysis.scale import metric_title
from studies.design.adaptive import Round, next_round
from studies.models import Place, Study, Trial
from studies.rating.answer_slots import is_swapped
from studies.results.tallies import ratings_in

# The next round waits for this share of the latest one. Waiting for all would let one slow rater hold up everyone.
READY_SHARE = 0.7


def advance(study: Study) -> None:
    """Add the next round's answer slots to an adaptive study, or record why it stops.

    Nothing happens while enough slots are free to fill a block. Call this outside a transaction, as it fits a curve.
    """
    design = study.design
    if not design.adaptive.enabled or study.places.filter(trial=None)[: design.task.block_size].count() >= min(
        design.task.block_size, study.pairs
    ):
        return
    study = Study.objects.get(pk=study.pk)
    asked, settled = study.places.count(), _settled(study).count()
    latest = min(asked, design.adaptive.round_answers) if study.rounds else asked
    if study.state != Study.State.OPEN or asked - settled > (1 - READY_SHARE) * latest:
        return
    if study.stop.get("answers") == settled:
        return
    items = list(study.sampled.order_by("number").annotate(seats=Count("places")).values_list("pk", "value", "seats"))
    values, seats = np.array([item[1] for item in items]), np.array([item[2] for item in items])
    broken = list(study.sampled.filter(unshowable=True).values_list("number", flat=True))
    rng = np.random.default_rng([design.sample.seed, study.rounds])
    planned = next_round(study.design, values, seats, ratings_in(study, _settled(study)), rng, unusable=broken)
    with transaction.atomic():
        current = study.lock()
        if (current.rounds, current.stop, current.stored_design) != (study.rounds, study.stop, study.stored_design):
            return  # another request got here first
        Place.objects.bulk_create(
            Place(study=study, item_id=items[at][0], seat=items[at][2], swapped=is_swapped(at, items[at][2]))
            for at in planned.pairs
        )
        stop = {"answers": settled, "reason": planned.stop} if planned.stop else {}
        Study.objects.filter(pk=study.pk).update(rounds=study.rounds + bool(planned.pairs), stop=stop)
        if planned.pairs or planned.stop != study.stop.get("reason"):
            study.note(_log_text(study, planned, settled))


def wants_more(study: Study) -> bool:
    """Tell whether another round may follow."""
    return study.design.adaptive.enabled and not study.stop


def _settled(study: Study) -> QuerySet[Trial]:
    """Return the counted answers, except those of raters in the middle of a block, who may yet be excluded."""
    unfinished = Trial.objects.filter(rater=OuterRef("pk"), state=Trial.State.PENDING)
    unjudged = study.raters.filter(Exists(unfinished)).exclude(leased_until=None)
    return Trial.objects.filter(place__study=study, state=Trial.State.ANSWERED).exclude(rater__in=unjudged)


def _log_text(study: Study, planned: Round, answers: int) -> str:
    estimate, found = planned.estimate, "is undefined"
    if estimate.value is not None and estimate.ci:
        value, low, high = map(in_digits, (estimate.value, *estimate.ci))
        found = f"is at {metric_title(study.design.metric)} {value} ({low} to {high})"
    outcome = planned.stop or f"Round {study.rounds + 1} asks for {len(planned.pairs):,} more."
    return f"After {answers:,} answers the threshold {found}. {outcome}"
