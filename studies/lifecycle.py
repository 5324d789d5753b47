"""A study's life: drafting, opening, pausing and closing."""

from django.db import transaction
from django.db.models import QuerySet

from oracle.core.errors import InputError
from oracle.core.records import Verdict
from oracle.models import Pair, Run
from studies.dealing import let_go
from studies.design.sampling import sample_evenly
from studies.models import Item, Place, Study

MOST_PLACES = 1_000_000
MOVES = {
    Study.State.OPEN: (Study.State.DRAFT, Study.State.PAUSED, Study.State.CLOSED),
    Study.State.PAUSED: (Study.State.OPEN,),
    Study.State.CLOSED: (Study.State.OPEN, Study.State.PAUSED),
}


def ratable_pairs(run: Run) -> QuerySet[Pair]:
    return run.pairs.filter(verdict__in=(Verdict.HIDDEN_DEFECT, Verdict.CONSISTENT))


def save_draft(study: Study) -> Study:
    """Saves a new or changed draft and samples its pairs afresh. A run with too few gives all that it has."""
    candidates = list(ratable_pairs(study.run).order_by("number").values_list("pk", "iou"))
    if not candidates:
        raise InputError("This run has no pair that kept its label, so there is nothing to rate.")
    chosen = [candidates[at] for at in sample_evenly([iou or 0 for _, iou in candidates], study.pairs, study.seed)]
    if len(chosen) * study.raters_per_pair > MOST_PLACES:
        raise InputError(f"A study may ask for {MOST_PLACES:,} answers. Lower the pairs, or the raters for each.")
    with transaction.atomic():
        if study.pk and not Study.objects.filter(pk=study.pk, state=Study.State.DRAFT).update(name=study.name):
            raise InputError("This study has been opened, so its design can no longer change.")
        study.pairs = len(chosen)
        study.save()
        study.raters.all().delete()  # previews
        study.items.all().delete()
        items = Item.objects.bulk_create(Item(study=study, pair_id=pair, iou=iou or 0) for pair, iou in chosen)
        # Places are dealt in this order, so pairs are completed one after another and sides alternate.
        Place.objects.bulk_create(
            Place(study=study, item=item, swapped=bool((position + seat) % 2))
            for position, item in enumerate(items)
            for seat in range(study.raters_per_pair)
        )
    return study


@transaction.atomic
def move(study: Study, state: Study.State) -> None:
    if study.simulated:
        raise InputError("A simulated study cannot be opened to people.")
    current = Study.objects.select_for_update().get(pk=study.pk).state
    if current != state and current not in MOVES.get(state, ()):
        raise InputError(f"A study that is {current} cannot be made {state}.")
    study.state = state
    study.save(update_fields=["state"])
    if state == Study.State.CLOSED:
        for rater in study.raters.exclude(leased_until=None):
            let_go(rater)
