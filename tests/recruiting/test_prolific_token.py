import logging

import pytest

from evalsite.http.logs import without_secrets
from evalsite.teams.projects import delete_project
from oracle.core.errors import InputError
from oracle.models import AuditEntry, Project
from studies.models import ProlificToken
from studies.recruiting.prolific import drafts, tokens
from tests.conftest import signed_in
from tests.support.api import call, get
from tests.support.prolific import TOKEN
from tests.support.prolific_studies import SITE
from tests.support.rows import a_draft


@pytest.fixture(autouse=True)
def _no_site_token(prolific, settings):
    settings.PROLIFIC_TOKEN = ""


def test_a_stored_token_works_and_is_in_no_row_page_or_log(prolific, admin, caplog):
    caplog.set_level(logging.DEBUG)
    refused = admin.post("/team/prolific/", {"token": f"{TOKEN}x"}).text
    assert ("does not accept the token" in refused, ProlificToken.objects.count()) == (True, 0)
    stored = admin.post("/team/prolific/", {"token": f" Token {TOKEN}\n"}, follow=True).text
    assert drafts.draft(a_draft(via="prolific"), SITE).remote_id == prolific.study["id"]
    assert get(admin, "prolific/token/") == {"source": "project"}

    encrypted, log = ProlificToken.objects.get().encrypted, list(AuditEntry.objects.values_list("text", flat=True))
    assert "Stored a Prolific token." in log
    assert TOKEN not in f"{refused}{stored}{encrypted}{log}{caplog.text}"
    assert call(admin, "delete", "prolific/token/") == {"source": ""}


def test_a_token_serves_its_own_project_alone_and_goes_with_it(prolific, admin):
    other = signed_in("other", Project.objects.create(name="Other"), "admin")
    assert call(other, "post", "prolific/token/", {"token": TOKEN}) == {"source": "project"}
    with pytest.raises(InputError, match="no Prolific token"):
        tokens.client_for(admin.member.project_id)
    delete_project(other.member.project)
    assert not ProlificToken.objects.exists()


def test_another_secret_key_or_a_mangled_token_gives_a_message(project, settings):
    with pytest.raises(InputError, match="one word"):
        tokens.save_token(project.pk, "first line\nsecond line")
    tokens.save_token(project.pk, TOKEN)
    settings.SECRET_KEY, settings.PROLIFIC_TOKEN = "another key", TOKEN
    with pytest.raises(InputError, match="another secret key"):
        tokens.client_for(project.pk)
    assert without_secrets(f"It was {TOKEN}.") == "It was [hidden]."
