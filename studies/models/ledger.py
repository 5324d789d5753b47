"""These models hold the ledger: every payment that has left, or may have left, for a panel."""

from decimal import Decimal

from django.db import models
from django.urls import reverse

from studies.models.prolific import Submission
from studies.models.rating import Rater
from studies.models.study import Study


class PayBatch(models.Model):
    """A PayBatch holds payments of one kind that go to the panel together."""

    class Kind(models.TextChoices):
        APPROVALS = "approvals"
        BONUSES = "bonuses"
        REJECTIONS = "rejections"
        RETURNS = "returns", "Requests to return"

    class Route(models.TextChoices):
        API = "api", "Through Prolific's API"
        LIST = "list", "As a list"
        FOUND = "found", "Found on Prolific"

    class State(models.TextChoices):
        READY = "ready", "Waiting to be sent"
        SENDING = "sending", "Being sent"
        SENT = "sent"
        UNKNOWN = "unknown", "Outcome unknown"
        CONFIRMED = "confirmed"
        FAILED = "failed", "Did not go through"

    UNSETTLED = (State.READY, State.SENDING, State.SENT, State.UNKNOWN)

    study = models.ForeignKey(Study, models.CASCADE, related_name="batches")
    number = models.PositiveIntegerField()  # from 1 in each study
    kind = models.CharField(max_length=12, choices=Kind)
    route = models.CharField(max_length=8, choices=Route)
    state = models.CharField(max_length=10, choices=State)
    currency = models.CharField(max_length=8)
    remote_id = models.CharField(max_length=100, blank=True)
    charged = models.DecimalField(max_digits=12, decimal_places=2, null=True)  # for bonuses: with fees and VAT
    note = models.TextField(blank=True)
    by = models.CharField(max_length=150, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    sent_at = models.DateTimeField(null=True)
    checked_at = models.DateTimeField(null=True)  # when it was last looked for on Prolific

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="one_batch_with_a_number")]

    def get_absolute_url(self) -> str:
        return reverse("study-batch", args=[self.study_id, self.number])

    @property
    def amount(self) -> Decimal:
        return sum((each.amount for each in self.payments.all()), Decimal("0.00"))

    def move(self, before: tuple[str, ...], state: str, **values: object) -> bool:
        """Change the state if it is still one of `before`, and return whether it was. Of two callers, one wins."""
        if moved := bool(PayBatch.objects.filter(pk=self.pk, state__in=before).update(state=state, **values)):
            self.refresh_from_db(fields=["state", *values])
        return moved


class Payment(models.Model):
    """A Payment is one line of a batch. It has a rater, a submission, or both."""

    batch = models.ForeignKey(PayBatch, models.CASCADE, related_name="payments")
    rater = models.ForeignKey(Rater, models.CASCADE, null=True, related_name="payments")
    submission = models.ForeignKey(Submission, models.SET_NULL, null=True, related_name="payments")
    amount = models.DecimalField(max_digits=12, decimal_places=2, default=0)  # an approval's is 0 without a token
    category = models.CharField(max_length=20, blank=True)  # of a rejection, as Prolific names it
    message = models.TextField(blank=True)  # for the participant
    is_seen = models.BooleanField(default=False)  # Prolific shows it

    class Meta:
        ordering = ["pk"]

    @property
    def is_confirmed(self) -> bool:
        return self.is_seen or self.batch.state == PayBatch.State.CONFIRMED

    @property
    def is_void(self) -> bool:
        return not self.is_seen and self.batch.state == PayBatch.State.FAILED
