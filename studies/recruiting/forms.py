"""These forms overrule the exclusion rule for one rater, set a rater's terms, and create invitations."""

from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.db import transaction

from studies.models import Rater
from studies.rating import exclusion
from studies.recruiting import pay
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

    def __init__(self, *args: Any, rater: Rater) -> None:
        super().__init__(*args)
        self.initial = {"own_cap": rater.own_cap, "bonus": rater.bonus, "refusal": rater.pay_refusal}
        self.rater = rater

    @transaction.atomic
    def save(self, user: User | None) -> None:
        given = self.cleaned_data
        pay.set_pay(self.rater, refusal=given["refusal"], bonus=given["bonus"], user=user)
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
