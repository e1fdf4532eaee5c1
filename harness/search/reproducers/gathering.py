"""Collects the files that come along with a reproducer."""

import ast
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.errors import BadInput
from harness.search.reproducers import sources
from harness.spec import bounds
from harness.spec.folders import read_case_files
from harness.spec.model import MIB


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(bounds.CASE_BYTES + 1)
    except OSError as error:
        raise BadInput(
            f"Cannot read {path}: {error.strerror}.", "Name the reproducer first, then its packages."
        ) from error
    if len(content) > bounds.CASE_BYTES:
        raise BadInput(f"{path} is over the limit of {bounds.CASE_BYTES // MIB} MiB.", "Make it smaller.")
    return content


def _modules_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """What an import would find there. A project's checkout or a folder of data is no namespace package."""
    for path in folder.iterdir():
        if path.suffix in (".py", ".so") or (path / "__init__.py").is_file():
            yield sources.top_level(path.name), path
        elif path.name.isidentifier() and path.is_dir():
            is_project = any((path / name).exists() for name in ("pyproject.toml", "setup.py"))
            if not is_project and any(any(path.glob("*/" * depth + "*.py")) for depth in range(3)):
                yield path.name, path


class Gathering:
    """Follows imports from file to file, and keeps the user's modules apart from third-party ones."""

    def __init__(self, base: Path, packages: Collection[str]) -> None:
        self.base = base
        self.files: dict[str, bytes] = {}
        self.modules: set[str] = set()
        # One that is named like a package under test would shadow it.
        self.local = {
            name: path for name, path in _modules_in(base) if canonicalize_name(name) not in packages
        }

    def add(self, name: str, content: bytes) -> None:
        if name in self.files:
            return
        self.files[name] = content
        tree = sources.parse(content if name.endswith(".py") else "")
        wanted = set(self.local) if sources.imports_by_computed_name(tree) else set()
        for node in ast.walk(tree):
            imported = set(map(sources.top_level, sources.imported_by(node)))
            self.modules |= set(filter(sources.is_third_party, imported - self.local.keys()))
            wanted |= imported
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                wanted |= set(re.findall(r"(?:\bimport |\bfrom |-m |^)(\w+)", node.value))
        for path in (self.local[module] for module in sorted(wanted & self.local.keys())):
            if path.is_dir():
                for inner, data in read_case_files(path.resolve(), path.resolve())[0].items():
                    self.add(f"{path.name}/{inner}", data)
            else:
                self.add(path.name, read_file(path))
