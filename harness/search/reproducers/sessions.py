"""Turns what was typed into IPython or Python's prompt into a script that plain Python runs."""

import ast
import io
import re
import shlex
import tokenize
from collections.abc import Sequence
from textwrap import dedent, indent
from typing import NamedTuple

from harness.errors import BadInput
from harness.search.reproducers import shell_code, sources

_MAGIC = re.compile(r"(?P<indent>\s*)(?:(?P<target>[\w, ]+?) *= *)?(?P<sign>%+(?=\w)|!+)(?P<rest>.*)")
_WITHOUT_SIGN = re.compile(r"^(\s*)(?=(?:pip3?|conda) install |timeit \w)")
_QUOTES = "\"'"
_HELP = re.compile(r"\s*(\?+[\w.]+|[\w.]+\?+)\s*")
_OPTIONS = re.compile(r"^(?:-(?:[nrpsf] ?\S+|[oqtc]\b)\s*)*")
# Magics that run the code after them, and those whose cell is no code at all.
_WRAPPERS = ("time", "timeit", "prun", "capture", "memit", "lprun", "snakeviz")
_PROSE = ("markdown", "md", "html", "latex", "svg", "javascript", "js")
_INSTALLERS = ("pip", "pip3", "uv", "conda", "mamba", "micromamba")
_SHELL_ALIASES = ("mkdir", "cp", "mv", "rm", "rmdir", "ls", "cat")
# What IPython provides without an import.
_GIVEN = {
    "display": "def display(*values, **options):\n    print(*map(repr, values))",
    "get_ipython": "from unittest.mock import Mock as get_ipython",
}
_CUSTOMARY = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "plt": "import matplotlib.pyplot as plt",
    "tf": "import tensorflow as tf",
    "pa": "import pyarrow as pa",
    "xr": "import xarray as xr",
    "jnp": "import jax.numpy as jnp",
    **{name: f"import {name}" for name in ("numpy", "pandas", "scipy", "torch", "h5py", "cv2", "jax")},
}


class Entry(NamedTuple):
    """A notebook's cell, or what was typed at one prompt."""

    code: str
    label: str = ""  # "Cell 3", for a comment in the script
    shows_value: bool = True  # a prompt prints the last expression, and printing can be what crashes
    raised: bool = False  # its recorded output is an exception, after which the session went on


class Script(NamedTuple):
    source: str
    shell: str  # the shell commands in it, which may install packages and name files
    notes: tuple[str, ...] = ()


def script_of(entries: Sequence[Entry]) -> Script:
    parts, translator = [], _Translator()
    for entry in entries:
        code = translator.python_of(entry.code)
        code = _showing_value(code) if entry.shows_value else code
        if entry.raised and entry is not entries[-1]:
            code = _going_on_after(code)
        if code.strip():
            parts.append(f"\n# {entry.label}\n{code}" if entry.label else code)
    body = "\n".join(parts).strip("\n") + "\n"
    future = re.compile(r"^from __future__ import .*\n", re.MULTILINE)
    imports = {name: f"import {name}" for name in sorted(translator.modules)} | missing_imports(
        sources.parse(body)
    )
    opening = sorted(imports.values(), key=lambda line: line.startswith("def "))
    source = "".join([*future.findall(body), *(f"{line}\n" for line in opening), future.sub("", body)])
    added = [line for name, line in imports.items() if name in _CUSTOMARY]
    notes = [f"Added `{line}`, which the code takes for granted." for line in added]
    notes += [f"Left out `%{magic}`, which only IPython knows." for magic in sorted(translator.ignored)]
    return Script(source, "\n".join(translator.shell), tuple(notes))


