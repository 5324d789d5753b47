"""These helpers fill in and post the forms of the site."""

from django.urls import reverse

from oracle.runs.forms.runs import RunForm
from tests.support.rows import work

MARKUP = "<img src=x onerror=alert(1)>"


def submit(browser, name, data):
    """Posts a form, lets the worker work, and gives the page that it led to."""
    response = browser.post(reverse(name), data)
    if response.status_code != 302:
        return response
    work()
    return browser.get(response.url)


def run_form(**changes):
    defaults = {name: field.initial for name, field in RunForm.base_fields.items() if field.initial is not None}
    return defaults | {"recipe": "paper", "method": "deeplift", "reference": "mean", "mutations": ["blur"]} | changes
