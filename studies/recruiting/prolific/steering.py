"""This module pauses, restarts and stops a study on Prolific, so that it follows the study here."""

from django.utils import timezone

from oracle.core.errors import InputError
from studies.design.prolific_rules import currency_of
from studies.design.sections import DesignError
from studies.design.settings import CODE_SETTINGS
from studies.design.spec import Design
from studies.models import ProlificStudy, Rater, Study
from studies.recruiting.prolific import remote
from studies.recruiting.prolific.client import Client, ProlificError
from studies.recruiting.prolific.tokens import client_for
from studies.results.tallies import tally_of

NOT_TOLD = "Prolific has not been told that the study is"
LOG_TEXTS = {"PAUSE": "Paused on Prolific.", "START": "Started again on Prolific.", "STOP": "Stopped on Prolific."}


def follow_at_once(study: Study) -> None:
    """Tell Prolific that a study was opened, paused or closed. If that fails, store why; the next sync tries again."""
    if twin := ProlificStudy.of(study):
        twin.store(due_at=timezone.now())
        try:
            with client_for(study.project_id) as client:
                follow(twin, client)
        except InputError as error:
            if twin.may_recruit:
                twin.store(problem=f"{NOT_TOLD} {study.state}. {error}")
        else:
            ProlificStudy.objects.filter(pk=twin.pk, problem__startswith=NOT_TOLD).update(problem="")


def problem_in_following(study: Study) -> str:
    twin = ProlificStudy.of(study)
    return twin.problem if twin and twin.problem.startswith(NOT_TOLD) else ""


def follow(twin: ProlificStudy, client: Client) -> None:
    remote.refresh(twin, client)
    twin.refresh_from_db()
    study = twin.study
    if not twin.may_recruit:
        return
    if action := _action_for(twin):
        if action != "START":
            twin.store(held_by=action)  # first, since the reply may be lost
        transition(twin, action, client)
        study.note(LOG_TEXTS[action])
    if twin.status == twin.ACTIVE and action in ("", "START"):
        ProlificStudy.objects.filter(pk=twin.pk, study__state=Study.State.OPEN).update(held_by="")
    at_once = study.design.recruiting.most_at_once
    if twin.may_recruit and twin.at_once not in (0, at_once):
        config = {"submissions_config": {"max_concurrent_submissions": at_once}}
        client.send("PATCH", f"studies/{twin.remote_id}/", config)
        twin.store(at_once=at_once)


def transition(twin: ProlificStudy, action: str, client: Client) -> None:
    """Change the study's status. An error is ignored if the status has changed, as after a lost reply."""
    before = twin.status
    try:
        client.send("POST", f"studies/{twin.remote_id}/transition/", {"action": action})
    except ProlificError:
        if remote.refresh(twin, client).status == before:
            raise
    else:
        remote.refresh(twin, client)


def require_same_terms(study: Study, design: Design) -> None:
    """Raise DesignError for a change that a published study on Prolific cannot follow."""
    twin, before = ProlificStudy.of(study), study.design
    if not twin or not twin.is_published:
        return
    for name in CODE_SETTINGS:
        code = getattr(design.recruiting, name)
        if twin.codes and code != getattr(before.recruiting, name) and code not in twin.codes:
            known = ", ".join(twin.codes)
            raise DesignError(("recruiting", name), f"The study is published, so Prolific takes only these: {known}.")
    if currency_of(design.pay) not in (currency_of(before.pay), twin.currency):
        raise DesignError(("pay", "currency"), f"This study is paid in {twin.currency} on Prolific.")
    if design.pay.hourly_rate != before.pay.hourly_rate:
        cause = f"The study is published, with a fixed reward of {twin.reward} {twin.currency}. Pay more as bonuses."
        raise DesignError(("pay", "hourly_rate"), cause)


def _action_for(twin: ProlificStudy) -> str:
    study, most = twin.study, twin.study.design.task.most_raters
    if twin.status not in (twin.ACTIVE, twin.PAUSED):
        return ""
    is_capped = most is not None and study.raters.filter(origin=Rater.Origin.PERSON).count() >= most
    is_full = is_capped or tally_of(study).is_complete
    # Only a pause is known to let those at work finish, and they may yet be excluded.
    if study.state == Study.State.CLOSED or (is_full and not study.raters.filter(leased_until__gt=timezone.now())):
        return "STOP"
    if study.state != Study.State.OPEN or is_full:
        return "PAUSE" if twin.status == twin.ACTIVE else ""
    return "START" if (twin.status, twin.held_by) == (twin.PAUSED, "PAUSE") else ""
