import os
from functools import cache
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.test import Client
from hypothesis import settings

from oracle.core.errors import InputError
from oracle.core.model_spec import ModelSpec

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared" / "data"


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


def _signed_in(name, **role):
    client = Client()
    client.force_login(User.objects.create_user(name, **role))
    return client


@pytest.fixture
def researcher(db):
    return _signed_in("researcher")


@pytest.fixture
def admin(db):
    return _signed_in("admin", is_staff=True)
