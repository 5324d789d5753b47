"""Accounts. Every account is a researcher; an admin may also download reports and answers."""

import secrets
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django_htmx.http import HttpResponseClientRefresh

from oracle.core.errors import InputError

# Without letters and digits that are easily taken for each other, as people copy it from a terminal.
PASSWORD_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"


class SignInRequiredMiddleware(LoginRequiredMiddleware):
    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        # A redirect would put the sign-in page inside whatever part of the page was being updated.
        if request.headers.get("HX-Request"):
            return HttpResponseClientRefresh()
        return super().handle_no_permission(request, view_func)


def add_account(name: str, *, admin: bool, password: str | None = None) -> str:
    """Gives the password, which is made up where none is given."""
    user = User(username=name, is_staff=admin)
    try:
        user.full_clean(exclude=["password"])
    except ValidationError as error:
        raise InputError(f"{name!r}: {' '.join(error.messages)}") from error
    return _store_password(user, password)


def reset_password(name: str, password: str | None = None) -> str:
    user = User.objects.filter(username=name).first()
    if user is None:
        raise InputError(f"There is no account called {name!r}.")
    return _store_password(user, password)


def _store_password(user: User, password: str | None) -> str:
    if password is None:
        password = "-".join("".join(secrets.choice(PASSWORD_ALPHABET) for _ in range(5)) for _ in range(3))
    try:
        validate_password(password)
    except ValidationError as error:
        raise InputError(" ".join(error.messages)) from error
    user.set_password(password)
    user.save()
    return password
