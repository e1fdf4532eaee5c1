"""A case's commands. One that cannot start would read as `error` in every cell, so it is refused here."""

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence

from harness.errors import BadInput
from harness.spec.model import BUILD_FOLDER, CASE_FOLDER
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


def complete_command(
    words: Sequence[str], files: Collection[str], executables: Collection[str]
) -> tuple[str, ...]:
    """Gives a script its interpreter, checks the files named, and fills in the folders."""
    if not words or not words[0]:
        raise BadInput("the command is empty", "Name a script or a program.")
    program = words[0]
    if re.match(r"\w+=", program):
        raise BadInput(f"{quoted(program)} is not a program", "Set it under `variables`.")
    own = posixpath.normpath(program.removeprefix("{case}/"))
    if own.endswith(".py") and not own.startswith(("/", "{build}/")):
        words = ["python", f"{{case}}/{own}", *words[1:]]
    elif program.startswith("{case}/") and own in files and own not in executables:
        raise BadInput(
            f"{quoted(own)} is not executable", "Run chmod +x on it, or name its interpreter first."
        )
    return complete_arguments(words, files)


def complete_arguments(words: Sequence[str], files: Collection[str]) -> tuple[str, ...]:
    for word in words:
        if match := _CASE_PATH.fullmatch(word):
            _check_path(match[1], files)
        elif "." in word and (own := posixpath.normpath(word)) in files and f"{{case}}/{own}" not in words:
            raise BadInput(
                f"commands start in an empty folder, where there is no {quoted(word)}",
                f"Write {quoted('{case}/' + own)}.",
            )
    return tuple(map(fill_folders, words))


def _check_path(path: str, files: Collection[str]) -> None:
    # The word may be a whole script for `sh -c`, or a test's id, which only starts with a path.
    for candidate in map(posixpath.normpath, (path, re.split(r"[\s;:]", path, maxsplit=1)[0])):
        if candidate == "." or candidate in files or any(file.startswith(candidate + "/") for file in files):
            return
    raise BadInput(
        f"the case has no file {quoted(path)}",
        suggest(path, files) if files else "Put the file beside case.yaml.",
    )
