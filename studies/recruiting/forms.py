"""These forms overrule the exclusion rule for one rater, set a rater's terms, invite, and settle pay."""

from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.db import transaction

from studies.models import PayBatch, Rater
from studies.rating import exclusion
from studies.recruiting import ledger, pay
from studies.recruiting.grounds import GROUNDS
from studies.recruiting.invitations import MOST_AT_ONCE
from studies.setup import lifecycle


class OverruleForm(forms.Form):
    verdict = forms.ChoiceField(
        label="Their answers",
        choices={"": "Follow the rule", "count": "Count them", "exclude": "Exclude them"},
        widget=forms.RadioSelect,
        required=False,
    )
    reason = forms.CharField(max_length=1_000, help_text="It goes into the study's log and its exports.")

    def __init__(self, *args: Any, rater: Rater) -> None:
        super().__init__(*args)
        self.initial = {"verdict": rater.overruled}
        self.rater = rater

    def save(self, user: User | None) -> None:
        exclusion.overrule(self.rater, self.cleaned_data["verdict"], self.cleaned_data["reason"], user)


class TermsForm(forms.Form):
    own_cap = forms.IntegerField(
        label="Most blocks for this rater",
        min_value=1,
        max_value=1_000,
        required=False,
        help_text="Blank is the study's.",
    )
    bonus = forms.DecimalField(label="Extra bonus", initial=0, min_value=0, max_digits=9, decimal_places=2)
    refusal = forms.CharField(
        label="Reason for refusing pay",
        max_length=1_000,
        required=False,
        help_text="Blank pays them once they complete.",
    )
    ground = forms.ChoiceField(
        label="Ground for a rejection",
        choices={"": "The first that their record supports"} | GROUNDS,
        required=False,
        help_text="Prolific allows only these, and the participant is told the evidence.",
    )

    def __init__(self, *args: Any, rater: Rater) -> None:
        super().__init__(*args)
        self.initial = {"own_cap": rater.own_cap, "bonus": rater.bonus, "refusal": rater.pay_refusal}
        self.rater = rater
        if rater.study.design.recruiting.via == "prolific":
            self.initial["ground"] = rater.refusal_ground
            self.fields["refusal"].help_text += " The participant reads it, once an admin sends the rejection."
        else:
            del self.fields["ground"]

    @transaction.atomic
    def save(self, user: User | None) -> None:
        given = self.cleaned_data
        pay.set_pay(
            self.rater, refusal=given["refusal"], bonus=given["bonus"], ground=given.get("ground", ""), user=user
        )
        lifecycle.set_cap(self.rater, given["own_cap"], user)


class InvitationsForm(forms.Form):
    labels = forms.CharField(
        label="Who they are for",
        widget=forms.Textarea({"rows": 4}),
        required=False,
        help_text="One name or address on each line. They appear only here and in the pay table. No mail is sent.",
    )
    count = forms.IntegerField(label="How many without a name", min_value=1, max_value=MOST_AT_ONCE, required=False)

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        named = [line for line in data.get("labels", "").splitlines() if line.strip()]
        if not named and not data.get("count") and not self.errors:
            self.add_error("labels", "List who they are for, or say how many to make.")
        return data | {"labels": named + [""] * (data.get("count") or 0)}


class ListForm(forms.Form):
    kind = forms.CharField(max_length=20, help_text=f"One of: {', '.join(pay.LISTS)}.")


class SettlingForm(forms.Form):
    outcome = forms.RegexField(
        "^(paid|unpaid)$",
        max_length=10,
        help_text="paid, or unpaid to make the batch owed again.",
        error_messages={"invalid": "Give paid or unpaid."},
    )

    def save(self, batch: PayBatch, user: User | None) -> None:
        ledger.settle(batch, went_through=self.cleaned_data["outcome"] == "paid", user=user)
