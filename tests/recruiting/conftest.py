import pytest

from tests.support.prolific import Prolific


@pytest.fixture
def prolific(settings, transactional_db):
    with Prolific() as stand_in:
        for name, value in stand_in.settings.items():
            setattr(settings, name, value)
        yield stand_in
