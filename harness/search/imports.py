"""What a reproducer asks of its environment: the modules it starts with, and what a run finds missing."""

import ast
import re

from msgspec.structs import replace

from harness.environments.import_names import shared_namespaces
from harness.environments.shared_libraries import missing_soname
from harness.search.reproducers import Reproducer
from harness.search.reproducers.sources import imported_by, is_third_party, parse, top_level
from harness.spec.model import Environment
from harness.verdicts.results import Cell

_MISSING_MODULE = re.compile(r"No module named '([\w.]+)'")


def first_imports(reproducer: Reproducer) -> list[str]:
    """The modules that it imports first. `from google import protobuf` counts as `google.protobuf`."""
    plain = _plain_imports(reproducer)
    return [
        name
        for module in reproducer.first_imports
        for name in (_within(module, plain) if module in shared_namespaces() else []) or [module]
    ]


def with_missing(reproducer: Reproducer, environment: Environment, cell: Cell) -> Environment | None:
    """The environment with the module or shared library for want of which a run stopped, if that is new."""
    # Without attempts it was the lock that failed, and locking has already added all that it could.
    message = cell.exception.message if cell.exception and cell.attempts else ""
    if (soname := missing_soname(message)) and soname not in environment.libraries:
        return replace(environment, libraries=(*environment.libraries, soname))
    missing = _MISSING_MODULE.search(message)
    if not missing or not _may_be_fetched(missing[1], reproducer):
        return None
    # The imports that follow would be missed next, at the price of one run each.
    plain = _plain_imports(reproducer)
    wanted = plain if _within(missing[1], plain) else [missing[1]]
    imports = tuple(dict.fromkeys([*environment.imports, *wanted]))
    return None if imports == environment.imports else replace(environment, imports=imports)


def _plain_imports(reproducer: Reproducer) -> list[str]:
    """The third-party modules that its main file imports outside any function, condition or `try`."""
    modules = []
    for node in parse(reproducer.files.get(reproducer.file, b"")).body:
        if isinstance(node, ast.ImportFrom) and not node.level and node.module in shared_namespaces():
            modules += [f"{node.module}.{alias.name}" for alias in node.names if alias.name != "*"]
        else:
            modules += imported_by(node)
    return [module for module in modules if _may_be_fetched(module, reproducer)]


def _within(package: str, modules: list[str]) -> list[str]:
    return [module for module in modules if f"{module}.".startswith(f"{package}.")]


def _may_be_fetched(module: str, reproducer: Reproducer) -> bool:
    return is_third_party(module) and top_level(module) not in reproducer.local_modules
