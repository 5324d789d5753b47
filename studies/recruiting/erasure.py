"""This module erases what ties a study's raters to people, once the day that its design names has passed."""

from django.db import transaction
from django.db.models import CharField, Exists, OuterRef, Value
from django.db.models.functions import Cast, Concat
from django.utils import timezone

from oracle.core.reporting.words import counted
from studies.models import Invitation, PayBatch, ProlificStudy, Rater, Study, Submission
from studies.recruiting import ledger
from studies.setup import lifecycle


def erase_due_ids() -> None:
    """Erase the ids of every study that is due. Workers call this every hour."""
    named_raters = Rater.objects.filter(study=OuterRef("pk")).exclude(panel_id="")
    named_invitations = Invitation.objects.filter(study=OuterRef("pk")).exclude(label="")
    named_submissions = Submission.objects.filter(study=OuterRef("pk")).exclude(participant="")
    named = Exists(named_raters) | Exists(named_invitations) | Exists(named_submissions)
    for study in Study.objects.filter(named).only("stored_design"):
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
        if not current.simulated and current.state != Study.State.CLOSED:
            lifecycle.move(current, Study.State.CLOSED)
        _close_ledger(current)
        ids = current.raters.exclude(panel_id="").update(panel_id="", submission_id="", identity=_erased())
        labels = current.invitations.exclude(label="").update(label="")
        if ids or labels:
            current.note(
                f"Erased {counted(ids, 'panel id{s}')} and {counted(labels, 'invitation label{s}')}, as planned."
            )
    study.state = current.state


def _close_ledger(study: Study) -> None:
    """Give up the batches that wait, and log who is left unpaid. Submissions keep their status, but name nobody."""
    study.batches.filter(state=PayBatch.State.READY).update(state=PayBatch.State.FAILED, note="The ids were erased.")
    ProlificStudy.objects.filter(study=study).update(is_erased=True)
    study.submissions.update(remote_id=_erased(), participant="", code="")
    balances = ledger.balances_of(study, study.raters.exclude(panel_id=""))
    if unpaid := sum(each.approval == ledger.OWED or bool(each.bonus_owed) for each in balances):
        study.note(f"The ledger shows {counted(unpaid, 'rater{s}')} as unpaid, whose ids are now erased.")


def _erased() -> Concat:
    return Concat(Value("erased:"), Cast("pk", CharField()))
