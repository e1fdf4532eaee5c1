"""Instruments a script to learn what ran, and which values its expressions last had."""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.search.reproducers import sources
from harness.triage.reduction.edits import (
    FUNCTIONS,
    Position,
    edited,
    new_expression,
    new_statements,
    nodes_in,
    position_of,
)

RECORDER = "crashmatrix_recorder"
RECORDER_SOURCE = (Path(__file__).with_name("programs") / "recorder.py").read_bytes()
OUTPUT_BYTES = 8 * 1024 * 1024

_REPORT = re.compile(r"\x1erecorded (\d+) (.*)")
_COMPUTED = (
    ast.Name,
    ast.Attribute,
    ast.Subscript,
    ast.Call,
    ast.BinOp,
    ast.UnaryOp,
    ast.Compare,
    ast.BoolOp,
)
_GATHERED = (ast.IfExp, ast.JoinedStr, ast.ListComp, ast.DictComp, ast.SetComp)
# Any other decorator may compile the function's source, and would not understand the recorder's calls.
_PLAIN_DECORATOR = re.compile(r"property|method$|setter|fixture|mark\.|contextmanager|cache|wraps")
_NOT_EVALUATED = ("annotation", "returns", "decorator_list", "bases", "pattern", "type_params")


class Recording(Struct, frozen=True):
    """What is known of one run of a script."""

    stack: Sequence[Position] = ()  # the statements at which it stopped, innermost first
    kept: frozenset[Position] = frozenset()  # those, and the statements around them
    skipped: frozenset[Position] = frozenset()  # the statements that never ran
    values: dict[Position, str] = {}  # the last value of each expression, as source code


def stopped_at(tree: ast.Module, lines: Sequence[int]) -> Recording:
    """What the lines of the crash's Python stack tell, without any instrument."""
    statements = list(nodes_in(tree, ast.stmt))
    around = [[one for one in statements if one.lineno <= line <= (one.end_lineno or 0)] for line in lines]
    stack = dict.fromkeys(position_of(nested[-1]) for nested in around if nested)
    return Recording(list(stack), frozenset(position_of(one) for nested in around for one in nested))


class Instrumented:
    """A script in which every statement and computed value reports to the recorder."""

    def __init__(self, tree: ast.Module, known: Recording) -> None:
        self._known, self._nodes = known, list(_observable(tree, _compiled_functions(tree)))
        on_stack = {
            inner
            for one in nodes_in(tree, ast.stmt)
            if position_of(one) in known.stack
            for inner in (one, *expressions_of(one))
        }
        on_stack |= {one.target for one in nodes_in(tree, ast.For) if position_of(one) in known.kept}
        edit: dict[ast.AST, ast.AST | list[ast.AST]] = {}
        loops = {one.target: one for one in nodes_in(tree, ast.For)}
        targets: dict[ast.AST, list[ast.stmt]] = {}
        for number, node in enumerate(self._nodes):
            arguments = f"{number}, {node in on_stack}"
            if isinstance(node, ast.stmt):
                edit[node] = [*targets.pop(node, []), *new_statements(f"{RECORDER}.ran({arguments})"), node]
            elif isinstance(node, ast.expr) and (loop := loops.get(node)):
                targets[loop.body[0]] = new_statements(
                    f"{RECORDER}.value({arguments}, ({ast.unparse(node)}))"
                )
            elif isinstance(node, ast.expr):
                edit[node] = ast.Call(
                    new_expression(f"{RECORDER}.value"),
                    [ast.Constant(number), ast.Constant(node in on_stack), node],
                    [],
                )
        body = edited(tree, edit).body
        start = sum("__future__" in sources.imported_by(one) for one in body)
        body.sort(key=lambda one: "__future__" not in sources.imported_by(one))
        self.source = ast.unparse(
            ast.Module([*body[:start], *new_statements(f"import {RECORDER}"), *body[start:]], [])
        )

    def recording(self, stderr: str) -> Recording:
        ran: set[ast.AST] = set()
        values: dict[ast.AST, str] = {}
        for number, source in _REPORT.findall(stderr):
            for node in self._nodes[int(number) : int(number) + 1]:
                if isinstance(node, ast.stmt) and node in ran and position_of(node) in self._known.stack:
                    # What the crash keeps from being computed must not have the value of an earlier turn.
                    values.update(dict.fromkeys(expressions_of(node), "?"))
                ran.add(node)
                values[node] = source
        statements = [node for node in self._nodes if isinstance(node, ast.stmt) and ran]
        return replace(
            self._known,
            skipped=frozenset(position_of(one) for one in statements if one not in ran) - self._known.kept,
            values={position_of(n): text for n, text in values.items() if sources.parse(text).body},
        )


def expressions_of(statement: ast.stmt) -> list[ast.expr]:
    """Its own, and not those of the statements inside it."""
    parts = (one for one in ast.iter_child_nodes(statement) if isinstance(one, ast.expr | ast.withitem))
    return [inner for part in parts for inner in nodes_in(part, ast.expr)]


def _compiled_functions(tree: ast.Module) -> set[str]:
    calls = (
        one for one in nodes_in(tree, ast.Call) if re.search("jit|script|vectorize", ast.unparse(one.func))
    )
    return {one.id for call in calls for one in call.args if isinstance(one, ast.Name)}


def _observable(node: ast.AST, compiled: set[str], is_callee: bool = False) -> Iterator[ast.AST]:
    """The statements, the values and the loop variables that can report without changing the program."""
    is_loaded = isinstance(getattr(node, "ctx", ast.Load()), ast.Load) and not is_callee
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if (isinstance(node, ast.stmt) and not is_docstring) or (
        isinstance(node, _COMPUTED + _GATHERED) and is_loaded
    ):
        yield node
    if isinstance(node, ast.For):
        yield node.target
    if isinstance(node, ast.JoinedStr):
        return
    if isinstance(node, FUNCTIONS):
        decorators = (ast.unparse(getattr(one, "func", one)) for one in node.decorator_list)
        if node.name in compiled or not all(map(_PLAIN_DECORATOR.search, decorators)):
            return
    for name, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and name not in _NOT_EVALUATED:
                yield from _observable(child, compiled, name == "func")
