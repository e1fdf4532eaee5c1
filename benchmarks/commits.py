"""The commit that brought a crash, among 300 of a C extension, beside `git bisect run` with `pip install .`.

The history is made here, with about Pillow's share of commits that touch C. The peer uses the machine's gcc.
"""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import CRASHMATRIX, Sample, call, empty_cache, scratch, seconds

_COMMITS, _CULPRIT = 300, 187
_C_FILES, _FUNCTIONS = 16, 40
_GIT = ("git", "-c", "user.name=bench", "-c", "user.email=bench@example.org", "-c", "commit.gpgsign=false")
_SETUP = """\
from glob import glob
from setuptools import Extension, setup
setup(name={name!r}, version="1.0", packages=["demo"], ext_modules=[Extension("demo.core", glob("src/*.c"))])
"""
_MODULE = """\
#include "core.h"
int part7(int *);
static PyObject *run(PyObject *self, PyObject *unused) { return PyLong_FromLong(part7(NULL)); }
static PyMethodDef methods[] = {{"run", run, METH_NOARGS}, {NULL}};
static struct PyModuleDef core = {PyModuleDef_HEAD_INIT, "core", NULL, -1, methods};
PyMODINIT_FUNC PyInit_core(void) { return PyModule_Create(&core); }
"""
_GUARD = "    if (!cell) return 0;\n"


def _function(name: str) -> str:
    return (
        f"double {name}(double *a, double *b, int n) {{\n    double sum = 0;\n"
        "    for (int i = 0; i < n; i++) for (int j = 1; j < n; j++) sum += a[i] * b[j] / j;\n"
        "    for (int i = 0; i < n; i++) a[i] = a[i] * sum + b[i];\n    return sum;\n}\n"
    )


def _make_history(folder: Path, name: str) -> tuple[str, str]:
    """Gives the first commit and the culprit."""

    def commit(additions: dict[str, str]) -> str:
        for path, text in additions.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with (folder / path).open("a") as file:
                file.write(text)
        call(*_GIT, "add", "-A", cwd=folder)
        call(*_GIT, "commit", "-qm", "Change", cwd=folder)
        return call("git", "rev-parse", "HEAD", cwd=folder).strip()

    call("git", "init", "-q", folder)
    files = {
        "setup.py": _SETUP.format(name=name),
        "src/core.h": "#include <Python.h>\n",
        "src/core.c": _MODULE,
    }
    for part in range(_C_FILES):
        entry = f'#include "core.h"\nint part{part}(int *cell) {{\n{_GUARD}    return *cell;\n}}\n'
        files[f"src/part{part}.c"] = entry + "".join(_function(f"f{part}_{n}") for n in range(_FUNCTIONS))
    first = commit(files | {"demo/__init__.py": "", "demo/tools.py": ""})
    chance = random.Random(1)
    for number in range(1, _COMMITS + 1):
        kinds = {
            "src/core.h": f"int declared{number}(void);\n",
            f"src/part{chance.randrange(_C_FILES)}.c": _function(f"g{number}"),
            "demo/tools.py": f"value{number} = {number}\n",
            f"tests/test_{number % 9}.py": f"def test_{number}(): pass\n",
            "docs/changes.rst": f"Change {number}.\n",
        }
        if number == _CULPRIT:
            (folder / "src/part7.c").write_text((folder / "src/part7.c").read_text().replace(_GUARD, ""))
            culprit = commit({})
        else:
            commit(dict(chance.choices(list(kinds.items()), [0.5, 9, 40, 25, 25])))
    return first, culprit


def _ours(folder: Path, name: str) -> float:
    first, culprit = _make_history(folder / name, name)
    python = f"--python={sys.version_info.major}.{sys.version_info.minor}"
    command = (CRASHMATRIX, "bisect", folder / "repro.py", f"--commits={first}..", python, "--json")
    said = []
    took = seconds(lambda: said.append(call(*command, cwd=folder / name)))
    assert json.loads(said[0])["commits"][0]["commit"] == culprit
    return took


def _git_bisect(folder: Path) -> float:
    first, culprit = _make_history(repository := folder / "peer", "peer")
    call(sys.executable, "-m", "venv", folder / "venv")
    python = folder / "venv/bin/python"
    step = f"'{python}' -m pip install -q . || exit 125; '{python}' ../repro.py || exit 1"
    call("git", "bisect", "start", "HEAD", first, cwd=repository)
    took = seconds(lambda: call("git", "bisect", "run", "sh", "-c", step, cwd=repository))
    assert call("git", "rev-parse", "refs/bisect/bad", cwd=repository).strip() == culprit
    return took


def measure(rounds: int) -> Iterator[Sample]:
    """Once, since it is long. The second project has another name, and so shares no compiler output."""
    with scratch() as folder, empty_cache():
        (folder / "repro.py").write_text("import demo.core\ndemo.core.run()\n")
        cold, with_toolchain, peer = _ours(folder, "first"), _ours(folder, "second"), _git_bisect(folder)
    yield Sample("The culprit among 300 commits", with_toolchain, "git bisect run, pip install", peer)
    yield Sample("The same, with every download", cold, "git bisect run, pip install", peer)
