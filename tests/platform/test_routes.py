"""Every route, walked by everyone who must not get through it, and by those who must."""

import re
from collections import Counter

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile as Upload
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import URLResolver, get_resolver, path
from matplotlib.figure import Figure

from evalsite.teams import projects, tokens
from oracle.core.reporting.drawing import MEDIA_TYPES, render
from oracle.core.runs.quota import Quota
from oracle.models import AuditEntry, Project
from oracle.platform import scope
from tests.conftest import signed_in
from tests.support.api import call, get, made
from tests.support.everything import SECRET, everything
from tests.support.published_schema import assert_as_published
from tests.support.rows import a_queued_run, an_open_study, fill, finished

pytestmark = pytest.mark.django_db

# What each route's number names, and the least role for reading and for writing. A route that is not here fails.
R, W, A, ANY, OPEN = "reader", "researcher", "admin", "account", "open"
ROUTES = {
    (None, OPEN, OPEN): """sign-in team-join study-entry invitation rate rate-step rate-begin rate-break rate-closing
        rate-unfit rate-withdraw rate-answer rate-exposure rate-void rate-pictures rate-screening rate-example""",
    (None, ANY, ANY): "sign-out password projects api-docs api-schema api-projects-list",
    (None, R, R): "tokens api-tokens-list",
    (None, R, W): """home datasets models evaluations benches runs run-compare calibrations studies api-image-sets-list
        run-compare-file api-runs-compare-file
        api-tables-list api-models-list api-models-train api-jobs-list api-runs-list api-runs-upload api-runs-compare
        api-calibrations-list api-evaluations-list api-evaluations-upload api-workbenches-list api-attacks-list
        api-experiments-list api-pair-sets-list api-pair-sets-from-attacks api-rating-sets-list api-studies-list""",
    (None, W, W): """dataset-new model-upload model-train evaluation-new attacks-new table-new bench-new run-new
        run-import pair-set-new study-new study-upload rating-set-new""",
    (None, R, A): "team api-members-list",
    (None, A, A): "audit audit-file api-invitations-list api-audit-list prolific-token api-prolific-token",
    ("project", R, A): "api-projects-detail",
    ("project", A, A): "project-rename project-delete",
    ("member", R, A): "api-members-detail",
    ("member", A, A): "member member-remove",
    ("team invitation", A, A): "team-withdraw api-invitations-detail",
    ("token", R, R): "token-revoke api-tokens-detail",
    ("dataset", R, W): "dataset api-image-sets-detail api-image-sets-images api-image-sets-preview",
    ("dataset", W, W): "dataset-delete dataset-rename dataset-reading",
    ("image", R, W): "image-preview",
    ("model", R, W): "model model-weights hardening-file api-models-detail api-models-weights api-models-file",
    ("model", W, W): "model-delete model-rename model-reading",
    ("table", R, W): "table api-tables-detail api-tables-train",
    ("table", W, W): "table-delete table-rename table-reading",
    (
        "evaluation",
        R,
        W,
    ): "evaluation evaluation-file api-evaluations-detail api-evaluations-file api-evaluations-harden",
    ("evaluation", W, W): "evaluation-delete evaluation-rename pair-set-from-attacks",
    ("bench", R, W): """bench api-workbenches-detail api-workbenches-rows api-workbenches-image api-workbenches-exact
        api-workbenches-warm-up api-workbenches-attack api-workbenches-experiment""",
    ("bench", W, W): "bench-delete bench-rename experiment-new",
    ("launch", R, W): """api-attacks-detail api-attacks-results api-attacks-result api-attacks-picture api-attacks-table
        api-attacks-measures api-attacks-score""",
    ("launch", W, W): "attack-rename",
    ("experiment", R, W): "experiment experiment-file api-experiments-detail api-experiments-file",
    ("experiment", W, W): "experiment-delete experiment-rename",
    (
        "run",
        R,
        W,
    ): """run run-table api-runs-detail api-runs-report api-runs-threshold api-runs-pairs api-runs-pair
        api-runs-table api-runs-picture api-runs-confirm run-report run-report-file api-runs-diagnosis api-runs-file
        api-runs-annotate api-runs-repair""",
    ("run", W, W): "run-threshold run-confirm run-delete run-rename run-repair",
    ("pair", R, W): "pair pair-picture",
    ("calibration", R, W): "calibration-file api-calibrations-detail api-calibrations-file",
    ("calibration", W, W): "calibration-delete",
    ("job", R, W): "job api-jobs-detail api-jobs-cancel api-jobs-resume",
    ("job", W, W): "job-cancel job-resume",
    ("pair set", R, W): "pair-set api-pair-sets-detail api-pair-sets-pairs",
    ("pair set", W, W): "pair-set-delete pair-set-rename pair-set-reading",
    ("outside pair", R, W): "pair-set-picture",
    ("rating set", R, W): "rating-set api-rating-sets-detail api-rating-sets-report api-rating-sets-calibrate",
    ("rating set", W, W): "rating-set-delete rating-set-rename rating-set-calibration",
    ("rating set", A, A): "rating-set-file api-rating-sets-file",
    ("item", R, W): "study-item-picture",
    ("invitation", W, W): "invitation-revoke",
    ("study", R, W): """study study-design study-file study-plan study-curve study-log study-raters study-rater report
        api-studies-detail api-studies-open api-studies-pause api-studies-close api-studies-copy api-studies-simulate
        api-studies-preview api-studies-plan api-studies-progress api-studies-design api-studies-log api-studies-raters
        api-studies-rater study-wording-file api-studies-checklist api-studies-wording api-studies-reword
        api-studies-use-as-objects
        api-studies-overrule api-studies-terms api-studies-revoke api-studies-report api-studies-calibrate""",
    ("study", W, W): """study-edit study-replace study-wording study-amend study-copy study-open study-pause study-close
        study-simulate study-recruiting study-invitations study-preview report-calibration api-studies-invitations
        study-wording-upload study-screening study-closing study-conditions study-gold study-objects
        study-rename
        study-preregistration api-studies-preregistration study-ledger study-prolific prolific-draft prolific-sync
        api-studies-ledger api-studies-prolific api-studies-prolific-draft api-studies-prolific-sync""",
    ("study", W, A): "api-studies-batches",
    ("study", A, A): """study-delete study-pay report-file api-studies-file api-studies-pay study-take-list study-batch
        study-batch-list prolific-publish prolific-budget prolific-pay prolific-demographics prolific-decide
        api-studies-batch-list api-studies-settle api-studies-prolific-publish api-studies-prolific-budget
        api-studies-prolific-pay api-studies-prolific-decide api-studies-prolific-demographics""",
}
KNOWN = {name: rule for rule, names in ROUTES.items() for name in names.split()}
WRITES = ("post", "patch", "put", "delete")


