"""This module reads a study's submissions from Prolific, and joins them to its raters."""

import re
from datetime import timedelta

from django.core.cache import cache
from django.db import transaction
from django.utils import timezone

from oracle.core.errors import InputError
from studies.models import ProlificStudy, Study, Submission
from studies.recruiting.prolific.client import Client, ProlificError
from studies.recruiting.prolific.replies import SAFE_ID, Counts, ListedSubmission, SubmissionDetail
from studies.recruiting.prolific.tokens import client_for, connection_of

LOOKUPS_A_MINUTE = 30  # of unknown studies, since anyone with the link can ask for one
NOT_CHECKED = "The link could not be checked with Prolific. Try again in a minute."
FIELDS = ("rater_id", "remote_study", "participant", "status", "code", "is_asked_to_return")


def read_submissions(twin: ProlificStudy, client: Client) -> None:
    """Store every submission. Raise InputError if Prolific counts more than it lists."""
    began = timezone.now()
    counts = client.get_if_there(Counts, f"studies/{twin.remote_id}/submissions/counts/")
    _find_children(twin, client)
    listed = {
        row.id: (remote_study, row)
        for remote_study in dict.fromkeys([twin.remote_id, *twin.children])
        for row in client.listed(ListedSubmission, "submissions/", study=remote_study, ordering="started_at")
    }
    _store(twin, list(listed.values()))
    if counts and counts.total > len(listed):
        raise InputError(
            f"Prolific counts {counts.total:,} submissions but lists {len(listed):,}, so no place is added."
        )
    twin.store(listed_at=began)


def is_own_study(study: Study, remote_study: str, submission: str) -> bool:
    """Tell whether a link's STUDY_ID is this study's. With a token, Prolific is asked whether it is a child's."""
    twin, named = ProlificStudy.of(study), study.design.recruiting.prolific_studies
    known = [*named, *([twin.remote_id, *twin.children] if twin else ())]
    if not known or remote_study in known:
        return True
    if not (connection_of(study.project_id).source and SAFE_ID.fullmatch(submission)):
        return False
    key = f"prolific-lookups-{study.pk}-{timezone.now():%H%M}"
    if (lookups := cache.get(key, 0)) >= LOOKUPS_A_MINUTE:
        raise InputError(NOT_CHECKED)
    cache.set(key, lookups + 1, 60)
    try:
        with client_for(study.project_id) as client:
            child = _child_with(submission, twin.remote_id if twin else named[0], client)
    except InputError:
        raise InputError(NOT_CHECKED) from None
    if child and twin:
        _add_child(twin, child)
    return child == remote_study != ""


def without_ids(study: Study, text: str) -> str:
    """Replace the participants' and submissions' ids in one of Prolific's messages with pseudonyms."""
    names = {
        key: each.rater.pseudonym if each.rater else "a participant"
        for each in study.submissions.select_related("rater")
        for key in (each.remote_id, each.participant)
    }
    return re.sub(r"[\w-]+", lambda word: names.get(word[0], word[0]), text)


def _find_children(twin: ProlificStudy, client: Client) -> None:
    """Learn a quota sample's child studies from the design, and from the links that raters came by."""
    for named in twin.study.design.recruiting.prolific_studies[1:]:
        if named not in twin.children:
            _add_child(twin, named)
    others = twin.study.raters.exclude(panel_study__in=["", twin.remote_id, *twin.children])
    for submission in list(dict(others.values_list("panel_study", "submission_id")).values())[:LOOKUPS_A_MINUTE]:
        if SAFE_ID.fullmatch(submission) and (child := _child_with(submission, twin.remote_id, client)):
            _add_child(twin, child)


def _child_with(submission: str, parent: str, client: Client) -> str:
    try:
        found = client.get_if_there(SubmissionDetail, f"submissions/{submission}/")
    except ProlificError as error:
        if error.status != 400:  # as for an id that is none of Prolific's
            raise
        return ""
    return found.study_id if found and found.parent_study_id == parent else ""


@transaction.atomic
def _add_child(twin: ProlificStudy, child: str) -> None:
    known = ProlificStudy.objects.select_for_update().get(pk=twin.pk).children
    twin.store(children=list(dict.fromkeys([*known, child])))


def _store(twin: ProlificStudy, listed: list[tuple[str, ListedSubmission]]) -> None:
    """Store what has changed. That is worked out before the study is locked, since its raters wait meanwhile."""
    study, changed = twin.study, []
    raters = {panel_id.lower(): pk for panel_id, pk in study.raters.exclude(panel_id="").values_list("panel_id", "pk")}
    stored = {remote_id: tuple(rest) for remote_id, *rest in study.submissions.values_list("remote_id", *FIELDS)}
    for remote_study, row in listed:
        rater, is_asked = raters.get(row.participant_id.lower()), bool(row.return_requested)
        values = rater, remote_study, row.participant_id, row.status, row.study_code, is_asked
        if stored.get(row.id) != values:
            changed.append(Submission(study=study, remote_id=row.id, **dict(zip(FIELDS, values, strict=True))))
    if not changed:
        return
    with transaction.atomic():
        study.lock()
        if ProlificStudy.objects.get(pk=twin.pk).is_erased:
            return
        unique = ("study", "remote_id")
        Submission.objects.bulk_create(changed, update_conflicts=True, update_fields=FIELDS, unique_fields=unique)
        # Prolific gives a returned place away at once, so the newcomer should not wait for its slots.
        returned = [each.rater_id for each in changed if each.rater_id and each.status == Submission.RETURNED]
        still_there = study.submissions.exclude(status=Submission.RETURNED).exclude(rater=None).values("rater")
        gone = study.raters.filter(pk__in=returned).exclude(pk__in=still_there).exclude(leased_until=None)
        gone.update(leased_until=timezone.now() - timedelta(seconds=1))
