"""`--help` says in full what each command and option is for."""

import click

from evalsite.cli import main
from tests.support.commands import run


def commands(command=main, path=()):
    yield path, command
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from commands(command.get_command(None, name), (*path, name))


def test_no_summary_of_a_command_is_cut_short():
    groups = [path for path, command in commands() if isinstance(command, click.Group)]
    assert ("study", "prolific") in groups
    listed = [line for path in groups for line in run(*path, "--help").stdout.partition("Commands:")[2].splitlines()]
    assert [line for line in listed if line.endswith("...")] == []
    assert "Find hidden defects: pairs with the same label but different decisions." in " ".join(
        " ".join(listed).split()
    )


def test_every_option_is_explained():
    options = [
        (path, each) for path, command in commands() for each in command.params if isinstance(each, click.Option)
    ]
    assert [(path, each.name) for path, each in options if not each.hidden and (each.help or "[")[0] == "["] == []
