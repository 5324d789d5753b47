"""This module pauses, restarts and stops a study on Prolific, so that it follows the study here."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from oracle.core.errors import InputError
from studies.design.prolific_rules import currency_of
from studies.design.sections import DesignError
from studies.design.settings import CODE_SETTINGS
from studies.design.spec import Design
from studies.models import ProlificStudy, Rater, Study
from studies.recruiting.prolific import remote
from studies.recruiting.prolific.client import Client, ProlificError
from studies.recruiting.prolific.tokens import client_for, connection_of
from studies.results.tallies import tally_of

NOT_TOLD = "Prolific has not been told that the study is"
LOG_TEXTS = {
    "PAUSE": "Paused on Prolific.",
    "START": "Started again on Prolific.",
    "STOP": "Stopped on Prolific.",
    "CANCEL_PUBLISH": "Cancelled its scheduled publication on Prolific.",
}


def follow_at_once(study: Study) -> None:
    """Tell Prolific that a study was opened, paused or closed. If that fails, store why; the next sync tries again."""
    is_named = study.design.recruiting.prolific_studies and connection_of(study.project_id).source
    if not (is_named or ProlificStudy.of(study)):
        ProlificStudy.objects.filter(study=study).update(problem="", due_at=None)
        return
    stored = remote.stored_for(study)
    stored.store(due_at=timezone.now())
    try:
        with client_for(study.project_id) as client:
            follow(remote.twin_of(study, client), client)
    except InputError as error:
        stored.refresh_from_db(fields=["status"])
        if stored.may_recruit or not stored.status:
            stored.store(problem=f"{NOT_TOLD} {study.state}. {error}")
    else:
        ProlificStudy.objects.filter(pk=stored.pk, problem__startswith=NOT_TOLD).update(problem="")


def check_draft(study: Study) -> None:
    """Look whether the draft has been published on Prolific itself since the last poll, before the study is deleted."""
    if (twin := ProlificStudy.of(study)) and not twin.is_published:
        follow_at_once(study)


def problem_in_following(study: Study) -> str:
    found = ProlificStudy.objects.filter(study=study, problem__startswith=NOT_TOLD).first()
    return found.problem if found else ""


def follow(twin: ProlificStudy, client: Client) -> None:
    remote.refresh(twin, client)
    twin.refresh_from_db()
    study = twin.study
    if not twin.may_recruit:
        return
    if action := _action_for(twin):
        if action in ("PAUSE", "STOP"):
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
        if study.state not in (Study.State.CLOSED, Study.State.PAUSED):
            return ""
        if twin.status != "SCHEDULED":
            raise InputError(f"It is {twin.status.lower()} there, and can be halted only after that.")
        return "CANCEL_PUBLISH"
    is_capped = most is not None and study.raters.filter(origin=Rater.Origin.PERSON).count() >= most
    is_full = is_capped or tally_of(study).is_complete
    # Only a pause is known to let those at work finish, and they may yet be excluded.
    lately = timezone.now() - timedelta(seconds=settings.RATER_LEASE_SECONDS)
    at_work = Q(leased_until__gt=timezone.now()) | Q(stage=Rater.Stage.CLOSING, completed_at__gt=lately)
    if study.state == Study.State.CLOSED or (is_full and not study.raters.filter(at_work).exists()):
        return "STOP"
    if study.state != Study.State.OPEN or is_full:
        return "PAUSE" if twin.status == twin.ACTIVE else ""
    return "START" if (twin.status, twin.held_by) == (twin.PAUSED, "PAUSE") else ""
