from importlib.metadata import version

import pytest
import typer

from harness.cli.application import application
from harness.text import printable

COMMANDS = typer.main.get_command(application()).commands


def test_version(crashmatrix):
    assert crashmatrix("--version").stdout == f"crashmatrix {version('crashmatrix')}\n"


def test_help_imports_nothing_heavy(crashmatrix):
    log = crashmatrix("--help", variables={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"docker", "matplotlib", "pandas", "rattler", "requests", "rich.console", "yaml"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example(name):
    assert f"crashmatrix {name}" in COMMANDS[name].help


def test_the_shell_completes_commands(crashmatrix):
    typed = {"_CRASHMATRIX_COMPLETE": "complete_bash", "COMP_WORDS": "crashmatrix doc", "COMP_CWORD": "1"}
    done = crashmatrix(variables=typed)
    assert done.stdout.split() == ["doctor"]


def test_output_of_a_case_cannot_steer_the_terminal_or_the_workflow():
    assert printable("\x1b[2Jé\n::error::x") == "\\x1b[2Jé\n: :error::x"
