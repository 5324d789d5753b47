"""An old import path gives the same object as the new one, whichever a program imports first."""

import pickle
import subprocess
import sys
from pkgutil import resolve_name

import pytest

import oracle.core
from oracle.core.runs.plan import ImageTask
from oracle.forwarding import FORWARDED


def test_every_old_name_is_the_new_object():
    assert [old for old, new in FORWARDED.items() if resolve_name(old) is not resolve_name(new)] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "program",
    [
        "from studies.design.checks import Rule; assert Rule.__name__ == 'ExclusionRule'",
        "from oracle.core.document import *; assert Table.__name__ == 'ReportTable'",
        "import oracle.core.run_folder; assert oracle.core.records.Verdict",
        "from oracle.core import plan; assert plan.__spec__.name == 'oracle.core.runs.plan'",
    ],
)
def test_a_released_program_runs_in_a_fresh_interpreter_without_django_or_torch(program):
    check = "; import sys; assert not {'django', 'torch'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-W", "error", "-c", program + check], check=True)


def test_an_object_that_was_pickled_under_its_old_name_loads():
    old = pickle.dumps(ImageTask(3, ()), protocol=0).replace(
        b"oracle.core.runs.plan\nImageTask", b"oracle.core.plan\nTask"
    )
    assert b"ImageTask" not in old
    assert pickle.loads(old) == ImageTask(3, ())


def test_a_name_that_never_existed_is_still_an_error():
    assert not hasattr(oracle.core, "nothing")
    with pytest.raises(ModuleNotFoundError):
        resolve_name("oracle.core.nothing:name")
