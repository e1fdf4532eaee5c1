"""What a run of pytest needs: its options, its configuration files and its plugins."""

import ast
import os
import re
from collections.abc import Iterable
from pathlib import Path

from harness.search.reproducers import sources
from harness.search.reproducers.gathering import Gathering, read_file

# Each test is named before it starts, even if addopts has -q. Tracebacks are Python's own. What native code
# prints as it dies is not captured, and so not lost.
OPTIONS = ("-vv", "--tb=native", "--capture=sys")
COMMAND = ("python", "-m", "pytest", *OPTIONS)
# The list of tests must survive, since it tells which one crashed and which were skipped.
OUTPUT_BYTES = 128 * 1024

_TEST_FILE = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test)\.py")
_SECTIONS = {
    "pytest.toml": b"",
    "pytest.ini": b"",
    ".pytest.ini": b"",
    "pyproject.toml": b"[tool.pytest",
    "tox.ini": b"[pytest]",
    "setup.cfg": b"[tool:pytest]",
}
# Plugins are used without being imported: through an option, a setting, a mark or a fixture.
_PLUGINS = {
    "pytest-asyncio": r"mark\.asyncio|^asyncio_mode",
    "pytest-benchmark": r"def test\w*\([^)]*\bbenchmark\b",
    "pytest-cov": r"--cov\b",
    "pytest-datadir": r"def test\w*\([^)]*\bshared_datadir\b",
    "pytest-forked": r"mark\.forked|--forked",
    "pytest-mock": r"def \w+\([^)]*\bmocker\b",
    "pytest-qt": r"def \w+\([^)]*\bqtbot\b",
    "pytest-repeat": r"mark\.repeat\b",
    "pytest-rerunfailures": r"--reruns",
    "pytest-timeout": r"mark\.timeout|--timeout|^timeout *=",
    "pytest-xdist": r"(addopts|pytest).*[ \"']-n[ \"',]*(\d|auto|logical)|--numprocesses",
}
_STAND_IN = b'''"""Becomes the installed package of this name, with the tests here as a part of it."""
import importlib.machinery, importlib.util, os, sys

here, parent = os.path.dirname(os.path.abspath(__file__)), __name__.rpartition(".")[0]
places = sys.modules[parent].__path__ if parent else sys.path
others = [place for place in places if os.path.abspath(place) != os.path.dirname(here)]
spec = importlib.machinery.PathFinder.find_spec(__name__, others)
spec.submodule_search_locations.insert(0, here)
sys.modules[__name__] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[__name__])
'''


def is_test_file(name: str) -> bool:
    return bool(_TEST_FILE.fullmatch(name))


def needs_pytest(name: str, tree: ast.Module) -> bool:
    """Whether a file defines tests that it does not call, and has no main program besides a test runner."""
    tests = [
        one
        for one in sources.unused_definitions(tree)
        if one.name.startswith(("test", "Test"))
        or "TestCase" in "".join(map(ast.dump, getattr(one, "bases", ())))
    ]
    guards = [
        ast.unparse(one) for one in tree.body if isinstance(one, ast.If) and "__main__" in ast.dump(one.test)
    ]
    if guards:
        return bool(tests and re.search(r"test\w*\.main\(|run_tests|run_module_suite", guards[-1]))
    return bool(tests) and (
        is_test_file(name) or isinstance(tree.body[-1], ast.FunctionDef | ast.ClassDef | ast.AsyncFunctionDef)
    )


def gather_tests(gathering: Gathering, tests: list[Path], command: str = "") -> list[str]:
    """Adds what pytest reads on its way to these files, and returns the requirements of the run."""
    folders = {one for test in tests for one in test.parents if one.is_relative_to(gathering.base)}
    # pytest imports each file from the first folder above it that is no package.
    roots = [one for one in sorted(folders, reverse=True) if not (one / "__init__.py").exists()]
    settings = ""
    for path in (folder / name for folder in sorted(folders) for name in _SECTIONS):
        if os.path.isfile(path) and (section := _SECTIONS[path.name]) in (content := read_file(path)):
            gathering.take(path)
            own = content[content.index(section) :].decode(errors="replace")
            settings += re.split(r"\n\[(?!tool\.pytest|pytest)", own)[0] + "\n"
            listed = re.findall(r"[\w./-]+", "".join(re.findall(r"^pythonpath *=(.*)", own, re.MULTILINE)))
            roots += [Path(os.path.normpath(path.parent / name)) for name in listed]
    roots += [gathering.base, *(folder / "src" for folder in sorted(folders))]
    gathering.roots = [root for root in dict.fromkeys(roots) if root.is_dir()]
    support = [folder / name for folder in sorted(folders) for name in ("conftest.py", "__init__.py")]
    # By the custom of pytest-datadir, a test file's data is in the folder of the same name.
    for path in filter(os.path.exists, (*support, *(test.with_suffix("") for test in tests))):
        gathering.take(path)
    gathering.follow(*support, *tests)
    _stand_in_for_packages(gathering, [*support, *tests])
    code = [gathering.files.get(gathering.name_of(path), b"") for path in (*support, *tests)]
    return _requirements_for([command, settings, *(source.decode(errors="replace") for source in code)])


def _stand_in_for_packages(gathering: Gathering, paths: list[Path]) -> None:
    """Tests inside a package under test may import it relatively, though its sources have stayed behind."""
    for path in paths:
        if re.search(rb"^\s*from \.", gathering.files.get(gathering.name_of(path), b""), re.MULTILINE):
            for marker in (folder / "__init__.py" for folder in path.parents):
                if marker.is_relative_to(gathering.base) and marker.exists() and gathering.shadows(marker):
                    gathering.add(marker, _STAND_IN)


def _requirements_for(texts: Iterable[str]) -> list[str]:
    """pytest, and the plugins that these settings, tests and commands use."""
    text = "\n".join(texts)
    oldest = re.search(r"^minversion *= *[\"']?(\d+(\.\d+)*)", text, re.MULTILINE)
    required = re.findall(r"pytest-[\w-]+", "".join(re.findall(r"^required_plugins.*", text, re.MULTILINE)))
    used = [plugin for plugin, sign in _PLUGINS.items() if re.search(sign, text, re.MULTILINE)]
    return [f"pytest>={oldest[1]}" if oldest else "pytest", *sorted({*required, *used})]
