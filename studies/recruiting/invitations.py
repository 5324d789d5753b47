"""This module manages invitations, which are personal links that each admit one rater."""

from collections.abc import Iterator, Sequence

from django.contrib.auth.models import User
from django.db import transaction

from oracle.core.errors import InputError
from oracle.core.readers.tables import csv_lines
from oracle.core.reporting.words import counted
from studies.models import Invitation, Study

MOST_AT_ONCE = 10_000


@transaction.atomic
def invite(study: Study, labels: Sequence[str], user: User | None = None) -> list[Invitation]:
    """Create an invitation for each label, and return the new invitations.

    A label that already has an invitation is skipped, so that a list can be pasted twice. Each blank label gets a new
    invitation.
    """
    if study.design.recruiting.is_panel or study.simulated:
        raise InputError("This study takes its raters from elsewhere, so it has no invitations.")
    if not 0 < len(labels) <= MOST_AT_ONCE or max(map(len, labels)) > 200:
        raise InputError(f"Make from 1 to {MOST_AT_ONCE:,} invitations at once, with labels of up to 200 characters.")
    known = {label.casefold() for label in study.lock().invitations.values_list("label", flat=True)}
    made = []
    for label in (" ".join(label.split()) for label in labels):
        if not label or label.casefold() not in known:
            known.add(label.casefold())
            made.append(Invitation(study=study, label=label))
    if made:
        study.note(f"Made {counted(len(made), 'invitation{s}')}.", user)
    return Invitation.objects.bulk_create(made)


@transaction.atomic
def revoke(invitation: Invitation, user: User | None = None) -> None:
    study = invitation.study.lock()
    if not study.invitations.filter(pk=invitation.pk, rater=None).delete()[0]:
        raise InputError("That invitation has been used, so it stays.")
    study.note("Revoked an invitation.", user)


def invitations_csv(study: Study, site: str) -> Iterator[str]:
    """Return the unused invitations as CSV lines, for a mail merge.

    Used invitations are left out, because a used link is its rater's credential.
    """
    unused = study.invitations.filter(rater=None)
    return csv_lines([("label", "link"), *((each.label, site + each.get_absolute_url()) for each in unused)])
