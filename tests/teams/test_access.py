import io
import json
import re
from email import message_from_bytes

import pytest
from django.urls import reverse
from PIL import Image

from oracle.models import Project
from studies.rating import actions
from tests.conftest import signed_in
from tests.support.rows import a_rater, an_open_study, answer_all

pytestmark = pytest.mark.django_db


def test_stored_files_have_no_address(researcher):
    pair = an_open_study().runs[0].pairs.first()
    assert {researcher.get(f"{start}{pair.image}").status_code for start in ("/", "/static/", "/files/")} == {404}


def test_a_rater_gets_only_the_pictures_of_their_own_open_trials(client):
    rater = a_rater(an_open_study())

    def status(number, token=rater.token):
        return client.get(reverse("rate-pictures", args=[token, number])).status_code

    assert [status(1), status(8), status(9), status(1, token="guess")] == [200, 200, 404, 404]
    answer_all(rater, most=1)
    assert status(1) == 404


def test_a_timed_decision_cannot_be_fetched_again_once_shown(client):
    rater = a_rater(an_open_study(exposure_ms=2000))
    actions.start_exposure(rater, 1)
    assert client.get(reverse("rate-pictures", args=[rater.token, 1])).status_code == 404


def test_nothing_that_a_rater_receives_tells_of_the_pair_the_check_or_other_raters(client):
    study = an_open_study()
    answer_all(a_rater(study))
    rater = a_rater(study)
    url = rater.get_absolute_url()
    pages = client.get(url).text + client.get(reverse("study-entry", args=[study.link])).text
    assert not re.search(r"secret-model|a\.png|\bDrawn|\biou\b|R001|identical|disjoint", pages, re.IGNORECASE)
    step, headers = client.get(f"{url}step/").json(), set()
    while step["status"] == "trial":
        number = step["done"] + 1
        trials = [{"number": n, "practice": False, "seen": False, "instruction": None} for n in (number, number + 1)]
        plain = {"status": "trial", "after_void": False, "feedback": None, "ending": "", "more": False}
        plain |= {"unsaved": False}
        assert step == plain | {"trials": trials[: 9 - number], "done": number - 1, "total": 8}
        reply = client.get(f"{url}{number}/pictures/")
        parts = message_from_bytes(
            f"Content-Type: {reply['Content-Type']}\r\n\r\n".encode() + reply.content
        ).get_payload()
        assert [Image.open(io.BytesIO(part.get_payload(decode=True))).info for part in parts] == [{}] * 3
        headers.add((*sorted(reply.headers), *(part.get_filename() for part in parts)))
        step = client.post(f"{url}{number}/answer/", {"response": "yes"}, "application/json").json()
    rater.refresh_from_db()
    assert (len(headers), rater.excluded, step["ending"], step["code"]) == (1, True, "completed", rater.code)


@pytest.mark.parametrize(
    "body",
    [
        '{"response": "maybe"}',
        "[]",
        "{",
        json.dumps({"response": "no", "exposure_ms": "nan"}),
        '{"response": "no", "frame_ms": NaN}',
    ],
)
def test_a_malformed_answer_is_refused(client, body):
    rater = a_rater(an_open_study())
    assert client.post(reverse("rate-answer", args=[rater.token, 1]), body, "application/json").status_code == 400
    assert not rater.trials.filter(state="answered").exists()


def test_a_preview_is_for_members_only(client, researcher):
    url = researcher.post(reverse("study-preview", args=[an_open_study().pk]), {"agree": "yes"}).url
    outsider = signed_in("outsider", Project.objects.create(name="Other"), "admin")
    assert [browser.get(f"{url}step/").status_code for browser in (researcher, client, outsider)] == [200, 404, 404]


def test_only_an_admin_exports_or_deletes_peoples_answers(researcher, admin):
    study = an_open_study()
    answer_all(a_rater(study))
    assert researcher.get(reverse("report", args=[study.pk])).status_code == 200
    for ending in ("report/report.json", "report/answers.csv", "report/data.xlsx", "pay/table/", "delete/"):
        assert [browser.get(f"/studies/{study.pk}/{ending}").status_code for browser in (researcher, admin)] == [
            403,
            200,
        ]


def test_an_oversized_request_is_refused_before_it_is_read(client, researcher):
    response = researcher.post(reverse("dataset-new"), CONTENT_LENGTH=str(6 * 2**30))
    assert (response.status_code, "5 GB" in response.text) == (413, True)
    assert client.post(reverse("sign-in"), CONTENT_LENGTH="999999").status_code == 413
