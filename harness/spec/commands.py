"""A case's commands. One that cannot start would read as `error` in every cell, so it is refused here."""

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence
from typing import NamedTuple

from harness.errors import BadInput
from harness.spec.model import BUILD_FOLDER, CASE_FOLDER, WORKING_FOLDER
from harness.text import quoted, suggest

_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""", re.DOTALL)
_SHELL_SYNTAX = re.compile(r"[|&;<>`\n]+|\$[\w{(]")
_TYPOGRAPHY = re.compile(r"[\xa0\u2013\u2014\u2018\u2019\u201c\u201d]")
_CASE_PATH = re.compile(r"(?:-[\w-]+=?)?\{case\}/(.*)", re.DOTALL)


def split_command(text: str) -> tuple[str, ...]:
    # shlex keeps the newline of a continued line.
    text = _QUOTED.sub(lambda part: "" if part[0] == "\\\n" else part[0], text).strip()
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise BadInput(
            f"cannot split {quoted(text)} into words: {error}", "Close the quote, or write a list of words."
        ) from None
    unquoted = _QUOTED.sub("", text)
    if pasted := _TYPOGRAPHY.search(unquoted):
        raise BadInput(
            f"the command holds {pasted[0]!a}, which only looks like a space, a quote or a dash",
            "Type it again, or put quotes around a word that is meant as it is.",
        )
    if syntax := _SHELL_SYNTAX.search(unquoted):
        raise BadInput(
            f"commands run without a shell, so {quoted(syntax[0])} would have no effect",
            "Write sh -c '...' for a shell, or put quotes around a word that is meant as it is.",
        )
    return tuple(words)


def fill_folders(text: str) -> str:
    return text.replace("{case}", CASE_FOLDER).replace("{build}", BUILD_FOLDER)


class CaseFiles(NamedTuple):
    """The files that a case's commands may name."""

    names: Collection[str]
    executables: Collection[str]
    copied: bool  # whether the working folder starts as a copy of them

    def has(self, path: str) -> bool:
        """Whether it is one of the files, or a folder with some of them."""
        path = posixpath.normpath(path)
        return path == "." or path in self.names or any(name.startswith(f"{path}/") for name in self.names)

    def default_command(self) -> tuple[str, ...]:
        """What runs the only script or, if there is no Python file, the only notebook or shell script."""
        scripts = [name for name in self.names if name.endswith(".py")]
        found = scripts or [name for name in self.names if name.endswith((".ipynb", ".sh"))]
        if len(found) != 1:
            raise BadInput(
                f"`run` is missing, and the case has {len(scripts) or 'no'} .py files to stand for it",
                "Say what to run, as in `run: repro.py` or `run: sh {case}/repro.sh`.",
            )
        return self.command(found)

    def command(self, words: Sequence[str]) -> tuple[str, ...]:
        """Gives a script its interpreter, checks the files named, and fills in the folders."""
        if not words or not (program := words[0]):
            raise BadInput("the command is empty", "Name a script or a program.")
        if re.match(r"\w+=", program):
            raise BadInput(f"{quoted(program)} is not a program", "Set it under `variables`.")
        own = posixpath.normpath(program.removeprefix("{case}/"))
        if self.copied and program.startswith("./") and own in self.executables:
            return self.arguments(words)
        if own.endswith(".py") and not own.startswith(("/", "{build}/")):
            self._check(own)
            words = ["python", f"{WORKING_FOLDER if self.copied else '{case}'}/{own}", *words[1:]]
        elif len(words) == 1 and own not in self.names and self.has(program):
            return (f"{own}/",)
        elif is_reproducer(target := program.removeprefix("./"), self.names):
            self._check(target)
            return target, *self._replace(copied=True).arguments(words[1:])
        elif program.startswith("{case}/") and own in self.names and own not in self.executables:
            hint = "Run chmod +x on it, or name its interpreter first."
            raise BadInput(f"{quoted(own)} is not executable", hint)
        return self.arguments(words)

    def arguments(self, words: Sequence[str]) -> tuple[str, ...]:
        for word in words:
            own = posixpath.normpath(word)
            if match := _CASE_PATH.fullmatch(word):
                self._check(match[1])
            elif "." in word and own in self.names and not self.copied and f"{{case}}/{own}" not in words:
                raise BadInput(
                    f"commands start in an empty folder, where there is no {quoted(word)}",
                    f"Write {quoted('{case}/' + own)}, or add `copies-files: true`.",
                )
        return tuple(map(fill_folders, words))

    def _check(self, path: str) -> None:
        # The word may be a whole script for `sh -c`, or a test's id, which only starts with a path.
        if not (self.has(path) or self.has(re.split(r"[\s;:]", path, maxsplit=1)[0])):
            hint = suggest(path, self.names) if self.names else "Put the file beside case.yaml."
            raise BadInput(f"the case has no file {quoted(path)}", hint)


def is_reproducer(word: str, files: Collection[str]) -> bool:
    """Whether a command's first word is no program, but a node id, notebook, report, folder or shell script.

    Such a word stays in the command until `search.cases` reads it, as a one-off question would.
    """
    is_shell_script = word in files and word.endswith((".sh", ".bash"))
    return is_shell_script or bool(re.fullmatch(r"[^/{].*(\.py::.+|\.ipynb|\.md(::\d+)?|/)", word))
