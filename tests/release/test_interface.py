"""The first promise: a program written against a release keeps working."""

from importlib import import_module

import pytest

from evalsite.config import variables
from tests.release import interface
from tests.release.comparing import differences


def test_every_python_name_is_still_there_and_takes_the_same_calls(release):
    broken = []
    for module, names in release.interface("python").items():
        imported = import_module(module)
        for name, released in names.items():
            try:
                current = interface.describe(imported, name)
            except AttributeError:
                current = "missing"
            if not interface.accepts_same_calls(released, current):
                broken.append(f"{module}.{name} is {current}, and was {released}")
    assert broken == []


def test_every_command_and_flag_is_still_there_and_nothing_new_is_required(release):
    released, current = release.interface("commands"), interface.commands()
    assert released.keys() - current.keys() == set()
    required = (entry for entry, kind in current.items() if kind == "required")
    in_released_commands = (entry for entry in required if entry.split(" -")[0].split(" argument")[0] in released)
    assert [entry for entry in in_released_commands if released.get(entry) != "required"] == []


def test_every_route_is_still_there(release):
    assert release.interface("routes").keys() - interface.routes().keys() == set()


def test_every_api_operation_keeps_its_parameters_fields_and_reply_keys(release):
    current = interface.api()
    lost = {name: set(entries) - set(current.get(name, ())) for name, entries in release.interface("api").items()}
    assert {name: entries for name, entries in lost.items() if entries} == {}


def test_every_setting_is_still_read(release, monkeypatch):
    for name in [*release.interface("variables"), "MISSPELT"]:
        monkeypatch.setenv(f"SIGHTJURY_{name}", "")
    assert variables.unknown() == ["SIGHTJURY_MISSPELT"]


@pytest.mark.parametrize(
    ("current", "is_compatible"),
    [
        ("(a, b=, *, c)", True),
        ("(a, b=, d=, *, c=, e=)", True),
        ("(a, b=, c=)", True),
        ("(b=, a=, *, c)", False),
        ("(a, b, *, c)", False),
        ("(a, *, b=, c)", False),
        ("(a, b=, *, c, e)", False),
        ("(x, b=, *, c)", False),
        ("attribute", False),
    ],
)
def test_the_signature_check_tells_additions_from_breaks(current, is_compatible):
    assert interface.accepts_same_calls("(a, b=, *, c)", current) == is_compatible


def test_the_output_check_tells_additions_from_breaks():
    released = {"rate": {"value": 0.5}, "rows": [1, 2]}
    assert differences(released, {"rate": {"value": 0.5, "ci": None}, "rows": [1, 2.0], "new": 1}) == []
    assert len(differences(released, {"rate": {"value": 0.6}, "rows": [1]})) == 2
    assert differences(released, {"rate": {"value": 0.6}, "rows": [1]}, values=False) == []
    assert len(differences(released, {"rate": 0.5}, values=False)) == 2
