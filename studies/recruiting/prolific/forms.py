"""These forms take a Prolific token, a budget, and an admin's confirmation of an amount."""

from typing import Any

from django import forms

from studies.recruiting.prolific.mismatches import ACTIONS


def _money(label: str, hint: str, **options: Any) -> forms.DecimalField:
    return forms.DecimalField(
        label=label, help_text=hint, required=False, min_value=0, max_digits=12, decimal_places=2, **options
    )


class ProlificTokenForm(forms.Form):
    token = forms.CharField(
        label="Prolific token",
        max_length=500,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="Make one under API tokens in Prolific's settings. It is never shown again.",
    )


class BudgetForm(forms.Form):
    budget = _money(
        "Budget for places",
        "The most that all the places may cost, with fees and VAT. Places are added up to it when exclusions or a new "
        "round need more raters. Blank adds none. Bonuses come on top.",
    )


class AmountForm(forms.Form):
    amount = _money(
        "Amount", "The amount that you agree to. Without it, the refusal states it.", widget=forms.HiddenInput
    )


class PublishForm(AmountForm, BudgetForm):
    pass


class PayForm(AmountForm):
    digest = forms.CharField(
        max_length=64, required=False, help_text="The `payable_digest` that you saw, so that no other bill is paid."
    )


class DecisionForm(forms.Form):
    action = forms.CharField(max_length=10, help_text=f"One of: {', '.join(ACTIONS)}.")
