import re
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile as Upload
from django.test import Client, RequestFactory
from django.urls import reverse
from django.utils import timezone

from evalsite.models import ApiToken, TeamInvitation
from evalsite.teams import accounts, projects, tokens
from oracle.core.errors import InputError
from oracle.models import AuditEntry, Dataset, Membership, Project
from oracle.platform.addresses import client_address
from studies.models import Arrivals
from studies.recruiting import arrivals
from tests.conftest import signed_in
from tests.support.api import call, get, made
from tests.support.files import png
from tests.support.rows import a_rater, an_open_study, answer_all

pytestmark = pytest.mark.django_db
NEWCOMER = {"username": "newcomer", "password1": "a long phrase", "password2": "a long phrase"}


def invitation(admin, role="reader"):
    return re.search(
        r'value="http://testserver(/invited/[^"]+)"', admin.post("/team/", {"label": "A guest", "role": role}).text
    )[1]


def test_an_invitation_makes_one_account_with_its_role_and_is_not_stored(admin, client):
    link = invitation(admin)
    assert link.split("/")[2] not in str(list(TeamInvitation.objects.values()))
    assert [client.get(link).status_code for _ in range(2)] == [200, 200]
    assert "too short" in client.post(link, NEWCOMER | {"password1": "x7", "password2": "x7"}).text
    assert "stays unused" in admin.post(link).text
    assert client.post(link, NEWCOMER, follow=True).context["project"] == admin.member.project
    assert Membership.objects.get(user__username="newcomer").role == "reader"
    assert Client().post(link, NEWCOMER | {"username": "second"}).status_code == 404


def test_an_invitation_ends_after_a_week_or_with_its_senders_role(admin, researcher, client):
    late, orphaned = invitation(admin), invitation(admin, "admin")
    TeamInvitation.objects.filter(role="reader").update(expires_at=timezone.now() - timedelta(seconds=1))
    assert [client.get(link).status_code for link in (late, orphaned)] == [404, 200]
    call(admin, "patch", f"members/{researcher.member.pk}/", {"role": "admin"})
    call(researcher, "patch", f"members/{admin.member.pk}/", {"role": "reader"})
    assert client.get(orphaned).status_code == 404


def test_nobody_is_asked_to_confirm_what_would_be_refused(admin, researcher):
    def told(route, pk):
        page = admin.get(reverse(route, args=[pk]), follow=True)
        return re.search("only admin|anything in it", page.text)[0] if page.redirect_chain else "asked"

    project = admin.member.project_id
    assert [told("member-remove", each.member.pk) for each in (admin, researcher)] == ["only admin", "asked"]
    assert told("project-delete", project) == "asked"
    made(admin, "image-sets/", {"uploads": Upload("a.png", png(0))}, files=True)
    assert told("project-delete", project) == "anything in it"


def test_a_project_keeps_an_admin_and_is_deleted_only_when_empty(admin):
    assert "only admin" in call(admin, "delete", f"members/{admin.member.pk}/", status=400)["detail"]
    assert "only admin" in admin.post(f"/team/members/{admin.member.pk}/", {"role": "reader"}, follow=True).text
    dataset = made(admin, "image-sets/", {"uploads": Upload("a.png", png(0))}, files=True)
    url = f"projects/{admin.member.project_id}/"
    assert "anything in it" in call(admin, "delete", url, status=400)["detail"]
    call(admin, "delete", f"image-sets/{dataset['id']}/")
    study = an_open_study()
    for path in (f"studies/{study.pk}/", f"runs/{study.runs[0].pk}/"):
        call(admin, "delete", path)
    call(admin, "delete", url)
    assert "in no project" in admin.get("/", follow=True).text
    assert call(admin, "post", "projects/", {"name": "Mine"}, status=403)["code"] == "forbidden"


def test_an_upload_lands_in_the_project_of_its_form_whatever_another_tab_did(admin):
    User.objects.update(is_staff=True)
    second = made(admin, "projects/", {"name": "Second"})
    call(admin, "post", "projects/", {"name": "second"}, status=400)
    form = admin.get("/images/new/", follow=True).redirect_chain[-1][0]
    admin.get(f"/?project={second['id']}", headers={"Accept": "text/html"})
    assert admin.get("/images/").url == f"/images/?project={second['id']}"
    page = admin.post(form, {"uploads": Upload("a.png", png(0))}, follow=True)
    assert Dataset.objects.get().project == page.context["project"] == admin.member.project


def test_a_token_is_stored_hashed_reaches_one_project_needs_no_csrf_and_can_be_revoked(researcher, admin):
    secret = made(researcher, "tokens/", {"name": "Script"})["secret"]
    other = projects.create_project("Other")
    projects.set_role(other, researcher.user, "admin")
    script = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {secret}"})
    assert secret[3:-4] not in str(list(ApiToken.objects.values())) + researcher.get("/team/tokens/", follow=True).text
    assert [each["name"] for each in get(script, "projects/")["results"]] == ["Main"]
    get(script, f"studies/?project={other.pk}", status=404)
    assert (
        made(script, "image-sets/", {"uploads": Upload("big.png", png(0) + bytes(100_000))}, files=True)["name"]
        == "big"
    )
    [listed] = get(admin, "tokens/")["results"]
    assert (listed["used_on"], "secret" in listed) == (str(timezone.localdate()), False)
    call(admin, "delete", f"tokens/{listed['id']}/")
    assert get(script, "studies/", status=401)["code"] == "not_signed_in"


