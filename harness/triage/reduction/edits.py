"""Changes to a syntax tree, and what can be told about the result without running it."""

import ast
import math
import subprocess
import symtable
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from ruff import find_ruff_bin  # type: ignore[import-untyped]

from harness.search.reproducers import sources

# By node of one tree, what takes its place: a node, several statements, or nothing. Edits of one tree can be
# applied together, since the nodes that a replacement reuses are edited in their turn.
Edit = Mapping[Any, ast.AST | Sequence[ast.AST] | None]
# Where a node stood in the text that was last run. Edited trees keep it, and new nodes have none.
Position = tuple[object, ...]
Node = TypeVar("Node", bound=ast.AST)

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
LINE_LENGTH = 100
_INERT = (ast.Constant, ast.Name, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.UnaryOp, ast.Expr, ast.Pass)


def position_of(node: ast.AST) -> Position:
    return (type(node), *(getattr(node, name, None) for name in node._attributes))


def nodes_in(tree: ast.AST, kind: type[Node]) -> Iterator[Node]:
    """Those of one kind, each before the nodes inside it, in the order of the source."""
    if isinstance(tree, kind):
        yield tree
    for child in ast.iter_child_nodes(tree):
        yield from nodes_in(child, kind)


def parents_in(tree: ast.AST) -> dict[ast.AST, ast.AST]:
    return {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}


def new_statements(source: str) -> list[ast.stmt]:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        vars(node)["lineno"] = 0
    return tree.body


def new_expression(source: str) -> ast.expr:
    return next(nodes_in(new_statements(f"({source})")[0], ast.expr))


def assignment(target: ast.expr | str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(target, ast.Store()) if isinstance(target, str) else target], value, lineno=0)


def edited(tree: Node, edit: Edit) -> Node:
    """A copy of the tree with the edit made."""
    entered: set[ast.AST] = set()

    def copies(node: object) -> list[object]:
        if not isinstance(node, ast.AST):
            return [node]
        if node in edit and node not in entered:
            entered.add(node)
            new = edit[node]
            made = [
                copy for one in ([new] if isinstance(new, ast.AST) else new or ()) for copy in copies(one)
            ]
            entered.remove(node)
            return made
        copy = type(node).__new__(type(node))
        vars(copy).update(vars(node))
        for name, value in ast.iter_fields(node):
            is_list = isinstance(value, list)
            values = [one for item in (value if is_list else [value]) for one in copies(item)]
            if is_list and name == "body" and not values and not isinstance(node, ast.Module):
                values = [ast.Pass()]
            if isinstance(value, ast.expr) and not values and name not in ("annotation", "returns"):
                values = [ast.Constant(None)]  # one edit has moved here what another deletes
            setattr(copy, name, values if is_list else next(iter(values), None))
        return [copy]

    [result] = copies(tree)
    assert isinstance(result, type(tree))
    return result


def uses_in(tree: ast.AST) -> Counter[str]:
    """How often each name is read or deleted."""
    return Counter(node.id for node in nodes_in(tree, ast.Name) if not isinstance(node.ctx, ast.Store))


def is_inert(node: ast.AST) -> bool:
    """Whether evaluating it runs no code of any package."""
    return all(isinstance(one, _INERT) for one in ast.walk(node) if isinstance(one, ast.expr | ast.stmt))


def swept(tree: ast.Module, kept: Collection[Position], is_bold: bool) -> ast.Module:
    """Without what nothing uses any more. A bold sweep also removes the calls whose results are not used."""
    while edit := dict.fromkeys(one for one in _unused(tree, is_bold) if position_of(one) not in kept):
        tree = edited(tree, edit)
    return tree


def _unused(tree: ast.Module, is_bold: bool) -> Iterator[ast.AST]:
    uses, parents = uses_in(tree), parents_in(tree)
    for node in nodes_in(tree, ast.stmt):
        parent = parents[node]
        match node:
            case ast.Pass():
                is_unused = getattr(parent, "body", None) != [node] or parent is tree
            case ast.Expr(value):
                is_unused = is_inert(value)
            case ast.Assign([ast.Name(name)], value) if not isinstance(parent, ast.ClassDef):
                is_unused = not uses[name] and (is_bold or is_inert(value))
            case ast.FunctionDef() | ast.ClassDef() if not isinstance(parent, ast.ClassDef):
                is_plain = not node.decorator_list and not node.name.lower().startswith("test")
                is_unused = is_plain and uses[node.name] == uses_in(node)[node.name]
                is_unused &= is_bold or not getattr(node, "bases", None)
            case ast.Global(names):
                is_unused = parent is tree or not any(uses[name] for name in names)
            case ast.If() | ast.For() | ast.While():
                is_unused = all(isinstance(one, ast.Pass) for one in (*node.body, *node.orelse))
            case ast.Import() | ast.ImportFrom():
                # Importing a package can be half of a crash, so only an attempt may remove that.
                is_standard = not any(map(sources.is_third_party, sources.imported_by(node)))
                idle = [one for one in node.names if not uses[bound_by(one)] and one.name != "*"]
                is_unused = (
                    is_standard and idle == node.names and "__future__" not in sources.imported_by(node)
                )
                yield from idle if is_standard and idle != node.names else ()
            case _:
                is_unused = False
        if is_unused:
            yield node


def bound_by(alias: ast.alias) -> str:
    return alias.asname or sources.top_level(alias.name)


def cost_of(source: str) -> int:
    """How much there is to read. Lines count for much, and definitions for more."""
    lines = [line.strip() for line in source.split("\n") if line.strip()]
    definitions = sum(line.startswith(("def ", "class ", "async def ")) for line in lines)
    return sum(len(line) + 25 * math.ceil(len(line) / LINE_LENGTH) for line in lines) + 60 * definitions


def undefined_in(source: str) -> set[str] | None:
    """The global names that it reads and never defines. None if it does not compile."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "", "exec", dont_inherit=True)
            scopes = [module := symtable.symtable(source, "", "exec")]
    except (SyntaxError, ValueError):
        return None
    read, defined = set(), set()
    for scope in scopes:
        scopes += scope.get_children()
        for symbol in scope.get_symbols():
            is_global = scope is module or symbol.is_global()
            if is_global and (symbol.is_assigned() or symbol.is_imported()):
                defined.add(symbol.get_name())
            elif is_global and symbol.is_referenced():
                read.add(symbol.get_name())
    return read - defined - sources.BUILT_IN


def own_attributes(tree: ast.AST) -> set[str]:
    """The attributes that it assigns, and the methods of its classes."""
    methods = (one for owner in nodes_in(tree, ast.ClassDef) for one in owner.body)
    stored = {node.attr for node in nodes_in(tree, ast.Attribute) if isinstance(node.ctx, ast.Store)}
    return stored | {one.name for one in methods if isinstance(one, FUNCTIONS)}


def formatted(source: str) -> str:
    """As ruff lays it out, in syntax that every Python here reads."""
    options = ("--isolated", "--no-cache", "--target-version=py37", f"--line-length={LINE_LENGTH}")
    done = subprocess.run(
        [find_ruff_bin(), "format", *options, "-"], input=source.encode(), capture_output=True
    )
    return done.stdout.decode() if done.returncode == 0 else source + "\n"