def routes(resolver=None, start="/"):
    for entry in (resolver or get_resolver()).url_patterns:
        route = start + str(entry.pattern)
        yield from routes(entry, route) if isinstance(entry, URLResolver) else [(entry.name, route)]


def addresses(things):
    for name, route in routes():
        kind, to_read, to_write = KNOWN[name]
        if to_read == OPEN:
            continue
        word = "table" if "pay" in name else "image" if name == "pair-set-picture" else "original"
        values = {"pk": kind and things[kind].pk, "position": things["launch"].images[0], "name": word, "view": word}
        values |= {"name": "report", "ending": "html"} if "ending" in route else {}
        url = re.sub(r"<\w+:(\w+)>", lambda found, values=values: str(values.get(found[1], 1)), route)
        yield name, url, kind, to_read, to_write


def with_token(client):
    return Client(headers={"Authorization": f"Bearer {tokens.issue(client.member, 'test')[1]}"})


@pytest.fixture
def blank_charts(monkeypatch):
    """Drawing takes half of a walk through the routes, so only the test of who gets through draws charts."""
    blank = {kind: render(Figure, kind) for kind in MEDIA_TYPES}
    monkeypatch.setattr("oracle.core.reporting.document.render", lambda draw, kind: blank[kind])


def test_no_route_is_unknown():
    assert {name for name, _ in routes()} == set(KNOWN)


