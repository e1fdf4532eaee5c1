"""A user's script: what it declares and imports, and the case that stands for it."""

import ast
import re
import sys
import tomllib
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec import Struct
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from harness.errors import BadInput
from harness.spec import bounds
from harness.spec.model import CASE_FOLDER, MIB, OLDEST_MINOR, Case, Limits, Variant
from harness.spec.requirements import parse_pypi

_HEADER = re.compile(r"^# /// script[ \t]*\n((?:#(?: .*)?\n)+?)# ///[ \t]*$", re.MULTILINE)


class Script(Struct, frozen=True, kw_only=True):
    file: str
    files: dict[str, bytes]  # itself, the modules beside it that it imports, and those given with --file
    arguments: tuple[str, ...] = ()
    limits: Limits = Limits()
    dependencies: tuple[str, ...] = ()  # of its PEP 723 header
    requires_python: str = ""  # of that header, and of its syntax
    first_imports: tuple[str, ...] = ()  # third-party modules that it imports before doing anything else
    imported_names: frozenset[str] = frozenset()  # of all its top-level modules, normalized as on PyPI
    import_lines: frozenset[int] = frozenset()

    @property
    def name(self) -> str:
        return name_from(Path(self.file).stem) or "script"

    def case(self, packages: Sequence[str], variants: Sequence[Variant]) -> Case:
        return Case(name=self.name, files=self.files, variants=tuple(variants), packages=tuple(packages))

    @property
    def variant(self) -> Variant:
        command = ("python", f"{CASE_FOLDER}/{self.file}", *self.arguments)
        return Variant(name="default", command=command, limits=self.limits)


def name_from(text: str) -> str:
    """As much of the text as can be the name of a case or an environment."""
    words = re.findall(r"[A-Za-z0-9]+(?:[._-][A-Za-z0-9]+)*", text)
    return "-".join(words)[: bounds.NAME_CHARACTERS].rstrip("._-")


def is_third_party(module: str) -> bool:
    return module.partition(".")[0] not in sys.stdlib_module_names


def read_script(path: Path, extra_files: Sequence[Path] = (), packages: Collection[str] = ()) -> Script:
    """A module beside it that is named like one of `packages` is left out, since it would shadow that."""
    source = _read(path)
    if b"\0" in source:
        raise BadInput(
            f"{path} is not a Python script in UTF-8.", "Name the reproducer first, then packages."
        )
    files = {path.name: source} | {file.name: _read(file) for file in extra_files}
    waiting = [source]
    while waiting:
        for module in (name for node in ast.walk(_parse(waiting.pop())) for name in _imported(node)):
            beside = path.with_name(f"{module.partition('.')[0]}.py")
            if (
                beside.name not in files
                and canonicalize_name(beside.stem) not in packages
                and beside.is_file()
            ):
                files[beside.name] = _read(beside)
                waiting.append(files[beside.name])
    tree = _parse(source)
    dependencies, requires_python = _header(source, path)
    minors = range(OLDEST_MINOR, sys.version_info.minor + 1)
    oldest = next((minor for minor in minors if _parse(source, minor).body), OLDEST_MINOR)
    return Script(
        file=path.name,
        files=files,
        dependencies=dependencies,
        requires_python=str(requires_python & (f">=3.{oldest}" if oldest > OLDEST_MINOR else "")),
        first_imports=tuple(
            module
            for module in _first_imports(tree)
            if is_third_party(module) and f"{module.partition('.')[0]}.py" not in files
        ),
        imported_names=frozenset(
            canonicalize_name(module.partition(".")[0])
            for node in ast.walk(tree)
            for module in filter(is_third_party, _imported(node))
        ),
        import_lines=frozenset(
            line
            for node in ast.walk(tree)
            if isinstance(node, ast.Import | ast.ImportFrom)
            for line in range(node.lineno, (node.end_lineno or node.lineno) + 1)
        ),
    )


def _read(path: Path) -> bytes:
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


def _parse(source: bytes, minor: int | None = None) -> ast.Module:
    """Empty if it does not parse: it may be written for a newer Python than ours, so the run decides."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, feature_version=(3, minor) if minor else None)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def _imported(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    return [node.module] if isinstance(node, ast.ImportFrom) and node.module and not node.level else []


def _first_imports(tree: ast.Module) -> list[str]:
    """Later ones may depend on what the script has done by then."""
    modules: list[str] = []
    for node in tree.body[1 if ast.get_docstring(tree) else 0 :]:
        if not _imported(node):
            break
        modules += _imported(node)
    return list(dict.fromkeys(modules))


def _header(source: bytes, path: Path) -> tuple[tuple[str, ...], SpecifierSet]:
    text = "\n".join(source.decode("utf-8-sig", errors="replace").splitlines())
    block = _HEADER.search(text)
    try:
        table = tomllib.loads("\n".join(line[2:] for line in block[1].split("\n"))) if block else {}
        dependencies, python = table.get("dependencies", []), table.get("requires-python", "")
        if not isinstance(dependencies, list) or not all(isinstance(x, str) for x in [*dependencies, python]):
            raise BadInput("`dependencies` must be a list of strings, and `requires-python` a string")
        return tuple(map(parse_pypi, dependencies)), SpecifierSet(python)
    except (tomllib.TOMLDecodeError, InvalidSpecifier, BadInput) as error:
        raise BadInput(
            f"The `# /// script` header of {path} is not valid: {str(error).splitlines()[0]}",
            'Write it as in `# dependencies = ["numpy<2"]`.',
        ) from error
