"""Each kind of process loads only the libraries that it needs."""

import pytest

from tests.support.commands import python


def loaded_after(code, **variables):
    result = python(
        f"import sys\n{code}\nprint(*{{'django', 'torch'}} & set(sys.modules), file=sys.stderr)", **variables
    )
    assert result.returncode == 0, result.stderr
    return result.stderr.split()


@pytest.mark.slow
def test_the_web_process_shows_a_run_without_the_libraries_that_only_reports_need(tmp_path):
    code = """
import sys, evalsite.wsgi
from oracle.core.estimate import clustered_share
clustered_share([1, 2], [3, 3])
print(*{"pandas", "statsmodels", "scipy.stats", "scipy.optimize", "reportlab", "openpyxl"} & set(sys.modules))
"""
    result = python(code, SIGHTJURY_DATA_DIR=str(tmp_path), DJANGO_SETTINGS_MODULE="evalsite.settings")
    assert (result.returncode, result.stdout.split()) == (0, [])


def test_help_loads_neither_django_nor_torch():
    assert loaded_after("from evalsite.cli import main; main(['--help'], standalone_mode=False)") == []


@pytest.mark.slow
def test_the_web_process_never_loads_torch(tmp_path):
    code = """
import evalsite.wsgi, evalsite.urls, oracle.platform.jobs.tasks
from django.core.files.base import ContentFile
from django.core.management import call_command
from oracle.inputs.image_sets import create_dataset
from oracle.runs.start import RunSettings, start_run
from oracle.platform import scope
scope.enter(scope.EVERYWHERE)
call_command("migrate", verbosity=0)
call_command("makemigrations", "--check", verbosity=0)
dataset = create_dataset(name="a", files=[ContentFile(b"", "a")], user=None)
dataset.size = 1
start_run(name="a", dataset=dataset, model="resnet18", settings=RunSettings(("blur",)))
"""
    assert loaded_after(code, SIGHTJURY_DATA_DIR=str(tmp_path)) == ["django"]
    assert len(list(tmp_path.glob("broker/*.msg"))) == 2