def test_a_session_needs_its_csrf_token_on_the_api_and_leaving_ends_ones_tokens(researcher, admin):
    forged = Client(enforce_csrf_checks=True)
    forged.cookies = researcher.cookies
    assert "CSRF" in call(forged, "post", "tokens/", {"name": "x"}, status=403)["detail"]
    script = Client(headers={"Authorization": f"Bearer {made(researcher, 'tokens/', {'name': 'x'})['secret']}"})
    admin.post(f"/team/members/{researcher.member.pk}/remove/")
    get(script, "studies/", status=401)
    assert not ApiToken.objects.exists()


def test_wrong_passwords_lock_one_name_at_one_address_for_a_while_and_a_reset_ends_it(project):
    passwords = {name: accounts.add_account(name, role="reader") for name in ("first", "second")}

    def sign_in(name, password=None, address="127.0.0.2"):
        return (
            Client(REMOTE_ADDR=address)
            .post("/sign-in/", {"username": name, "password": password or passwords[name]})
            .status_code
        )

    assert [sign_in("first", "guess") for _ in range(8)] == [200] * 7 + [429]
    assert [sign_in("first"), sign_in("second"), sign_in("first", address="127.0.0.3")] == [429, 302, 302]
    assert "guess" not in str(list(AccessAttempt.objects.values()))
    assert AuditEntry.objects.filter(text__startswith="Locked out").count() == 1
    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))
    assert sign_in("first") == 302
    assert [sign_in("first", "guess") for _ in range(8)][-1] == 429
    assert sign_in("first", accounts.reset_password("first")) == 302


@pytest.mark.parametrize(
    ("proxies", "forwarded", "address"),
    [
        (0, "192.0.2.1", "127.0.0.1"),
        (1, "192.0.2.9, 192.0.2.1", "192.0.2.1"),
        (2, "192.0.2.9, 192.0.2.1:4000, 192.0.2.7", "192.0.2.1"),
        (1, "[2001:db8::5]:4000", "2001:db8::"),
        (1, "::ffff:192.0.2.1", "192.0.2.1"),
        (1, "", "127.0.0.1"),
    ],
)
def test_only_what_our_own_proxies_say_of_an_address_is_believed(settings, proxies, forwarded, address):
    settings.PROXIES = proxies
    assert client_address(RequestFactory().get("/", HTTP_X_FORWARDED_FOR=forwarded)) == address


@pytest.mark.slow
def test_a_classroom_gets_in_and_a_flood_waits_without_stopping_anyone_else(settings, monkeypatch):
    monkeypatch.setattr(arrivals, "WINDOW_SECONDS", 10**9)  # so that no window ends in the middle of the test
    study = an_open_study(pairs=2, raters_per_pair=100, block_size=1, repeat=0)

    def join(client):
        return client.post(f"/join/{study.link}/", {"agree": "yes"})

    classroom = [Client() for _ in range(120)]
    assert {join(each).status_code for each in classroom} == {302}
    settings.JOINS_PER_ADDRESS = 120
    refused = join(Client())
    assert (refused.status_code, "Retry-After" in refused, "from your network" in refused.text) == (429, True, True)
    assert [join(each).status_code for each in (classroom[0], Client(REMOTE_ADDR="127.0.0.2"))] == [302, 302]
    assert (study.raters.count(), "127.0" in str(list(Arrivals.objects.values()))) == (121, False)


def test_only_a_read_only_member_is_called_one(admin, reader):
    told = [[">Read-only</span>" in each.get(url).text for url in ("/", "/password/")] for each in (admin, reader)]
    assert told == [[False, False], [True, True]]


def test_a_removed_account_loses_its_session_and_leaves_what_it_made(admin, researcher):
    dataset = made(researcher, "image-sets/", {"uploads": Upload("a.png", png(0))}, files=True)
    with pytest.raises(InputError, match="only admin"):
        accounts.remove_account("admin")
    accounts.remove_account("researcher")
    assert researcher.get("/api/v1/image-sets/").status_code == 401
    assert get(admin, f"image-sets/{dataset['id']}/")["size"] == 1


def test_the_audit_log_says_who_did_what_and_keeps_text_as_text(admin, researcher):
    study = an_open_study()
    answer_all(a_rater(study))
    dataset = made(researcher, "image-sets/", {"uploads": Upload("a.png", png(0)), "name": "<b>x"}, files=True)
    researcher.post(f"/studies/{study.pk}/pause/")
    researcher.post(f"/studies/{study.pk}/pause/")
    researcher.get(f"/studies/{study.pk}/pay/table/")
    admin.get(f"/studies/{study.pk}/pay/table/")
    call(researcher, "delete", f"image-sets/{dataset['id']}/")
    assert [(each["actor"], each["text"]) for each in get(admin, "audit/")["results"]][::-1] == [
        ("researcher", "Made the image set “<b>x”."),
        ("researcher", "In the study “Study”: Paused."),
        ("admin", f"Downloaded study-pay.csv from /studies/{study.pk}/pay/table/."),
        ("researcher", "Deleted the image set “<b>x”."),
    ]
    assert get(admin, "audit/?action=download&actor=admin")["count"] == 1
    by_token = Client(headers={"Authorization": f"Bearer {tokens.issue(admin.member, 'script')[1]}"})
    by_token.get(f"/api/v1/studies/{study.pk}/pay/table/")
    assert get(admin, "audit/?action=download&actor=admin")["count"] == 2
    assert admin.get(reverse("audit-file"), {"only": "delete"}).getvalue().count(b"\n") == 2
    assert "<b>" not in admin.get("/team/audit/").text
    assert get(signed_in("outsider", Project.objects.create(name="Other"), "admin"), "audit/")["count"] == 0
