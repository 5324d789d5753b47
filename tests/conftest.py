import os
from collections import Counter
from functools import cache
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.test import Client
from hypothesis import settings

from evalsite.serving.startup import loading_for_good
from oracle.core.errors import InputError
from oracle.core.model_spec import ModelSpec
from oracle.models.projects import Membership, Project, current_project
from oracle.platform import scope

pytest_plugins = ["tests.support.background", "tests.support.live_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Tests set up and inspect every project. Requests and jobs replace this scope with their own.
scope.enter(scope.EVERYWHERE)

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with loading_for_good():
        return (yield)


def pytest_collection_modifyitems(items):
    """Start with the long files, so that parallel workers finish together."""
    slow = Counter(item.path for item in items if item.get_closest_marker("slow"))
    items.sort(key=lambda item: (not item.get_closest_marker("live"), -slow[item.path]))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Under CI a skip is a failure. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the outside data in ../shared/data is not here")
    return SHARED


@pytest.fixture(scope="session")
def pretrained():
    from oracle.engine.models.loading import load_classifier

    @cache
    def load(name):
        try:
            return load_classifier(ModelSpec(name))
        except InputError as error:
            if "could not be downloaded" not in str(error):
                raise
            pytest.skip(f"the model hub cannot be reached for {name}")

    return load


@pytest.fixture(autouse=True)
def _own_files(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "stored"


@pytest.fixture
def project(db):
    return Project.objects.get(pk=current_project())


@pytest.fixture
def reader(project):
    return signed_in("reader", project, "reader")


@pytest.fixture
def researcher(project):
    return signed_in("researcher", project, "researcher")


@pytest.fixture
def admin(project):
    return signed_in("admin", project, "admin")


def signed_in(name, project, role):
    client = Client()
    client.user = User.objects.create_user(name)
    client.member = Membership.objects.create(project=project, user=client.user, role=role)
    client.force_login(client.user, "django.contrib.auth.backends.ModelBackend")
    return client
