import json
import logging

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile as Upload
from django.core.management import call_command

from evalsite.http import logs
from oracle.core.imaging.images import encode_png
from studies.models import Study
from tests.support.api import call, get, made
from tests.support.files import png
from tests.support.rows import a_dataset, a_drawn_run, a_model, a_rater, an_open_study, fill

pytestmark = pytest.mark.django_db


@pytest.mark.slow
def test_the_schema_is_valid_and_has_no_gaps(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    assert "/api/v1/studies/{id}/raters/{number}/overrule/" in (tmp_path / "schema.yaml").read_text()


def test_every_error_has_one_shape(researcher, client):
    def post(body, kind="application/json", **options):
        return researcher.post("/api/v1/workbenches/", body, kind, **options)

    replies = [
        post({"depth": "deep", "colour": 1}),
        post({"dataset": 99}),
        post("[1]"),
        post("{"),
        post('{"name": "\\u0000"}'),
        post("[" * 100_000),
        post("x", "text/plain"),
        post("x" * 3_000_000),
        post("", CONTENT_LENGTH=str(6 * 2**30)),
        client.get("/api/v1/runs/"),
        researcher.get("/api/v1/audit/"),
        researcher.get("/api/v1/runs/7/"),
        researcher.get("/api/v2/"),
        researcher.get("/api/v1/runs/?job__state=sleepy"),
        researcher.get("/api/v1/attacks/?workbench=2"),
        researcher.post("/api/v1/runs"),
        researcher.delete("/api/v1/runs/"),
    ]
    assert [each.status_code for each in replies] == [400] * 6 + [415, 400, 413, 401, 403, 404, 404, 400, 400, 400, 405]
    assert {tuple(each.json()) for each in replies} == {("code", "detail", "fields")}
    assert [list(each.json()["fields"]) for each in replies[:2]] == [["colour"], ["dataset"]]


def test_lists_are_paged_filtered_and_searched(researcher):
    for name in ("Cats", "Dogs", "More cats"):
        made(researcher, "image-sets/", {"uploads": Upload("a.png", png(0)), "name": name}, files=True)
    page = get(researcher, "image-sets/?limit=2")
    assert ([each["name"] for each in page["results"]], page["count"]) == (["More cats", "Dogs"], 3)
    assert [each["name"] for each in researcher.get(page["next"]).json()["results"]] == ["Cats"]
    assert [get(researcher, f"image-sets/?{query}")["count"] for query in ("search=cat", "job__state=failed")] == [2, 0]


@pytest.mark.parametrize(
    "query", ["studies/?simulated=maybe", "audit/?action=made", "jobs/?kind=x", "runs/?limit=abc", "runs/?offset=-3"]
)
def test_a_filter_with_an_impossible_value_is_refused(admin, query):
    assert get(admin, query, status=400)["code"] == "invalid"


def test_every_filter_in_the_schema_is_known_to_its_list_and_a_design_shows_its_settings(admin):
    schema = json.loads(admin.get("/api/v1/schema.json").content)
    searched = [
        path
        for path, methods in schema["paths"].items()
        if any(each["name"] == "search" for each in methods.get("get", {}).get("parameters", ()))
    ]
    assert (len(searched) > 10, {admin.get(path, {"search": "a"}).status_code for path in searched}) == (True, {200})
    assert "exposure_ms" in schema["components"]["schemas"]["Design"]["properties"]["task"]["properties"]


def test_a_pair_has_its_missing_and_new_concepts(researcher):
    pair, (before, after) = a_drawn_run(1).pairs.get(), np.zeros((2, 32, 32), bool)
    before[2:6, 10:20] = after[20:30, 1:4] = True
    pair.mask, pair.mutated_mask = encode_png(before), encode_png(after)
    pair.save()
    found = get(researcher, f"runs/{pair.run_id}/pairs/{pair.number}/")
    boxes = [[each["box"] for each in found[f"{kind}_concepts"]] for kind in ("missing", "new")]
    assert boxes == [[[10, 2, 20, 6]], [[1, 20, 4, 30]]]


@pytest.mark.slow
def test_a_run_takes_the_forms_defaults_and_is_filtered_compared_and_judged_again(researcher):
    body = {"dataset": a_dataset().pk, "model": f"stored:{a_model().pk}", "mutations": ["blur", "shear"]}
    first, second = (made(researcher, "runs/", body) for _ in range(2))
    url = f"runs/{first['id']}/"
    assert (first["settings"]["explanation"]["recipe"], first["settings"]["threshold"]) == ("regions", 0.4)
    assert [each["mutation"] for each in get(researcher, f"{url}pairs/?mutation=shear")["results"]] == ["shear"] * 4
    assert get(researcher, f"runs/compare/?run={first['id']}&run={second['id']}")["shared_pairs"] == 8
    call(researcher, "post", f"{url}threshold/", {"threshold": 1})
    assert get(researcher, f"{url}report/")["threshold"] == 1
    assert get(researcher, f"{url}pairs/1/overlap.jpg")["Content-Type"] == "image/jpeg"


def test_a_study_is_designed_opened_amended_and_paid_and_its_answers_are_not_erased_by_accident(researcher, admin):
    design = {"sample": {"pairs": 10}, "task": {"block_size": 5, "practice_trials": 0}, "checks": {"repeat": 1}}
    body = {"runs": [a_drawn_run().pk], "design": design}
    assert list(
        call(researcher, "post", "studies/", body | {"design": {"task": {"block_size": 0}}}, status=400)["fields"]
    ) == ["task.block_size"]
    url = f"studies/{made(researcher, 'studies/', body)['id']}/"
    changed = call(
        researcher, "patch", url, {"name": "Mine", "design": {"wording": {"title": "Hello"}, "sample": {"pairs": 12}}}
    )
    assert (changed["name"], changed["pairs"], changed["design"]["task"]["block_size"]) == ("Mine", 12, 5)
    assert "Hello" in researcher.get(call(researcher, "post", f"{url}open/")["link"]).text
    assert "fixed when" in call(researcher, "patch", url, {"design": {"sample": {"pairs": 9}}}, status=400)["detail"]
    call(researcher, "patch", url, {"design": {"task": {"raters_per_pair": 2}}})
    [invitation] = call(researcher, "post", f"{url}invitations/", {"count": 1})["results"]
    call(researcher, "delete", f"{url}invitations/{invitation['id']}/")
    fill(Study.objects.get())
    assert [get(researcher, f"{url}progress/")[key] for key in ("needed", "counted")] == [24, 24]
    call(researcher, "post", f"{url}raters/1/terms/", {"bonus": 1.25})
    assert call(researcher, "post", f"{url}raters/1/terms/", {"own_cap": 3})["bonus"] == "1.25"
    assert call(researcher, "post", f"{url}raters/1/overrule/", {"verdict": "exclude", "reason": "Asked to"})[
        "excluded"
    ]
    assert get(researcher, f"{url}raters/?only=excluded")["count"] == 1
    assert b"1.25" in get(admin, f"{url}pay/table/").getvalue()
    call(researcher, "delete", f"{url}?erase_answers=true", status=403)
    assert "erase_answers" in call(admin, "delete", url, status=400)["detail"]
    assert "used by the study" in call(admin, "delete", f"runs/{body['runs'][0]}/", status=400)["detail"]
    call(admin, "delete", f"{url}?erase_answers=true")
    assert not Study.objects.exists()


def test_ratings_are_read_again_with_one_option_changed(researcher):
    file = Upload("r.csv", b"item,who,label\n1,a,yes\n1,b,no\n2,a,no\n2,b,no\n")
    url = f"rating-sets/{made(researcher, 'rating-sets/', {'file': file, 'rater': 'who'}, files=True)['id']}/"
    assert call(researcher, "patch", url, {"categories": "no, maybe, yes"})["options"]["rater"] == "who"


def test_probes_need_no_sign_in_and_no_known_host_and_readiness_fails_without_the_files(client, settings, tmp_path):
    assert [client.get(path, headers={"Host": "10.0.0.9"}).status_code for path in ("/health/", "/ready/")] == [
        200,
        200,
    ]
    settings.MEDIA_ROOT = tmp_path / "unmounted" / "files"
    assert (client.get("/ready/").status_code, client.get("/ready/").json()["storage"]) == (503, False)


def test_a_failure_is_logged_under_the_id_that_its_page_shows_and_without_the_raters_token(client, caplog, monkeypatch):
    rater = a_rater(an_open_study())
    monkeypatch.setattr("studies.rating.actions.current_step", lambda rater: 1 / 0)
    caplog.handler.setFormatter(logs.Formatter("[{tag}] {message}", style="{"))
    caplog.set_level(logging.INFO, "sightjury")
    client.raise_request_exception = False
    response = client.get(f"{rater.get_absolute_url()}step/")
    tag = f"request {response['X-Request-ID']}"
    assert (response.status_code, tag in response.text) == (500, True)
    assert f"[{tag}] Internal Server Error: /rate/[hidden]/step/" in caplog.text
    assert f"[{tag}] GET '/rate/[hidden]/step/' 500" in caplog.text
    assert rater.token not in caplog.text


@pytest.mark.parametrize(
    "line",
    [
        "/join/s3cret/",
        "/join/invited/s3cret/",
        "/invited/s3cret/",
        "Bearer sj_s3cret",
        "?a=1&prolific_token=s3cret",
        "redis://:s3cret@host/0",
        "amqp://me:a@s3cret@host",
    ],
)
def test_no_credential_reaches_the_log(line):
    assert "s3cret" not in logs.without_secrets(f"It failed at {line} again.")


def test_the_reference_page_leads_back_to_the_site(researcher):
    page = researcher.get("/api/v1/", headers={"Accept": "text/html"}).text
    assert '<a href="/">← Back to Sightjury</a>' in page
    assert 'href="/team/tokens/"' in page
