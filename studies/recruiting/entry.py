"""This module identifies a visitor from their link, and builds the links into a study and back to a panel."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote, urlencode, urljoin

from django.conf import settings
from django.core import signing
from django.urls import reverse

from oracle.core.errors import InputError
from studies.design.wording import filled
from studies.models import ProlificStudy, Rater, Study
from studies.rating.joining import Visitor
from studies.recruiting.prolific import links
from studies.recruiting.prolific.submissions import is_own_study

PANEL_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,99}")  # only ids that are safe in a bonus list or a spreadsheet
TICKET, TICKET_SECONDS = "ticket", 24 * 3600
NO_CONSENT = "no_consent"


@dataclass(frozen=True)
class Exit:
    """An exit is the code and the return URL that a rater gets on leaving. Either may be blank."""

    code: str
    url: str


def entry_link(study: Study, site: str) -> str:
    """Return the link to give to raters, or to their panel."""
    recruiting, link = study.design.recruiting, site + reverse("study-entry", args=[study.link])
    if recruiting.via == "prolific":
        return f"{link}?" + "&".join(f"{name}={{{{%{name}%}}}}" for name in links.PARAMETERS)
    return f"{link}?{recruiting.id_parameter}=" if recruiting.via == "panel" else link


def panel_visitor(study: Study, query: Mapping[str, str], address: str) -> Visitor:
    """Identify a visitor from the query of a panel's link. Raise InputError if the link has no valid id.

    `address` is the study's link without its query.
    """
    recruiting = study.design.recruiting
    given = {name.lower(): value.strip() for name, value in query.items()}
    if recruiting.via == "panel":
        return _visitor(recruiting.id_parameter, given.get(recruiting.id_parameter.lower(), ""))
    if recruiting.secured and TICKET in given:
        try:
            return _visitor("PROLIFIC_PID", *signing.loads(given[TICKET], salt=study.link, max_age=TICKET_SECONDS))
        except signing.BadSignature as error:
            raise InputError("The link has expired.") from error
    ids, is_stale = {name: given.get(name.lower(), "") for name in links.PARAMETERS}, False
    if recruiting.secured:
        twin = ProlificStudy.of(study)
        workspace = recruiting.prolific_workspace or (twin.workspace if twin else "")
        ids, is_stale = links.signed_ids(given.get(links.TOKEN, ""), recruiting.audience, address, workspace)
    visitor = _visitor("PROLIFIC_PID", ids["PROLIFIC_PID"], ids["SESSION_ID"], ids["STUDY_ID"])
    if not is_own_study(study, visitor.panel_study, visitor.submission_id):
        raise InputError("The link belongs to another study on Prolific.")
    # The short-lived signature is there to keep strangers out, so a known rater may resume with an expired one.
    if is_stale and not study.raters.filter(identity=visitor.identity).exists():
        raise InputError("The link has expired.")
    return visitor


def ticket_query(study: Study, visitor: Visitor) -> str:
    """Return a query string with the visitor's ids, signed by this site.

    Unlike Prolific's signature, this one lasts while the visitor reads the consent text.
    """
    ids = [visitor.panel_id, visitor.submission_id, visitor.panel_study]
    return urlencode({TICKET: signing.dumps(ids, salt=study.link)})


def exit_for(study: Study, ending: str, *, panel_id: str = "", own_code: str = "") -> Exit:
    """Return the code and the return URL for this ending. A rater without a panel id gets no URL."""
    recruiting, completed = study.design.recruiting, ending == Rater.Ending.COMPLETED
    special = {NO_CONSENT: recruiting.no_consent_code, Rater.Ending.DEVICE.value: recruiting.device_code}
    special[Rater.Ending.SCREENED.value] = recruiting.screened_code
    code = (recruiting.completed_code or own_code) if completed else special.get(ending) or recruiting.return_code
    if not panel_id:
        return Exit(code if completed else "", "")
    if recruiting.via == "prolific":
        back = settings.PROLIFIC_COMPLETION_URL  # without a code, they go to their submissions and return this one
        return Exit(code, f"{back}?{urlencode({'cc': code})}" if code else back and urljoin(back, "."))
    address = recruiting.completed_url if completed else recruiting.return_url
    return Exit(code, filled(address, {"id": quote(panel_id, safe=""), "code": quote(code, safe="")}))


def _visitor(parameter: str, panel_id: str, submission_id: str = "", panel_study: str = "") -> Visitor:
    if not PANEL_ID.fullmatch(panel_id):
        raise InputError(f"The link has no usable {parameter}." if panel_id else f"The link has no {parameter}.")
    submission_id, panel_study = (each if PANEL_ID.fullmatch(each) else "" for each in (submission_id, panel_study))
    return Visitor(f"panel:{panel_id.lower()}", panel_id, submission_id, panel_study=panel_study)
