"""This module erases what ties a study's raters to people, once the day that its design names has passed."""

from django.db import transaction
from django.db.models import CharField, Exists, OuterRef, Value
from django.db.models.functions import Cast, Concat
from django.utils import timezone

from oracle.core.reporting.words import counted
from studies.models import Invitation, Rater, Study
from studies.setup import lifecycle


def erase_due_ids() -> None:
    """Erase the ids of every study that is due. Workers call this every hour."""
    named_raters = Rater.objects.filter(study=OuterRef("pk")).exclude(panel_id="")
    named_invitations = Invitation.objects.filter(study=OuterRef("pk")).exclude(label="")
    for study in Study.objects.filter(Exists(named_raters) | Exists(named_invitations)).only("stored_design"):
        erase_if_due(study)


def erase_if_due(study: Study) -> None:
    """Close a study that is due, and erase its panel ids and its invitations' labels. The answers stay.

    It has to close, since someone who came back could no longer be recognised, and would be paid twice.
    """
    if not study.design.recruiting.ids_are_due(timezone.localdate()):
        return
    with transaction.atomic():
        current = study.lock()
        if current.state == Study.State.DRAFT or not current.design.recruiting.ids_are_due(timezone.localdate()):
            return
        if not current.simulated:
            lifecycle.move(current, Study.State.CLOSED)
        identity = Concat(Value("erased:"), Cast("pk", CharField()))
        ids = current.raters.exclude(panel_id="").update(panel_id="", submission_id="", identity=identity)
        labels = current.invitations.exclude(label="").update(label="")
        if ids or labels:
            current.note(
                f"Erased {counted(ids, 'panel id{s}')} and {counted(labels, 'invitation label{s}')}, as planned."
            )
    study.state = current.state
