"""This module holds the forms for projects, members, invitations, tokens and new accounts."""

from django import forms
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User

from oracle.platform.scope import Role

ROLES = (
    "A read-only member looks. A researcher also makes and runs things. "
    "An admin also exports answers and pay lists, and manages the team."
)


class ProjectForm(forms.Form):
    name = forms.CharField(max_length=120, label="Project name")


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=Role.choices, initial=Role.RESEARCHER.value, help_text=ROLES)


class InviteForm(RoleForm):
    label = forms.CharField(label="Who it is for", max_length=200, help_text="No mail is sent: you pass the link on.")

    field_order = ["label", "role"]


class TokenForm(forms.Form):
    name = forms.CharField(max_length=120, label="What it is for")


class NewAccountForm(UserCreationForm[User]):
    def __init__(self, *args: object, **options: object) -> None:
        super().__init__(*args, **options)
        self.fields["password1"].help_text = "At least 8 characters, and not a common one."

    def validate_password_for_user(self, user: User) -> None:
        """Report a weak password under the first password field. Django would report it under the second."""
        super().validate_password_for_user(user, "password1")  # type: ignore[misc]
