"""This module publishes a study on Prolific and sets its budget. Both commit money, so only an admin may do them."""

from decimal import Decimal

from django.conf import settings
from django.contrib.auth.models import User
from django.utils import timezone

from oracle.core.errors import InputError
from oracle.core.reporting.words import counted
from oracle.platform import scope
from studies.models import ProlificStudy, Study
from studies.recruiting.prolific import drafts, remote, steering
from studies.recruiting.prolific.tokens import client_for
from studies.setup import lifecycle
from studies.setup.checklist import link_concerns

ONLY_ADMINS = "Only an admin of this project may spend money on Prolific."


def quote(study: Study) -> ProlificStudy:
    """Return the study's twin with Prolific's present cost and balance. Raise InputError if it cannot be published."""
    with client_for(study.project_id) as client:
        twin = remote.twin_of(study, client)
        found = remote.refresh(twin, client)
        remote.read_funds(twin, client)
    if twin.is_published:
        return twin
    drafts.require_currency(study, twin.currency)
    drafts.require_fair_pay(study)
    lifecycle.require_a_way_back(study.design)
    drafts.require_up_to_date(twin, found)
    for concern in () if is_stand_in() else link_concerns(found.external_study_url or ""):
        raise InputError(f"{concern.text} Then draft again.")
    if twin.balance is not None and twin.balance < twin.cost:
        raise InputError(
            f"Publishing takes {twin.cost:,} {twin.currency}, and the workspace has {twin.balance:,}. "
            "Add money on Prolific."
        )
    return twin


def is_stand_in() -> bool:
    return any(link_concerns(settings.PROLIFIC_API_URL))


def offer_in_words(twin: ProlificStudy) -> str:
    places = counted(twin.places, "place{s}")
    return f"Publishing reserves {twin.cost:,} {twin.currency} for {places} at {twin.reward}, with fees and VAT."


def publish(study: Study, amount: Decimal | None, budget: Decimal | None, user: User | None = None) -> ProlificStudy:
    """Open the study, and publish its twin, if `amount` is what that costs. Publishing again does nothing.

    Without a `budget`, an earlier one stays.
    """
    scope.require(scope.Role.ADMIN, ONLY_ADMINS)
    twin = quote(study)
    if twin.is_published:
        return twin
    if amount != twin.cost:
        raise InputError(f"{offer_in_words(twin)} Confirm that amount to go on.")
    budget = twin.budget if budget is None else budget
    require_enough(twin, budget)
    lifecycle.move(study, Study.State.OPEN, user)  # first, since people arrive within seconds
    set_budget(study, budget, user)
    with client_for(study.project_id) as client:
        steering.transition(twin, "PUBLISH", client)
    twin.store(problem="", due_at=timezone.now())
    twin.refresh_from_db()
    study.note(f"Published on Prolific: {counted(twin.places, 'place{s}')} for {twin.cost:,} {twin.currency}.", user)
    return twin


def set_budget(study: Study, budget: Decimal | None, user: User | None = None) -> None:
    """Set the most that all the places may cost, with fees and VAT. With None, no place is added."""
    scope.require(scope.Role.ADMIN, ONLY_ADMINS)
    if not (twin := ProlificStudy.of(study)):
        raise InputError("This study is not on Prolific yet.")
    require_enough(twin, budget)
    if budget != twin.budget:
        amount = "none" if budget is None else f"{budget:,.2f} {twin.currency}"
        study.note(f"Budget for places on Prolific: {amount}.", user)
    twin.store(budget=budget, due_at=timezone.now())


def require_enough(twin: ProlificStudy, budget: Decimal | None) -> None:
    if budget is not None and budget < twin.cost:
        raise InputError(f"The budget is for all the places, and those cost {twin.cost:,} {twin.currency} already.")