def missing_imports(tree: ast.Module) -> dict[str, str]:
    """By each name that the code uses without defining it, the statement that is commonly meant to."""
    owners = {getattr(node.value, "id", "") for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    known = _CUSTOMARY | {name: f"import {name}" for name in owners if not sources.is_third_party(name)}
    # After `from x import *`, any name may be defined.
    known = _GIVEN if "*" in sources.bound_names(tree) else _GIVEN | known
    return {name: known[name] for name in sorted(sources.free_names(tree)) if name in known}


def without_magics(code: str) -> str:
    """The code as plain Python, line for line."""
    return _Translator().python_of(code)


class _Translator:
    """Rewrites magics and shell escapes, and remembers the shell code and the magics that it drops."""

    def __init__(self) -> None:
        self.shell: list[str] = []
        self.ignored: set[str] = set()
        self.modules: set[str] = set()  # those that the rewritten lines use

    def python_of(self, code: str) -> str:
        # IPython accepts a cell that is indented as a whole.
        code = (dedent(code) if code.lstrip("\n")[:1].isspace() else code).rstrip()
        if cell := re.match(r"\s*%%(\w+)(.*)\n?", code):
            return self._cell_magic(cell[1], cell[2].split(), code[cell.end() :])
        done: list[str] = []
        lines = iter(code.split("\n"))
        for line in lines:
            magic = _MAGIC.fullmatch(_WITHOUT_SIGN.sub(r"\1%", line))
            if (magic or _HELP.fullmatch(line)) and _is_between_statements(done):
                rest = magic["rest"] if magic else ""
                while rest.endswith("\\"):
                    rest = rest[:-1] + next(lines, "")
                statement = self._line_magic(magic["sign"], rest.strip(), magic["target"]) if magic else ""
                margin = magic["indent"] if magic else ""
                line = margin + (statement or "pass") if margin else statement
            done.append(line)
        return _awaited("\n".join(done))

    def _cell_magic(self, name: str, words: list[str], body: str) -> str:
        if name in _WRAPPERS:
            setup = _OPTIONS.sub("", " ".join(words)) if name == "timeit" else ""
            return f"{setup}\n{self.python_of(body)}"
        if name in ("writefile", "file") and words:
            self.shell.append(f"cat > {words[-1]} <<END_OF_CELL\n{body}\nEND_OF_CELL")
            mode, content = "a" if {"-a", "--append"} & set(words) else "w", f"{body}\n"
            return f"with open({words[-1]!r}, {mode!r}) as _file:\n    _file.write({content!r})"
        if name in ("bash", "sh", "shell") or (name == "script" and words[:1] in (["bash"], ["sh"])):
            return self._shell(body, None)
        if name in ("python", "python3"):
            return self._shell(f"python -c {shlex.quote(body)}", None)
        if name.lower() in _PROSE:
            return ""
        raise BadInput(
            f"A cell with %%{name} cannot be run without IPython, and may hold the crash.",
            "Rewrite that cell, or remove it.",
        )

    def _line_magic(self, sign: str, text: str, target: str | None) -> str:
        name, _, rest = text.partition(" ")
        rest, assignment = rest.strip(), f"{target} = " if target else ""
        if sign.startswith("!") or name in (*_INSTALLERS, *_SHELL_ALIASES):
            return self._shell(text, target)
        if name in _WRAPPERS:
            return assignment + _OPTIONS.sub("", rest)
        if name in ("env", "set_env") and (variable := re.fullmatch(r"(\w+)\s*[= ]\s*(.*)", rest)):
            self.modules.add("os")
            return f"os.environ[{variable[1]!r}] = {variable[2]!r}"
        if name == "cd" and rest:
            self.modules.add("os")
            return f"os.chdir({rest.strip(_QUOTES)!r})"
        if name == "run" and (script := re.search(r"\S+\.py\b", rest)):
            self.modules.add("runpy")
            return f"globals().update(runpy.run_path({script[0]!r}, globals(), '__main__'))"
        if name == "run":
            raise BadInput(f"`%{text}` cannot be run without IPython.", "Put that code into the cell.")
        self.ignored.add(name)
        return assignment and f"{assignment}None"

    def _shell(self, code: str, target: str | None) -> str:
        code = re.sub(r"\{sys\.executable\}|\$\{?sys\.executable\}?", "python", code)
        self.shell.append(code)
        if all(command.sets_up for command in shell_code.commands_in(code)):
            return ""
        self.modules.add("subprocess" if target else "os")
        # IPython fills {name} from the cell's variables.
        kept = shell_code.without_setup(code)
        text = f"f{kept!r}" if re.fullmatch(r"([^{}\n$]*\{\w+\})+[^{}\n]*", kept) else repr(kept)
        return f"{target} = subprocess.getoutput({text}).splitlines()" if target else f"os.system({text})"


def _is_between_statements(lines: list[str]) -> bool:
    """False inside a string or brackets, where a line may begin with % or ! and be Python."""
    try:
        list(tokenize.generate_tokens(io.StringIO("\n".join([*lines, ""])).readline))
    except (tokenize.TokenError, SyntaxError):
        return False
    return True


def _awaited(code: str) -> str:
    """A notebook may await outside a function."""
    if "await " not in code:
        return code
    waiting: list[ast.AST] = [sources.parse(code)]
    found = []
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Await):
            found.append(node)
        elif not isinstance(node, ast.AsyncFunctionDef):
            waiting += ast.iter_child_nodes(node)
    for node in sorted(found, key=lambda one: (one.lineno, one.col_offset), reverse=True):
        code = sources.with_replaced(code, node, f"asyncio.run({ast.unparse(node.value)})")
    return code


def _showing_value(code: str) -> str:
    last = sources.parse(code).body[-1:]
    if not last or not isinstance(last[0], ast.Expr) or code.endswith(";"):
        return code
    if sources.called_name(last[0].value) in ("print", "display", "system", "chdir", "show"):
        return code
    shown = ast.get_source_segment(code, last[0]) or ""
    shown = f"({shown})" if isinstance(last[0].value, ast.Tuple) else shown
    return sources.with_replaced(code, last[0], f"print(repr({shown}))")


def _going_on_after(code: str) -> str:
    """Code that did not even parse did nothing."""
    tree = sources.parse(code)
    return (
        f"try:\n{indent(ast.unparse(tree), '    ')}\nexcept Exception as error:\n    print(repr(error))"
        if tree.body
        else ""
    )
