"""What Python source says about itself, without being run: its imports, its names, its header."""

import ast
import builtins
import re
import sys
import tomllib
import warnings
from collections import Counter
from collections.abc import Iterator

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from harness.errors import BadInput
from harness.spec.model import OLDEST_MINOR
from harness.spec.requirements import parse_pypi

HEADER = re.compile(r"^# /// script[ \t]*\n((?:#(?: .*)?\n)+?)# ///[ \t]*$", re.MULTILINE)
BUILT_IN = frozenset({*dir(builtins), "__file__", "exit", "quit"})
_IMPORTERS = ("import_module", "__import__", "importorskip")
_WORK = (ast.Call, ast.ClassDef, ast.BinOp, ast.Subscript, ast.Delete)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def parse_or_error(source: str | bytes, minor: int | None = None) -> ast.Module | SyntaxError:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, feature_version=(3, minor) if minor else None)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxError(str(error))


def parse(source: str | bytes, minor: int | None = None) -> ast.Module:
    """Empty if it does not parse: it may be written for a newer Python than ours, so the run decides."""
    tree = parse_or_error(source, minor)
    return tree if isinstance(tree, ast.Module) else ast.Module([], [])


def top_level(module: str) -> str:
    return module.partition(".")[0]


def is_third_party(module: str) -> bool:
    return top_level(module) not in {*sys.stdlib_module_names, "__main__"}


def called_name(node: ast.AST) -> str:
    """The last part of what a call calls: `join` for os.path.join(...). Empty for any other node."""
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def imported_by(node: ast.AST) -> list[str]:
    """The modules that one node imports by their absolute names, in a statement or through importlib."""
    match node:
        case ast.Import(names):
            return [alias.name for alias in names]
        case ast.ImportFrom(str(module), level=0):
            return [module]
        case ast.Call(args=[ast.Constant(str(module)), *_]) if called_name(node) in _IMPORTERS:
            return [module] if top_level(module).isidentifier() else []
    return []


def imports_by_computed_name(tree: ast.Module) -> bool:
    return any(called_name(node) in _IMPORTERS and not imported_by(node) for node in ast.walk(tree))


def first_imports(tree: ast.Module) -> list[str]:
    """The imports that come before any other statement. Later ones may depend on what was done by then."""
    modules: list[str] = []
    for node in tree.body[1 if ast.get_docstring(tree) else 0 :]:
        if not imported_by(node):
            break
        modules += imported_by(node)
    return list(dict.fromkeys(modules))


def import_lines(tree: ast.Module) -> set[int]:
    """The lines that hold import statements and no other."""
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
    imports = {node for node in statements if isinstance(node, ast.Import | ast.ImportFrom)}
    shared = {node.lineno for node in statements if node not in imports and not hasattr(node, "body")}
    return {line for node in imports for line in range(node.lineno, (node.end_lineno or 0) + 1)} - shared


def running_nodes(tree: ast.AST) -> Iterator[ast.AST]:
    """Every node but those under `if TYPE_CHECKING:`."""
    waiting = [tree]
    while waiting:
        yield (node := waiting.pop())
        is_typing = isinstance(node, ast.If) and "TYPE_CHECKING" in (
            getattr(node.test, "id", None),
            getattr(node.test, "attr", None),
        )
        waiting += getattr(node, "orelse", []) if is_typing else ast.iter_child_nodes(node)


def bound_names(tree: ast.AST) -> set[str]:
    """The names that it defines, in any scope."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                names.add(name)
            case ast.alias(name, alias):
                names.add(alias or top_level(name))
            case _ if isinstance(defined := getattr(node, "name", None), str):
                names.add(defined)
    return names


def used_names(tree: ast.AST) -> set[str]:
    return {
        node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }


def free_names(tree: ast.Module) -> set[str]:
    """The names that it uses and does not define."""
    return used_names(tree) - bound_names(tree) - BUILT_IN


def unused_definitions(tree: ast.Module) -> list[ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef]:
    """Its functions and classes that nothing else in it mentions."""
    uses = Counter(name for statement in tree.body for name in used_names(statement))
    definitions = [node for node in tree.body if isinstance(node, (*_FUNCTIONS, ast.ClassDef))]
    return [one for one in definitions if uses[one.name] == (one.name in used_names(one))]


def only_defines(tree: ast.Module) -> bool:
    """Whether running it does no work besides its imports. A decorator or a base class may do some."""
    for node in tree.body:
        is_plain_class = isinstance(node, ast.ClassDef) and not (node.bases or node.keywords)
        if isinstance(node, _FUNCTIONS) or is_plain_class:
            if getattr(node, "decorator_list", None):
                return False
        elif any(isinstance(inner, _WORK) for inner in ast.walk(node)):
            return False
    return True


def python_for_syntax(source: bytes) -> str:
    """A specifier that rules out the Pythons which cannot parse the source."""
    minors = range(OLDEST_MINOR, sys.version_info.minor + 1)
    oldest = next((minor for minor in minors if parse(source, minor).body), OLDEST_MINOR)
    return f">=3.{oldest}" if oldest > OLDEST_MINOR else ""


def script_header(source: bytes, file: str) -> tuple[tuple[str, ...], SpecifierSet]:
    """The dependencies and the Pythons that a PEP 723 header declares."""
    text = "\n".join(source.decode("utf-8-sig", errors="replace").splitlines())
    block = HEADER.search(text)
    try:
        table = tomllib.loads("\n".join(line[2:] for line in block[1].split("\n"))) if block else {}
        dependencies, python = table.get("dependencies", []), table.get("requires-python", "")
        if not isinstance(dependencies, list) or not all(isinstance(x, str) for x in [*dependencies, python]):
            raise BadInput("`dependencies` must be a list of strings, and `requires-python` a string")
        return tuple(map(parse_pypi, dependencies)), SpecifierSet(python)
    except (tomllib.TOMLDecodeError, InvalidSpecifier, BadInput) as error:
        raise BadInput(
            f"The `# /// script` header of {file} is not valid: {str(error).splitlines()[0]}",
            'Write it as in `# dependencies = ["numpy<2"]`.',
        ) from error


def with_replaced(source: str, node: ast.expr | ast.stmt, text: str) -> str:
    """The source with other text in the place of one of its nodes."""
    # Columns count bytes.
    lines = source.encode().split(b"\n")
    before = [*lines[: node.lineno - 1], lines[node.lineno - 1][: node.col_offset]]
    last = (node.end_lineno or node.lineno) - 1
    after = [lines[last][node.end_col_offset :], *lines[last + 1 :]]
    return b"\n".join(before).decode() + text + b"\n".join(after).decode()
