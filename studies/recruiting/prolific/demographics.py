"""This module fetches the participants' demographics from Prolific, and keeps a few traits under their pseudonyms."""

import re

from django.contrib.auth.models import User
from django.db import transaction

from oracle.core.errors import InputError
from oracle.core.readers.numbers import parse_number
from oracle.core.readers.tables import column_key, read_table
from oracle.core.reporting.words import counted
from oracle.platform import scope
from studies.models import Rater, Study
from studies.recruiting.prolific import remote
from studies.recruiting.prolific.tokens import client_for

NAME = "Prolific's export"
PARTICIPANT = ("Participant id", "PROLIFIC_PID")
HEADINGS = {  # for each trait. Prolific does not document them, so both the export's and the manual's names are known.
    "age": ("Age",),
    "sex": ("Sex",),
    "ethnicity": ("Ethnicity simplified", "Ethnicity"),
    "language": ("First language", "Language"),
    "residence": ("Country of residence", "Current country of residence"),
    "birthplace": ("Country of birth",),
    "nationality": ("Nationality",),
    "student": ("Student status",),
    "employment": ("Employment status",),
}
UNKNOWN = re.compile("|consentrevoked|dataexpired|(prefer|rather)not.*|notapplicable|na|null|nan")
AGE_BANDS = {25: "18 to 24", 35: "25 to 34", 45: "35 to 44", 55: "45 to 54", 65: "55 to 64", 130: "65 or over"}


def fetch_demographics(study: Study, user: User | None = None) -> int:
    """Store the traits of every rater who has not withdrawn, in place of earlier ones. Return how many have any."""
    scope.require(scope.Role.ADMIN)
    wanted = {each.lower() for each in study.raters.exclude(panel_id="").values_list("panel_id", flat=True)}
    if not wanted:
        raise InputError("This study has no rater with an id from Prolific.")
    found: dict[str, dict[str, str]] = {}
    with client_for(study.project_id) as client:
        twin = remote.twin_of(study, client)
        for remote_id in (twin.remote_id, *twin.children):
            if not wanted <= found.keys():
                export = client.send("POST", f"studies/{remote_id}/demographic-export/", {"filters": []})
                found |= read_demographics(export.content)
    with transaction.atomic():
        raters = list(study.lock().raters.exclude(panel_id="").exclude(ending=Rater.Ending.WITHDRAWN))
        for rater in raters:
            rater.demographics = found.get(rater.panel_id.lower()) or None
            rater.save(update_fields=["demographics"])
        known = sum(bool(each.demographics) for each in raters)
        study.note(f"Fetched the demographics of {counted(known, 'rater{s}')} from Prolific.", user)
    return known


def read_demographics(data: bytes) -> dict[str, dict[str, str]]:
    """Return each participant's known traits, by their id in lower case. An age is kept only as its band."""
    table = read_table(NAME, data, known=[*PARTICIPANT, *(title for titles in HEADINGS.values() for title in titles)])
    participant = table.require(*PARTICIPANT)
    columns = {trait: at for trait, titles in HEADINGS.items() if (at := table.find(*titles)) is not None}
    if not columns:
        table.require(*HEADINGS["age"])
    found: dict[str, dict[str, str]] = {}
    for _, cells in table.rows:
        traits = {name: " ".join(cells[at].split())[:100] for name, at in columns.items()}
        traits = {name: text for name, text in traits.items() if not UNKNOWN.fullmatch(column_key(text))}
        if age := parse_number(traits.pop("age", "")):  # any word there is a mark for a withheld age
            traits |= next(({"age": band} for end, band in AGE_BANDS.items() if 18 <= age < end), {})
        if cells[participant]:
            found.setdefault(cells[participant].lower(), {}).update(traits)
    return found
