import pytest

from tests.support.live_fixtures import LAUNCHERS
from tests.support.rater import enter


@pytest.fixture(scope="module", params=LAUNCHERS)
def browser_name(request):
    return request.param


@pytest.fixture
def visit(site, new_page):
    def open_study(page=None, query="", question="same_decision", **design):
        page = page or new_page()
        code = "from tests.support.contenders import a_study_of\n"
        page.goto(
            f"{site.url}/join/{site.python(f'{code}print(a_study_of({question!r}, 10, **{design}).link)')}/{query}"
        )
        return page

    return open_study


@pytest.fixture
def start(visit):
    def consent_and_start(page=None, **design):
        enter(page := visit(page, **design))
        return page

    return consent_and_start