@pytest.mark.slow
def test_every_reply_of_the_api_is_as_its_schema_says(admin, blank_charts):
    things, checked = everything(admin), set()
    for name, url, *_ in addresses(things):
        if name.startswith("api-") and name not in ("api-docs", "api-schema"):
            reply = admin.get(url)
            if reply.status_code == 200 and reply["Content-Type"] == "application/json":
                assert_as_published("get", reply)
                checked.add(name)
    assert {"api-workbenches-rows", "api-workbenches-exact", "api-studies-plan", "api-studies-report"} < checked

    # The parts that only some replies have. `get` holds them against the schema too.
    run, other = finished(a_queued_run(pairs=8, quota=Quota(2))), an_open_study()
    fill(other)
    call(admin, "post", f"runs/{run.pk}/threshold/", {"calibration": things["calibration"].pk})
    assert {"quota", "calibrated_defect_rate"} < get(admin, f"runs/{run.pk}/report/").keys()
    assert "comparison" in get(admin, f"studies/{things['study'].pk}/report/?beside={other.pk}")
    assert get(admin, f"attacks/{things['launch'].pk}/measures/?positive=1")["cases"]["NNN"] is not None
    assert "/rate/" in made(admin, f"studies/{other.pk}/preview/")["link"]


@pytest.mark.slow
def test_an_outsider_a_reader_and_a_rater_get_nothing_that_is_not_theirs(admin, reader, researcher):
    things = everything(admin)
    outsider = signed_in("outsider", Project.objects.create(name="Other"), "admin")
    rater = Client(headers={"Authorization": f"Bearer {things['rater'].token}"})
    rater.cookies["rater"] = rater.cookies["sessionid"] = things["rater"].token
    outsiders, readers = [outsider, with_token(outsider)], [reader, with_token(reader)]
    entries, reached = (
        AuditEntry.objects.filter(project=admin.member.project).exclude(action="download").count(),
        Counter(),
    )

    for name, url, kind, to_read, to_write in addresses(things):
        is_api = url.startswith("/api/")
        for method in ("get", *WRITES):
            refused = getattr(rater, method)(url)
            assert (refused.status_code, refused.get("Location", "")[:9]) == (
                (401, "") if is_api else (302, "/sign-in/")
            ), url
        for stranger in outsiders[: 1 + is_api]:
            if kind:
                assert {getattr(stranger, method)(url).status_code for method in ("get", *WRITES)} == {404}, url
            elif to_read != ANY:
                assert stranger.get(f"{url}?project={admin.member.project_id}").status_code == 404, url
                asked = f"{url}?like=1&model=1&dataset=1&run=1&run=2&pair_set=1&search={SECRET}"
                assert SECRET not in stranger.get(asked).getvalue().decode().replace(f"search={SECRET}", ""), url
        for role, members in ((R, readers), (W, [researcher])):
            for member in members[: 1 + is_api]:
                if to_read not in (role, R, ANY):
                    assert member.get(url).status_code == 403, url
                elif role == R:
                    reached[name] += member.get(url).status_code == 200
                if to_write not in (role, R, ANY) and (role == R or to_write == A):
                    assert {getattr(member, method)(url).status_code for method in WRITES} == {403}, url
        if not is_api:  # a token is no sign-in
            assert readers[1].get(url).status_code == 302

    assert AuditEntry.objects.filter(project=admin.member.project).exclude(action="download").count() == entries
    assert len(+reached) > 90  # so the refusals above are not those of addresses that lead nowhere
    assert reader.post(f"/team/tokens/{things['token'].pk}/revoke/").status_code == 404


