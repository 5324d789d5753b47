"""Project scope fails closed."""

import threading

import pytest
from django.apps import apps
from django.db import transaction
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import path

from evalsite.teams.projects import create_project
from oracle.models import Job
from oracle.platform import scope
from oracle.platform.routes import for_accounts, for_members
from tests.support.commands import run

SCOPED = [model for model in apps.get_models() if isinstance(model._default_manager, scope.ScopedManager)]


def kinds():
    return " ".join(Job.objects.values_list("kind", flat=True))


def forgetful(request):
    return HttpResponse(kinds())


forgetful.login_required = False
urlpatterns = [
    for_members("stream/", lambda request: StreamingHttpResponse(kinds() for _ in range(3)), "stream"),
    for_accounts("account/", forgetful, "account"),
    path("open/", forgetful),
]


@pytest.fixture
def two_projects(project):
    Job.objects.create(kind="ours", project=project)
    Job.objects.create(kind="theirs", project=create_project("Other"))


@pytest.mark.parametrize("model", SCOPED)
def test_with_no_project_entered_every_kind_of_query_raises(db, model):
    queries = list, lambda rows: rows.count(), lambda rows: rows.update(project=1), lambda rows: rows.delete()
    with scope.using(scope.NOWHERE):
        for query in queries:
            with pytest.raises(scope.NoScopeError), transaction.atomic():
                query(model.objects.all())


def test_with_no_project_entered_nothing_is_made_and_nothing_is_allowed(project):
    with scope.using(scope.NOWHERE):
        assert not scope.current().may(scope.Role.RESEARCHER)
        with pytest.raises(scope.NoScopeError):
            Job.objects.create(kind="run")


def test_a_new_thread_starts_with_no_project():
    found = []
    thread = threading.Thread(target=lambda: found.append(scope.current()))
    thread.start()
    thread.join()
    assert found == [scope.NOWHERE]


@pytest.mark.urls(__name__)
@pytest.mark.parametrize("address", ["/open/", "/account/"])
def test_a_route_that_enters_no_project_cannot_read_any(researcher, two_projects, address, settings):
    settings.DEBUG_PROPAGATE_EXCEPTIONS = True
    with pytest.raises(scope.NoScopeError):
        researcher.get(address)


@pytest.mark.urls(__name__)
@pytest.mark.parametrize("later", [scope.NOWHERE, scope.EVERYWHERE])
def test_a_streamed_download_keeps_its_scope_to_the_end_and_does_not_leak_it(researcher, two_projects, later):
    response = researcher.get("/stream/")
    with scope.using(later):
        assert [(part, scope.current()) for part in response] == [(b"ours", later)] * 3


def test_djangos_own_commands_see_every_project(two_projects, settings):
    with scope.using(scope.NOWHERE):
        dumped = run("manage", "--data-dir", settings.DATA_DIR, "dumpdata", "oracle.job").stdout
    assert ("ours" in dumped, "theirs" in dumped) == (True, True)
