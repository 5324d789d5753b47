"""This module drafts a study on Prolific from its design. A draft spends nothing."""

import hashlib
import math
from datetime import timedelta
from html import escape
from typing import Any

import nh3
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from oracle.core.errors import InputError
from oracle.core.reporting.words import joined
from studies.design import prolific_rules
from studies.design.planning import first_block_minutes, most_blocks, pay_faults, seconds_for
from studies.design.sections import DesignError
from studies.design.wording import as_html, as_text, filled
from studies.models import ProlificStudy, Study
from studies.models.rating import new_code
from studies.recruiting.entry import entry_link
from studies.recruiting.prolific import remote
from studies.recruiting.prolific.client import TIMEOUT_SECONDS, Client, ProlificError, read, with_retries
from studies.recruiting.prolific.places import raters_needed
from studies.recruiting.prolific.replies import Named, RemoteStudy
from studies.recruiting.prolific.tokens import client_for
from studies.setup import lifecycle

DESCRIPTION_TAGS = {"b", "i", "em", "strong", "s", "u", "h1", "h2", "ol", "ul", "li", "p"}
# Each code's type on Prolific, and the reason with which it asks for a return.
CODES = {
    "completed_code": ("COMPLETED", ""),
    "return_code": ("OTHER", "The study ended before you completed it."),
    "no_consent_code": ("NO_CONSENT", "You did not consent to take part."),
    "device_code": ("INCOMPATIBLE_DEVICE", "Your device cannot show the study."),
    "screened_code": ("OTHER", "The study is looking for other participants."),
}


def draft(study: Study, site: str, user: User | None = None) -> ProlificStudy:
    """Create the study's draft on Prolific, or bring it up to date. However often it is called, there is one draft.

    `site` is the address that raters' links start with.
    """
    remote.require_prolific(study)
    with client_for(study.project_id) as client:
        if study.design.recruiting.prolific_studies:
            remote.twin_of(study, client)
        twin = remote.stored_for(study)
        found = _existing(twin, client)
        if found and found.status != ProlificStudy.DRAFT:
            return remote.take_over(twin, found, client)
        require_fair_pay(study)
        if workspace := twin.workspace or remote.workspace_of(study, client):
            require_currency(study, remote.funds_in(workspace, client)[0])
        _fill_in_codes(study, user)
        terms = _terms(study, site)
        if found:
            client.send("PATCH", f"studies/{found.id}/", terms)
            found = client.get(RemoteStudy, f"studies/{found.id}/")
        else:
            found = _create(twin, _introduction(study) | terms, client)
            study.note("Drafted on Prolific.", user)
        twin.store(
            drafted_for=terms["total_available_places"], at_once=study.design.recruiting.most_at_once, problem=""
        )
        remote.take_over(twin, found, client)
    require_currency(study, twin.currency)
    return twin


def require_fair_pay(study: Study) -> None:
    for name, fault in pay_faults(study.design, study.pairs).items():
        raise DesignError(("pay", name), fault)


def require_currency(study: Study, currency: str) -> None:
    if currency and currency != (own := prolific_rules.currency_of(study.design.pay)):
        cause = f"Your Prolific workspace pays in {currency}, and the design says {own}."
        raise DesignError(("pay", "currency"), f"{cause} Change its currency, and check its rate and bonuses.")


def require_up_to_date(twin: ProlificStudy, found: RemoteStudy) -> None:
    """Raise InputError if the draft on Prolific would not work with the design as it now is."""
    study, recruiting = twin.study, twin.study.design.recruiting
    minutes = first_block_minutes(study.design, study.pairs)
    differences = {
        "link": not remote.leads_to(found, study),
        "codes": not {each["code"] for each in _completion_codes(study)} <= set(twin.codes),
        "reward": found.reward != prolific_rules.reward_for(study.design.pay, minutes),
        "time": twin.minutes != minutes,
        "places": twin.drafted_for not in (0, max(1, raters_needed(study))),
    }
    if differing := [name for name, differs in differences.items() if differs]:
        raise InputError(f"The draft on Prolific differs from the design in its {joined(differing)}. Draft again.")
    if recruiting.secured and not found.is_external_study_url_secure:
        cause = "The design accepts only signed links, but the draft does not sign them. Only some workspaces can."
        raise DesignError(("recruiting", "secured"), f"{cause} Draft again, or else turn that setting off.")


def _existing(twin: ProlificStudy, client: Client) -> RemoteStudy | None:
    """Return the study on Prolific, or None if there is none, or if its draft was deleted there."""
    if twin.remote_id:
        try:
            return client.get(RemoteStudy, f"studies/{twin.remote_id}/")
        except ProlificError as error:
            if error.status != 404 or twin.is_published:
                raise
            twin.store(remote_id="", was_sent=False, workspace="", due_at=None)
    return _sent_before(twin, client)