@pytest.mark.slow
def test_no_field_of_a_request_can_name_another_projects_objects(admin):
    theirs = everything(admin)
    outsider = signed_in("outsider", Project.objects.create(name="Other"), "admin")
    with scope.inside(outsider.member.project_id):
        own = everything(outsider, "own")
    ids = {name: getattr(thing, "pk", None) for name, thing in theirs.items()}
    stored, design = f"stored:{ids['model']}", f"runs: ['#{ids['run']}']".encode()
    for url, body in [
        ("runs/", {"dataset": ids["dataset"], "model": "resnet18.a1_in1k"}),
        ("runs/", {"dataset": own["dataset"].pk, "model": stored}),
        ("runs/", {"dataset": own["dataset"].pk, "model": "resnet18.a1_in1k", "styles": ids["dataset"]}),
        (f"runs/{own['run'].pk}/threshold/", {"calibration": ids["calibration"]}),
        ("models/train/", {"dataset": ids["dataset"]}),
        ("evaluations/", {"source": f"images:{ids['dataset']}", "model": "resnet18.a1_in1k"}),
        ("evaluations/", {"source": f"images:{own['dataset'].pk}", "model": stored}),
        ("workbenches/", {"dataset": ids["dataset"]}),
        ("workbenches/", {"dataset": own["dataset"].pk, "kind": "network", "network": stored}),
        (f"workbenches/{own['bench'].pk}/experiment/", {"others": [ids["bench"]]}),
        ("pair-sets/from-attacks/", {"attack": ids["launch"]}),
        ("pair-sets/from-attacks/", {"evaluation": ids["evaluation"]}),
        ("studies/", {"runs": [ids["run"]]}),
        ("studies/", {"pair_sets": [ids["pair set"]]}),
        ("studies/", {"file": Upload("a.yaml", design)}),
        (f"studies/{own['study'].pk}/calibrate/?beside={ids['study']}", {}),
    ]:
        response = outsider.post(f"/api/v1/{url}", body)
        assert (response.status_code in (400, 404), SECRET in response.text) == (True, False), (url, body)
    get(outsider, f"runs/compare/?run={ids['run']}&run={own['run'].pk}", status=404)
    call(outsider, "delete", f"studies/{own['study'].pk}/invitations/{ids['invitation']}/", status=404)
    assert SECRET not in outsider.get(f"/studies/{own['study'].pk}/report/").text


@pytest.mark.slow
def test_a_reader_is_offered_no_link_or_button_that_they_may_not_use(admin, reader, blank_charts):
    things = everything(admin)
    pages = [url for _, url, _, to_read, _ in addresses(things) if to_read == R and not url.startswith("/api/")]
    links, tokens_seen = set(), (things["study"].link, things["rater"].token, things["invitation"].token)
    for url in pages:
        response = reader.get(url)
        if response.get("Content-Type", "").startswith("text/html") and not response.streaming:
            assert not any(token in response.text for token in tokens_seen), url
            assert "formaction" not in response.text, url
            links |= set(re.findall(r'<a [^>]*href="(/[^"#]*)"', response.text))
    assert len(links) > 25
    assert {link: reader.get(link).status_code for link in links} == dict.fromkeys(links, 200)


@pytest.mark.slow
def test_no_page_makes_more_queries_as_its_data_grows(admin, blank_charts):
    def counts(things):
        found = {}
        for name, url, *_ in addresses(things):
            admin.get(url).getvalue()  # so that both sides find the caches warm
            with CaptureQueriesContext(connection) as queries:
                admin.get(url).getvalue()
            found[name] = len(queries)
        return found

    admin.get(f"/runs/{everything(admin)['run'].pk}/pairs.csv")  # so that the audit log is not empty
    small = counts(everything(admin, size=2))
    for number in range(3):
        projects.set_role(
            admin.member.project, signed_in(f"member{number}", admin.member.project, "reader").user, "researcher"
        )
    everything(admin)
    large = counts(everything(admin, size=4))
    assert {name: (small[name], count) for name, count in large.items() if count > small[name]} == {}


urlpatterns = [path("forgotten/", lambda request: 1 / 0), path("", lambda request: None, name="home")]


@pytest.mark.urls(__name__)
def test_a_route_that_names_no_rule_is_closed_even_to_an_admin(admin):
    assert admin.get("/forgotten/").status_code == 403
