import json
import re

import pytest
from django.urls import URLResolver, get_resolver, reverse

from studies import rating
from studies.models import Answer, Rater
from tests.rows import an_open_study, answer_all

pytestmark = pytest.mark.django_db


def routes(resolver=None):
    for entry in (resolver or get_resolver()).url_patterns:
        yield from routes(entry) if isinstance(entry, URLResolver) else [str(entry.pattern)]


def test_every_route_but_the_raters_needs_a_sign_in(client):
    an_open_study()
    private = [route for route in routes() if not route.startswith(("sign-in/", "join/", "rate/"))]
    assert len(private) > 30
    for route in private:
        url = "/" + re.sub("<slug:name>", "original", route).replace("<int:pk>", "1")
        for response in (client.get(url), client.post(url)):
            assert (response.status_code, response.url.split("?")[0]) == (302, "/sign-in/"), url


def test_stored_files_have_no_address(researcher):
    pair = an_open_study().run.pairs.first()
    assert {researcher.get(f"{start}{pair.image}").status_code for start in ("/", "/static/", "/files/")} == {404}


def test_a_rater_gets_only_the_pictures_of_their_own_open_trials(client):
    rater = rating.join(an_open_study())

    def status(number, slot="left", token=rater.token):
        return client.get(reverse("rate-picture", args=[token, number, slot])).status_code

    assert [status(1), status(7), status(8), status(1, "mask"), status(1, token="guess")] == [200, 200, 404, 404, 404]
    answer_all(rater, most=1)
    assert status(1) == 404


def test_a_timed_decision_cannot_be_fetched_again_once_shown(client):
    rater = rating.join(an_open_study(exposure_ms=2000))
    rating.start_exposure(rater, 1)
    assert client.get(reverse("rate-picture", args=[rater.token, 1, "left"])).status_code == 404


def test_replies_to_a_rater_tell_nothing_about_the_pair(client):
    rater = rating.join(an_open_study())
    page, step = client.get(rater.get_absolute_url()), client.get(reverse("rate-step", args=[rater.token])).json()
    assert "secret-model" not in page.text
    while step["status"] == "trial":
        number = step["trials"][0]["number"]
        pictures = {slot: f"/rate/{rater.token}/{number}/{slot}.png" for slot in ("original", "left", "right")}
        assert set(step) == {"status", "trials", "done", "total", "after_void"}
        assert step["trials"][0] == {"number": step["done"] + 1, "seen": False, "pictures": pictures}
        step = client.post(
            reverse("rate-answer", args=[rater.token, number]), {"choice": "yes"}, "application/json"
        ).json()
    assert Answer.objects.count() == 7


@pytest.mark.parametrize(
    "body",
    [
        '{"choice": "maybe"}',
        "[]",
        "{",
        json.dumps({"choice": "no", "exposure_ms": "nan"}),
        '{"choice": "no", "frame_ms": NaN}',
    ],
)
def test_a_malformed_answer_is_refused(client, body):
    rater = rating.join(an_open_study())
    assert client.post(reverse("rate-answer", args=[rater.token, 1]), body, "application/json").status_code == 400
    assert not Answer.objects.exists()


def test_opening_the_link_uses_nothing_up_and_reopening_it_resumes(client):
    link = reverse("study-entry", args=[an_open_study().link])
    assert (client.get(link).status_code, Rater.objects.count()) == (200, 0)
    assert (
        client.post(link).url == client.get(link).url == client.post(link).url == Rater.objects.get().get_absolute_url()
    )


def test_a_preview_is_for_signed_in_people_only(client, researcher):
    url = researcher.post(reverse("study-preview", args=[an_open_study().pk])).url
    assert [browser.get(f"{url}step/").status_code for browser in (researcher, client)] == [200, 404]


def test_only_an_admin_exports_or_deletes_peoples_answers(researcher, admin):
    study = an_open_study()
    answer_all(rating.join(study))
    assert researcher.get(reverse("report", args=[study.pk])).status_code == 200
    for name in ("report-archive", "report-answers", "study-delete"):
        assert [browser.get(reverse(name, args=[study.pk])).status_code for browser in (researcher, admin)] == [
            403,
            200,
        ]


def test_an_oversized_request_is_refused_before_it_is_read(client, researcher):
    response = researcher.post(reverse("dataset-new"), CONTENT_LENGTH=str(6 * 2**30))
    assert (response.status_code, "5 GB" in response.text) == (413, True)
    assert client.post(reverse("sign-in"), CONTENT_LENGTH="999999").status_code == 413