def _sent_before(twin: ProlificStudy, client: Client) -> RemoteStudy | None:
    key = _key_of(twin.study)
    for each in client.listed(Named, "studies/") if twin.was_sent else ():
        if key == each.metadata or key in (each.internal_name or ""):
            return client.get(RemoteStudy, f"studies/{each.id}/")
    return None


def _create(twin: ProlificStudy, body: dict[str, Any], client: Client) -> RemoteStudy:
    def attempt() -> RemoteStudy:
        if found := _sent_before(twin, client):
            return found
        twin.store(was_sent=True)
        return read(RemoteStudy, client.once("POST", "studies/", body))

    now, free = timezone.now(), Q(sending_until=None) | Q(sending_until__lt=timezone.now())
    unsent = ProlificStudy.objects.filter(free, pk=twin.pk, remote_id="")
    if not unsent.update(sending_until=now + timedelta(seconds=3 * TIMEOUT_SECONDS)):
        raise InputError("A draft is on its way to Prolific. Try again in a minute.")
    twin.refresh_from_db(fields=["was_sent"])
    try:
        found = with_retries(attempt)
    except ProlificError as error:
        if error.status or error.had_no_effect:  # without a reply, Prolific may still be at work on it
            twin.store(sending_until=None)
        raise
    twin.store(remote_id=found.id, status=found.status, sending_until=None)
    return found


def _key_of(study: Study) -> str:
    return "sightjury-" + hashlib.sha256(study.link.encode()).hexdigest()[:12]


@transaction.atomic
def _fill_in_codes(study: Study, user: User | None) -> None:
    current = study.lock()
    design = current.design
    needed = [name for name in CODES if name != "screened_code" or design.screening]
    changed = design.changed(recruiting={name: getattr(design.recruiting, name) or new_code() for name in needed})
    for name in needed[1:]:
        if getattr(changed.recruiting, name) == changed.recruiting.completed_code:
            raise DesignError(("recruiting", name), "A code for a return has to differ from the completion code.")
    if current.state == Study.State.DRAFT:
        Study.objects.filter(pk=study.pk).update(stored_design=changed.as_json())
    elif changed != design:
        lifecycle.amend(study, changed, user)
    study.set_design(changed)


def _introduction(study: Study) -> dict[str, Any]:
    """Return the parts of a draft that are sent once, so that the researcher can go on to edit them on Prolific."""
    texts, project = study.wording, study.design.recruiting.prolific_project
    consent = as_html(filled(texts["consent"], {"minutes": first_block_minutes(study.design, study.pairs)}))
    by = "".join(f"<p>{escape(as_text(texts[name]))}</p>" for name in ("institution", "contact") if texts[name])
    return {
        "name": as_text(texts["title"]),
        "description": nh3.clean(consent, tags=DESCRIPTION_TAGS) + by,
        # Prolific's list of studies has the internal name, but not always the metadata.
        "internal_name": f"{study.name[:80]} ({_key_of(study)})",
        "metadata": _key_of(study),
        **({"project": project} if project else {}),
    }


def _terms(study: Study, site: str) -> dict[str, Any]:
    design, recruiting = study.design, study.design.recruiting
    minutes = first_block_minutes(design, study.pairs)
    longest = math.ceil(seconds_for(design, study.pairs, most_blocks(design, study.pairs)) / 60)
    return {
        "external_study_url": entry_link(study, site),
        "prolific_id_option": "url_parameters",
        "completion_codes": _completion_codes(study),
        "total_available_places": max(1, raters_needed(study)),
        "estimated_completion_time": minutes,
        "maximum_allowed_time": prolific_rules.time_allowed(longest),
        "reward": int(prolific_rules.reward_for(design.pay, minutes) * 100),
        "device_compatibility": prolific_rules.devices_for(design.task),
        "submissions_config": {"max_concurrent_submissions": recruiting.most_at_once},
        **({"is_external_study_url_secure": True} if recruiting.secured else {}),
        **({"filter_set_id": recruiting.prolific_filter_set} if recruiting.prolific_filter_set else {}),
    }


def _completion_codes(study: Study) -> list[dict[str, Any]]:
    """List each code once. Completing approves nothing by itself, so that a refusal can still be sent."""
    found: dict[str, dict[str, Any]] = {}
    for name, (kind, reason) in CODES.items():
        action = {"action": "REQUEST_RETURN", "return_reason": reason} if reason else {"action": "MANUALLY_REVIEW"}
        if code := getattr(study.design.recruiting, name):
            found.setdefault(code, {"code": code, "code_type": kind, "actions": [action]})
    return list(found.values())
