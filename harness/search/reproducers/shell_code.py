"""What shell code runs, names and installs, without running it."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from harness.errors import BadInput
from harness.inventory.names import pypi_name
from harness.spec.requirements import parse_pypi

_HERE_DOCUMENT = re.compile(
    r"(<<-?[ \t]*['\"]?(\w+)['\"]?[^\n]*\n)(.*?\n)([ \t]*\2[ \t]*)$", re.DOTALL | re.MULTILINE
)
_TOKEN = re.compile(
    r"#[^\n]*|(?P<end>&&|\|\|?|[;\n()]|&(?!>))|"
    r"(?P<word>(?:'[^']*'|\"(?:\\.|[^\"\\])*\"|\\.|>&|&>|\$\([^()]*\)|[^\s;&|()'\"\\])+)",
    re.DOTALL,
)
_VARIABLE = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_PREFIXES = ("if", "then", "else", "do", "!", "{", "sudo", "env", "export", "exec", "time")
_PYTHON = re.compile(r"(.*/)?i?python[\d.]*t?")
_PIP = r"(\S*python[\d.]* -m |uv )?\S*pip[\d.]*( -\S+)*"
_CONDA = r"(conda|mamba|micromamba)"
_INSTALL = re.compile(rf"({_PIP} install|uv add|(?P<conda>{_CONDA} (install|create)))( |$)")
_SETUP = re.compile(
    rf"({_INSTALL.pattern}|{_PIP} (uninstall|list|freeze|show)|{_CONDA} (activate|list)|uv venv|virtualenv"
    r"|\S*python[\d.]* -m (venv|virtualenv)|(source|\.) \S*activate|deactivate|apt(-get)? )"
)
_OPTIONS_WITH_VALUES = re.compile(
    r"-[cfinpt]|--(.*index-url|index|find-links|(no|only)-binary|trusted-host|target|python|name|channel|prefix)"
)


class Command(NamedTuple):
    """One simple command."""

    words: list[str]  # without the variables before it
    variables: dict[str, str]
    start: int
    end: int

    @property
    def is_python(self) -> bool:
        return bool(self.words and _PYTHON.fullmatch(self.words[0]))

    @property
    def runs_pytest(self) -> bool:
        return not self.sets_up and bool({"pytest", "py.test"} & set(self.words[:6]))

    @property
    def sets_up(self) -> bool:
        """Whether it makes or fills an environment, which crashmatrix does instead."""
        return bool(_SETUP.match(" ".join(self.words)))


def commands_in(code: str) -> Iterator[Command]:
    # Blanked and not removed, so that positions stay right.
    code = _HERE_DOCUMENT.sub(lambda found: found[1] + " " * len(found[3] + found[4]), code)
    command = Command([], {}, 0, 0)
    for token in _TOKEN.finditer(code + "\n"):
        if token["end"]:
            if command.words or command.variables:
                yield command
            command = Command([], {}, 0, 0)
        elif word := _unquoted(token["word"] or ""):
            if command.words:
                command.words.append(word)
            elif variable := _VARIABLE.fullmatch(word):
                command.variables[variable[1]] = variable[2]
            elif word not in _PREFIXES:
                command.words.append(word)
            if command.words:
                command = command._replace(
                    start=command.start if command.end else token.start(), end=token.end()
                )


def _unquoted(word: str) -> str:
    with suppress(ValueError):
        return " ".join(shlex.split(word.replace("\\\n", "")))
    return word


def paths_in(words: Sequence[str]) -> list[str]:
    """The words as paths: without an option or a variable before them, or a test's name after them."""
    return [re.sub(r"^(-[\w-]+=|[<>]+|.*[$][^/]*/)|::.*", "", word) for word in words]


def python_in(code: str) -> list[str]:
    """The Python source of `python -c` and of here-documents."""
    found = [
        argument
        for command in commands_in(code)
        for option, argument in zip(command.words, command.words[1:], strict=False)
        if command.is_python and option == "-c"
    ]
    for document in _HERE_DOCUMENT.finditer(code):
        opening = code[code.rfind("\n", 0, document.start()) + 1 : document.end(1)]
        found += [document[3]] if re.search(r"python|\.py\b", opening) else []
    return found


def modules_run_by(code: str) -> list[str]:
    """The modules after `python -m`."""
    return [
        argument
        for command in commands_in(code)
        for option, argument in zip(command.words[:4], command.words[1:], strict=False)
        if command.is_python and option == "-m" and not command.sets_up
    ]


def installed_by(code: str) -> tuple[list[str], list[str]]:
    """The requirements of its pip and conda commands, and the arguments of those that are no requirements."""
    requirements, others = [], []
    for command in commands_in(code):
        if not (install := _INSTALL.match(" ".join(command.words))):
            continue
        words = command.words[len(install[0].split()) :]
        for before, word in zip(["", *words], words, strict=False):
            if (
                re.match(r"-|\d?>|&>", word)
                or re.fullmatch(r"\d?>+", before)
                or _OPTIONS_WITH_VALUES.fullmatch(before)
            ):
                continue
            if install["conda"] and (name := re.match(r"(?:\S+::)?([\w.-]+)", word)):
                word = pypi_name(name[1]) + re.sub(r"^=([\d.]*\d)(=.*)?$", r"==\1.*", word[name.end() :])
            try:
                if before in ("-r", "-e", "--requirement", "--editable", "--file"):
                    raise BadInput(word)
                requirements.append(parse_pypi(word))
            except BadInput:
                others.append(word)
    return requirements, others


def without_setup(code: str) -> str:
    """With `true` in place of each command that sets up an environment. The lines keep their numbers."""
    for command in reversed(list(commands_in(code))):
        if command.sets_up:
            continued = " \\\n" * code.count("\n", command.start, command.end)
            code = f"{code[: command.start]}true{continued}{code[command.end :]}"
    return code
